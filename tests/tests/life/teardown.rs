//! Dropping a loop drops every future and callback once, on its thread.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::future::pending;
use std::rc::Rc;
use std::sync::mpsc;
use std::task::Waker;
use std::thread;

use microtick::net::UdpSocket;
use microtick::time::{set_interval, set_timeout, sleep};
use microtick::{
    EventLoop, Priority, block_on, next_tick, queue_microtask, request_animation_frame,
    request_idle_callback, set_immediate, spawn, with_priority, yield_now,
};
use microtick_tests::{
    Log, OnDrop, current_waker, in_child_process, ms, panic_message, poll_with, virtual_loop,
};

/// Hands the loop something of every kind that owns a guard.
fn hand_over_guards<G: 'static>(guard: impl Fn() -> G) -> usize {
    let owner = || {
        let guard = guard();
        move || unreachable!("{}", size_of_val(&guard))
    };
    queue_microtask(owner());
    next_tick(owner());
    set_immediate(owner());
    set_timeout(ms(1), owner());
    let (task, tick, frame, idle) = (owner(), owner(), owner(), owner());
    spawn(async move { task() });
    set_interval(ms(1), move |_| tick());
    request_animation_frame(move |_| frame());
    request_idle_callback(move |_| idle());
    8
}

#[test]
fn everything_is_dropped_once_and_nothing_runs() {
    let (event_loop, log) = (virtual_loop(), Log::new());
    let count = hand_over_guards(|| OnDrop::new(log.pusher(())));
    drop(event_loop);
    assert_eq!(log.take().len(), count);
}

/// Each task's destructor wakes the next, and hands the loop more.
fn ring_of_meddling_tasks(log: &Log<()>) -> (EventLoop, usize) {
    const TASKS: usize = 10;
    let (event_loop, wakers) = (virtual_loop(), Rc::new(RefCell::new(Vec::<Waker>::new())));
    for place in 0..TASKS {
        let (wakers, log) = (wakers.clone(), log.clone());
        spawn(async move {
            let waker = current_waker().await;
            wakers.borrow_mut().push(waker);
            let _guard = OnDrop::new(|| {
                wakers.borrow()[(place + 1) % TASKS].wake_by_ref();
                hand_over_guards(|| OnDrop::new(log.pusher(())));
                log.push(());
            });
            with_priority(Priority::Background, sleep(ms(1000))).await;
        });
    }
    event_loop.block_on(yield_now());
    (event_loop, TASKS * 9)
}

#[test]
fn destructors_may_wake_spawn_and_set_timers() {
    let log = Log::new();
    let (event_loop, count) = ring_of_meddling_tasks(&log);
    drop(event_loop);
    assert_eq!(log.take().len(), count);
}

#[test]
fn destructors_may_use_the_loop_while_the_thread_unwinds() {
    in_child_process(|| {
        let log = Log::new();
        let (event_loop, count) = ring_of_meddling_tasks(&log);
        let message = panic_message(|| {
            let _dropped_by_the_panic = event_loop;
            panic!("boom");
        });
        assert_eq!((&*message, log.take().len()), ("boom", count));
    });
}

#[test]
fn a_loop_dropped_during_a_turn_goes_when_the_outermost_call_ends() {
    let (event_loop, log) = (virtual_loop(), Log::new());
    let guard = OnDrop::new(log.pusher("timer dropped"));
    set_timeout(ms(1000), || drop(guard));
    block_on(async {
        drop(event_loop);
        sleep(ms(1)).await;
        log.push("still running");
    });
    assert_eq!(log.take(), ["still running", "timer dropped"]);
    assert!(EventLoop::new().is_ok());
}

#[test]
fn a_post_that_never_ran_is_dropped_on_the_loop_s_thread() {
    let event_loop = virtual_loop();
    let (handle, (sender, dropped_on)) = (event_loop.handle(), mpsc::channel());
    let guard = OnDrop::new(move || sender.send(thread::current().id()).unwrap());
    let poster = thread::spawn(move || handle.post(|| drop(guard)).is_ok());
    assert!(poster.join().unwrap());
    drop(event_loop);
    assert_eq!(dropped_on.try_recv(), Ok(thread::current().id()));
}

/// A loop, and things that refer to it.
fn loop_and_dependants(drops: &mpsc::Sender<()>) -> Vec<Box<dyn Any>> {
    let event_loop = EventLoop::new().unwrap();
    let drops = drops.clone();
    let guard = OnDrop::new(move || drops.send(()).unwrap());
    let task = spawn(async {
        let _guard = guard;
        pending::<()>().await;
    });
    let (socket, waker) = event_loop.block_on(async {
        let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        (Rc::new(socket), current_waker().await)
    });
    let mut read = Box::pin(async move { socket.recv(&mut [0]).await });
    let mut nap = with_priority(Priority::Background, sleep(ms(1000)));
    assert!(poll_with(&waker, &mut read).is_pending() && poll_with(&waker, &mut nap).is_pending());
    let wake = OnDrop::new(|| waker.wake());
    let task = task.abort_on_drop();
    vec![
        Box::new(event_loop),
        Box::new(task),
        Box::new(read),
        Box::new(nap),
        Box::new(wake),
    ]
}

#[test]
fn every_order_of_dropping_works_in_a_scope_and_in_thread_locals() {
    thread_local!(static LEFT: Cell<Vec<Box<dyn Any>>> = const { Cell::new(Vec::new()) });
    in_child_process(|| {
        for permutation in 0..120 {
            for is_left_behind in [false, true] {
                let (drops, dropped) = mpsc::channel();
                let thread = thread::spawn(move || {
                    // Made first, so destroyed after any thread-local of the loop's.
                    LEFT.take();
                    let (mut things, mut code) = (loop_and_dependants(&drops), permutation);
                    for place in 0..things.len() {
                        let choices = things.len() - place;
                        things.swap(place, place + code % choices);
                        code /= choices;
                    }
                    if is_left_behind {
                        LEFT.set(things);
                    }
                });
                thread.join().unwrap();
                assert_eq!(dropped.try_iter().count(), 1, "order {permutation}");
            }
        }
    });
}
