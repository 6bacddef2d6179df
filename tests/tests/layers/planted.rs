//! The check finds each fault that is planted in a small crate, and nothing else.

use crate::rules::faults;

const LIB: &str = "
    mod work;
    pub use work::{spawn, tasks::start as launch};
    pub use support::Key;
    pub use other_crate::net;
    pub use io::Pipe;
    pub mod time {
        pub use crate::browser::next_frame;
        pub use other_crate::sleep;
    }
    fn helper() {}
";
const IO: &str = "pub use crate::system::Pipe;";
const LOOP: &str =
    "pub(crate) struct Loop { a: u8, pub(super) b: u8, pub(in crate::scheduler) c: u8 }
    impl Loop {}";

fn faults_with(files: &[(&str, &str)]) -> Vec<String> {
    let sound = [("lib.rs", LIB), ("io.rs", IO), ("scheduler/state.rs", LOOP)];
    faults(&[&sound, files].concat())
}

#[track_caller]
fn assert_found(file: &str, text: &str, fault: &str) {
    let faults = faults_with(&[(file, text)]);
    let is_found = matches!(&faults[..], [only] if only.starts_with(&format!("{file} {fault}")));
    assert!(is_found, "{text}: {faults:?}");
}

#[test]
fn what_is_allowed_passes() {
    let task = r#"
        //! See [`crate::work::spawn`].
        extern crate alloc;
        use crate::{Key, net, platform::{self, Mutex}, time::sleep};
        use super::work;
        /// As [`spawn`](crate::spawn).
        pub(crate) fn f(_: impl Fn(&Loop)) -> impl Deref<Target = Loop> { "crate::work" } // crate::work
        mod tests { use super::super::*; }
    "#;
    let files = [
        ("task/cell.rs", task),
        ("host/mod.rs", "use crate::{inspect::A, spawn, system::B};"),
        ("models/wakes.rs", "use crate::{host, interop, work};"),
    ];
    assert_eq!(faults_with(&files), [""; 0]);
}

#[test]
fn an_observer_that_could_change_the_loop_is_found() {
    for text in [
        "use crate::scheduler;",
        "use crate::scheduler::{Event, Loop};",
        "use crate::scheduler::with;",
    ] {
        assert_found("inspect/spans.rs", text, "could change the loop");
    }
}

#[test]
fn a_lower_layer_is_found_however_it_is_named() {
    for text in [
        "use crate::work;",
        "use crate::work::*;",
        "use crate::{support::A, {platform::B, work::{self as w}}};",
        "use {crate::work::A, std::fmt};",
        "use super::super::work::A;",
        "use super::{A, super::work::B};",
        "mod tests { use super::super::super::work::A; }",
        "fn f() { Vec::<crate::work::A>::new(); }",
        "struct A { a: crate::work::A }",
        "struct A(pub (crate::work::A, u8));",
        "fn f() { assert!(crate::work::is_done()); }",
        "macro_rules! m { () => { $crate::work::f() }; }",
        "fn f() { crate::spawn(async {}); }",
        "use crate::launch;",
    ] {
        assert_found("task/cell.rs", text, "uses work/");
    }
    assert_found("task/mod.rs", "use super::work;", "uses work/");
    assert_found("work/a.rs", "use crate::time;", "uses browser/");
    assert_found("work/a.rs", "use crate::time::next_frame;", "uses browser/");
    assert_found("work/a.rs", "use crate::io::Pipe;", "uses system/");
    assert_found("work/a.rs", "use crate::Pipe;", "uses system/");
    assert_found("host/a.rs", "use crate::models::A;", "uses models/");
}

#[test]
fn a_way_round_the_layers_is_refused() {
    for text in [
        "use crate::*;",
        "use crate as root;",
        "use crate::{self as root};",
        "use crate::helper;",
    ] {
        assert_found("task/cell.rs", text, "uses `crate");
    }
    assert_found("misc/mod.rs", "", "is in a folder that is no layer");
}

#[test]
fn a_cycle_within_the_last_row_is_found() {
    let files = [
        ("host/mod.rs", "use crate::inspect::A;"),
        ("inspect/mod.rs", "use crate::explore::A;"),
        ("explore/mod.rs", "use crate::host::A;"),
        ("interop/mod.rs", "use crate::host::A;"),
    ];
    let expected = ["explore", "host", "inspect"].map(|folder| format!("{folder}/ is in a cycle"));
    assert_eq!(faults_with(&files), expected);
}

#[test]
fn a_fourth_loose_file_is_one_too_many() {
    let files = [("a.rs", ""), ("b.rs", ""), ("c.rs", "")];
    assert_eq!(faults_with(&files[..2]), [""; 0]);
    assert_eq!(faults_with(&files), ["over 3 files lie beside lib.rs"]);
}

#[test]
fn the_loop_stays_inside_the_scheduler() {
    for text in [
        "impl Loop {}",
        "impl crate::scheduler::Loop {}",
        "impl<T> From<T> for Loop where T: Copy {}",
    ] {
        assert_found("work/a.rs", text, "has a part of `Loop`");
        assert_found("loose.rs", text, "has a part of `Loop`");
    }
    for visibility in ["pub", "pub(crate)", "pub(in crate)", "pub(super)"] {
        let text = format!("struct Loop {{ a: u8, {visibility} b: u8 }}");
        assert_found("scheduler/mod.rs", &text, "shows a field");
    }
    assert_eq!(faults(&[("lib.rs", "")]), ["there is no `struct Loop`"]);
}
