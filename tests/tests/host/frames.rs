//! Frames that the host makes: rule 9 with `Builder::frames`.

use microtick::host::{frame, modal, pump};
use microtick::time::{self, Instant};
use microtick::{EventLoop, next_frame, request_animation_frame, set_immediate, spawn};
use microtick_tests::{Log, ms};

use crate::toolkit::AMPLE;

fn logging_loop() -> (EventLoop, Log<&'static str>) {
    let log = Log::new();
    let (asked, rendered) = (log.clone(), log.clone());
    let builder = EventLoop::builder()
        .virtual_time()
        .frames(move || asked.push("asked"))
        .on_render(move |_| rendered.push("render"));
    (builder.build().unwrap(), log)
}

fn request(log: &Log<&'static str>, entry: &'static str) {
    let note = log.pusher(entry);
    request_animation_frame(|_| note());
}

#[test]
fn the_host_is_asked_once_a_frame_and_only_it_runs_one() {
    let (_event_loop, log) = logging_loop();
    for _ in 0..2 {
        request(&log, "a");
        request(&log, "b");
        time::advance(ms(100));
        pump(AMPLE);
        assert_eq!(log.take(), ["asked"]);
        frame(Instant::now());
        assert_eq!(log.take(), ["a", "b", "render"]);
    }
}

#[test]
fn a_task_resumes_before_the_render_with_the_hosts_timestamp() {
    let (_event_loop, log) = logging_loop();
    let at = Instant::now() + ms(7);
    let resumed = log.pusher("resumed");
    spawn(async move {
        assert_eq!(next_frame().await, at);
        resumed();
        next_frame().await;
    });
    frame(at);
    assert_eq!(log.take(), ["asked", "resumed", "asked", "render"]);
}

#[test]
fn a_frame_goes_ahead_of_the_queue_but_not_twice_running() {
    let (_event_loop, log) = logging_loop();
    set_immediate(log.pusher("first"));
    set_immediate(log.pusher("second"));
    frame(Instant::now());
    frame(Instant::now());
    assert_eq!(log.take(), ["render", "first", "render"]);
}

#[test]
fn a_frame_offered_inside_a_callback_is_asked_for_again_afterwards() {
    let (_event_loop, log) = logging_loop();
    request(&log, "callback");
    let left = log.pusher("left");
    set_immediate(|| {
        frame(Instant::now());
        left();
    });
    pump(AMPLE);
    assert_eq!(log.take(), ["asked", "left", "asked"]);
    frame(Instant::now());
    assert_eq!(log.take(), ["callback", "render"]);
}

#[test]
fn timestamps_do_not_go_back_when_the_turn_between_two_frames_shows_a_dialog() {
    let stamps = Log::new();
    let rendered = stamps.clone();
    let builder = EventLoop::builder().virtual_time().frames(|| {});
    let _event_loop = builder
        .on_render(move |at| rendered.push(at))
        .build()
        .unwrap();
    let start = Instant::now();
    spawn(modal(|| {
        time::advance(ms(5000));
        frame(Instant::now());
    }));
    frame(start);
    frame(start + ms(16));
    assert_eq!(stamps.take(), [0, 5000, 5000].map(|at| start + ms(at)));
}
