//! The loop's tools see the tasks of tokio's that share its thread.

use std::future::pending;
use std::thread;
use std::time::{Duration, Instant};

use microtick::inspect::{Kind, Recorder, tasks};
use microtick::{Builder, Diagnostic, Origin};
use microtick_tests::{ThreadWatch, in_child_process, ms, reporting_loop, watchdog};
use serde_json::Value;
use tokio::task::yield_now;
use tokio::time::sleep;

use crate::{builder, run, run_paused};

/// Runs `work` as one of two tasks of tokio's, and gives the reports.
fn reports_of(
    builder: fn() -> Builder,
    work: impl Future<Output = ()> + Send + 'static,
) -> Vec<Diagnostic> {
    watchdog(move || {
        let (event_loop, reports) = reporting_loop(builder());
        tokio::spawn(pending::<()>());
        event_loop.block_on(tokio::spawn(work)).unwrap();
        reports.take()
    })
}

/// Keeps tokio from sleeping, and never from looking.
async fn stay_busy(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time {
        yield_now().await;
    }
}

#[track_caller]
fn assert_blames_tokio(report: &Diagnostic, at_least: Duration) {
    let Diagnostic::LongTurn {
        elapsed, culprit, ..
    } = report
    else {
        panic!("{report}");
    };
    assert!(matches!(culprit, Origin::Tokio { live: 2, .. }), "{report}");
    assert!(
        *elapsed >= at_least && report.to_string().contains("spawn_named"),
        "{report}"
    );
}

#[test]
fn a_task_that_blocks_is_a_long_turn_by_default() {
    let reports = reports_of(builder, async {
        sleep(ms(1)).await;
        thread::sleep(ms(1100));
        sleep(ms(1)).await;
    });
    assert_eq!(reports.len(), 1, "{reports:?}");
    assert_blames_tokio(&reports[0], ms(1100));
}

#[test]
fn each_batch_over_the_threshold_is_reported_wherever_it_begins_and_ends() {
    let reports = reports_of(|| builder().long_turn(ms(300)), async {
        thread::sleep(ms(310));
        sleep(ms(1)).await;
        thread::sleep(ms(310));
        stay_busy(ms(10)).await;
        yield_now().await;
        thread::sleep(ms(310));
    });
    assert_eq!(reports.len(), 3, "{reports:?}");
    reports
        .iter()
        .for_each(|it| assert_blames_tokio(it, ms(310)));
}

#[test]
fn neither_a_sleep_nor_many_short_polls_are_a_long_turn_or_wake_the_watchdog() {
    let output = in_child_process(|| {
        for builder in [builder, || builder().watchdog(ms(1000))] {
            let reports = reports_of(builder, async {
                sleep(ms(1100)).await;
                stay_busy(ms(1200)).await;
            });
            assert!(reports.is_empty(), "{reports:?}");
        }
    });
    assert!(output.is_none_or(|output| output.stderr.is_empty()));
}

#[test]
fn the_watchdog_tells_of_a_task_that_blocks() {
    let output = in_child_process(|| {
        reports_of(|| builder().watchdog(ms(100)), async {
            thread::sleep(ms(1000))
        });
    });
    if let Some(output) = output {
        let report = String::from_utf8(output.stderr).unwrap();
        assert!(
            report.contains("It is in tokio's tasks (2 live)"),
            "{report}"
        );
        assert!(report.contains("spawn_named"), "{report}");
    }
}

#[test]
fn a_task_that_keeps_the_virtual_clock_from_a_timer_is_reported() {
    watchdog(|| {
        let builder = builder().starvation(ms(50), microtick::OnStarvation::Panic);
        let event_loop = builder.virtual_time().build().unwrap();
        tokio::spawn(stay_busy(Duration::MAX));
        let wait = || event_loop.block_on(microtick::time::sleep(ms(1)));
        let message = microtick_tests::panic_message(wait);
        assert!(
            message.contains("Busiest: tokio's tasks (1 live)"),
            "{message}"
        );
    });
}

#[test]
fn an_idle_loop_has_no_wake_ups_though_tokio_has_tasks() {
    for is_recorded in [false, true] {
        run(async move || {
            let _recorder = is_recorded.then(Recorder::start);
            let (watch, (done, woken)) = (ThreadWatch::current(), tokio::sync::oneshot::channel());
            tokio::spawn(pending::<()>());
            thread::spawn(move || {
                watch.until_asleep_for(250);
                done.send(())
            });
            woken.await.unwrap();
        });
    }
}

#[test]
fn a_recording_has_each_batch_with_its_time_and_as_the_cause_of_its_wakes() {
    run_paused(async || {
        let recorder = Recorder::start();
        let task = tokio::spawn(async {
            sleep(ms(50)).await;
            microtick::inspect::mark("working");
            microtick::time::advance(ms(2000));
        });
        task.await.unwrap();
        let recording = recorder.finish();
        let batch = recording.run(recording.marks()[0].run().unwrap()).unwrap();
        assert_eq!((batch.kind(), batch.turn()), (Kind::Tokio, None));
        assert_eq!((batch.started(), batch.ran()), (ms(50), ms(2000)));
        assert!(matches!(batch.origin(), Origin::Tokio { live: 1, .. }));
        let wake = recording.runs().iter().find(|run| run.kind() == Kind::Wake);
        assert_eq!(
            wake.unwrap().cause(),
            microtick::inspect::Cause::Run(batch.id())
        );

        let mut json = Vec::new();
        recording.write_trace(&mut json).unwrap();
        let trace: Value = serde_json::from_slice(&json).unwrap();
        let mut events = trace["traceEvents"].as_array().unwrap().iter();
        let slice = events.find(|event| event["args"]["ran_ns"] == 2_000_000_000_u64);
        let args = &slice.unwrap()["args"];
        assert_eq!(
            (&args["kind"], &args["tokio_tasks"]),
            (&"tokio".into(), &1.into())
        );
    });
}

#[test]
fn a_dump_counts_tokios_tasks_and_says_how_to_list_them() {
    for builder in [builder, || builder().host(|| {})] {
        watchdog(move || {
            let _event_loop = builder().build().unwrap();
            microtick::spawn(pending::<()>());
            assert!(!tasks().to_string().contains("of tokio's"));
            (0..3).for_each(|_| drop(tokio::spawn(pending::<()>())));
            let (dump, text) = (tasks(), tasks().to_string());
            assert_eq!((dump.len(), dump.tokio_tasks()), (1, 3));
            assert!(
                text.contains("and 3 of tokio's") && text.contains("spawn_named"),
                "{text}"
            );
        });
    }
}
