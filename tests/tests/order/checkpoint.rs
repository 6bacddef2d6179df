//! Rules 1 and 2: what a checkpoint runs, and in which order.

use std::future::{pending, poll_fn};
use std::task::Poll;

use microtick::{next_tick, queue_microtask, set_immediate, spawn, yield_microtask, yield_now};
use microtick_tests::{Log, current_waker, virtual_loop};

#[test]
fn next_ticks_go_first_and_again_once_the_microtasks_have_run_dry() {
    let (event_loop, log) = (virtual_loop(), Log::new());
    let outer = log.clone();
    set_immediate(move || {
        let inner = outer.clone();
        queue_microtask(move || {
            inner.push("microtask");
            next_tick(inner.pusher("late tick"));
            queue_microtask(inner.pusher("nested microtask"));
        });
        let inner = outer.clone();
        next_tick(move || {
            inner.push("tick");
            next_tick(inner.pusher("nested tick"));
        });
    });
    set_immediate(log.pusher("macrotask"));
    event_loop.run();
    let ticks = ["tick", "nested tick"];
    let rest = ["microtask", "nested microtask", "late tick", "macrotask"];
    assert_eq!(log.take(), [&ticks[..], &rest].concat());
}

#[test]
fn tasks_and_callbacks_share_one_queue() {
    let (event_loop, log) = (virtual_loop(), Log::new());
    for step in 0..6 {
        let push = log.pusher(step);
        match step % 2 {
            0 => queue_microtask(push),
            _ => drop(spawn(async { push() })),
        }
    }
    event_loop.run();
    assert_eq!(log.take(), [0, 1, 2, 3, 4, 5]);
}

#[test]
fn a_wake_only_queues_and_a_second_one_keeps_the_place() {
    let (log, wakers) = (Log::new(), Log::new());
    virtual_loop().block_on(async {
        for name in ["a", "b"] {
            let (log, wakers) = (log.clone(), wakers.clone());
            spawn(poll_fn(move |cx| {
                log.push(name);
                wakers.push(cx.waker().clone());
                Poll::<()>::Pending
            }));
        }
        yield_microtask().await;
        assert_eq!(log.take(), ["a", "b"]);

        let wakers = wakers.take();
        [1, 0, 1].iter().for_each(|&i| wakers[i].wake_by_ref());
        log.push("woke");
        yield_now().await;
        assert_eq!(log.take(), ["woke", "b", "a"]);
    });
}

#[test]
fn a_task_keeps_one_waker_for_life() {
    virtual_loop().block_on(async {
        let first = current_waker().await;
        yield_now().await;
        assert!(first.will_wake(&current_waker().await));
        assert!(!first.will_wake(&spawn(current_waker()).await.unwrap()));
    });
}

#[test]
fn the_first_poll_of_the_root_is_a_macrotask() {
    let (event_loop, log) = (virtual_loop(), Log::new());
    queue_microtask(log.pusher("earlier microtask"));
    event_loop.block_on(async {
        log.push("root");
        queue_microtask(log.pusher("microtask"));
        next_tick(log.pusher("tick"));
    });
    assert_eq!(
        log.take(),
        ["earlier microtask", "root", "tick", "microtask"]
    );
}

#[test]
fn block_on_ends_its_checkpoint_and_leaves_the_rest_for_later() {
    let (event_loop, log) = (virtual_loop(), Log::new());
    event_loop.block_on(async {
        set_immediate(log.pusher("macrotask"));
        let log = log.clone();
        spawn(async move {
            yield_microtask().await;
            log.push("microtask");
            pending::<()>().await;
        });
    });
    assert_eq!(log.take(), ["microtask"]);
    event_loop.block_on(yield_now());
    assert_eq!(log.take(), ["macrotask"]);
}
