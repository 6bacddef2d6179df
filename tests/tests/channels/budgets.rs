//! Rule 12: 32 operations a turn, and no harm where there is no turn to wait for.

use std::cell::Cell;
use std::rc::Rc;
use std::thread;

use futures::future::{join, ready, select};
use futures::io::Cursor;
use futures::stream::{self, FuturesUnordered};
use futures::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, FutureExt, StreamExt, executor};
use microtick::channel::{bounded, unbounded};
use microtick::time::timeout;
use microtick::{
    EventLoop, Priority, block_on, cooperative, inspect, set_immediate, spawn, with_priority,
    yield_if_busy, yield_microtask, yield_now,
};
use microtick_tests::{OnDrop, ms, virtual_loop, watchdog};

use crate::backlog;

/// How many of 100 operations each turn gets through.
fn operations_by_turn(mut operation: impl AsyncFnMut()) -> Vec<usize> {
    let turns = virtual_loop().block_on(async {
        let mut turns = Vec::new();
        for _ in 0..100 {
            operation().await;
            turns.push(inspect::counters().turns);
        }
        turns
    });
    turns.chunk_by(|a, b| a == b).map(<[_]>::len).collect()
}

#[test]
fn each_source_gets_32_operations_a_turn() {
    let (mut receiver, (sender, _open), closed) = (backlog(50), unbounded(), unbounded().0);
    let mut stream = cooperative(stream::repeat(()));
    let mut bytes = cooperative(Cursor::new(vec![0; 1000]));
    let mut buffered = cooperative(Cursor::new([0]));
    let mut long = backlog(1000);
    let counts = [
        operations_by_turn(async || _ = long.recv_many(&mut Vec::new(), 5).await),
        operations_by_turn(async || _ = long.recv_many(&mut Vec::new(), 0).await),
        operations_by_turn(async || _ = sender.clone().reserve_owned().await),
        operations_by_turn(async || _ = receiver.recv().await),
        operations_by_turn(async || sender.send(()).await.unwrap()),
        operations_by_turn(async || sender.clone().send(()).await.unwrap()),
        operations_by_turn(async || _ = sender.reserve().await),
        operations_by_turn(async || _ = closed.send(()).await),
        operations_by_turn(async || closed.closed().await),
        operations_by_turn(async || yield_if_busy().await),
        operations_by_turn(async || _ = stream.next().await),
        operations_by_turn(async || _ = buffered.fill_buf().await),
        // Reading and writing have a budget each.
        operations_by_turn(async || _ = (bytes.read(&mut [0]).await, bytes.write(&[0]).await)),
    ];
    for (row, counts) in counts.into_iter().enumerate() {
        assert_eq!(counts, [32, 32, 32, 4], "row {row}");
    }
}

#[test]
fn a_new_loop_has_a_new_budget() {
    let mut receiver = backlog(1000);
    for _ in 0..3 {
        virtual_loop().block_on(async {
            for _ in 0..30 {
                yield_if_busy().await;
                receiver.recv().await;
            }
            assert_eq!(inspect::counters().turns, 1);
        });
    }
}

#[test]
fn a_spent_budget_waits_behind_what_is_queued_and_lets_microtasks_run() {
    virtual_loop().block_on(async {
        let (count, mut receiver) = (Rc::new(Cell::new(0)), backlog(100));
        let (seen_by_microtask, seen_by_macrotask) = (count.clone(), count.clone());
        spawn(async move { assert_eq!(seen_by_microtask.get(), 32) });
        set_immediate(move || assert_eq!(seen_by_macrotask.get(), 32));
        while receiver.recv().await.is_some() {
            count.update(|count| count + 1);
        }
    });
}

/// Otherwise the queue would grow by one in each turn, and timers would be later and later.
#[test]
fn a_task_has_one_macrotask_queued_however_many_budgets_it_spends() {
    virtual_loop().block_on(async {
        spawn(join(backlog(100_000).count(), backlog(100_000).count()));
        for _ in 0..100 {
            let before = inspect::counters().turns;
            yield_now().await;
            assert!(inspect::counters().turns - before <= 2);
        }
    });
}

fn assert_times_out<F: Future>(endless: impl FnOnce() -> F + Send + 'static) {
    watchdog(|| block_on(async { assert!(timeout(ms(2), endless()).await.is_err()) }));
}

async fn endless() {
    cooperative(stream::repeat(())).count().await;
}

#[test]
fn a_timeout_fires_through_combinators_that_have_wakers_of_their_own() {
    for width in [1, 2, 3, 100] {
        assert_times_out(move || {
            FuturesUnordered::from_iter((0..width).map(|_| endless())).count()
        });
        assert_times_out(move || {
            let yields = stream::repeat_with(yield_if_busy);
            yields.buffer_unordered(width).count()
        });
        assert_times_out(move || async move {
            let (sender, _receiver) = unbounded();
            let sends = stream::repeat_with(|| sender.send(()));
            sends.buffer_unordered(width).count().await
        });
    }
    assert_times_out(|| endless().shared());
    assert_times_out(|| with_priority(Priority::UserVisible, endless()));
    assert_times_out(|| {
        let inner = || FuturesUnordered::from_iter([endless(), endless()]).count();
        FuturesUnordered::from_iter([inner(), inner()]).count()
    });
}

/// Here a message has often woken the task already, when a budget runs out.
#[test]
fn a_timeout_fires_round_pairs_that_trade_messages_inside_one_task() {
    for (pairs, capacity) in [1, 2, 3, 5, 16, 50]
        .into_iter()
        .flat_map(|n| [(n, 1), (n, 5)])
    {
        assert_times_out(move || {
            let players = (0..pairs).flat_map(|_| {
                let ((ping, pings), (pong, pongs)) = (bounded(capacity), bounded(capacity));
                (0..capacity).for_each(|_| ping.try_send(()).unwrap());
                [(pings, pong), (pongs, ping)].map(|(mut from, to)| async move {
                    while from.recv().await.is_some() && to.send(()).await.is_ok() {}
                })
            });
            FuturesUnordered::from_iter(players).count()
        });
    }
}

#[test]
fn a_thread_that_keeps_a_channel_full_starves_no_timer() {
    for capacity in [1, 10_000] {
        assert_times_out(move || {
            let (sender, receiver) = bounded(capacity);
            thread::spawn(move || while sender.send_blocking(()).is_ok() {});
            receiver.count()
        });
    }
}

#[test]
fn a_checkpoint_with_no_macrotask_has_a_budget() {
    let (event_loop, count) = (virtual_loop(), Rc::new(Cell::new(0)));
    let (counted, seen) = (count.clone(), count.clone());
    spawn(
        backlog(100)
            .inspect(move |_| counted.update(|count| count + 1))
            .count(),
    );
    set_immediate(move || assert_eq!(seen.get(), 32));
    event_loop.run();
    assert_eq!(count.get(), 100);
}

async fn spend_every_budget() {
    let (sender, receiver) = unbounded();
    for _ in 0..200 {
        yield_if_busy().await;
        sender.send(()).await.unwrap();
    }
    drop(sender);
    assert_eq!(cooperative(receiver).count().await, 200);
}

#[test]
fn another_executor_is_never_kept_waiting() {
    fn under_another_executor() {
        executor::block_on(spend_every_budget());
        executor::block_on(FuturesUnordered::from_iter([spend_every_budget()]).count());
    }
    watchdog(|| {
        under_another_executor();
        let event_loop = EventLoop::new().unwrap();
        under_another_executor();
        set_immediate(under_another_executor);
        event_loop.block_on(async {
            under_another_executor();
            // It gives up on a spent budget, and comes back to it in the same turn.
            let mut receiver = backlog(100);
            for _ in 0..33 {
                executor::block_on(select(receiver.next(), ready(())));
            }
            yield_microtask().await;
            assert_eq!(executor::block_on(receiver.count()), 68);
            yield_now().await;
        });
        let at_teardown = OnDrop::new(under_another_executor);
        spawn(async move { drop(at_teardown) });
    });
}

#[test]
fn a_wait_that_outlives_its_loop_goes_on_in_the_next() {
    watchdog(|| {
        let mut counting = FuturesUnordered::from_iter([backlog(100).count()]);
        block_on(async {
            for _ in 0..2 {
                assert!(futures::poll!(counting.next()).is_pending());
                yield_microtask().await;
            }
        });
        assert_eq!(block_on(counting.next()), Some(100));
    });
}
