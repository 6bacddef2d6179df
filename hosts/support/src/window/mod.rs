//! Tests and measurements in a real window.
//!
//! A test binary starts an X server, and on it a second copy of itself as the app. It gives the app
//! input with `xdotool`, and reads the lines that the app prints. With `MICROTICK_DESKTOP` set to
//! `openbox` or `sway`, that window manager or Wayland compositor stands between the two.

mod common;
mod desktop;
mod dialog;
pub mod measure;
pub mod probe;
mod process;
mod session;
mod sway;

use libtest_mimic::{Arguments, Trial};

pub use self::desktop::Desktop;
use self::desktop::Manager;
pub use self::dialog::foreign_dialog;
pub use self::session::{Session, Signal, scenario, variant};

/// A test's name, and the code that drives its app.
pub type Check = (&'static str, fn());

/// A list of [`Check`]s, each named after its function.
#[macro_export]
macro_rules! checks {
    ($($check:ident),* $(,)?) => { &[$((stringify!($check), $check)),*] };
}

/// Another way to make the app, and the names of the checks that are run on it too.
pub type Variant = (&'static str, &'static [&'static str]);

/// Runs the checks that every adapter must pass, and `own`, as `cargo test` would.
///
/// One with "minimised" in its name is ignored unless there is a window manager.
pub fn run_checks(own: &[Check], variants: &[Variant]) -> std::process::ExitCode {
    let all = || common::ALL.iter().chain(own);
    let mut trials: Vec<_> = all().map(|&check| trial("", check)).collect();
    for &(variant, names) in variants {
        for name in names {
            let check = all().find(|check| check.0 == *name);
            trials.push(trial(variant, *check.expect(name)));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn trial(variant: &'static str, (name, check): Check) -> Trial {
    let run = move || {
        session::VARIANT.set(variant);
        check();
        Ok(())
    };
    let lacks_manager = name.contains("minimised") && Manager::chosen() == Manager::Absent;
    Trial::test(name, run)
        .with_kind(variant)
        .with_ignored_flag(lacks_manager)
}

/// Checks that an endless animation gets no more frames than a 60 Hz display shows.
pub fn frames_are_paced() {
    let mut app = Session::start("pace");
    let rate: f64 = app.expect("frames a second: ").parse().unwrap();
    assert!(rate < 66.0, "{rate} frames a second");
}
