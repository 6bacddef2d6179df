//! Rule 12: a poll that has been refused one operation is refused all, and they go on in order.

use std::cell::Cell;
use std::pin::pin;
use std::sync::mpsc;
use std::thread;

use futures::future::{Either, join, join_all, select};
use futures::stream::{self, FuturesUnordered};
use futures::{FutureExt, Stream, StreamExt, executor, poll, select_biased};
use microtick::channel::{Sender, bounded, oneshot, unbounded};
use microtick::net::UdpSocket;
use microtick::time::{sleep, timeout};
use microtick::{
    Priority, block_on, cooperative, inspect, queue_microtask, spawn, with_priority, yield_if_busy,
    yield_now,
};
use microtick_tests::{ms, virtual_loop, watchdog};

use crate::backlog;

/// How many items a biased select takes before it sees `stop`.
async fn taken_before(items: impl Stream, stop: impl Future) -> usize {
    let (mut items, mut stop) = (pin!(items.chain(stream::pending())), pin!(stop.fuse()));
    let mut taken = 0;
    loop {
        select_biased! {
            _ = items.next().fuse() => taken += 1,
            _ = stop => return taken,
        }
    }
}

/// Polls `stop`, which has to wait, and then has `ready` end its wait.
async fn having_waited<F: Future>(stop: F, ready: impl FnOnce()) -> impl Future {
    let mut stop = Box::pin(stop);
    assert!(poll!(&mut stop).is_pending());
    ready();
    stop
}

/// A socket that holds `count` datagrams.
async fn socket_with(count: usize) -> UdpSocket {
    let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    socket.connect(socket.local_addr().unwrap()).await.unwrap();
    for _ in 0..count {
        socket.send(&[7]).await.unwrap();
    }
    // Not every system delivers on loopback at once.
    sleep(ms(20)).await;
    socket
}

macro_rules! assert_backlog_goes_first {
    ($stop:expr) => {
        assert_eq!(taken_before(backlog(1000), $stop).await, 1000)
    };
}

#[test]
fn a_biased_select_takes_a_backlog_before_a_stop_that_is_ready() {
    watchdog(|| {
        block_on(async {
            assert_backlog_goes_first!(backlog(1).recv());
            assert_backlog_goes_first!(unbounded().0.send(()));
            let (closed, ended, mut unwanted) =
                (bounded::<()>(1).0, oneshot::<()>().1, oneshot::<()>().0);
            assert_backlog_goes_first!(closed.closed());
            assert_backlog_goes_first!(ended);
            assert_backlog_goes_first!(unwanted.closed());
            assert_backlog_goes_first!(cooperative(stream::repeat(())).next());
            assert_backlog_goes_first!(yield_if_busy());
            let items = cooperative(stream::iter(0..1000));
            assert_eq!(taken_before(items, backlog(1).recv()).await, 1000);
        });
    });
}

#[test]
fn a_biased_select_takes_a_backlog_before_a_stop_that_has_waited() {
    watchdog(|| {
        block_on(async {
            let (sender, receiver) = oneshot();
            assert_backlog_goes_first!(having_waited(receiver, || _ = sender.send(())).await);
            let (mut sender, receiver) = oneshot::<()>();
            assert_backlog_goes_first!(having_waited(sender.closed(), || drop(receiver)).await);
            let (sender, mut receiver) = bounded(1);
            sender.try_send(()).unwrap();
            let make_room = || receiver.try_recv().unwrap();
            assert_backlog_goes_first!(having_waited(sender.send(()), make_room).await);
            assert_backlog_goes_first!(having_waited(sender.closed(), || drop(receiver)).await);
        });
    });
}

#[test]
fn a_biased_select_takes_a_backlog_inside_a_combinator_before_a_stop() {
    watchdog(|| {
        let items = stream::select_all([backlog(1000)]);
        assert_eq!(block_on(taken_before(items, backlog(1).recv())), 1000);
        let (items, ended) = (
            stream::select_all([backlog(500), backlog(500)]),
            oneshot::<()>().1,
        );
        assert_eq!(block_on(taken_before(items, ended)), 1000);
    });
}

#[test]
fn a_biased_select_takes_a_channels_backlog_before_a_socket() {
    watchdog(|| {
        block_on(async {
            let socket = socket_with(2).await;
            assert_backlog_goes_first!(socket.recv(&mut [0]));
            assert_backlog_goes_first!(socket.readable());
            assert_backlog_goes_first!(std::future::poll_fn(|cx| socket.poll_recv_ready(cx)));
        });
    });
}

#[test]
fn a_biased_select_takes_a_sockets_backlog_before_a_channel() {
    watchdog(|| {
        block_on(async {
            let socket = socket_with(100).await;
            let datagrams = stream::repeat(()).then(async |()| socket.recv(&mut [0]).await);
            assert_eq!(taken_before(datagrams, backlog(1).recv()).await, 100);
        });
    });
}

#[test]
fn timers_and_join_handles_are_never_refused() {
    watchdog(|| {
        block_on(async {
            let endless = || cooperative(stream::repeat(()));
            assert!(taken_before(endless(), sleep(ms(1))).await >= 32);
            assert_eq!(taken_before(endless(), spawn(async {})).await, 32);
        });
    });
}

/// Signals come through it.
#[cfg(unix)]
#[test]
fn the_readiness_of_an_async_is_never_refused() {
    watchdog(|| {
        block_on(async {
            let near = std::os::unix::net::UnixStream::pair().unwrap().0;
            let ended = microtick::io::Async::new(near).unwrap();
            let endless = || cooperative(stream::repeat(()));
            assert!(taken_before(endless(), ended.readable()).await >= 32);
            yield_now().await;
            let readable = std::future::poll_fn(|cx| ended.poll_readable(cx));
            assert!(taken_before(endless(), readable).await >= 32);
        });
    });
}

#[test]
fn a_refusal_ends_with_its_poll_or_callback() {
    virtual_loop().block_on(async {
        let refused = || assert!(backlog(100).count().now_or_never().is_none());
        let allowed = || spawn(async { backlog(1).recv().now_or_never().is_some() });
        spawn(backlog(100).count());
        let after_poll = allowed();
        queue_microtask(refused);
        let after_callback = allowed();
        assert!(after_poll.await.unwrap());
        assert!(after_callback.await.unwrap());
    });
}

/// Runs `send_all` plainly and at each priority, and checks that `0..count` arrive in order.
fn assert_in_order(capacity: usize, count: usize, send_all: impl AsyncFn(&Sender<usize>)) {
    use Priority::*;
    for priority in [
        None,
        Some(UserBlocking),
        Some(UserVisible),
        Some(Background),
    ] {
        let received = virtual_loop().block_on(async {
            let (sender, receiver) = bounded(capacity);
            let received = spawn(receiver.collect::<Vec<_>>());
            match priority {
                None => send_all(&sender).await,
                Some(priority) => with_priority(priority, send_all(&sender)).await,
            }
            drop(sender);
            received.await.unwrap()
        });
        assert!(
            received.iter().copied().eq(0..count),
            "{count} into {capacity} at {priority:?}: {:?}",
            &received[..count.min(200)]
        );
    }
}

#[test]
fn joined_sends_arrive_in_order() {
    for (capacity, count) in [(10, 10), (100, 100), (10_000, 10_000), (1, 100), (40, 1000)] {
        watchdog(move || {
            assert_in_order(capacity, count, async |sender| {
                join_all((0..count).map(|number| sender.send(number))).await;
            });
        });
    }
}

#[test]
fn joined_futures_that_each_send_twice_keep_their_order() {
    watchdog(|| {
        assert_in_order(1000, 1000, async |sender| {
            let send_pair = async |pair: usize| {
                sender.send(2 * pair).await.unwrap();
                sender.send(2 * pair + 1).await.unwrap();
            };
            join_all((0..500).map(send_pair)).await;
        });
    });
}

#[test]
fn sends_that_start_later_do_not_overtake_those_that_were_refused() {
    for width in [10, 100] {
        watchdog(move || {
            assert_in_order(1000, 1000, async |sender| {
                let sends = stream::iter(0..1000).map(|number| sender.send(number));
                sends.buffer_unordered(width).count().await;
            });
        });
    }
}

#[test]
fn joined_sends_arrive_in_order_at_a_receiver_in_the_same_task() {
    for capacity in [1, 32, 40, 100, 1000] {
        watchdog(move || {
            let (sender, receiver) = bounded(capacity);
            let sends = join_all((0..1000).map(|number| sender.send(number)));
            let (received, _) = block_on(join(receiver.take(1000).collect::<Vec<_>>(), sends));
            assert_eq!(received, Vec::from_iter(0..1000), "{capacity}");
        });
    }
}

#[test]
fn a_send_does_not_wait_for_room_ahead_of_one_that_was_refused() {
    virtual_loop().block_on(async {
        let (sender, mut receiver) = bounded(33);
        for _ in 0..32 {
            sender.send("early").await.unwrap();
        }
        let (mut first, mut second) = (pin!(sender.send("first")), pin!(sender.send("second")));
        assert!(poll!(&mut first).is_pending());
        sender.try_send("early").unwrap();
        assert!(poll!(&mut second).is_pending());
        yield_now().await;
        receiver.try_recv().unwrap();
        assert!(matches!(select(first, second).await, Either::Left(_)));
    });
}

#[test]
fn endless_futures_in_a_combinator_take_turns() {
    watchdog(|| {
        let steps = [const { Cell::new(0) }; 3];
        let step_until_all_have = async |own: &Cell<u32>| {
            let mut endless = cooperative(stream::repeat(()));
            while steps.iter().any(|steps| steps.get() < 100) {
                endless.next().await;
                own.update(|steps| steps + 1);
            }
        };
        block_on(FuturesUnordered::from_iter(steps.iter().map(step_until_all_have)).count());
        assert!(steps.iter().all(|steps| steps.get() <= 200), "{steps:?}");
    });
}

#[test]
fn a_timeout_fires_round_a_combinator_that_keeps_starting_sends() {
    watchdog(|| {
        let (sender, _receiver) = unbounded();
        let send = async |()| sender.send(()).await.unwrap();
        let endless = stream::repeat(()).for_each_concurrent(1000, send);
        assert!(block_on(async { timeout(ms(2), endless).await }).is_err());
    });
}

#[test]
fn another_executor_is_not_kept_waiting_in_a_poll_that_has_been_refused() {
    watchdog(|| {
        block_on(async {
            assert!(poll!(backlog(100).count()).is_pending());
            assert_eq!(executor::block_on(backlog(100).count()), 100);
            let counts = || FuturesUnordered::from_iter([backlog(100).count()]).collect::<Vec<_>>();
            assert_eq!(counts().await, [100]);
            assert_eq!(executor::block_on(counts()), [100]);
        });
    });
}

#[test]
fn two_loops_that_send_on_one_channel_each_get_32_sends_a_turn() {
    watchdog(|| {
        let (sender, _receiver) = unbounded();
        let ((pass, passed), (answer, answered)) = (mpsc::channel(), mpsc::channel());
        let other = sender.clone();
        let other = thread::spawn(move || {
            sends_by_turn(
                &other,
                5,
                || passed.recv().unwrap(),
                || answer.send(()).unwrap(),
            )
        });
        let alternate = || (pass.send(()).unwrap(), answered.recv().unwrap()).0;
        assert_eq!(sends_by_turn(&sender, 0, || {}, alternate), [32, 32, 32, 4]);
        assert_eq!(other.join().unwrap(), [32, 32, 32, 4]);
    });
}

/// How many of 100 sends each turn gets through, in a loop that has first had some turns.
fn sends_by_turn(
    sender: &Sender<()>,
    turns: u32,
    before: impl Fn(),
    after: impl Fn(),
) -> Vec<usize> {
    let mut seen = Vec::new();
    block_on(async {
        for _ in 0..turns {
            yield_now().await;
        }
        for _ in 0..100 {
            before();
            sender.send(()).await.unwrap();
            seen.push(inspect::counters().turns);
            after();
        }
    });
    seen.chunk_by(|a, b| a == b).map(<[_]>::len).collect()
}
