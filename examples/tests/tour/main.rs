//! The tour, run as a user runs it.

#![cfg(not(loom))]

use std::fs;
use std::process::Output;

use microtick_tests::{example, watchdog};

fn tour(arguments: &[&str]) -> Output {
    let mut tour = example("tour");
    tour.args(arguments)
        .current_dir(env!("CARGO_TARGET_TMPDIR"));
    watchdog(move || tour.output().unwrap())
}

/// Joins the starvation report's lines, and hides the real time and the source position in it.
fn steady(output: &str) -> String {
    let mut text = output.replace("\n           |", "");
    let varying = [
        ("have run for ", " without a break", "TIME"),
        ("spawned at ", ". Wrap", "PLACE"),
    ];
    for (before, after, stand_in) in varying {
        let start = text.find(before).expect("the report is printed") + before.len();
        let length = text[start..].find(after).expect("the report is whole");
        text.replace_range(start..start + length, stand_in);
    }
    text
}

#[test]
fn prints_each_step_with_its_queue() {
    let output = tour(&[]);
    assert!(output.status.success(), "{output:?}");
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(printed.contains("scenes.rs:"), "{printed}");
    let expected = include_str!("expected.txt").replace('\r', "");
    assert_eq!(steady(&printed), expected, "{printed}");
}

#[test]
fn writes_a_trace_and_a_page() {
    let names = ["tour-test.json", "tour-test.html"];
    let paths = names.map(|name| format!("{}/{name}", env!("CARGO_TARGET_TMPDIR")));
    for path in &paths {
        fs::write(path, "stale").unwrap();
    }
    let output = tour(&["--trace", names[0], "--page", names[1]]);
    assert!(output.status.success(), "{output:?}");

    let [trace, page] = paths.map(|path| fs::read_to_string(path).unwrap());
    let trace: serde_json::Value = serde_json::from_str(&trace).unwrap();
    let events = trace["traceEvents"].as_array().unwrap().iter();
    let marks = events.filter(|event| event["cat"] == "mark");
    let first_scene: Vec<_> = marks.skip(1).take(7).map(|mark| &mark["name"]).collect();
    assert_eq!(first_scene, ["1", "7", "6", "2", "3", "5", "4"]);
    assert!(page.starts_with("<!doctype html>") && page.contains("timer: link 3"));
}

#[test]
fn refuses_bad_arguments_and_says_why() {
    let cases: [(&[&str], _, _); 5] = [
        (&["--page"], 2, "--page needs a file name"),
        (&["--trace", "--page", "x"], 2, "--trace needs a file name"),
        (&["--trace", "x", "--page", "x"], 2, "need different files"),
        (&["--fast"], 2, "unknown argument \"--fast\""),
        (&["--page", "missing/x"], 1, "cannot write missing/x"),
    ];
    for (arguments, code, complaint) in cases {
        let output = tour(arguments);
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(said.contains(complaint), "{said}");
        assert_eq!(output.status.code(), Some(code));
    }
}
