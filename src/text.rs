//! Makes text from users and from Argo safe to show: one plain line of bounded length.

use std::{
    borrow::Cow,
    fmt::{self, Display},
    sync::LazyLock,
};

use regex::Regex;

const ELLIPSIS: char = '…';
/// How many items a message names before it only counts the rest.
const NAMED: usize = 3;

/// Returns `text` on one line, with no control characters, in at most `limit` bytes.
pub fn plain(text: &str, limit: usize) -> String {
    let mut line = String::with_capacity(text.len().min(limit));
    for word in text.split(is_break).filter(|word| !word.is_empty()) {
        line.extend((!line.is_empty()).then_some(' '));
        line.push_str(&word[..word.ceil_char_boundary(limit.saturating_add(1))]);
        if line.len() > limit {
            line.truncate(line.floor_char_boundary(limit.saturating_sub(ELLIPSIS.len_utf8())));
            line.extend((limit >= ELLIPSIS.len_utf8()).then_some(ELLIPSIS));
            break;
        }
    }
    line
}

/// Removes the user, password and query of each URL, and the tokens that Docker Hub repeats.
pub fn without_credentials(text: &str) -> Cow<'_, str> {
    static SECRETS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            r#"(://)[^/ "]*@"#,
            r#"(://[^? "]*\?)[^ "]*"#,
            "(dckr_)[-0-9A-Za-z_=]+",
        ]
        .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
    });
    if !text.contains("://") && !text.contains("dckr_") {
        return text.into();
    }
    let hidden = SECRETS.iter().zip(["${1}…@", "${1}…", "${1}…"]);
    hidden
        .fold(text.to_owned(), |text, (secret, rest)| {
            secret.replace_all(&text, rest).into()
        })
        .into()
}

fn is_break(character: char) -> bool {
    // Bidirectional overrides are not control characters, but they reorder what a terminal shows.
    character.is_control()
        || character.is_whitespace()
        || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The first few items and a count of the rest, shown as `a, b, c and 4 more`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sample<T> {
    named: Box<[T]>,
    more: usize,
}

impl<T> Sample<T> {
    pub fn is_empty(&self) -> bool {
        self.named.is_empty()
    }
}

impl<T> Default for Sample<T> {
    fn default() -> Self {
        Self::from_iter([])
    }
}

impl<T> FromIterator<T> for Sample<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut items = items.into_iter();
        Self {
            named: items.by_ref().take(NAMED).collect(),
            more: items.count(),
        }
    }
}

impl<T: Display> Display for Sample<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, item) in self.named.iter().enumerate() {
            write!(f, "{}{item}", if index == 0 { "" } else { ", " })?;
        }
        match self.more {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}

pub fn some_of(items: impl IntoIterator<Item = impl Display>) -> String {
    Sample::from_iter(items).to_string()
}

/// A short name for a text, which may be stored. It is FNV-1a, since the standard library's hasher
/// may differ between releases.
pub fn digest(text: &str) -> String {
    let hash = text.bytes().fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    });
    format!("{hash:016x}")
}

/// A boolean, in any of Go's spellings.
pub fn truth(value: &str) -> Option<bool> {
    match value {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}

/// Joins a statement and its detail, which may be empty.
pub fn detailed(statement: impl Display, detail: &str) -> String {
    if detail.is_empty() {
        statement.to_string()
    } else {
        format!("{statement}: {detail}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_line_breaks_become_spaces() {
        assert_eq!(plain(" a\r\n\u{1b}[31mb\u{202e}c\0", 64), "a [31mb c");
    }

    #[test]
    fn long_text_is_cut_between_characters() {
        assert_eq!(plain(&"é".repeat(500_000), 8), "éé…");
        assert_eq!(plain("exactly8", 8), "exactly8");
    }

    #[test]
    fn credentials_are_removed() {
        let text = r#"GET "https://me:p@ss@r.example/v2/web?token=abc&sig=d": as dckr_jti_x-Y= at oci://r/a@sha256:1"#;
        assert_eq!(
            without_credentials(text),
            r#"GET "https://…@r.example/v2/web?…": as dckr_… at oci://r/a@sha256:1"#
        );
    }

    #[test]
    fn long_lists_are_counted() {
        assert_eq!(some_of(1..=3), "1, 2, 3");
        assert_eq!(some_of(1..=7), "1, 2, 3 and 4 more");
    }
}
