//! The panic of a task whose handle an app keeps, and never awaits.

use std::panic::resume_unwind;

use microtick::host::pump;
use microtick::{Diagnostic, EventLoop, OnPanic, TaskGroup, spawn, spawn_blocking, yield_now};
use microtick_tests::Log;

use crate::toolkit::AMPLE;

fn reporting_loop(on_panic: OnPanic) -> (EventLoop, Log<String>) {
    let log = Log::new();
    let reports = log.clone();
    let builder = EventLoop::builder()
        .on_panic(on_panic)
        .on_diagnostic(move |diagnostic| {
            if let Diagnostic::Panic { message, .. } = diagnostic {
                reports.push(message.clone());
            }
        });
    (builder.build().unwrap(), log)
}

async fn fail() {
    resume_unwind(Box::new("failed"));
}

#[test]
fn by_default_a_tasks_panic_is_reported_when_its_handle_is_dropped() {
    let (_event_loop, log) = reporting_loop(OnPanic::Report);
    let task = spawn(fail());
    pump(AMPLE);
    assert!(log.take().is_empty());
    drop(task);
    assert_eq!(log.take(), ["failed"]);
}

#[test]
fn report_at_once_reports_a_panic_once_for_every_kind_of_handle() {
    let (event_loop, log) = reporting_loop(OnPanic::ReportAtOnce);
    let mut group = TaskGroup::new();
    group.spawn(fail());
    let handles = (
        spawn(fail()),
        spawn(fail()).abort_on_drop(),
        spawn_blocking(|| resume_unwind(Box::new("failed"))),
        event_loop.handle().spawn(fail).unwrap(),
        group,
    );
    event_loop.run();
    assert_eq!(log.take(), ["failed"; 5]);
    drop(handles);
    drop(event_loop);
    assert!(log.take().is_empty());
}

#[test]
fn the_handle_gives_the_payload_of_a_panic_that_has_been_reported() {
    let (event_loop, log) = reporting_loop(OnPanic::ReportAtOnce);
    let (local, remote) = (spawn(fail()), event_loop.handle().spawn(fail).unwrap());
    event_loop.run();
    assert_eq!(log.take(), ["failed"; 2]);
    for result in [event_loop.block_on(local), event_loop.block_on(remote)] {
        let payload = result.unwrap_err().try_into_panic().unwrap();
        assert_eq!(payload.downcast_ref(), Some(&"failed"));
    }
}

#[test]
fn a_task_that_is_awaited_is_not_reported() {
    let (event_loop, log) = reporting_loop(OnPanic::ReportAtOnce);
    let task = spawn(async {
        yield_now().await;
        fail().await;
    });
    assert!(event_loop.block_on(task).unwrap_err().is_panic());
    assert!(log.take().is_empty());
}
