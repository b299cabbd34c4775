//! The live view, on a pseudo-terminal.

use testbed::Scenario;

use super::{Cli, file};
use crate::fixtures::unsynced_app;
use crate::{BINARY, scenario};

const CLEAR_LINE: &str = "\u{1b}[2K";
const GREEN: &str = "\u{1b}[32m";
const HIDE_CURSOR: &str = "\u{1b}[?25l";

/// Waits for a sync on a narrow terminal, and gives all that was sent to it.
fn screen(s: &Scenario, environment: &str) -> String {
    let app = unsynced_app(s, "web");
    let line = format!(
        "stty cols 40 rows 12; exec env {environment} {BINARY:?} app {}",
        app.name
    );
    let mut command = s.cluster.command("script");
    command.args([
        "--quiet",
        "--flush",
        "--return",
        "--command",
        &line,
        "/dev/null",
    ]);
    command.env("SHELL", "/bin/sh").env("TERM", "xterm");
    command
        .env_remove("NO_COLOR")
        .env_remove("CLICOLOR")
        .env_remove("CLICOLOR_FORCE");
    let mut cli = Cli {
        process: s.spawn(&command),
        stdout: file(s, ""),
    };
    cli.says("OutOfSync");
    app.sync();
    cli.exits(0).says("Succeeded").process.log()
}

#[test]
fn a_terminal_gets_a_live_view_in_colour() {
    let screen = screen(&scenario(), "");
    for part in [CLEAR_LINE, GREEN, " left"] {
        assert!(screen.contains(part), "{part:?} is not in {screen:?}");
    }
    assert!(
        !screen.contains(HIDE_CURSOR),
        "a kill would leave it hidden"
    );
}

#[test]
fn no_color_keeps_the_live_view_and_drops_the_colour() {
    let screen = screen(&scenario(), "NO_COLOR=1");
    assert!(
        screen.contains(CLEAR_LINE) && !screen.contains(GREEN),
        "{screen:?}"
    );
}

#[test]
fn a_dumb_terminal_gets_plain_lines() {
    let screen = screen(&scenario(), "TERM=dumb CLICOLOR_FORCE=1");
    assert!(!screen.contains('\u{1b}'), "{screen:?}");
}
