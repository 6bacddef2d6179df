//! Rule 11: the order never bends, and the report says whom to blame.

use std::cell::Cell;
use std::rc::Rc;

use futures::channel::mpsc;
use futures::{SinkExt, StreamExt};
use microtick::time::{set_timeout, sleep};
use microtick::{
    Builder, Diagnostic, EventLoop, OnStarvation, Origin, Priority, next_tick, queue_microtask,
    spawn, spawn_named, with_priority, yield_microtask, yield_now,
};
use microtick_tests::{Log, ms, panic_message, reporting_loop, watchdog};

fn impatient(action: OnStarvation) -> Builder {
    EventLoop::builder().starvation(ms(40), action)
}

async fn spin() {
    loop {
        yield_microtask().await;
    }
}

#[test]
fn an_endless_chain_is_reported_once_and_still_holds_off_the_timer() {
    watchdog(|| {
        let (reports, is_reported) = (Log::new(), Rc::new(Cell::new(false)));
        let (log, flag) = (reports.clone(), is_reported.clone());
        let builder = impatient(OnStarvation::Report).on_diagnostic(move |diagnostic| {
            log.push(diagnostic.to_string());
            flag.set(true);
        });
        let event_loop = builder.build().unwrap();
        set_timeout(ms(1), reports.pusher("timer".into()));
        let line = line!() + 1;
        spawn_named("spinner", async move {
            while !is_reported.get() {
                yield_microtask().await;
            }
            let reported_at = std::time::Instant::now();
            while reported_at.elapsed() < ms(100) {
                yield_microtask().await;
            }
        });
        event_loop.run();

        let [report, timer] = reports.take().try_into().unwrap();
        assert_eq!(timer, "timer");
        for phrase in [
            "\"spinner\"",
            &format!("{}:{line}", file!()),
            "with_priority",
        ] {
            assert!(report.contains(phrase), "no {phrase} in {report}");
        }
    });
}

#[test]
fn both_of_two_tasks_that_wake_each_other_are_named() {
    watchdog(|| {
        let event_loop = impatient(OnStarvation::Panic).build().unwrap();
        let (mut sender, mut receiver) = mpsc::channel(0);
        spawn_named(
            "sender",
            async move { while sender.send(()).await.is_ok() {} },
        );
        spawn_named("receiver", async move {
            while receiver.next().await.is_some() {}
        });
        set_timeout(ms(1), || {});
        let report = panic_message(|| event_loop.run());
        assert!(report.contains("\"sender\"") && report.contains("\"receiver\""));
    });
}

#[test]
fn endless_callbacks_are_reported_too() {
    fn microtasks() {
        queue_microtask(microtasks);
    }
    fn ticks() {
        next_tick(ticks);
    }
    watchdog(|| {
        for start in [microtasks, ticks] {
            let event_loop = impatient(OnStarvation::Panic).build().unwrap();
            set_timeout(ms(1), || {});
            start();
            let report = panic_message(|| event_loop.run());
            assert!(report.contains(&format!("the callback from {}", file!())));
        }
    });
}

#[test]
fn a_finished_root_that_cannot_return_is_reported() {
    watchdog(|| {
        let event_loop = impatient(OnStarvation::Panic).build().unwrap();
        let report = panic_message(|| event_loop.block_on(async { drop(spawn(spin())) }));
        assert!(report.starts_with("starvation"));
    });
}

#[test]
fn a_long_checkpoint_that_keeps_nothing_waiting_is_not_reported() {
    let (event_loop, reports) = reporting_loop(impatient(OnStarvation::Report));
    event_loop.block_on(async {
        let start = std::time::Instant::now();
        while start.elapsed() < ms(120) {
            yield_microtask().await;
        }
    });
    assert!(reports.take().is_empty());
}

#[test]
fn with_priority_cures_an_endless_chain() {
    watchdog(|| {
        for priority in [Priority::UserVisible, Priority::Background] {
            let (event_loop, reports) = reporting_loop(EventLoop::builder());
            event_loop.block_on(async {
                spawn(with_priority(priority, spin()));
                sleep(ms(20)).await;
            });
            assert!(reports.take().is_empty());
        }
    });
}

#[test]
fn endless_yields_that_stop_the_virtual_clock_are_reported() {
    watchdog(|| {
        let (reports, is_reported) = (Log::new(), Rc::new(Cell::new(false)));
        let (log, flag) = (reports.clone(), is_reported.clone());
        let builder = impatient(OnStarvation::Report).virtual_time();
        let builder = builder.on_diagnostic(move |diagnostic| {
            log.push(diagnostic.clone());
            flag.set(true);
        });
        builder.build().unwrap().block_on(async {
            spawn_named("yielder", async move {
                while !is_reported.get() {
                    yield_now().await;
                }
            });
            sleep(ms(1)).await;
        });
        let [Diagnostic::StalledClock { busiest, .. }] = &reports.take()[..] else {
            panic!("expected one report of a stalled clock");
        };
        assert!(matches!(&busiest[..], [Origin::Task(task)] if task.name() == Some("yielder")));
    });
}
