//! The rest of the browser's model: promises, observers, events, frames and idle time.

#![cfg(not(loom))]

mod abandonment;
mod awaiting;
mod chains;
mod clicks;
mod cycles;
mod frames;
mod idle;
mod listeners;
mod memory;
mod observers;
mod outliving;
mod promises;
mod streams;

use microtick::{Diagnostic, EventLoop, Origin};
use microtick_tests::{Log, reporting_loop, virtual_loop, watchdog};

type Promise<T = u32> = microtick::Promise<T, &'static str>;

/// Runs a test on the virtual clock. Any panic or diagnostic fails it.
fn quietly(test: impl AsyncFnOnce() + Send + 'static) {
    assert_eq!(reports_of(test), [""; 0]);
}

/// Runs a test on the virtual clock, and gives the gist of each diagnostic.
fn reports_of(test: impl AsyncFnOnce() + Send + 'static) -> Vec<String> {
    watchdog(|| {
        let (event_loop, reports) = patient_loop();
        event_loop.block_on(test());
        drop(event_loop);
        reports.take().iter().map(gist).collect()
    })
}

/// A loop that logs its diagnostics, and takes no long checkpoint for starvation.
fn patient_loop() -> (EventLoop, Log<Diagnostic>) {
    let builder = EventLoop::builder().virtual_time();
    reporting_loop(builder.starvation(std::time::Duration::MAX, Default::default()))
}

/// Runs what `set_up` starts on the virtual clock, until nothing is left, and gives what it logged.
fn log_of<T: Send + 'static>(set_up: impl FnOnce(&Log<T>) + Send + 'static) -> Vec<T> {
    watchdog(|| {
        let (event_loop, log) = (virtual_loop(), Log::new());
        set_up(&log);
        event_loop.run();
        log.take()
    })
}

/// The kind of a diagnostic, and the line that it blames. That must be a test's line.
fn gist(diagnostic: &Diagnostic) -> String {
    let (kind, location) = match diagnostic {
        Diagnostic::UnobservedRejection { location, .. } => ("unobserved", *location),
        Diagnostic::AbandonedPromise { location, .. } => ("abandoned", *location),
        Diagnostic::PromiseCycle { location, .. } => ("cycle", *location),
        Diagnostic::Panic { origin, .. } => match origin {
            Origin::Callback(location) => ("panic", *location),
            Origin::Task(task) => ("panic", task.location()),
            _ => return diagnostic.to_string(),
        },
        _ => return diagnostic.to_string(),
    };
    assert!(location.file().contains("browser"), "{diagnostic}");
    format!("{kind} at {}", location.line())
}

/// What [`gist`] gives for a diagnostic of `kind` that blames `line`.
fn at(kind: &str, line: u32) -> String {
    format!("{kind} at {line}")
}
