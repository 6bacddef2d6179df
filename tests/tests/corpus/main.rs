//! Each program under `ordering/` gives the trace that Chromium or Node gave for it.

mod interpreter;

use std::fs;
use std::path::Path;
use std::time::Duration;

use interpreter::{LONGER_THAN_ANY_PROGRAM, strict_builder};
use microtick::inspect::Recorder;
use microtick::net::UdpSocket;
use microtick::spawn;
use microtick::time::sleep;
use microtick_tests::{Log, watchdog};
use serde_json::Value;

const PROGRAMS_PER_FILE: usize = 200;

/// What else is on the loop. None of these may change a trace.
#[derive(Clone, Copy, Debug)]
enum Company {
    None,
    /// The loop looks for I/O.
    QuietSocket,
    Recorder,
    LongTurn,
    Watchdog,
    #[cfg(feature = "tracing")]
    Spans,
}

/// Runs `program` as one macrotask on the virtual clock.
fn trace_of(program: &Value, company: Company) -> Vec<i64> {
    let builder = strict_builder().virtual_time();
    let builder = match company {
        Company::LongTurn => builder.long_turn(LONGER_THAN_ANY_PROGRAM),
        Company::Watchdog => builder.watchdog(Duration::from_secs(3600)),
        _ => builder,
    };
    let event_loop = builder.build().unwrap();
    let _recorder = matches!(company, Company::Recorder).then(Recorder::start);
    #[cfg(feature = "tracing")]
    let _subscriber = matches!(company, Company::Spans).then(|| {
        let format = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE);
        tracing::subscriber::set_default(format.with_writer(std::io::sink).finish())
    });
    if let Company::QuietSocket = company {
        spawn(async {
            let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
            socket.readable().await.unwrap();
        });
    }
    let trace = Log::new();
    let log = trace.clone();
    interpreter::start(program, move |entry| log.push(entry), || {});
    event_loop.block_on(sleep(LONGER_THAN_ANY_PROGRAM));
    trace.take()
}

fn check(file: &'static str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("ordering");
    let lines = fs::read_to_string(path.join(file)).expect("the corpus is readable");
    assert_eq!(lines.lines().count(), PROGRAMS_PER_FILE);
    let mismatches: Vec<String> = watchdog(move || lines.lines().filter_map(mismatch).collect());
    assert!(
        mismatches.is_empty(),
        "{} programs differ. The first is {}",
        mismatches.len(),
        mismatches[0]
    );
}

fn mismatch(line: &str) -> Option<String> {
    let case: Value = serde_json::from_str(line).expect("each line is JSON");
    let (id, recorded) = (&case["id"], &case["trace"]);
    let companies = [
        Company::None,
        Company::QuietSocket,
        Company::Recorder,
        Company::LongTurn,
        Company::Watchdog,
        #[cfg(feature = "tracing")]
        Company::Spans,
    ];
    companies.into_iter().find_map(|company| {
        let actual = Value::from(trace_of(&case["program"], company));
        let difference = format!("{id}, {company:?}:\nrecorded {recorded}\n  actual {actual}");
        (actual != *recorded).then_some(difference)
    })
}

#[test]
fn timers_match_chromium() {
    check("timers.jsonl");
}

#[test]
fn immediates_match_node() {
    check("immediates.jsonl");
}

#[test]
fn priorities_match_chromium() {
    check("priorities.jsonl");
}

#[test]
fn frames_match_chromium() {
    check("frames.jsonl");
}

#[test]
fn promises_match_chromium() {
    check("promises.jsonl");
}
