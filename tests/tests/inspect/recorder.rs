//! What is kept of each run, and when recording starts and stops.

use std::cell::Cell;
use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use microtick::inspect::{self, Kind, Queue, Recorder, Recording, Run, mark};
use microtick::time::{advance, set_timeout, sleep};
use microtick::{
    EventLoop, Handle, Priority, host, next_tick, queue_microtask, request_animation_frame,
    request_idle_callback, set_immediate, spawn_named, with_priority, yield_microtask, yield_now,
};
use microtick_tests::{assert_panics_here, ms, panic_message, virtual_loop};

use crate::{line_of, record, titles};

static_assertions::assert_impl_all!(Recording: Send, Sync, Clone);
static_assertions::assert_impl_all!(inspect::TaskDump: Send, Sync, Clone);
static_assertions::assert_not_impl_any!(Recorder: Send, Sync);

#[test]
fn every_kind_is_told_apart() {
    let event_loop = EventLoop::builder().virtual_time().on_render(|_| {});
    let event_loop = event_loop.build().unwrap();
    let recorder = Recorder::start();
    host::dispatch(|| {
        queue_microtask(|| {});
        next_tick(|| {});
        set_immediate(|| {});
        Handle::current().post(|| {}).unwrap();
        request_animation_frame(|_| {});
        request_idle_callback(|_| {});
        spawn_named("t", async {
            yield_now().await;
            with_priority(Priority::Background, yield_microtask()).await;
            sleep(ms(1)).await;
        });
    });
    event_loop.block_on(async {});
    event_loop.run();
    let recording = recorder.finish();
    let runs = recording.runs().iter();
    let seen = Vec::from_iter(runs.map(|run| format!("{}: {}", run.queue(), crate::title(run))));
    let expected = [
        "macrotask: dispatch",
        "next_tick: next_tick",
        "microtask: microtask",
        "microtask: spawn t",
        "macrotask: block_on",
        "macrotask: immediate",
        "macrotask: post",
        "macrotask: yield t",
        "microtask: poll t",
        "macrotask: wake t",
        "microtask: poll t",
        "macrotask: idle",
        "macrotask: timer t",
        "microtask: poll t",
        "macrotask: frame",
        "macrotask: render",
    ];
    assert_eq!(seen, expected);
    assert!(
        recording
            .runs()
            .iter()
            .all(|run| line_of(run.origin()) < 50)
    );
}

#[test]
fn a_run_has_its_place_its_turn_and_its_times() {
    const FIRST_LINE: u32 = line!();
    let recording = record(|| {
        set_timeout(ms(10), || advance(ms(3)));
        spawn_named("worker", async { advance(ms(5)) });
        advance(ms(18));
    });
    let facts = |run: &Run| (run.turn(), [run.started(), run.waited(), run.ran()]);
    let seen: Vec<_> = recording.runs().iter().map(facts).collect();
    let expected = [(1, [0, 0, 18]), (1, [18, 18, 5]), (2, [23, 13, 3])];
    assert_eq!(
        seen,
        expected.map(|(turn, times)| (Some(turn), times.map(ms)))
    );
    assert_eq!(line_of(recording.runs()[1].origin()), FIRST_LINE + 3);
    assert_eq!(line_of(recording.runs()[2].origin()), FIRST_LINE + 2);
}

#[test]
fn a_post_waits_from_when_it_was_made() {
    let event_loop = EventLoop::new().unwrap();
    let recorder = Recorder::start();
    event_loop.handle().post(|| {}).unwrap();
    std::thread::sleep(ms(5));
    event_loop.run();
    assert!(recorder.finish().runs()[0].waited() >= ms(5));
}

#[test]
fn a_sleep_that_is_armed_past_its_deadline_waits_from_its_arming() {
    microtick::block_on(async {
        let (recorder, late) = (Recorder::start(), microtick::time::sleep(ms(5)));
        std::thread::sleep(ms(100));
        let before_arming = std::time::Instant::now();
        late.await;
        let longest = recorder.finish().runs().iter().map(|it| it.waited()).max();
        assert!(longest.unwrap() <= before_arming.elapsed(), "{longest:?}");
    });
}

#[test]
fn what_is_cancelled_is_no_run() {
    let recording = record(|| {
        set_timeout(Duration::ZERO, || {}).cancel();
        set_immediate(|| {}).cancel();
        request_animation_frame(|_| {}).cancel();
        // It ends while it is queued.
        spawn_named("gone", async {
            microtick_tests::current_waker().await.wake();
        });
        spawn_named("stays", yield_microtask());
    });
    let expected = ["block_on", "spawn gone", "spawn stays", "poll stays"];
    assert_eq!(titles(&recording), expected);
}

#[test]
fn a_recorder_started_in_a_task_takes_in_what_is_running_and_queued() {
    let recording = virtual_loop().block_on(async {
        yield_microtask().await;
        queue_microtask(|| mark("early"));
        spawn_named("early", async {});
        set_timeout(ms(1), || {});
        let recorder = Recorder::start();
        mark("here");
        queue_microtask(|| mark("late"));
        sleep(ms(2)).await;
        recorder.finish()
    });
    let expected = [
        "underway",
        "microtask",
        "spawn early",
        "microtask",
        "timer",
        "timer",
        "poll",
    ];
    // Whether a task that was queued already is a new one is not known.
    let expected = expected.map(|title| title.replace("spawn", "poll"));
    assert_eq!(titles(&recording), expected);
    let runs = recording.runs();
    assert_eq!(runs[0].queue(), Queue::Microtask);
    let marks: Vec<_> = recording
        .marks()
        .iter()
        .map(|m| (m.text(), m.run()))
        .collect();
    let expected = [("here", 0), ("early", 1), ("late", 3)];
    assert_eq!(
        marks,
        expected.map(|(text, run)| (text, Some(runs[run].id())))
    );
}

#[test]
fn recorders_overlap_and_outlive_their_loop() {
    let event_loop = virtual_loop();
    let outer = Recorder::start();
    mark("one");
    let inner = Recorder::start();
    mark("two");
    let (early, inner) = (outer.snapshot(), inner.finish());
    mark("three");
    drop(event_loop);

    let _next_loop = virtual_loop();
    let next = Recorder::start();
    mark("four");
    let outer = outer.finish();
    mark("five");
    let texts = |recording: &Recording| {
        let texts: Vec<&str> = recording.marks().iter().map(|mark| mark.text()).collect();
        texts.join(" ")
    };
    let seen = [early, inner, outer, next.finish()].map(|recording| texts(&recording));
    assert_eq!(seen, ["one two", "two", "one two three", "four five"]);
}

#[test]
fn a_mark_is_formatted_only_while_recording_and_may_use_the_loop() {
    struct Counted(Cell<u32>);
    impl fmt::Display for Counted {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            self.0.update(|times| times + 1);
            mark("nested");
            queue_microtask(|| {});
            f.write_str("counted")
        }
    }
    let text = Counted(Cell::new(0));
    mark(&text);
    let _event_loop = virtual_loop();
    mark(&text);
    let recorder = Recorder::start();
    mark(&text);
    assert_eq!(recorder.finish().marks().len(), 2);
    mark(&text);
    assert_eq!(text.0.get(), 1);
}

#[test]
fn a_handler_that_unwinds_is_over() {
    let event_loop = virtual_loop();
    let recorder = Recorder::start();
    panic_message(|| host::dispatch(|| panic!("in the handler")));
    advance(ms(7));
    mark("outside");
    queue_microtask(|| {});
    event_loop.run();
    let recording = recorder.finish();
    assert_eq!(recording.marks()[0].run(), None);
    let facts = |run: &Run| (run.kind(), run.turn(), run.ran());
    let seen: Vec<_> = recording.runs().iter().map(facts).collect();
    assert_eq!(
        seen,
        [
            (Kind::Dispatch, Some(1), ms(0)),
            (Kind::Microtask, None, ms(0))
        ]
    );
}

#[test]
fn turns_behind_a_dialog_are_turns_of_their_own() {
    let recording = record(|| {
        spawn_named(
            "asker",
            host::modal(|| {
                set_immediate(|| advance(ms(2)));
                queue_microtask(|| {});
                host::pump(Duration::MAX);
                mark("in the dialog");
            }),
        );
    });
    let seen: Vec<_> = recording
        .runs()
        .iter()
        .map(|run| (run.kind(), run.turn()))
        .collect();
    let expected = [
        (Kind::BlockOn, Some(1)),
        (Kind::Spawn, Some(1)),
        (Kind::Immediate, Some(2)),
        (Kind::Microtask, None),
        (Kind::Immediate, Some(3)),
        (Kind::Poll, Some(2)),
    ];
    assert_eq!(seen, expected);
    assert_eq!(recording.marks()[0].run(), Some(recording.runs()[2].id()));
}

#[test]
fn recording_never_changes_the_order() {
    fn grow(random: Rc<Cell<u64>>, log: microtick_tests::Log<u64>, depth: u32) {
        let mut dice = fastrand::Rng::with_seed(random.get());
        random.set(dice.u64(..));
        log.push(random.get());
        mark(random.get());
        for _ in 0..dice.u32(1..4).min(depth) {
            let (random, log) = (random.clone(), log.clone());
            let seed = dice.u64(..);
            let child = move || {
                random.update(|value| value ^ seed);
                grow(random, log, depth - 1);
            };
            let delay = ms(dice.u64(0..3));
            match dice.u8(0..5) {
                0 => queue_microtask(child),
                1 => next_tick(child),
                2 => _ = set_immediate(child),
                3 => _ = set_timeout(delay, child),
                _ => drop(microtick::spawn(async move {
                    sleep(delay).await;
                    child();
                })),
            }
        }
    }
    for seed in 0..40 {
        let [plain, recorded] = [false, true].map(|is_recorded| {
            let (event_loop, log) = (virtual_loop(), microtick_tests::Log::new());
            let recorder = is_recorded.then(Recorder::start);
            event_loop.block_on(async { grow(Rc::new(Cell::new(seed)), log.clone(), 6) });
            event_loop.run();
            if let Some(recording) = recorder.map(Recorder::finish) {
                let turns = recording
                    .runs()
                    .iter()
                    .filter(|run| run.queue() == Queue::Macrotask);
                assert_eq!(turns.count() as u64, inspect::counters().turns);
                assert!(recording.marks().iter().all(|mark| mark.run().is_some()));
            }
            log.take()
        });
        assert_eq!(plain, recorded, "seed {seed}");
    }
}

#[test]
fn with_no_loop_the_panic_is_at_the_callers_line() {
    assert_panics_here(&["Recorder", "block_on"], || drop(Recorder::start()));
    assert_panics_here(&["inspect::tasks"], || inspect::tasks().len());
    assert_panics_here(&["inspect::counters"], || inspect::counters().turns);
}
