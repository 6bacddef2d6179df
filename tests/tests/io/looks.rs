//! Rules 5 and 8: when a busy loop looks for I/O, and where what it finds joins the queue.

use std::io::{Read, Write};
use std::pin::pin;
use std::thread;
use std::time::Duration;

use futures::{AsyncReadExt, FutureExt, poll};
use microtick::inspect::counters;
use microtick::time::{Instant, set_timeout, sleep, timeout, timeout_at};
use microtick::{Builder, EventLoop, Handle, set_immediate, spawn, yield_microtask, yield_now};
use microtick_tests::{Log, ms, watchdog};

use crate::order::pair;
use crate::pairs::{StdStream, Stream};
use crate::support::{Because, read_byte, run_real};

/// How many rounds of `busy` go by before a socket that has become readable is served.
async fn rounds_until_served(mut busy: impl AsyncFnMut()) -> u32 {
    let (ours, mut peer) = pair();
    let reader = spawn(read_byte(ours));
    yield_now().await;
    peer.write_all(&[1]).unwrap();
    let mut rounds = 0;
    while !reader.is_finished() {
        busy().await;
        rounds += 1;
    }
    rounds
}

#[test]
fn a_loop_of_zero_delays_lets_a_socket_in_within_64_turns() {
    async fn posted() {
        let (done, wait) = futures::channel::oneshot::channel();
        assert!(Handle::current().post(|| done.send(()).unwrap()).is_ok());
        wait.await.unwrap();
    }

    run_real(Because::System, async || {
        // The look queues the socket behind the one macrotask that is waiting.
        let limit = 64 + 2;
        assert!(rounds_until_served(async || yield_now().await).await <= limit);
        assert!(rounds_until_served(async || sleep(ms(0)).await).await <= limit);
        assert!(rounds_until_served(posted).await <= limit);
    });
}

#[test]
fn slow_turns_do_not_put_off_the_look_for_io() {
    run_real(Because::System, async || {
        let slow_turn = async || {
            thread::sleep(ms(2));
            yield_now().await;
        };
        assert!(rounds_until_served(slow_turn).await <= 2);
    });
}

#[test]
fn data_that_came_during_a_stall_beats_its_own_timeout() {
    run_real(Because::System, async || {
        let (ours, mut peer) = pair();
        let reader = spawn(timeout(ms(1), read_byte(ours)));
        yield_microtask().await;
        peer.write_all(&[9]).unwrap();
        thread::sleep(ms(5));
        assert_eq!(reader.await.unwrap().unwrap(), 9);
    });
}

#[test]
fn data_beats_a_timeout_whose_deadline_was_past_before_the_latest_look() {
    run_real(Because::System, async || {
        for _ in 0..20 {
            let ((mut ours, mut peer), past) = (pair(), Instant::now());
            peer.write_all(&[1]).unwrap();
            ours.readable().await.unwrap();
            // A short read marks the socket empty, so only a look finds the next byte.
            assert_eq!(ours.read(&mut [0; 8]).await.unwrap(), 1);
            peer.write_all(&[9]).unwrap();
            assert_eq!(timeout_at(past, read_byte(ours)).await, Ok(9));
        }
    });
}

/// Gives a reader of `ours` a timeout, and its data during a stall that outlasts that.
async fn assert_data_beats_timeout(ours: &Stream, mut peer: &StdStream, first: impl FnOnce()) {
    let mut read = pin!(timeout(ms(1), read_byte(ours)));
    assert!(poll!(&mut read).is_pending());
    first();
    peer.write_all(&[9]).unwrap();
    thread::sleep(ms(5));
    assert_eq!(read.await, Ok(9));
}

/// Returns how many bytes it took.
fn fill(stream: &Stream) -> usize {
    std::iter::from_fn(|| stream.try_write(&[0; 4096]).ok()).sum()
}

#[test]
fn data_beats_its_timeout_just_after_the_interest_has_changed() {
    run_real(Because::System, async || {
        let (ours, peer) = pair();
        // This leaves the poller with interest in writing alone.
        loop {
            fill(&ours);
            if timeout(ms(5), ours.writable()).await.is_err() {
                break;
            }
        }
        assert_data_beats_timeout(&ours, &peer, || {}).await;
    });
}

#[test]
fn data_beats_its_timeout_if_the_other_direction_became_ready_first() {
    run_real(Because::System, async || {
        let ((ours, peer), mut sent) = (pair(), 0);
        assert!(timeout(ms(1), ours.readable()).await.is_err());
        loop {
            sent += fill(&ours);
            if timeout(ms(5), ours.writable()).await.is_err() {
                break;
            }
        }
        let drain = || {
            Read::read_exact(&mut &peer, &mut vec![0; sent]).unwrap();
            thread::sleep(ms(5));
        };
        assert_data_beats_timeout(&ours, &peer, drain).await;
    });
}

#[test]
fn data_beats_its_timeout_just_after_many_sockets_were_replaced() {
    run_real(Because::System, async || {
        let watched = || {
            let (socket, peer) = pair();
            assert!(socket.readable().now_or_never().is_none());
            (socket, peer)
        };
        let old = [(); 31].map(|()| watched());
        sleep(ms(1)).await;
        drop(old);
        let new = [(); 31].map(|()| watched());
        for (_, peer) in &new {
            (&*peer).write_all(&[1]).unwrap();
        }
        let (ours, peer) = pair();
        assert_data_beats_timeout(&ours, &peer, || {}).await;
    });
}

#[test]
fn an_always_ready_source_starves_neither_timers_nor_other_sockets() {
    async fn read_for_ever(mut stream: Stream) {
        while stream.read(&mut [0]).await.is_ok() {}
    }

    run_real(Because::System, async || {
        let (flooded, mut flooder) = pair();
        let flooder = thread::spawn(move || while flooder.write(&[0; 4096]).is_ok() {});
        for stream in [flooded, pair().0] {
            let (other, mut other_peer) = pair();
            let reader = spawn(read_for_ever(stream));
            set_timeout(ms(5), move || other_peer.write_all(&[3]).unwrap());
            assert_eq!(read_byte(other).await, 3);
            assert!(!reader.is_finished());
            assert!(timeout(ms(5), reader.abort_on_drop()).await.is_err());
        }
        assert!(timeout(ms(5), read_for_ever(pair().0)).await.is_err());
        flooder.join().unwrap();
    });
}

#[test]
fn however_long_the_queue_a_socket_keeps_its_place_ahead_of_later_macrotasks() {
    let ways_to_queue: [fn(Log<&'static str>); 2] = [
        |log| _ = set_immediate(log.pusher("later")),
        |log| _ = set_timeout(ms(0), log.pusher("later")),
    ];
    for queue in ways_to_queue {
        run_real(Because::System, async move || {
            let (log, (ours, mut peer)) = (Log::new(), pair());
            let (reader_log, later_log) = (log.clone(), log.clone());
            let reader = spawn(read_byte(ours).map(move |_| reader_log.push("socket")));
            yield_now().await;
            set_immediate(move || peer.write_all(&[1]).unwrap());
            (0..100).for_each(|_| _ = set_immediate(|| {}));
            set_immediate(move || queue(later_log));
            (0..200).for_each(|_| _ = set_immediate(|| {}));
            reader.await.unwrap();
            sleep(ms(0)).await;
            assert_eq!(log.take(), ["socket", "later"]);
        });
    }
}

#[test]
fn the_first_socket_goes_behind_the_timers_that_were_due_before_it_was_awaited() {
    // Only the first of these loops leaves due timers in their own queue until it needs them.
    const BUILDERS: [fn() -> Builder; 3] = [
        EventLoop::builder,
        || EventLoop::builder().long_turn(Duration::MAX),
        || EventLoop::builder().virtual_time(),
    ];
    for builder in BUILDERS {
        watchdog(move || {
            let (event_loop, log) = (builder().build().unwrap(), Log::new());
            let served = log.pusher("socket");
            set_timeout(ms(0), || {
                spawn(async {
                    let (ours, mut peer) = pair();
                    peer.write_all(&[1]).unwrap();
                    ours.readable().await.unwrap();
                    served();
                });
            });
            (0..200).for_each(|_| _ = set_timeout(ms(0), log.pusher("timer")));
            event_loop.run();
            assert_eq!(log.take().iter().position(|&e| e == "socket"), Some(200));
        });
    }
}

#[test]
fn data_beats_its_own_timeout_however_short_the_stall() {
    run_real(Because::System, async || {
        let limit = Duration::from_micros(100);
        for _ in 0..20 {
            let (ours, mut peer) = pair();
            // The loop has just looked when this ends.
            sleep(ms(1)).await;
            let reader = spawn(async move { timeout(limit, read_byte(ours)).await });
            yield_microtask().await;
            peer.write_all(&[7]).unwrap();
            thread::sleep(limit);
            assert_eq!(reader.await.unwrap(), Ok(7));
        }
    });
}

#[test]
fn a_socket_is_served_while_another_thread_floods_the_loop_with_posts() {
    watchdog(|| {
        let event_loop = EventLoop::builder().post_limit(1000).build().unwrap();
        let handle = event_loop.handle();
        let flood =
            thread::spawn(move || while !handle.post(|| {}).is_err_and(|e| e.is_closed()) {});
        event_loop.block_on(async {
            let (ours, mut peer) = pair();
            let reader = spawn(read_byte(ours));
            while counters().turns < 2000 {
                yield_now().await;
            }
            peer.write_all(&[7]).unwrap();
            let written_in = counters().turns;
            assert_eq!(reader.await.unwrap(), 7);
            assert!(counters().turns - written_in <= 64 + 1000 + 1);
        });
        drop(event_loop);
        flood.join().unwrap();
    });
}
