//! No wake is lost, and each reaches the waker that was given last.

use std::cell::Cell;
use std::future::poll_fn;
use std::io::Write;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Poll, Wake, Waker};
use std::thread;

use futures::future::LocalBoxFuture;
use futures::stream::FuturesUnordered;
use futures::{AsyncReadExt, FutureExt, StreamExt};
use microtick::net::{TcpListener, TcpStream};
use microtick::time::{interval, set_timeout, sleep};
use microtick::{
    Priority, block_on, set_immediate, spawn, spawn_blocking, with_priority, yield_microtask,
    yield_now,
};
use microtick_tests::{current_waker, ms, poll_with, virtual_loop, waker_fn, watchdog};

/// Each of `threads` counts a round and wakes the task, as soon as the task has seen the last.
async fn trade_wakes(threads: usize) {
    const ROUNDS: usize = 3000;
    let (sent, seen) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let waker = current_waker().await;
    let start = |_| {
        let (sent, seen, waker) = (sent.clone(), seen.clone(), waker.clone());
        thread::spawn(move || {
            for round in 0..ROUNDS {
                while seen.load(SeqCst) < round * threads {
                    thread::park();
                }
                sent.fetch_add(1, SeqCst);
                waker.wake_by_ref();
            }
        })
    };
    let workers: Vec<_> = (0..threads).map(start).collect();
    poll_fn(|_| {
        seen.store(sent.load(SeqCst), SeqCst);
        workers.iter().for_each(|worker| worker.thread().unpark());
        if seen.load(SeqCst) == ROUNDS * threads {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    })
    .await;
    workers.into_iter().for_each(|w| w.join().unwrap());
}

#[test]
fn a_poll_follows_every_wake_whichever_way_the_loop_sleeps() {
    for threads in [1, 2] {
        watchdog(move || {
            block_on(async {
                trade_wakes(threads).await;
                let far = set_timeout(ms(3_600_000), || {});
                trade_wakes(threads).await;
                far.cancel();
                let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
                spawn(async move { listener.accept().await.map(drop) });
                trade_wakes(threads).await;
            });
        });
    }
}

#[test]
fn a_root_that_wakes_itself_finishes() {
    let polls = watchdog(|| {
        let mut polls = 0;
        block_on(poll_fn(|cx| {
            polls += 1;
            cx.waker().wake_by_ref();
            if polls > 3 {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        }));
        polls
    });
    assert_eq!(polls, 4);
}

/// One future for each way to wait.
fn waits() -> Vec<LocalBoxFuture<'static, ()>> {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut peer = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let mut stream = TcpStream::from_std(listener.accept().unwrap().0).unwrap();
    set_immediate(move || peer.write_all(b"!").unwrap());
    vec![
        yield_now().boxed_local(),
        sleep(ms(1)).boxed_local(),
        async { _ = interval(ms(1)).tick().await }.boxed_local(),
        spawn(sleep(ms(1))).map(Result::unwrap).boxed_local(),
        spawn_blocking(|| {}).map(Result::unwrap).boxed_local(),
        with_priority(Priority::Background, sleep(ms(1))).boxed_local(),
        async move { stream.read_exact(&mut [0]).await.unwrap() }.boxed_local(),
    ]
}

#[test]
fn every_wait_works_inside_futures_unordered() {
    watchdog(|| {
        block_on(async {
            let all = FuturesUnordered::from_iter(waits());
            all.push(yield_microtask().boxed_local());
            assert_eq!(all.len(), all.count().await);
        });
    });
}

#[test]
fn every_wait_wakes_the_waker_that_it_was_given_last() {
    watchdog(|| {
        block_on(async {
            for kind in 0..waits().len() {
                let mut wait = waits().swap_remove(kind);
                assert!(poll_with(&waker_fn(|| {}), &mut wait).is_pending());
                wait.await;
            }
        });
    });
}

#[test]
fn a_waker_may_use_the_loop_as_it_is_woken_and_dropped() {
    struct Meddler(Arc<AtomicUsize>);
    impl Meddler {
        fn meddle(&self) {
            set_timeout(ms(1), || {}).cancel();
            set_immediate(|| {}).cancel();
            spawn(async {}).abort();
            assert!(sleep(ms(1)).now_or_never().is_none());
            self.0.fetch_add(1, SeqCst);
        }
    }
    impl Wake for Meddler {
        fn wake(self: Arc<Self>) {
            self.meddle();
        }
    }
    impl Drop for Meddler {
        fn drop(&mut self) {
            self.meddle();
        }
    }
    watchdog(|| {
        let count = Arc::new(AtomicUsize::new(0));
        let poll_all = |waits: &mut [LocalBoxFuture<'_, ()>]| {
            for wait in waits {
                let meddler = Waker::from(Arc::new(Meddler(count.clone())));
                assert!(poll_with(&meddler, wait).is_pending());
            }
        };
        let kinds = virtual_loop().block_on(async {
            // The first of each pair of wakers is displaced, and the second is woken.
            let mut woken = waits();
            poll_all(&mut woken);
            poll_all(&mut woken);
            while count.load(SeqCst) < 3 * woken.len() {
                sleep(ms(1)).await;
            }
            count.store(0, SeqCst);
            poll_all(&mut waits());
            woken.len()
        });
        assert!(
            count.load(SeqCst) >= kinds,
            "a cancelled wait kept its waker"
        );
    });
}

#[test]
fn the_waker_of_a_finished_task_does_not_disturb_the_one_in_its_slot() {
    virtual_loop().block_on(async {
        let stale = spawn(current_waker()).await.unwrap();
        let polls = Rc::new(Cell::new(0));
        let counter = polls.clone();
        spawn(poll_fn(move |_| {
            counter.update(|polls| polls + 1);
            Poll::<()>::Pending
        }));
        yield_now().await;
        stale.wake_by_ref();
        thread::spawn(|| stale.wake()).join().unwrap();
        yield_now().await;
        assert_eq!(polls.get(), 1);
    });
}
