//! `--all-targets` leaves out a test that does not run by default, so this shows it to clippy.
#![cfg(clippy)]

#[path = "main.rs"]
mod soak;
