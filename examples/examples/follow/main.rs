//! A terminal app on ratatui and crossterm, which follows a shell command's output. Unix only.
//!
//! ```text
//! cargo run --example follow -- 'find /usr; sleep 60'
//! ```
//!
//! Typing shows only the lines that match. Esc cancels the command with all that it has started,
//! Enter runs it again, Ctrl-Z suspends the app and Ctrl-C quits it. Ctrl-P makes a task panic, to
//! show that its report neither garbles the screen nor gets lost.

#[cfg(unix)]
mod app;
#[cfg(unix)]
mod output;
#[cfg(unix)]
mod view;

use std::process::ExitCode;

#[cfg(unix)]
fn main() -> ExitCode {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let result = match arguments.is_empty() {
        true => Err(std::io::Error::other("usage: follow COMMAND")),
        false => app::run(arguments.join(" ")),
    };
    let Err(error) = result else {
        return ExitCode::SUCCESS;
    };
    eprintln!("follow: {error}");
    ExitCode::FAILURE
}

#[cfg(not(unix))]
fn main() -> ExitCode {
    eprintln!("follow: this example needs a Unix shell and its job control");
    ExitCode::FAILURE
}
