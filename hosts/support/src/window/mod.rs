//! Tests and measurements in a real window.
//!
//! A test binary starts an X server, and on it a second copy of itself as the app. It gives the app
//! input with `xdotool`, and reads the lines that the app prints.

mod checks;
mod dialog;
pub mod measure;
pub mod probe;
mod session;

pub use self::dialog::foreign_dialog;
pub use self::session::{Session, scenario};

/// A test's name, and the code that drives its app.
pub type Check = (&'static str, fn());

/// Runs the checks that every adapter must pass, and `own`, as `cargo test` would.
pub fn run_checks(own: &[Check]) -> std::process::ExitCode {
    let trials = checks::ALL.iter().chain(own).map(|&(name, check)| {
        libtest_mimic::Trial::test(name, move || {
            check();
            Ok(())
        })
    });
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), trials.collect()).exit_code()
}

/// Checks that an endless animation gets no more frames than a 60 Hz display shows.
pub fn frames_are_paced() {
    let mut app = Session::start("pace");
    let rate: f64 = app.expect("frames a second: ").parse().unwrap();
    assert!(rate < 66.0, "{rate} frames a second");
}
