//! Keep-alive tasks, and the grace that a dropped loop gives them.

use std::future::pending;
use std::time::Duration;

use futures::channel::oneshot;
use microtick::time::{Instant, set_interval, sleep};
use microtick::{
    Builder, Diagnostic, EventLoop, block_on, host, set_immediate, spawn, spawn_blocking,
    spawn_keepalive, yield_now,
};
use microtick_tests::{Log, OnDrop, ms, panic_message, reporting_loop, watchdog};

fn virtual_time() -> Builder {
    EventLoop::builder().virtual_time()
}

async fn save(log: Log<&'static str>) {
    sleep(ms(1)).await;
    spawn_blocking(|| {}).await.unwrap();
    log.push("saved");
}

/// The spawn line of each task that `reports` say was cut off.
fn cut_off(reports: &Log<Diagnostic>) -> Vec<u32> {
    let lines = reports.take().into_iter().map(|report| match report {
        Diagnostic::GracePeriodExpired { task, .. } => task.location().line(),
        other => panic!("{other}"),
    });
    lines.collect()
}

#[test]
fn every_way_of_ending_a_loop_finishes_its_keepalive_tasks() {
    const ENDINGS: [fn(Log<&'static str>); 5] = [
        |log| block_on(async { drop(spawn_keepalive(save(log))) }),
        |log| {
            let _never_run = EventLoop::new().unwrap();
            spawn_keepalive(save(log));
        },
        |log| {
            let root = async {
                spawn_keepalive(save(log));
                panic!("on purpose")
            };
            assert_eq!(panic_message(|| block_on(root)), "on purpose");
        },
        |log| {
            let event_loop = EventLoop::builder().host(|| {}).build().unwrap();
            host::dispatch(|| spawn_keepalive(save(log)));
            drop(event_loop);
        },
        |log| {
            let event_loop = EventLoop::new().unwrap();
            host::dispatch(|| drop((spawn_keepalive(save(log)), event_loop)));
        },
    ];
    for end in ENDINGS {
        watchdog(move || {
            let log = Log::new();
            end(log.clone());
            assert_eq!(log.take(), ["saved"]);
        });
    }
}

#[test]
fn other_work_runs_only_until_the_last_keepalive_task_has_ended() {
    let (event_loop, reports) = reporting_loop(virtual_time());
    let (start, log) = (Instant::now(), Log::new());
    let (ticks, first, second) = (log.clone(), log.clone(), log.clone());
    set_interval(ms(10), move |_| ticks.push(("tick", start.elapsed())));
    spawn_keepalive(async move {
        sleep(ms(15)).await;
        first.push(("first", start.elapsed()));
        spawn_keepalive(async move {
            sleep(ms(10)).await;
            second.push(("second", start.elapsed()));
        });
    });
    let ordinary = spawn(sleep(ms(26)));
    drop(event_loop);
    let expected = [("tick", 10), ("first", 15), ("tick", 20), ("second", 25)];
    assert_eq!(log.take(), expected.map(|(what, at)| (what, ms(at))));
    assert!(block_on(ordinary).unwrap_err().is_cancelled());
    assert_eq!(cut_off(&reports), [0; 0]);
}

#[test]
fn keepalive_tasks_have_no_time_limit_unless_one_is_set() {
    let (event_loop, reports) = reporting_loop(virtual_time());
    let slow = spawn_keepalive(sleep(ms(100_000_000)));
    drop(event_loop);
    assert!(block_on(slow).is_ok() && reports.take().is_empty());

    let (event_loop, reports) = reporting_loop(virtual_time().grace_period(ms(60_000)));
    let in_time = spawn_keepalive(sleep(ms(60_000)));
    let (late, line) = (spawn_keepalive(sleep(ms(60_001))), line!());
    drop(event_loop);
    assert!(block_on(in_time).is_ok());
    assert!(block_on(late).unwrap_err().is_cancelled());
    assert_eq!(cut_off(&reports), [line]);
}

#[test]
fn frames_go_on_after_the_host_has_stopped_making_them() {
    watchdog(|| {
        let event_loop = virtual_time().frames(|| {}).build().unwrap();
        let animation = spawn_keepalive(async {
            for _ in 0..3 {
                microtick::next_frame().await;
            }
        });
        host::dispatch(|| {});
        drop(event_loop);
        assert!(block_on(animation).is_ok());
    });
}

#[test]
fn a_keepalive_task_that_never_ends_is_given_up_on_either_clock_whatever_it_does() {
    const TASKS: [fn(oneshot::Receiver<()>); 3] = [
        |_| drop(spawn_keepalive(pending::<()>())),
        |_| {
            spawn_keepalive(async {
                loop {
                    yield_now().await;
                }
            });
        },
        |released| _ = spawn_keepalive(spawn_blocking(|| futures::executor::block_on(released))),
    ];
    for (builder, start) in [EventLoop::builder, virtual_time]
        .map(|b| TASKS.map(|t| (b, t)))
        .concat()
    {
        watchdog(move || {
            let (event_loop, reports) = reporting_loop(builder().grace_period(ms(20)));
            let (_release, released) = oneshot::channel();
            start(released);
            drop(event_loop);
            assert_eq!(cut_off(&reports).len(), 1);
        });
    }
}

#[test]
fn a_keepalive_task_that_was_aborted_holds_nothing_up() {
    watchdog(|| {
        let (event_loop, reports) = reporting_loop(virtual_time().grace_period(Duration::MAX));
        spawn_keepalive(pending::<()>()).abort();
        drop(event_loop);
        assert_eq!(cut_off(&reports), [0; 0]);
    });
}

#[test]
fn a_keepalive_task_that_a_destructor_spawns_too_late_is_reported() {
    let (event_loop, reports) = reporting_loop(virtual_time());
    let (late, line) = (OnDrop::new(|| _ = spawn_keepalive(async {})), line!());
    set_immediate(|| drop(late));
    drop(event_loop);
    assert_eq!(cut_off(&reports), [line]);
}

#[test]
fn another_task_s_panic_waits_for_keepalive_tasks() {
    let log = Log::new();
    let test = || async {
        spawn_keepalive(save(log.clone()));
        set_immediate(|| panic!("on purpose"));
    };
    // Printing a backtrace takes real time, under a sanitizer more than the default grace.
    let builder = virtual_time().grace_period(ms(120_000));
    // What `#[microtick::test]` expands to, since there a panic in the grace period unwinds.
    let message = panic_message(|| microtick::__private::run_test(builder, test));
    assert_eq!((&*message, log.take()), ("on purpose", vec!["saved"]));
}

#[test]
fn a_keepalive_task_that_starves_a_loop_which_an_unwind_drops_aborts_no_process() {
    microtick_tests::in_child_process(|| {
        let message = microtick_tests::panic_message(|| {
            let limit = std::time::Duration::from_millis(20);
            let builder = microtick::EventLoop::builder().grace_period(10 * limit);
            let builder = builder.starvation(limit, microtick::OnStarvation::Panic);
            let _event_loop = builder.on_diagnostic(|_| {}).build().unwrap();
            microtick::time::set_timeout(100 * limit, || {});
            microtick::spawn_keepalive(async {
                loop {
                    microtick::yield_microtask().await;
                }
            });
            panic!("the first");
        });
        assert_eq!(message, "the first");
    });
}

/// The spawn line of each task that `reports` say was aborted by a drop.
fn aborted(reports: &Log<Diagnostic>) -> Vec<u32> {
    let lines = reports.take().into_iter().map(|report| match report {
        Diagnostic::KeepAliveAborted { task, .. } => task.location().line(),
        other => panic!("{other}"),
    });
    lines.collect()
}

#[test]
fn a_save_that_the_drop_of_its_handle_cuts_off_is_reported() {
    for is_dropped_by_the_loop in [false, true] {
        let ((event_loop, reports), log) = (reporting_loop(virtual_time()), Log::new());
        let (app, line) = (spawn_keepalive(save(log.clone())).abort_on_drop(), line!());
        if is_dropped_by_the_loop {
            event_loop.block_on(async move { drop(app) });
        } else {
            drop(app);
        }
        drop(event_loop);
        assert_eq!((aborted(&reports), log.take()), (vec![line], vec![]));
    }
}

#[test]
fn a_save_that_has_ended_was_aborted_by_hand_or_has_a_successor_is_not_reported() {
    let ((event_loop, reports), log) = (reporting_loop(virtual_time()), Log::new());
    let autosave = || spawn_keepalive(save(log.clone())).abort_on_drop();
    event_loop.block_on(async {
        let mut latest = Some(autosave());
        latest.replace(autosave());
        latest.take();
        latest.replace(autosave());
        sleep(ms(5)).await;
        drop(latest);
        spawn_keepalive(pending::<()>()).abort_on_drop().abort();
        drop(spawn(pending::<()>()).abort_on_drop());
    });
    drop(event_loop);
    assert_eq!((aborted(&reports), log.take()), (vec![], vec!["saved"]));
}
