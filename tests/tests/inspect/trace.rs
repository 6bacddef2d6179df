//! Trace Event JSON.

use std::io;
use std::time::Duration;

use microtick::inspect::{Recorder, Recording, mark};
use microtick::time::{advance, set_timeout, sleep};
use microtick::{EventLoop, queue_microtask, spawn_named, yield_now};
use microtick_tests::ms;
use serde_json::{Value, json};

use crate::{HOSTILE, record};

pub(crate) fn parse(recording: &Recording) -> Value {
    let mut json = Vec::new();
    recording.write_trace(&mut json).unwrap();
    serde_json::from_slice(&json).unwrap()
}

pub(crate) fn events<'a>(trace: &'a Value, categories: &[&str]) -> Vec<&'a Value> {
    let all = trace["traceEvents"].as_array().unwrap().iter();
    all.filter(|event| categories.iter().any(|&category| event["cat"] == category))
        .collect()
}

fn holds(outer: &Value, inner: &Value) -> bool {
    let start = |event: &Value| event["ts"].as_f64().unwrap();
    let end = |event: &Value| start(event) + event["dur"].as_f64().unwrap_or(0.0);
    start(outer) < start(inner) && end(inner) < end(outer)
}

/// Checks, by times alone as a viewer would, that each run is in its turn and in no other run, and
/// that its arrow leads from its cause. Gives the number of arrows.
fn check_geometry(trace: &Value) -> usize {
    let runs = events(trace, &["macrotask", "microtask"]);
    let turns = events(trace, &["turn"]);
    let around = |slices: &[&Value], inner, key: &str| -> Vec<Value> {
        let outer = slices.iter().filter(|outer| holds(outer, inner));
        outer.map(|outer| outer["args"][key].clone()).collect()
    };
    for run in &runs {
        assert_eq!(
            around(&turns, run, "turn"),
            [run["args"]["turn"].clone()],
            "{run}"
        );
        assert!(around(&runs, run, "id").is_empty(), "{run}");
    }
    let ends = events(trace, &["cause"]);
    for arrow in ends.chunks(2) {
        assert_eq!([&arrow[0]["ph"], &arrow[1]["ph"]], ["s", "f"]);
        assert_eq!(around(&runs, arrow[1], "id"), [arrow[0]["id"].clone()]);
        assert_eq!(
            around(&runs, arrow[0], "id"),
            around(&runs, arrow[1], "cause")
        );
    }
    ends.len() / 2
}

fn busy_script() {
    for _ in 0..5 {
        spawn_named("worker", async {
            yield_now().await;
            queue_microtask(|| mark("deep"));
            sleep(Duration::ZERO).await;
        });
    }
}

#[test]
fn slices_nest_and_arrows_attach_though_no_virtual_time_passes() {
    assert_eq!(check_geometry(&parse(&record(busy_script))), 30);
}

#[test]
fn slices_nest_and_arrows_attach_on_the_real_clock() {
    let event_loop = EventLoop::new().unwrap();
    let recorder = Recorder::start();
    busy_script();
    event_loop.run();
    let trace = parse(&recorder.finish());
    assert_eq!(trace["otherData"]["clock"], "real");
    assert_eq!(check_geometry(&trace), 25);
}

/// Perfetto joins an arrow's end to whatever began last before it, be that a slice or a mark.
#[test]
fn no_arrow_starts_at_a_mark() {
    let trace = parse(&record(|| {
        mark("before");
        queue_microtask(|| mark("effect"));
        mark("between");
        set_timeout(ms(1), || {});
    }));
    let time = |event: &Value| event["ts"].as_f64().unwrap();
    let things = events(&trace, &["macrotask", "microtask", "mark"]);
    let joined = events(&trace, &["cause"]).into_iter().map(|end| {
        let earlier = things.iter().filter(|thing| time(thing) <= time(end));
        let last = earlier.max_by(|a, b| time(a).total_cmp(&time(b))).unwrap();
        &last["args"]["kind"]
    });
    let expected = ["block_on", "microtask", "block_on", "timer"];
    assert_eq!(Vec::from_iter(joined), expected);
}

#[test]
fn an_arrow_from_a_dropped_run_is_left_out() {
    let event_loop = microtick_tests::virtual_loop();
    let recorder = Recorder::start_with_capacity(3);
    event_loop.block_on(async { busy_script() });
    event_loop.run();
    let trace = parse(&recorder.finish());
    assert_eq!(trace["otherData"]["dropped"], 33);
    assert_eq!(check_geometry(&trace), 1);
}

#[test]
fn version_1_has_these_keys() {
    const LINE: u32 = line!() + 2;
    let trace = parse(&record(|| {
        spawn_named("napper", sleep(ms(10)));
        queue_microtask(|| advance(ms(12)));
        set_timeout(Duration::MAX, || {}).unref();
    }));
    let about =
        json!({"format": "microtick-trace", "version": 1, "clock": "virtual", "dropped": 0});
    assert_eq!(trace["otherData"], about);
    let timer = events(&trace, &["macrotask"])[1];
    let expected = json!({
        "id": timer["args"]["id"].as_u64().unwrap(),
        "kind": "timer",
        "task": "napper",
        "task_id": 2,
        "location": format!("{}:{LINE}:9", file!()),
        "cause": events(&trace, &["microtask"])[0]["args"]["id"],
        "turn": 2,
        "priority": "user-visible",
        "started_ns": 12_000_000,
        "waited_ns": 2_000_000,
        "ran_ns": 0,
    });
    assert_eq!(timer["args"], expected);
    assert_eq!(timer["name"], "timer napper");
    assert_eq!(timer["ts"].as_f64().unwrap().round(), 12_000.0);
}

#[test]
fn names_and_marks_come_back_as_they_were() {
    let trace = parse(&record(|| {
        for text in HOSTILE {
            spawn_named(text, async move { mark(text) });
        }
    }));
    let marks: Vec<_> = events(&trace, &["mark"])
        .iter()
        .map(|mark| &mark["name"])
        .collect();
    let tasks = events(&trace, &["microtask"]);
    let names: Vec<_> = tasks.iter().map(|task| &task["args"]["task"]).collect();
    assert_eq!(marks, HOSTILE);
    assert_eq!(names, HOSTILE);
}

#[test]
fn a_failed_write_is_an_error_even_in_the_last_buffer() {
    let recording = record(|| {});
    let mut too_small = [0; 16];
    let errors = [
        recording.write_trace(&mut too_small[..]),
        recording.write_page(&mut too_small[..]),
    ];
    assert_eq!(
        errors.map(|error| error.unwrap_err().kind()),
        [io::ErrorKind::WriteZero; 2]
    );
}
