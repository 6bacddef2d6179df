//! Reports of a loop that is held up, which need no recorder and no threshold.

use std::cell::Cell;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::rc::Rc;
use std::sync::mpsc;
use std::{env, thread};

use microtick::time::{set_timeout, sleep, timeout};
use microtick::{
    Diagnostic, EventLoop, OnStarvation, Origin, queue_microtask, set_immediate, spawn,
    spawn_blocking, spawn_named, yield_now,
};
use microtick_tests::{Log, ThreadWatch, in_child_process, ms, reporting_loop, watchdog};

use crate::line_of;

/// Holds the thread past the limit of a second, which is in real time even on a virtual clock.
///
/// It waits for nothing else: a sleep is never short, and no test depends on how much longer it is.
fn stall() {
    thread::sleep(ms(1100));
}

/// The long turns that follow from `script`, on a loop on which starvation would be a panic.
fn long_turns(script: impl AsyncFnOnce() + Send + 'static) -> Vec<(Origin, String)> {
    watchdog(|| {
        let builder = EventLoop::builder().starvation(ms(1000), OnStarvation::Panic);
        let (event_loop, reports) = reporting_loop(builder);
        event_loop.block_on(script());
        let reports = reports.take().into_iter().map(|report| match &report {
            Diagnostic::LongTurn {
                elapsed, culprit, ..
            } if *elapsed >= ms(1100) => (culprit.clone(), report.to_string()),
            other => panic!("{other}"),
        });
        reports.collect()
    })
}

#[test]
fn a_long_poll_is_reported_with_its_task_and_the_remedies_for_one() {
    let line = line!() + 5;
    let reports = long_turns(async || {
        set_timeout(ms(60_000), || {});
        spawn(async {});
        // It has ended, and others have run, by the time of the report.
        spawn_named("resize", async { stall() });
        (0..3).for_each(|_| _ = spawn(async {}));
        yield_now().await;
    });
    let [(culprit, text)] = &reports[..] else {
        panic!("{reports:?}")
    };
    assert_eq!(line_of(culprit), line);
    for word in [
        "\"resize\"",
        "cooperative",
        "yield_if_busy",
        "spawn_blocking",
    ] {
        assert!(text.contains(word), "{text}");
    }
}

#[test]
fn a_long_callback_is_blamed_and_not_the_task_that_it_wakes() {
    let line = line!() + 2;
    let reports = long_turns(async || {
        set_immediate(|| drop((stall(), spawn(async {}))));
        yield_now().await;
    });
    let [(culprit, text)] = &reports[..] else {
        panic!("{reports:?}")
    };
    assert_eq!(line_of(culprit), line);
    assert!(!text.contains("cooperative"), "{text}");
}

#[test]
fn a_timeout_that_never_got_to_be_armed_counts_as_waiting() {
    let reports = long_turns(async || timeout(ms(50), async { stall() }).await.unwrap());
    assert!(
        matches!(&reports[..], [(Origin::Task(_), _)]),
        "{reports:?}"
    );
}

#[test]
fn a_program_that_holds_nothing_up_may_compute_or_sleep_for_as_long_as_it_likes() {
    let reports = long_turns(async || {
        let timer = set_timeout(ms(60_000), || {});
        sleep(ms(1100)).await;
        timer.cancel();
        stall();
    });
    assert_eq!(reports, []);
}

#[test]
fn no_bystander_is_blamed_for_one_of_many_microtasks() {
    let reports = long_turns(async || {
        (0..1000).for_each(|_| queue_microtask(|| {}));
        queue_microtask(stall);
        queue_microtask(|| {});
        set_timeout(ms(60_000), || {});
    });
    assert!(
        matches!(&reports[..], [(Origin::Microtasks, _)]),
        "{reports:?}"
    );
}

#[test]
fn a_job_that_holds_the_virtual_clock_is_named_once() {
    watchdog(|| {
        let (release, released) = mpsc::channel();
        let lines = Log::new();
        let log = lines.clone();
        let builder = EventLoop::builder().virtual_time();
        let builder = builder.starvation(ms(200), OnStarvation::Panic);
        let builder = builder.on_diagnostic(move |report| match report {
            Diagnostic::ClockHeldByJobs { jobs, .. } => {
                jobs.iter().for_each(|job| log.push(job.line()));
                release.send(()).unwrap();
            }
            other => panic!("{other}"),
        });
        builder.build().unwrap().block_on(async {
            // The job ends once the loop has slept through two more limits with no further report.
            let loop_thread = ThreadWatch::current();
            let job = move || released.recv().map(|()| loop_thread.until_asleep_for(500));
            let (_job, line) = (spawn_blocking(job), line!());
            sleep(ms(10)).await;
            assert_eq!(lines.take(), [line]);
        });
    });
}

const STUCK_TEST: &str = "unasked::the_watchdog_names_a_task_whose_poll_never_ends";

#[test]
fn the_watchdog_names_a_task_whose_poll_never_ends() {
    let line = line!() + 4;
    if env::var_os("MICROTICK_TEST_STUCK").is_some() {
        let event_loop = EventLoop::builder().watchdog(ms(1000)).build().unwrap();
        // It ends when the parent closes the pipe.
        spawn_named("stuck", async { std::io::stdin().lines().count() });
        return event_loop.run();
    }
    watchdog(move || {
        let mut command = Command::new(env::current_exe().unwrap());
        let command = command
            .args([STUCK_TEST, "--exact"])
            .env("MICROTICK_TEST_STUCK", "1");
        let command = command.stdin(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.stdout(Stdio::null()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
        let report = lines.next().unwrap().unwrap();
        assert!(child.wait().unwrap().success());
        let task = format!("\"stuck\" spawned at {}:{line}", file!());
        assert!(
            report.contains(&task) && report.contains("cooperative"),
            "{report}"
        );
        assert_eq!(lines.count(), 0);
    });
}

#[test]
fn the_watchdog_takes_neither_sleep_nor_many_short_turns_for_a_long_one() {
    let output = in_child_process(|| {
        let builder = EventLoop::builder().watchdog(ms(1000));
        builder.build().unwrap().block_on(async {
            sleep(ms(1100)).await;
            let is_done = Rc::new(Cell::new(false));
            let flag = is_done.clone();
            set_timeout(ms(1100), move || flag.set(true));
            while !is_done.get() {
                yield_now().await;
            }
        });
    });
    assert!(output.is_none_or(|output| output.stderr.is_empty()));
}
