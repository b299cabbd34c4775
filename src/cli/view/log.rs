//! Progress for a pipe or a CI log: one plain line for each change.

use std::collections::HashMap;

use console::Style;

use super::{Panel, clock, retrying};
use crate::{api::Reason, cache::Failure, time};

#[derive(Default)]
pub struct Log {
    /// The last line about each target of each wait, or about the wait while it has none.
    last: HashMap<(usize, Option<usize>), String>,
    trouble: Option<Failure>,
}

impl Log {
    pub fn changes(&mut self, panels: &[Panel], trouble: Option<&Failure>) -> Vec<String> {
        let now = time::now();
        let stamp = |panel: &Panel, line: &str| format!("[{:>6}] {line}", clock(panel.used(now)));
        let mut lines = Vec::new();
        if self.trouble.as_ref() != trouble {
            self.trouble = trouble.cloned();
            let line = trouble.map_or_else(|| "in contact with the cluster again".into(), retrying);
            lines.extend(panels.first().map(|panel| stamp(panel, &line)));
        }
        for (index, panel) in panels.iter().enumerate() {
            let mut note = |target, line: String| {
                if self.last.insert((index, target), line.clone()).as_ref() != Some(&line) {
                    lines.push(stamp(panel, &line));
                }
            };
            let rows = panel.rows();
            if rows.is_empty() && !panel.status.message.is_empty() {
                note(None, format!("{}: {}", panel.name, panel.message()));
            }
            let prefix = match panels {
                [_] => String::new(),
                _ => format!("{}/", panel.name),
            };
            for (target, row) in rows.iter().enumerate() {
                // Every run begins by observing, and is past that before anyone could read it.
                if row.reason.is_some_and(|reason| reason != Reason::Observing) {
                    let line = format!("{prefix}{}", row.line(&Style::new()));
                    note(Some(target), line);
                }
            }
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_target_that_has_changed_gets_a_line() {
        let panels = |message: &str| {
            [Panel::example(&format!(
                "targets:
                 - {{id: db, kind: Application, phase: Succeeded, reason: Ready, message: fine}}
                 - {{id: root, kind: Application, phase: Waiting, reason: Progressing, message: {message}}}"
            ))]
        };
        let mut log = Log::default();
        assert_eq!(log.changes(&panels("one"), None).len(), 2);
        assert_eq!(log.changes(&panels("one"), None), [""; 0]);
        assert_eq!(
            log.changes(&panels(r#""two\e[2J\n::error::""#), None),
            ["[    0s] root: Progressing: two [2J ::error::"]
        );
    }
}
