//! The last screen as Markdown, for a job's summary in GitHub Actions.

use std::{env, fs::OpenOptions, io::Write, sync::Once};

use crate::cli::{Error, Exit, output};

const VARIABLE: &str = "GITHUB_STEP_SUMMARY";

/// Only the first call writes. A summary that cannot be written changes no exit code.
pub fn append(exit: &Result<Exit, Error>, last_screen: &[String]) {
    static WRITTEN: Once = Once::new();
    WRITTEN.call_once(|| write(exit, last_screen));
}

fn write(exit: &Result<Exit, Error>, last_screen: &[String]) {
    let Some(path) = env::var_os(VARIABLE).filter(|path| !path.is_empty()) else {
        return output::note(&format!(
            "--job-summary writes nothing, since {VARIABLE} is not set"
        ));
    };
    let file = OpenOptions::new().create(true).append(true).open(&path);
    if let Err(error) =
        file.and_then(|mut file| file.write_all(markdown(exit, last_screen).as_bytes()))
    {
        output::note(&format!(
            "cannot write the job summary to {}: {error}",
            path.display()
        ));
    }
}

fn markdown(exit: &Result<Exit, Error>, last_screen: &[String]) -> String {
    let title = match exit {
        Ok(Exit::Succeeded) => "✅ argo-wait succeeded",
        Ok(Exit::Failed) => "❌ argo-wait failed",
        Ok(Exit::TimedOut) => "⌛ argo-wait timed out",
        _ => "⚠️ argo-wait reached no verdict",
    };
    let error = exit
        .as_ref()
        .err()
        .map(Error::to_string)
        .unwrap_or_default();
    let mut markdown = format!("\n### {title}\n\n");
    for line in error.lines().chain(last_screen.iter().map(String::as_str)) {
        let line = console::strip_ansi_codes(line);
        let text = line.trim_start();
        let indent = &line[..line.len() - text.len()];
        markdown += &format!("{indent}- {}\n", code_span(text));
    }
    markdown + "\n"
}

/// Inside one, nothing becomes a link, an image, a mention or HTML.
fn code_span(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let ticks = "`".repeat(longest + 1);
    format!("{ticks} {text} {ticks}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_from_the_cluster_cannot_end_its_code_span() {
        let screen = [
            "\u{1b}[31mFailed\u{1b}[0m",
            "  web: `` <img src=x> [a](b) @all `",
        ];
        assert_eq!(
            markdown(&Ok(Exit::Failed), &screen.map(String::from)),
            "\n### ❌ argo-wait failed\n\n- ` Failed `\n  - ``` web: `` <img src=x> [a](b) @all ` ```\n\n"
        );
    }
}
