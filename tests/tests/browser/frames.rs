//! Rule 9: when frames run, and what they run.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use microtick::time::{Instant, advance, set_timeout, sleep, timeout};
use microtick::{
    EventLoop, Priority, block_on, host, idle, next_frame, post_task, queue_microtask,
    request_animation_frame, request_idle_callback, request_render, set_immediate, spawn, yield_at,
    yield_now,
};
use microtick_tests::{Log, ThreadWatch, ms, panic_message, virtual_loop, watchdog};

use crate::{at, log_of, quietly, reports_of};

/// How long after the loop's start frame `number` is due.
fn grid(number: u64) -> Duration {
    Duration::from_nanos((number * 1_000_000_000).div_ceil(60))
}

fn rendering_loop() -> (EventLoop, Log<&'static str>) {
    let log = Log::new();
    let renders = log.clone();
    let builder = EventLoop::builder().virtual_time();
    let builder = builder.on_render(move |_| renders.push("render"));
    (builder.build().unwrap(), log)
}

fn request(log: &Log<&'static str>, name: &'static str) -> microtick::CallbackId {
    let log = log.clone();
    request_animation_frame(move |_| log.push(name))
}

#[test]
fn frames_keep_their_grid_under_a_flood_of_macrotasks() {
    quietly(async || {
        let start = Instant::now();
        for _ in 0..50 {
            spawn(async {
                loop {
                    yield_at(Priority::UserBlocking).await;
                    advance(ms(1));
                }
            });
        }
        for number in 1..=600 {
            let timestamp = next_frame().await;
            assert_eq!(timestamp - start, grid(number));
            assert!(timestamp.elapsed() < ms(1));
        }
    });
}

#[test]
fn cancelling_and_requesting_again_does_not_put_a_frame_off() {
    quietly(async || {
        let (start, log) = (Instant::now(), Log::new());
        let mut latest = request(&log, "frame");
        while start.elapsed() < ms(105) {
            yield_now().await;
            advance(ms(1));
            latest.cancel();
            latest = request(&log, "frame");
        }
        assert_eq!(log.take().len(), 6);
    });
}

#[test]
fn a_request_that_was_cancelled_long_ago_does_not_bring_a_frame_forward() {
    watchdog(|| {
        let (_event_loop, start) = (virtual_loop(), Instant::now());
        assert!(block_on(timeout(ms(1), next_frame())).is_err());
        advance(ms(104));
        assert_eq!(block_on(next_frame()) - start, grid(7));

        request_animation_frame(|_| {}).cancel();
        advance(ms(100));
        let task = spawn(next_frame());
        assert_eq!(block_on(task).unwrap() - start, grid(14));

        request_animation_frame(|_| {}).cancel();
        advance(ms(110));
        let log = Log::new();
        request(&log, "frame");
        block_on(yield_now());
        assert_eq!(log.take(), [""; 0]);
    });
}

#[test]
fn a_frame_has_one_timestamp_a_checkpoint_after_each_callback_and_then_the_render() {
    watchdog(|| {
        let ((event_loop, log), timestamps) = (rendering_loop(), Log::new());
        for name in ["a", "b"] {
            let (log, timestamps) = (log.clone(), timestamps.clone());
            request_animation_frame(move |timestamp| {
                advance(ms(2));
                timestamps.push(timestamp);
                log.push(name);
                post_task(Priority::UserBlocking, log.pusher("task"));
                queue_microtask(log.pusher("micro"));
                request(&log, "next");
            });
        }
        let due = Instant::now() + grid(1);
        event_loop.run();
        let expected = "a micro b micro render task task next next render";
        assert_eq!(log.take().join(" "), expected);
        assert_eq!(timestamps.take(), [due, due]);
    });
}

#[test]
fn slow_frames_drop_grid_points_and_never_run_back_to_back() {
    let order = log_of(|log: &Log<Option<Duration>>| {
        let (start, log) = (Instant::now(), log.clone());
        spawn(async move {
            let mut frame = next_frame();
            for _ in 0..3 {
                log.push(Some(frame.await - start));
                // Requested before the work, the next frame is overdue when this one ends.
                frame = next_frame();
                assert!(futures::poll!(&mut frame).is_pending());
                post_task(Priority::Background, log.pusher(None));
                advance(ms(40));
            }
        });
    });
    let [a, b, c] = [1, 3, 5].map(|number| Some(grid(number)));
    assert_eq!(order, [a, None, b, None, c, None]);
}

#[test]
fn renders_are_coalesced_and_only_come_on_request() {
    watchdog(|| {
        let ((event_loop, log), start) = (rendering_loop(), Instant::now());
        request(&log, "cancelled").cancel();
        event_loop.block_on(sleep(ms(100)));
        request_render();
        request_render();
        event_loop.run();
        assert_eq!((log.take(), start.elapsed()), (vec!["render"], grid(7)));
        request_animation_frame(|_| request_render());
        event_loop.run();
        assert_eq!((log.take(), start.elapsed()), (vec!["render"], grid(8)));
    });
}

#[test]
fn the_render_callback_may_ask_for_the_next_render() {
    watchdog(|| {
        let (log, mut left) = (Log::new(), 3);
        let timestamps = log.clone();
        let builder = EventLoop::builder().virtual_time().on_render(move |at| {
            timestamps.push(at);
            left -= 1;
            if left > 0 {
                request_render();
            }
        });
        let (event_loop, start) = (builder.build().unwrap(), Instant::now());
        request_render();
        event_loop.run();
        assert_eq!(log.take(), [1, 2, 3].map(|number| start + grid(number)));
    });
}

#[test]
fn with_nothing_requested_the_loop_has_no_deadline_to_wake_for() {
    quietly(async || {
        next_frame().await;
        idle().await;
        request_animation_frame(|_| {}).cancel();
        request_idle_callback(|_| {}).cancel();
        let (start, (sender, message)) = (Instant::now(), futures::channel::oneshot::channel());
        let loop_thread = ThreadWatch::current();
        let thread = std::thread::spawn(move || {
            loop_thread.until_asleep();
            sender.send(()).unwrap();
        });
        message.await.unwrap();
        thread.join().unwrap();
        // The virtual clock would have jumped to any deadline.
        assert_eq!(start.elapsed(), ms(0));
    });
}

#[test]
fn frames_on_the_real_clock_are_never_early_and_stay_on_the_grid() {
    watchdog(|| {
        block_on(async {
            let first = next_frame().await;
            let mut previous = first;
            for _ in 0..5 {
                let timestamp = next_frame().await;
                assert!(previous < timestamp && timestamp <= Instant::now());
                let frames = (timestamp - first).as_secs_f64() * 60.0;
                assert!((frames - frames.round()).abs() < 1e-6, "{frames}");
                previous = timestamp;
            }
        });
    });
}

#[test]
fn a_callback_s_panic_does_not_end_the_frame() {
    let line = line!() + 3;
    let reports = reports_of(async || {
        let start = Instant::now();
        request_animation_frame(|_| panic!("frame"));
        assert_eq!(next_frame().await - start, grid(1));
    });
    assert_eq!(reports, [at("panic", line)]);
}

#[test]
fn a_frame_that_a_propagating_panic_cuts_short_goes_on_in_the_next() {
    watchdog(|| {
        let (event_loop, log) = (virtual_loop(), Log::new());
        let inner = log.clone();
        request_animation_frame(move |_| {
            request(&inner, "later");
            panic!("frame");
        });
        request(&log, "rest");
        assert_eq!(panic_message(|| event_loop.run()), "frame");
        event_loop.run();
        assert_eq!(log.take(), ["rest", "later"]);
    });
}

#[test]
fn a_host_is_asked_once_for_each_frame_and_the_loop_makes_none() {
    watchdog(|| {
        let (log, asked) = (Log::new(), Rc::new(Cell::new(0)));
        let count = asked.clone();
        let builder = EventLoop::builder().virtual_time();
        let _event_loop = builder.frames(move || count.update(|n| n + 1)).build();
        request(&log, "a");
        request(&log, "b");
        set_timeout(ms(100), log.pusher("timer"));
        block_on(sleep(ms(200)));
        assert_eq!((asked.get(), log.take()), (1, vec!["timer"]));
        host::frame(Instant::now());
        set_immediate(log.pusher("between"));
        request(&log, "c");
        host::frame(Instant::now());
        assert_eq!(asked.get(), 2);
        assert_eq!(log.take(), ["a", "b", "between", "c"]);
    });
}
