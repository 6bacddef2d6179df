//! Rule 3, and rule 5 for posts: where other threads' doings join the order.

use std::future::poll_fn;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::task::{Poll, Waker};
use std::thread;

use microtick::time::{advance, set_timeout, sleep};
use microtick::{
    EventLoop, Handle, queue_microtask, set_immediate, spawn, spawn_blocking, yield_microtask,
    yield_now,
};
use microtick_tests::{current_waker, ms, virtual_loop, watchdog};

/// A log that other threads' closures can write to.
type Sender = mpsc::Sender<&'static str>;

fn pusher(log: &Sender, entry: &'static str) -> impl FnOnce() + Send + use<> {
    let log = log.clone();
    move || log.send(entry).unwrap()
}

fn elsewhere(f: impl FnOnce() + Send) {
    thread::scope(|scope| _ = scope.spawn(f));
}

/// Starts a task that logs `name` each time it is woken, and gives its waker.
async fn listener(log: &Sender, name: &'static str) -> Waker {
    let (log, (wakers, waker)) = (log.clone(), mpsc::channel());
    let mut wakers = Some(wakers);
    spawn(poll_fn(move |cx| {
        match wakers.take() {
            Some(wakers) => wakers.send(cx.waker().clone()).unwrap(),
            None => log.send(name).unwrap(),
        }
        Poll::<()>::Pending
    }));
    yield_now().await;
    waker.recv().unwrap()
}

#[test]
fn wakes_join_in_order_when_the_checkpoint_first_runs_dry() {
    let (log, entries) = mpsc::channel();
    virtual_loop().block_on(async {
        let (a, b) = (listener(&log, "a").await, listener(&log, "b").await);
        set_immediate(pusher(&log, "macrotask"));
        elsewhere(|| [&b, &a, &b].into_iter().for_each(Waker::wake_by_ref));
        let nested = pusher(&log, "microtask");
        queue_microtask(|| queue_microtask(nested));
        yield_now().await;
    });
    let entries: Vec<_> = entries.try_iter().collect();
    assert_eq!(entries, ["microtask", "b", "a", "macrotask"]);
}

#[test]
fn a_later_wake_waits_for_the_next_checkpoint() {
    let (log, entries) = mpsc::channel();
    virtual_loop().block_on(async {
        let late = listener(&log, "late").await;
        set_immediate(pusher(&log, "first macrotask"));
        set_immediate(pusher(&log, "second macrotask"));
        let (own, mut has_waited) = (current_waker().await, false);
        elsewhere(|| own.wake());
        poll_fn(|_| match std::mem::replace(&mut has_waited, true) {
            true => Poll::Ready(()),
            false => Poll::Pending,
        })
        .await;
        elsewhere(|| late.wake());
        yield_now().await;
    });
    let entries: Vec<_> = entries.try_iter().collect();
    assert_eq!(entries, ["first macrotask", "late", "second macrotask"]);
}

#[test]
fn a_thread_that_never_stops_waking_cannot_hold_a_checkpoint_open() {
    watchdog(|| {
        let stop = AtomicBool::new(false);
        let (log, entries) = mpsc::channel();
        thread::scope(|scope| {
            microtick::block_on(async {
                let (waker, stop) = (listener(&log, "woken").await, &stop);
                scope.spawn(move || {
                    while !stop.load(Ordering::Relaxed) {
                        waker.wake_by_ref();
                    }
                });
                let mut wakes = 0;
                while wakes < 100 {
                    yield_now().await;
                    let in_this_turn = entries.try_iter().count();
                    assert!(in_this_turn <= 1);
                    wakes += in_this_turn;
                }
                stop.store(true, Ordering::Relaxed);
            });
        });
    });
}

#[test]
fn a_wake_made_before_a_post_runs_before_it() {
    let (log, entries) = mpsc::channel();
    let event_loop = virtual_loop();
    let handle = event_loop.handle();
    let waker = event_loop.block_on(listener(&log, "woken"));
    elsewhere(|| {
        waker.wake();
        handle.post(pusher(&log, "post")).unwrap();
    });
    event_loop.block_on(yield_now());
    assert_eq!(entries.try_iter().collect::<Vec<_>>(), ["woken", "post"]);
}

#[test]
fn a_wake_made_by_a_blocking_job_runs_before_its_end() {
    watchdog(|| {
        let (log, entries) = mpsc::channel();
        virtual_loop().block_on(async {
            for _ in 0..200 {
                let waker = listener(&log, "woken").await;
                spawn_blocking(|| waker.wake()).await.unwrap();
                assert_eq!(entries.try_recv(), Ok("woken"));
            }
        });
    });
}

#[test]
fn a_post_goes_behind_the_timers_due_when_it_was_made() {
    let (log, entries) = mpsc::channel();
    let event_loop = virtual_loop();
    let handle = event_loop.handle();
    set_timeout(ms(1), pusher(&log, "due before"));
    set_timeout(ms(3), pusher(&log, "due after"));
    advance(ms(2));
    elsewhere(|| handle.post(pusher(&log, "post")).unwrap());
    advance(ms(2));
    set_immediate(pusher(&log, "immediate"));
    event_loop.run();
    let entries: Vec<_> = entries.try_iter().collect();
    assert_eq!(entries, ["due before", "post", "due after", "immediate"]);
}

#[test]
fn on_the_real_clock_too_a_post_takes_its_place_among_timers() {
    let (log, entries) = mpsc::channel();
    let event_loop = EventLoop::new().unwrap();
    let handle = event_loop.handle();
    set_timeout(ms(1), pusher(&log, "due before"));
    thread::sleep(ms(2));
    elsewhere(|| handle.post(pusher(&log, "post")).unwrap());
    set_timeout(ms(1), pusher(&log, "due after"));
    thread::sleep(ms(2));
    event_loop.run();
    let entries: Vec<_> = entries.try_iter().collect();
    assert_eq!(entries, ["due before", "post", "due after"]);
}

#[test]
fn a_post_goes_ahead_of_a_sleep_that_was_due_before_it_but_armed_after() {
    let (log, entries) = mpsc::channel();
    microtick::block_on(async {
        let (handle, late) = (Handle::current(), sleep(ms(1)));
        thread::sleep(ms(2));
        elsewhere(|| handle.post(pusher(&log, "post")).unwrap());
        late.await;
        assert_eq!(entries.try_recv(), Ok("post"));
    });
}

#[test]
fn a_post_from_the_loop_s_own_thread_is_a_macrotask_too() {
    let (log, entries) = mpsc::channel();
    virtual_loop().block_on(async {
        set_immediate(pusher(&log, "before"));
        Handle::current().post(pusher(&log, "post")).unwrap();
        set_immediate(pusher(&log, "after"));
        yield_microtask().await;
        assert!(entries.try_recv().is_err());
        yield_now().await;
    });
    let entries: Vec<_> = entries.try_iter().collect();
    assert_eq!(entries, ["before", "post", "after"]);
}

#[test]
fn a_flood_of_posts_past_the_limit_is_refused_with_the_closure_handed_back() {
    watchdog(|| {
        let event_loop = EventLoop::new().unwrap();
        let (handle, ran) = (event_loop.handle(), Arc::new(AtomicBool::new(false)));
        for _ in 0..1 << 20 {
            handle.post(|| {}).unwrap();
        }
        let flag = ran.clone();
        let refused = (handle.post(move || flag.store(true, Ordering::Relaxed))).unwrap_err();
        assert!(refused.is_full() && !refused.is_closed());
        assert!(refused.to_string().contains("post_limit"));

        event_loop.run();
        assert!(!ran.load(Ordering::Relaxed));
        handle.post(refused.into_inner()).unwrap();
        event_loop.run();
        assert!(ran.load(Ordering::Relaxed));
    });
}

#[test]
fn the_post_limit_never_refuses_the_end_of_a_blocking_job() {
    watchdog(|| {
        let event_loop = EventLoop::builder().post_limit(0).build().unwrap();
        assert!(event_loop.handle().post(|| {}).unwrap_err().is_full());
        assert_eq!(event_loop.block_on(spawn_blocking(|| 7)).unwrap(), 7);
    });
}
