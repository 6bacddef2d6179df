//! Drives the adapter in a real window.

#[path = "../../examples/search.rs"]
mod example;
mod probe;

use std::process::ExitCode;

use microtick_host_support::window;

fn main() -> ExitCode {
    match window::scenario().as_deref() {
        None => return window::run_checks(&[]),
        Some("example") => example::main().unwrap(),
        Some(scenario) => probe::run(scenario),
    }
    ExitCode::SUCCESS
}
