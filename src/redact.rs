//! Removes the secrets that errors from Argo CD, git, Helm and registries repeat.

use std::{borrow::Cow, sync::LazyLock};

use regex::{Captures, Regex};

/// Each pattern's first group stays, and the rest of the match becomes the text beside it.
const SECRETS: [(&str, &str); 10] = [
    // Argo CD quotes a command that failed with all of its arguments, which may hold backticks.
    (
        r"(?s)(`(?:[\w./-]+(?: [a-z]+\b)?)?).*?` failed ",
        " …` failed ",
    ),
    // The same, in an error that was cut short.
    (
        r"(`(?:helm|git|kustomize|sh|bash)(?: [a-z]+\b)?) [^`]*$",
        " …",
    ),
    // A URL that cannot be parsed is quoted too, so its password may hold any character.
    (r#"("[a-z+]+://)[^"]*@(sha\d+:)?"#, "…@"),
    (r"(://)\S*@(sha\d+:)?", "…@"),
    (r#"(^|[\s"'(=])[^\s"'(=:/]+:/?[^\s/]\S*@(sha\d+:)?"#, "…@"),
    // Go cuts a URL at a `#` before it quotes it, which can leave a password with no `@` after it.
    (r#"(parse \\?"[a-z+]+://)[^"@]*": "#, "…\": "),
    // Go takes a password that holds a slash for a port.
    (r#"(invalid port \\?":)[^"]*"#, "…"),
    (r#"(://[^?\s"]*\?)[^\s"]*"#, "…"),
    // Helm quotes a value that its chart's schema refuses, after the value's path.
    (r"(- at '[^'\n]*': ')(?:[^'\\]|\\.)*", "…"),
    // Docker Hub's tokens.
    ("(dckr_)[-0-9A-Za-z_=]+", "…"),
];

/// With these words a tool says that it cannot read its input, so what it quotes next is that input.
const COMPLAINTS: [&str; 7] = [
    "failed parsing ",
    "failed to parse ",
    "unable to parse ",
    " yaml: ",
    "unknown anchor ",
    "with config: ",
    "[patch: ",
];

const QUOTES: [(char, char); 5] = [('"', '"'), ('\'', '\''), ('`', '`'), ('[', ']'), ('{', '}')];

/// Returns `text` without the arguments of quoted commands, the input that a parser echoes, or the
/// user, password and query of URLs.
pub fn without_secrets(text: &str) -> Cow<'_, str> {
    let text = without_matches(text);
    match COMPLAINTS.iter().filter_map(|words| text.find(words)).min() {
        Some(at) => format!("{}{}", &text[..at], without_quotations(&text[at..])).into(),
        None => text,
    }
}

/// An echo may hold any quote, so it is taken to reach to the last one, or to the end if it was cut short.
fn without_quotations(mut text: &str) -> String {
    let mut shown = String::new();
    while let Some((start, close)) = first_quote(text) {
        let (before, echo) = text.split_at(start + 1);
        shown.extend([before, "…"]);
        // Kustomize closes a block on a line of its own, and gives the cause after it.
        let block = echo.find("\n`: ").or_else(|| echo.rfind(" `: "));
        let last = echo.rfind(|c| QUOTES.iter().any(|(_, close)| c == *close));
        let hidden = echo
            .strip_prefix('…')
            .filter(|rest| rest.starts_with(close));
        let end = (hidden.map(|_| '…'.len_utf8()))
            .or(block.filter(|_| close == '`').map(|at| at + 1))
            .or(last.filter(|at| echo[*at..].starts_with(close)));
        let Some(end) = end else {
            return shown;
        };
        shown.push(close);
        text = &echo[end + 1..];
    }
    shown + text
}

/// Where the first quotation opens, and what closes it.
fn first_quote(text: &str) -> Option<(usize, char)> {
    let mut rest = text;
    loop {
        let at = rest.find(|c| QUOTES.iter().any(|(open, _)| c == *open))?;
        let start = text.len() - rest.len() + at;
        let (open, close) = QUOTES
            .into_iter()
            .find(|(open, _)| rest[at..].starts_with(*open))?;
        rest = match rest.as_bytes()[at..] {
            // The sign that a parser expected, as in `expected ':'`.
            [b'\'', sign, b'\'', ..] if b":,-]}".contains(&sign) => &rest[at + 3..],
            _ if open == '\'' && text[..start].ends_with(char::is_alphabetic) => &rest[at + 1..],
            _ => return Some((start, close)),
        };
    }
}

fn without_matches(text: &str) -> Cow<'_, str> {
    static PATTERNS: LazyLock<[Regex; SECRETS.len()]> =
        LazyLock::new(|| SECRETS.map(|(pattern, _)| Regex::new(pattern).expect("a valid pattern")));
    // Most texts have none, and a short command would spend its time compiling the patterns.
    let signs = ["dckr_", "parse \"", "invalid port ", "- at '"];
    if !text.contains(['`', '@', '?']) && !signs.iter().any(|sign| text.contains(sign)) {
        return text.into();
    }
    let mut text = text.to_owned();
    for (pattern, (_, mask)) in PATTERNS.iter().zip(SECRETS) {
        let hide = |found: &Captures<'_>| match found.get(2) {
            // The last `@` begins a digest, so only what comes before an earlier one is secret.
            Some(digest) => {
                let name = &found[0][..found[0].len() - digest.len() - 1];
                match name.rsplit_once('@') {
                    Some((_, image)) => format!("{}{mask}{image}@{}", &found[1], digest.as_str()),
                    None => found[0].to_owned(),
                }
            }
            None => format!("{}{mask}", &found[1]),
        };
        text = pattern.replace_all(&text, hide).into_owned();
    }
    text.into()
}

#[cfg(test)]
mod tests {
    use super::without_secrets;

    #[test]
    fn secrets_go_and_causes_stay() {
        for (text, shown) in [
            (
                r#"GET "https://me:p@ss@r.example/v2/web?token=abc&sig=d": as dckr_jti_x-Y="#,
                r#"GET "https://…@r.example/v2/web?…": as dckr_…"#,
            ),
            (
                "fatal: could not read Password for 'https://TOKEN@git.example': no terminal",
                "fatal: could not read Password for 'https://…@git.example': no terminal",
            ),
            (
                r#"parse "https://me:ab/c d@git.example/x": invalid port ":ab" after host"#,
                r#"parse "https://…@git.example/x": invalid port ":…" after host"#,
            ),
            (
                "repo me:pass@r.example/charts is not permitted",
                "repo …@r.example/charts is not permitted",
            ),
            (
                "pull oci://me:pass@r.example/web@sha256:1: denied",
                "pull oci://…@r.example/web@sha256:1: denied",
            ),
            (
                "`helm template . --set db.password=a`b\nc --include-crds` failed exit status 1: Error: no name",
                "`helm template …` failed exit status 1: Error: no name",
            ),
            (
                "`sh -c \"vault login s.1\"` failed exit status 2: no; `git fetch a` failed timeout",
                "`sh …` failed exit status 2: no; `git fetch …` failed timeout",
            ),
            (
                "cannot render: `helm template . --set db.password=hun",
                "cannot render: `helm template …",
            ),
            (
                "application repo me:ab/SEKRET@host/charts is not permitted",
                "application repo …@host/charts is not permitted",
            ),
            ("repo robot$ci:/a'SEKRET@host is", "repo …@host is"),
            (
                r#"parse "http://me:ab": invalid port ":ab" after host"#,
                r#"parse "http://…": invalid port ":…" after host"#,
            ),
            (
                "with config: `\npatch: 'a: `SEKRET'\n`: unable to parse SM or JSON patch from [patch: \"a]: `SEKRET\"]",
                "with config: `…`: unable to parse SM or JSON patch from […]",
            ),
            ("with config: `\npatch: 'a' SEKRET", "with config: `…"),
            (
                r#"must specify a target for JSON patch [patch: "SEKRET"]"#,
                "must specify a target for JSON patch […]",
            ),
            (
                r#"failed parsing --set data: key "a\" SEKRET" has no value"#,
                r#"failed parsing --set data: key "…" has no value"#,
            ),
            (
                "to JSON: yaml: unknown anchor 'SEKRET' referenced",
                "to JSON: yaml: unknown anchor '…' referenced",
            ),
            (
                "to JSON: yaml: cannot decode !!str `SEKRET` as a !!int",
                "to JSON: yaml: cannot decode !!str `…` as a !!int",
            ),
            (
                r#"to JSON: yaml: invalid map key: map[interface {}]interface {}{"SEKRET":interface {}(nil)}"#,
                "to JSON: yaml: invalid map key: map[…",
            ),
            (
                "web:\n- at '/db/password': 'SEKRET' does not match pattern '^a'",
                "web:\n- at '/db/password': '…' does not match pattern '^a'",
            ),
        ] {
            assert_eq!(without_secrets(text), shown);
            assert_eq!(without_secrets(shown), shown);
        }
    }

    #[test]
    fn what_only_resembles_a_secret_stays() {
        for text in [
            "waiting for image web:1.8@sha256:aa; it has oci://r.example/web@sha256:bb",
            "git@git.example:shop/web.git is not permitted",
            "the field `selector` is immutable?",
            "pull r.example:5000/shop/web@sha256:aa: denied",
            r#"`helm pull …` failed exit status 1: Error: chart "web" version "9" not found"#,
            r#"Error: parse error at (web/templates/a.yaml:3): function "nope" not defined"#,
            "accumulating resources from 'a.yaml': MalformedYAMLError: yaml: line 3: did not find expected ',' or ']'",
            "failed to parse values.yaml: it isn't a map",
            r#"Deployment "web" is invalid: spec.containers[0].image: Required value"#,
        ] {
            assert_eq!(without_secrets(text), text);
        }
    }
}
