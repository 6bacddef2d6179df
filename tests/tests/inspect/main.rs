//! Seeing what the loop did.

#![cfg(not(loom))]

mod bounds;
mod causes;
mod dump;
mod long_turns;
mod page;
mod recorder;
#[cfg(feature = "tracing")]
mod spans;
mod stopped;
mod tasks;
mod trace;
mod unasked;

use microtick::Origin;
use microtick::inspect::{Recorder, Recording, Run};
use microtick_tests::{virtual_loop, watchdog};

/// Text that breaks out of HTML, JSON or JavaScript if it is written there carelessly.
const HOSTILE: [&str; 9] = [
    "</script><script>document.title = 'broken'</script>",
    "</ScRiPt >",
    "<!--<script>",
    "--> ]]> </style>",
    "<img src=x onerror=\"document.title = 'broken'\">",
    "\"'`${1}\\ \\u003c &amp;",
    "\u{2028}\u{2029}\n\r\t\0",
    "\u{202e}txet \u{1f980}",
    "__proto__",
];

/// Records `script` as a macrotask on the virtual clock, and all that follows from it.
fn record(script: impl FnOnce() + Send + 'static) -> Recording {
    watchdog(|| {
        let event_loop = virtual_loop();
        let recorder = Recorder::start();
        event_loop.block_on(async { script() });
        event_loop.run();
        recorder.finish()
    })
}

/// A run's kind, and its task's name if it has one.
fn title(run: &Run) -> String {
    match run.origin() {
        Origin::Task(task) if task.name().is_some() => {
            format!("{} {}", run.kind(), task.name().unwrap())
        }
        _ => run.kind().to_string(),
    }
}

fn titles(recording: &Recording) -> Vec<String> {
    recording.runs().iter().map(title).collect()
}

fn line_of(origin: &Origin) -> u32 {
    match origin {
        Origin::Task(task) => task.location().line(),
        Origin::Callback(location) => location.line(),
        _ => panic!("{origin} has no location"),
    }
}
