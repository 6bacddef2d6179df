//! Misuse panics at the caller's line, names cause and remedy, and leaves the loop usable.

use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Waker};

use microtick::time::{advance, set_interval, set_timeout, sleep, timeout};
use microtick::{
    EventLoop, Handle, Priority, TaskGroup, block_on, next_tick, post_task, queue_microtask,
    request_animation_frame, request_idle_callback, set_immediate, spawn, spawn_blocking,
    spawn_named, with_priority, yield_now,
};
use microtick_tests::{assert_panics_here as panics, ms, virtual_loop};

const NO_LOOP: &[&str] = &["needs an event loop", "`microtick::block_on`"];

#[test]
fn a_call_with_no_loop_panics() {
    panics(NO_LOOP, || spawn(async {}));
    panics(NO_LOOP, || spawn_named("name", async {}));
    panics(NO_LOOP, || spawn_blocking(|| {}));
    panics(NO_LOOP, || TaskGroup::new().spawn(async {}));
    panics(NO_LOOP, || queue_microtask(|| {}));
    panics(NO_LOOP, || next_tick(|| {}));
    panics(NO_LOOP, || set_immediate(|| {}));
    panics(NO_LOOP, || post_task(Priority::Background, || {}));
    panics(NO_LOOP, || set_timeout(ms(1), || {}));
    panics(NO_LOOP, || set_interval(ms(1), |_| {}));
    panics(NO_LOOP, || request_animation_frame(|_| {}));
    panics(NO_LOOP, || request_idle_callback(|_| {}));
    panics(NO_LOOP, || Handle::current().post(|| {}));
    block_on(sleep(ms(1)));
}

#[test]
fn a_poll_with_no_loop_panics() {
    let cx = &mut Context::from_waker(Waker::noop());
    let mut limited = timeout(ms(1), std::future::pending::<()>());
    let mut relayed = with_priority(Priority::Background, std::future::ready(()));
    panics(NO_LOOP, || Pin::new(&mut sleep(ms(1))).poll(cx));
    panics(NO_LOOP, || Pin::new(&mut yield_now()).poll(cx));
    panics(NO_LOOP, || Pin::new(&mut limited).poll(cx));
    panics(NO_LOOP, || Pin::new(&mut relayed).poll(cx));
}

#[test]
fn a_nested_block_on_or_run_panics() {
    let event_loop = Rc::new(virtual_loop());
    let same = event_loop.clone();
    let nest = move || {
        let remedy = &["from a task or callback", "`.await`"];
        panics(remedy, || block_on(async {}));
        panics(remedy, || same.block_on(async {}));
        panics(&["`run`", "running already"], || same.run());
    };
    event_loop.block_on(async {
        nest();
        set_timeout(ms(1), nest);
        sleep(ms(2)).await;
    });
}

#[test]
fn a_second_loop_on_one_thread_is_refused() {
    let event_loop = virtual_loop();
    let error = EventLoop::new().unwrap_err().to_string();
    assert!(error.contains("already") && error.contains("drop it first"));
    event_loop.block_on(sleep(ms(3_600_000)));
}

#[test]
fn advancing_the_real_clock_panics() {
    block_on(async {
        panics(&["virtual clock", "virtual_time()"], || advance(ms(1)));
        sleep(ms(1)).await;
    });
}

#[test]
fn polling_a_join_handle_after_its_result_panics() {
    block_on(async {
        let mut task = spawn(async {});
        (&mut task).await.unwrap();
        let cx = &mut Context::from_waker(Waker::noop());
        panics(&["polled after", "keep"], || Pin::new(&mut task).poll(cx));
    });
}
