//! The limits of a 32-bit waker, which has 8 bits for its loop and 24 for a slot and its generation.

use std::cell::Cell;
use std::future::{pending, poll_fn};
use std::rc::Rc;
use std::sync::{Arc, Barrier};
use std::task::Poll;
use std::thread;

use microtick::{EventLoop, block_on, spawn, yield_now};
use microtick_tests::{current_waker, in_child_process, panic_message, watchdog};

const MOST_LOOPS: usize = 255;
const MOST_TASKS: usize = 1 << 22;

#[test]
fn one_loop_too_many_is_refused_until_another_has_gone() {
    in_child_process(|| {
        let barrier = Arc::new(Barrier::new(MOST_LOOPS + 1));
        let threads = Vec::from_iter((0..MOST_LOOPS).map(|_| {
            let barrier = barrier.clone();
            thread::spawn(move || {
                let _event_loop = EventLoop::new().unwrap();
                barrier.wait();
                barrier.wait();
            })
        }));
        barrier.wait();
        let error = EventLoop::new().unwrap_err().to_string();
        assert!(error.contains("at most 255 event loops"), "{error}");
        barrier.wait();
        threads.into_iter().for_each(|one| one.join().unwrap());
        assert_eq!(block_on(async { spawn(async { 7 }).await }).unwrap(), 7);
    });
}

#[test]
fn one_task_too_many_panics_and_the_rest_still_run() {
    watchdog(|| {
        let (event_loop, ended) = (EventLoop::new().unwrap(), Rc::new(Cell::new(0)));
        for _ in 0..MOST_TASKS {
            let ended = ended.clone();
            spawn(async move { ended.set(ended.get() + 1) });
        }
        let message = panic_message(|| spawn(async {}));
        assert!(message.contains("at most 4194304 tasks"), "{message}");
        event_loop.run();
        assert_eq!(ended.get(), MOST_TASKS);
    });
}

#[test]
fn a_stale_waker_reaches_the_1024th_task_in_its_slot_and_none_before() {
    block_on(async {
        let stale = spawn(current_waker()).await.unwrap();
        for successor in 1..=1024 {
            let polls = Rc::new(Cell::new(0));
            let counter = polls.clone();
            let task = spawn(poll_fn(move |_| {
                counter.update(|polls| polls + 1);
                Poll::<()>::Pending
            }));
            microtick::yield_microtask().await;
            stale.wake_by_ref();
            microtick::yield_microtask().await;
            assert_eq!(polls.get(), if successor < 1024 { 1 } else { 2 });
            task.abort();
            _ = task.await;
        }
    });
}

#[test]
fn stale_wakers_do_no_harm_once_ids_and_generations_have_gone_round() {
    watchdog(|| {
        let mut stale = Vec::new();
        for _ in 0..2 * MOST_LOOPS {
            block_on(async {
                for _ in 0..5 {
                    stale.push(spawn(current_waker()).await.unwrap());
                }
                let waiting = spawn(pending::<()>());
                stale.iter().for_each(std::task::Waker::wake_by_ref);
                yield_now().await;
                assert!(!waiting.is_finished());
                waiting.abort();
                assert!(waiting.await.unwrap_err().is_cancelled());
            });
        }
    });
}
