//! The long-turn report.

use std::time::Duration;

use microtick::time::{advance, set_timeout, sleep};
use microtick::{
    Builder, Diagnostic, EventLoop, host, queue_microtask, request_render, set_immediate,
    spawn_named, yield_microtask,
};
use microtick_tests::{ms, panic_message, reporting_loop};

use crate::line_of;

fn timed() -> Builder {
    EventLoop::builder().virtual_time().long_turn(ms(50))
}

/// The length of each long turn that follows from `script`, and its culprit's line.
fn long_turns(builder: Builder, script: impl FnOnce()) -> Vec<(Duration, u32)> {
    let (event_loop, reports) = reporting_loop(builder);
    script();
    event_loop.run();
    let reports = reports.take().into_iter().map(|report| match report {
        Diagnostic::LongTurn {
            elapsed, culprit, ..
        } => (elapsed, line_of(&culprit)),
        other => panic!("{other}"),
    });
    reports.collect()
}

#[test]
fn by_default_virtual_time_does_not_count() {
    let script = || _ = set_immediate(|| advance(ms(60_000)));
    assert_eq!(long_turns(EventLoop::builder().virtual_time(), script), []);
}

#[test]
fn only_turns_past_the_threshold_are_reported_and_sleep_does_not_count() {
    let line = line!();
    let reports = long_turns(timed(), || {
        set_timeout(ms(1_000), || advance(ms(50)));
        set_timeout(ms(2_000), || advance(ms(51)));
        spawn_named("sleeper", sleep(ms(9_000)));
    });
    assert_eq!(reports, [(ms(51), line + 3)]);
}

#[test]
fn many_short_polls_outweigh_one_longer_callback() {
    let line = line!();
    let reports = long_turns(timed(), || {
        queue_microtask(|| advance(ms(30)));
        spawn_named("nibbler", async {
            for _ in 0..40 {
                advance(ms(1));
                yield_microtask().await;
            }
        });
    });
    assert_eq!(reports, [(ms(70), line + 3)]);
}

#[test]
fn the_culprit_is_found_among_thousands() {
    let line = line!();
    let reports = long_turns(timed(), || {
        (0..3000).for_each(|number| drop(spawn_named(number.to_string(), async {})));
        spawn_named("slow", async { advance(ms(60)) });
    });
    assert_eq!(reports, [(ms(60), line + 3)]);
}

#[test]
fn a_hosts_handler_and_the_render_callback_are_named() {
    let line = line!();
    let builder = timed().on_render(|_| advance(ms(70)));
    let reports = long_turns(builder, || {
        host::dispatch(|| advance(ms(60)));
        request_render();
    });
    assert_eq!(reports, [(ms(60), line + 3), (ms(70), line + 1)]);
}

#[test]
fn a_dialog_that_pumps_and_a_handler_that_unwound_are_not_long() {
    let reports = long_turns(timed(), || {
        panic_message(|| host::dispatch(|| panic!("in the handler")));
        advance(ms(1_000));
        spawn_named(
            "asker",
            host::modal(|| {
                advance(ms(1_000));
                set_immediate(|| {});
                host::pump(Duration::MAX);
                advance(ms(1_000));
            }),
        );
    });
    assert_eq!(reports, []);
}

#[test]
fn on_the_real_clock_the_report_names_the_task_and_the_remedy() {
    let (event_loop, reports) = reporting_loop(EventLoop::builder().long_turn(ms(5)));
    spawn_named("blocker", async { std::thread::sleep(ms(10)) });
    event_loop.run();
    let text = reports.take()[0].to_string();
    assert!(
        text.contains("\"blocker\"") && text.contains("spawn_blocking"),
        "{text}"
    );
}
