//! Removes the secrets that errors from Argo CD, git, Helm and registries repeat.

use std::{borrow::Cow, sync::LazyLock};

use regex::{Captures, Regex};

/// Each pattern's first group stays, and the rest of the match becomes the text beside it.
const SECRETS: [(&str, &str); 8] = [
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
    (r#"(^|[\s"'(=])[\w.-]+:[^\s/"']+@(sha\d+:)?"#, "…@"),
    // Go takes a password that holds a slash for a port.
    (r#"(invalid port ":)[^"]*"#, "…"),
    (r#"(://[^?\s"]*\?)[^\s"]*"#, "…"),
    // Docker Hub's tokens.
    ("(dckr_)[-0-9A-Za-z_=]+", "…"),
];

/// Returns `text` without the arguments of quoted commands, or the user, password and query of URLs.
pub fn without_secrets(text: &str) -> Cow<'_, str> {
    static PATTERNS: LazyLock<[Regex; SECRETS.len()]> =
        LazyLock::new(|| SECRETS.map(|(pattern, _)| Regex::new(pattern).expect("a valid pattern")));
    // Most texts have none, and a short command would spend its time compiling the patterns.
    if !text.contains(['`', '@', '?']) && !text.contains("dckr_") {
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
        ] {
            assert_eq!(without_secrets(text), text);
        }
    }
}
