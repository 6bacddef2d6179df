//! Posts that wait for room.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Poll, Waker};
use std::thread;

use futures::{FutureExt, StreamExt};
use microtick::channel::unbounded;
use microtick::time::sleep;
use microtick::{EventLoop, Handle, block_on, yield_now};
use microtick_tests::{ThreadWatch, assert_panics_here, ms, poll_with, waker_fn, watchdog};

use crate::counting_waker;

/// A loop with room for one post, which is taken.
fn full_loop() -> (EventLoop, Handle) {
    let event_loop = EventLoop::builder().post_limit(1).build().unwrap();
    let handle = event_loop.handle();
    handle.post(|| {}).unwrap();
    (event_loop, handle)
}

#[test]
fn threads_and_tasks_get_room_in_the_order_they_came() {
    watchdog(|| {
        let ((event_loop, handle), (ran, order)) = (full_loop(), unbounded());
        for number in 0..6 {
            let (handle, ran, (started, watches)) =
                (handle.clone(), ran.clone(), std::sync::mpsc::channel());
            thread::spawn(move || {
                let post = move || ran.try_send(number).unwrap();
                started.send(ThreadWatch::current()).unwrap();
                match number % 2 {
                    0 => handle.post_blocking(post).unwrap(),
                    _ => block_on(handle.post_async(post)).unwrap(),
                }
            });
            watches.recv().unwrap().until_asleep_for(5);
        }
        drop(ran);
        assert_eq!(
            event_loop.block_on(order.collect::<Vec<_>>()),
            [0, 1, 2, 3, 4, 5]
        );
    });
}

#[test]
fn a_cancelled_post_passes_its_place_on_before_and_after_it_got_room() {
    for has_room in [false, true] {
        let ((event_loop, handle), (waker, wakes)) = (full_loop(), counting_waker());
        let mut first = Box::pin(handle.post_async(|| unreachable!("it was cancelled")));
        let mut second = Box::pin(handle.post_async(|| {}));
        assert!(poll_with(Waker::noop(), &mut first).is_pending());
        assert!(poll_with(Waker::noop(), &mut second).is_pending());
        assert!(poll_with(&waker, &mut second).is_pending());
        let first = has_room.then_some(first);
        event_loop.run();
        assert_eq!(wakes(), usize::from(!has_room));
        assert!(handle.post(|| {}).unwrap_err().is_full());
        drop(first);
        assert_eq!(wakes(), 1);
        assert!(matches!(
            poll_with(&waker, &mut second),
            Poll::Ready(Ok(()))
        ));
        event_loop.run();
        assert_eq!([(); 2].map(|()| handle.post(|| {}).is_ok()), [true, false]);
    }
}

#[test]
fn dropping_the_loop_hands_each_waiting_closure_back_though_a_waker_panics() {
    watchdog(|| {
        let (event_loop, handle) = full_loop();
        let mut first = Box::pin(handle.post_async(|| {}));
        let panics = waker_fn(|| std::panic::resume_unwind(Box::new("planned")));
        assert!(poll_with(&panics, &mut first).is_pending());
        let (other, (started, watches)) = (handle.clone(), std::sync::mpsc::channel());
        let blocked = thread::spawn(move || {
            started.send(ThreadWatch::current()).unwrap();
            other.post_blocking(|| {}).unwrap_err().is_closed()
        });
        watches.recv().unwrap().until_asleep();
        drop(event_loop);
        assert!(blocked.join().unwrap());
        assert!(first.now_or_never().unwrap().unwrap_err().is_closed());
    });
}

#[test]
fn a_flood_puts_no_more_than_the_limit_ahead_of_a_timer() {
    const LIMIT: usize = 16;
    watchdog(|| {
        let event_loop = EventLoop::builder().post_limit(LIMIT).build().unwrap();
        let ran = Arc::new(AtomicUsize::new(0));
        for _ in 0..3 {
            let (handle, ran) = (event_loop.handle(), ran.clone());
            let post = move || {
                let ran = ran.clone();
                handle
                    .post_blocking(move || _ = ran.fetch_add(1, SeqCst))
                    .is_ok()
            };
            thread::spawn(move || while post() {});
        }
        event_loop.block_on(async {
            while ran.load(SeqCst) < 1000 {
                thread::sleep(ms(1));
                let before = ran.load(SeqCst);
                sleep(ms(0)).await;
                assert!(ran.load(SeqCst) - before <= LIMIT);
                yield_now().await;
            }
        });
    });
}

#[test]
fn a_blocking_post_panics_with_the_remedy_where_it_could_never_end() {
    let (event_loop, handle) = full_loop();
    assert_panics_here(&["own thread", "`post`"], || handle.post_blocking(|| {}));
    event_loop.block_on(async {
        assert_panics_here(&["task", "`post_async`"], || handle.post_blocking(|| {}));
    });
}
