//! `tokio::sync`, on a loop without the guest. It needs no runtime.

use std::cell::Cell;
use std::rc::Rc;
use std::thread;

use futures::future::try_join_all;
use microtick::time::{Instant, set_timeout, sleep};
use microtick::{Priority, spawn, with_priority};
use microtick_tests::ms;
use tokio::sync::{Mutex, Notify, Semaphore, broadcast, mpsc, oneshot, watch};

use crate::run;

#[test]
fn channels_carry_values_from_another_thread() {
    run(async || {
        let (numbers, mut queue) = mpsc::channel(2);
        let (done, finished) = oneshot::channel();
        thread::spawn(move || {
            (0..1000).for_each(|number| numbers.blocking_send(number).unwrap());
            done.send("done").unwrap();
        });
        for number in 0..1000 {
            assert_eq!(queue.recv().await, Some(number));
        }
        assert_eq!((finished.await, queue.recv().await), (Ok("done"), None));
    });
}

#[microtick::test(virtual_time)]
async fn broadcast_watch_and_notify_reach_every_task() {
    let (news, state) = (broadcast::Sender::new(4), watch::Sender::new(0));
    let bell = Rc::new(Notify::new());
    let tasks = [(); 3].map(|()| {
        let (mut news, mut state, bell) = (news.subscribe(), state.subscribe(), bell.clone());
        spawn(async move {
            bell.notified().await;
            let heard = news.recv().await.unwrap();
            heard + *state.wait_for(|&value| value > 0).await.unwrap()
        })
    });
    set_timeout(ms(1), move || bell.notify_waiters());
    set_timeout(ms(2), move || assert_eq!(news.send(40).unwrap(), 3));
    set_timeout(ms(3), move || state.send(2).unwrap());
    assert_eq!(try_join_all(tasks).await.unwrap(), [42; 3]);
}

#[microtick::test(virtual_time)]
async fn a_semaphore_and_a_mutex_take_tasks_in_order() {
    let (start, shared) = (
        Instant::now(),
        Rc::new((Semaphore::new(2), Mutex::new(vec![]))),
    );
    let tasks = (0..6).map(|number| {
        let shared = shared.clone();
        spawn(async move {
            let _permit = shared.0.acquire().await.unwrap();
            sleep(ms(10)).await;
            shared.1.lock().await.push(number);
        })
    });
    try_join_all(tasks).await.unwrap();
    assert_eq!(*shared.1.lock().await, [0, 1, 2, 3, 4, 5]);
    assert_eq!(start.elapsed(), ms(30));
}

#[test]
fn tokios_yield_now_holds_off_timers_unless_it_is_given_a_priority() {
    run(async || {
        let fired = Rc::new(Cell::new(false));
        let flag = fired.clone();
        set_timeout(ms(0), move || flag.set(true));
        for _ in 0..1000 {
            tokio::task::yield_now().await;
        }
        assert!(!fired.get());
        let spin = async {
            while !fired.get() {
                tokio::task::yield_now().await;
            }
        };
        with_priority(Priority::UserVisible, spin).await;
    });
}
