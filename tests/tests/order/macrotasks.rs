//! Rules 4 and 5: one event a turn, the oldest of the highest priority first.

use std::cell::Cell;
use std::future::ready;
use std::rc::Rc;
use std::time::Duration;

use futures::channel::oneshot;
use microtick::Priority::{Background, UserBlocking, UserVisible};
use microtick::time::{Instant, TimerId, advance, set_timeout, sleep, sleep_until, timeout};
use microtick::{
    post_task, queue_microtask, set_immediate, spawn, with_priority, yield_at, yield_microtask,
};
use microtick_tests::{Log, ms, virtual_loop};

#[test]
fn timers_that_are_due_together_each_get_a_checkpoint() {
    let (event_loop, log) = (virtual_loop(), Log::new());
    for timer in 0..10 {
        let log = log.clone();
        set_timeout(ms(5), move || {
            log.push((timer, "timer"));
            queue_microtask(log.pusher((timer, "microtask")));
        });
    }
    event_loop.run();
    let expected = (0..10).flat_map(|timer| [(timer, "timer"), (timer, "microtask")]);
    assert_eq!(log.take(), expected.collect::<Vec<_>>());
}

#[test]
fn a_timer_can_cancel_one_that_is_due_with_it() {
    let (event_loop, log) = (virtual_loop(), Log::new());
    let second = Rc::new(Cell::new(None::<TimerId>));
    let doomed = second.clone();
    set_timeout(ms(5), || {
        queue_microtask(move || doomed.get().unwrap().cancel());
    });
    second.set(Some(set_timeout(ms(5), log.pusher("second"))));
    set_timeout(ms(5), log.pusher("third"));
    event_loop.run();
    assert_eq!(log.take(), ["third"]);
}

#[test]
fn the_highest_priority_goes_first_and_timers_are_user_visible() {
    let (event_loop, log) = (virtual_loop(), Log::new());
    post_task(Background, log.pusher("background"));
    set_timeout(Duration::ZERO, log.pusher("timer"));
    let inner = log.clone();
    post_task(UserVisible, move || {
        inner.push("visible");
        post_task(UserBlocking, inner.pusher("late blocking"));
    });
    set_immediate(log.pusher("immediate"));
    post_task(UserBlocking, log.pusher("blocking"));
    event_loop.run();
    let early = ["blocking", "timer", "visible"];
    let late = ["late blocking", "immediate", "background"];
    assert_eq!(log.take(), [early, late].concat());
}

#[test]
fn macrotasks_go_by_the_moment_they_became_ready() {
    let (event_loop, log) = (virtual_loop(), Log::new());
    event_loop.block_on(async {
        set_timeout(ms(8), log.pusher(8));
        set_timeout(ms(2), log.pusher(2));
        advance(ms(3));
        set_immediate(log.pusher(3));
        advance(ms(2));
        set_timeout(Duration::ZERO, log.pusher(5));
        advance(ms(4));
        set_immediate(log.pusher(9));
    });
    event_loop.run();
    assert_eq!(log.take(), [2, 3, 5, 8, 9]);
}

#[test]
fn a_sleep_armed_past_its_deadline_is_ready_from_its_arming() {
    let (event_loop, log) = (virtual_loop(), Log::new());
    let late = sleep_until(Instant::now() + ms(1));
    set_timeout(ms(2), log.pusher("due at 2"));
    advance(ms(3));
    let push = log.pusher("due at 1, armed at 3");
    spawn(async {
        late.await;
        push();
    });
    event_loop.run();
    assert_eq!(log.take(), ["due at 2", "due at 1, armed at 3"]);
}

#[test]
fn on_the_real_clock_too_a_late_sleep_is_ready_from_its_arming() {
    let log = Log::new();
    microtick::block_on(async {
        let late = sleep(ms(1));
        set_timeout(ms(2), log.pusher("timeout"));
        std::thread::sleep(ms(3));
        late.await;
        log.push("sleep");
    });
    assert_eq!(log.take(), ["timeout", "sleep"]);
}

#[test]
fn a_late_sleep_goes_behind_data_that_came_after_its_deadline() {
    let log = Log::new();
    microtick::block_on(async {
        let socket = microtick::net::UdpSocket::bind("127.0.0.1:0")
            .await
            .unwrap();
        let (address, read) = (socket.local_addr().unwrap(), log.pusher("data"));
        let reader = microtick::spawn(async move { socket.recv(&mut [0]).await.map(|_| read()) });
        let late = sleep(ms(1));
        std::thread::sleep(ms(3));
        // The loop looks here, after the deadline and before the data.
        microtick::yield_now().await;
        let sender = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        sender.send_to(&[7], address).unwrap();
        std::thread::sleep(Duration::from_micros(200));
        late.await;
        log.push("sleep");
        reader.await.unwrap().unwrap();
    });
    assert_eq!(log.take(), ["data", "sleep"]);
}

#[test]
fn on_the_real_clock_a_crowd_of_due_timers_keeps_its_place() {
    let (event_loop, log) = (microtick::EventLoop::new().unwrap(), Log::new());
    let inner = log.clone();
    post_task(Background, log.pusher(502));
    set_immediate(log.pusher(0));
    set_timeout(ms(50), move || {
        inner.push(1);
        set_timeout(Duration::ZERO, inner.pusher(500));
    });
    for number in 2..500 {
        let (log, is_halfway) = (log.clone(), number == 250);
        set_timeout(ms(50), move || {
            log.push(number);
            if is_halfway {
                set_immediate(log.pusher(501));
            }
        });
    }
    std::thread::sleep(ms(51));
    event_loop.run();
    assert_eq!(log.take(), (0..=502).collect::<Vec<_>>());
}

#[test]
fn a_ready_future_beats_its_timeout() {
    virtual_loop().block_on(async {
        assert_eq!(timeout(Duration::ZERO, ready(1)).await, Ok(1));
        assert_eq!(timeout(ms(5), sleep(ms(5))).await, Ok(()));
        assert!(timeout(ms(5), sleep(ms(6))).await.is_err());
    });
}

#[test]
fn a_cancelled_callback_never_runs_and_its_stale_id_is_harmless() {
    let (event_loop, log) = (virtual_loop(), Log::new());
    let id = set_immediate(log.pusher("cancelled"));
    id.cancel();
    set_immediate(log.pusher("took its slot"));
    id.cancel();
    event_loop.run();
    assert_eq!(log.take(), ["took its slot"]);
}

#[test]
fn with_priority_makes_each_wake_a_macrotask_of_that_priority() {
    let (event_loop, log) = (virtual_loop(), Log::new());
    event_loop.block_on(async {
        let mut senders = Vec::new();
        for (priority, name) in [(Background, "background"), (UserBlocking, "blocking")] {
            let (sender, receiver) = oneshot::channel::<()>();
            let push = log.pusher(name);
            senders.push(sender);
            spawn(with_priority(priority, async {
                _ = receiver.await;
                push();
            }));
        }
        yield_microtask().await;
        set_immediate(log.pusher("visible"));
        drop(senders);
        queue_microtask(log.pusher("microtask"));
        yield_at(Background).await;
    });
    assert_eq!(
        log.take(),
        ["microtask", "blocking", "visible", "background"]
    );
}
