//! Ordering rules 4, 5 and 8. A Unix pair delivers within `write`, which makes them exact.

use std::cell::Cell;
use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::os::unix::net::UnixStream as StdStream;
use std::rc::Rc;
use std::thread;
use std::time::Duration;

use futures::future::{Either, select};
use futures::{AsyncReadExt, AsyncWriteExt, FutureExt};
use microtick::inspect::counters;
use microtick::io::Async;
use microtick::net::{TcpListener, TcpStream, UdpSocket, UnixDatagram, UnixStream};
use microtick::time::{set_timeout, sleep, timeout};
use microtick::{Builder, EventLoop, Handle, set_immediate, spawn, yield_microtask, yield_now};
use microtick_tests::{Log, ms, watchdog};

use crate::support::{ANY_PORT, counting, read_byte, refusing, run, with_peer};

fn pair() -> (UnixStream, StdStream) {
    let (ours, peer) = StdStream::pair().unwrap();
    (UnixStream::from_std(ours).unwrap(), peer)
}

async fn chain(log: Log<(char, u8)>, name: char) {
    for link in 0..3 {
        log.push((name, link));
        yield_microtask().await;
    }
}

fn chains(names: [char; 2]) -> Vec<(char, u8)> {
    names.map(|name| [(name, 0), (name, 1), (name, 2)]).concat()
}

#[test]
fn a_socket_and_a_timer_that_are_ready_together_each_get_a_whole_checkpoint() {
    run(async || {
        let (log, (ours, mut peer)) = (Log::new(), with_peer());
        let watcher = ours.try_clone().unwrap().into_std().unwrap();
        let (socket_log, timer_log) = (log.clone(), log.clone());
        let reader = spawn(read_byte(ours).then(|_| chain(socket_log, 's')));
        let sleeper = spawn(sleep(ms(1)).then(|()| chain(timer_log, 't')));
        yield_microtask().await;
        peer.write_all(&[1]).unwrap();
        while watcher.peek(&mut [0]).is_err() {}
        thread::sleep(ms(3));
        reader.await.unwrap();
        sleeper.await.unwrap();
        assert_eq!(log.take(), chains(['s', 't']));
    });
}

#[test]
fn two_sockets_that_are_ready_together_each_get_a_whole_checkpoint() {
    run(async || {
        let log = Log::new();
        let mut readers = ['a', 'b'].map(|name| {
            let ((ours, peer), log) = (pair(), log.clone());
            (spawn(read_byte(ours).then(move |_| chain(log, name))), peer)
        });
        yield_now().await;
        for (_, peer) in &mut readers {
            peer.write_all(&[1]).unwrap();
        }
        for (reader, _) in readers {
            reader.await.unwrap();
        }
        let log = log.take();
        assert!(
            log == chains(['a', 'b']) || log == chains(['b', 'a']),
            "{log:?}"
        );
    });
}

#[test]
fn a_socket_dropped_while_its_event_is_queued_leaves_none_for_its_successor() {
    run(async || {
        let [(first, mut first_peer), (second, mut second_peer)] = [pair(), pair()];
        let race = select(Box::pin(read_byte(first)), Box::pin(read_byte(second)));
        set_immediate(move || {
            first_peer.write_all(&[1]).unwrap();
            second_peer.write_all(&[1]).unwrap();
        });
        // Both sockets are gone after this, and one of them had not had its macrotask.
        let (Either::Left((_, loser)) | Either::Right((_, loser))) = race.await;
        drop(loser);
        let polls = Rc::new(Cell::new(0));
        let _peers = [pair(), pair()].map(|(successor, peer)| {
            spawn(counting(polls.clone(), async move {
                successor.readable().await
            }));
            peer
        });
        sleep(ms(20)).await;
        assert_eq!(polls.get(), 2);
    });
}

#[test]
fn the_first_of_two_ready_sockets_can_cancel_the_second() {
    run(async || {
        let (log, tasks) = (Log::new(), Log::<microtick::JoinHandle<()>>::new());
        let mut peers = [pair(), pair()].map(|(ours, peer)| {
            let (log, others) = (log.clone(), tasks.clone());
            tasks.push(spawn(async move {
                log.push(read_byte(ours).await);
                others.take().iter().for_each(|task| task.abort());
            }));
            peer
        });
        yield_now().await;
        (peers.iter_mut()).for_each(|peer| peer.write_all(&[1]).unwrap());
        sleep(ms(20)).await;
        assert_eq!(log.take(), [1]);
    });
}

/// How many times `operation` completes in this turn.
fn allowance<T>(mut operation: impl AsyncFnMut() -> T) -> usize {
    let completed = (0..1000).map_while(|_| operation().now_or_never());
    completed.count()
}

#[test]
fn each_direction_gets_32_operations_a_turn() {
    run(async || {
        let (ours, mut peer) = pair();
        peer.write_all(&[0; 100]).unwrap();
        for _ in 0..2 {
            assert_eq!(allowance(async || read_byte(&ours).await), 32);
            assert_eq!(allowance(async || (&ours).write(&[0]).await.unwrap()), 32);
            yield_now().await;
        }
    });
}

#[test]
fn end_of_file_and_failures_count_as_operations() {
    run(async || {
        let (ours, _) = pair();
        let read = async || assert_eq!((&ours).read(&mut [0]).await.unwrap(), 0);
        assert_eq!(allowance(read), 32);
        assert_eq!(
            allowance(async || (&ours).write(&[0]).await.unwrap_err()),
            32
        );
    });
}

#[test]
fn a_spent_allowance_queues_readiness_behind_what_is_queued() {
    run(async || {
        let (log, (mut ours, _)) = (Log::new(), pair());
        set_immediate(log.pusher(-1));
        for read in 0..40 {
            assert_eq!(ours.read(&mut [0]).await.unwrap(), 0);
            log.push(read);
        }
        let expected: Vec<_> = (0..32).chain([-1]).chain(32..40).collect();
        assert_eq!(log.take(), expected);
    });
}

#[test]
fn a_direction_found_empty_is_not_tried_until_its_macrotask() {
    run(async || {
        let (ours, mut peer) = StdStream::pair().unwrap();
        let (ours, tries) = (Async::new(ours).unwrap(), Cell::new(0));
        let read = || {
            ours.read_with(|mut stream| {
                tries.set(tries.get() + 1);
                stream.read(&mut [0])
            })
        };
        assert!(read().now_or_never().is_none());
        peer.write_all(&[1]).unwrap();
        assert!(read().now_or_never().is_none());
        assert_eq!(tries.get(), 1);
        assert_eq!(read().await.unwrap(), 1);
        assert_eq!(tries.get(), 2);
    });
}

#[test]
fn only_a_short_read_of_a_stream_socket_counts_as_finding_it_empty() {
    run(async || {
        let (mut ours, mut peer) = pair();
        peer.write_all(b"abc").unwrap();
        assert_eq!(ours.peek(&mut [0; 8]).await.unwrap(), 3);
        assert_eq!(ours.read(&mut [0; 2]).now_or_never().unwrap().unwrap(), 2);
        assert_eq!(ours.read(&mut [0; 2]).now_or_never().unwrap().unwrap(), 1);
        peer.write_all(b"d").unwrap();
        assert!(ours.read(&mut [0; 2]).now_or_never().is_none());
        assert_eq!(read_byte(ours).await, b'd');

        let (ours, mut peer) = StdStream::pair().unwrap();
        let mut ours = Async::new(ours).unwrap();
        for _ in 0..2 {
            peer.write_all(b"a").unwrap();
            assert_eq!(ours.read(&mut [0; 2]).now_or_never().unwrap().unwrap(), 1);
        }
    });
}

#[test]
fn both_directions_of_a_source_share_one_macrotask() {
    run(async || {
        let (log, (ours, mut peer)) = (Log::new(), pair());
        let (ours, reader_log, writer_log) = (Rc::new(ours), log.clone(), log.clone());
        peer.write_all(&[1]).unwrap();
        let stream = ours.clone();
        let reader = async move { stream.readable().await.unwrap() };
        let writer = async move { ours.writable().await.unwrap() };
        let reader = spawn(reader.then(|()| chain(reader_log, 'r')));
        let writer = spawn(writer.then(|()| chain(writer_log, 'w')));
        reader.await.unwrap();
        writer.await.unwrap();
        let links: Vec<_> = log.take().iter().map(|&(_, link)| link).collect();
        assert_eq!(links, [0, 0, 1, 1, 2, 2]);
    });
}

#[test]
fn connect_takes_a_macrotask_whatever_its_outcome() {
    async fn succeeds_after_a_macrotask<T>(connect: impl Future<Output = io::Result<T>>) -> bool {
        let log = Log::new();
        set_immediate(log.pusher(()));
        let result = connect.await;
        assert_eq!(log.take(), [()]);
        result.is_ok()
    }

    run(async || {
        let listener = TcpListener::bind(ANY_PORT).await.unwrap();
        let (open, (closed, _reserved)) = (listener.local_addr().unwrap(), refusing());
        let none: &[SocketAddr] = &[];
        assert!(succeeds_after_a_macrotask(TcpStream::connect(open)).await);
        assert!(!succeeds_after_a_macrotask(TcpStream::connect(closed)).await);
        assert!(!succeeds_after_a_macrotask(TcpStream::connect(none)).await);
        assert!(!succeeds_after_a_macrotask(TcpStream::connect("no port")).await);

        let udp = UdpSocket::bind(ANY_PORT).await.unwrap();
        assert!(succeeds_after_a_macrotask(udp.connect(udp.local_addr().unwrap())).await);

        let folder = crate::unix::Folder::new();
        let (path, missing) = (folder.join("open"), folder.join("missing"));
        let _listener = std::os::unix::net::UnixListener::bind(&path).unwrap();
        assert!(succeeds_after_a_macrotask(UnixStream::connect(path)).await);
        assert!(!succeeds_after_a_macrotask(UnixStream::connect(&missing)).await);
        let too_long = folder.join(&"x".repeat(200));
        assert!(!succeeds_after_a_macrotask(UnixStream::connect(too_long)).await);
        let datagram = UnixDatagram::unbound().unwrap();
        assert!(!succeeds_after_a_macrotask(datagram.connect(missing)).await);
    });
}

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

    run(async || {
        // The look queues the socket behind the one macrotask that is waiting.
        let limit = 64 + 2;
        assert!(rounds_until_served(async || yield_now().await).await <= limit);
        assert!(rounds_until_served(async || sleep(ms(0)).await).await <= limit);
        assert!(rounds_until_served(posted).await <= limit);
    });
}

#[test]
fn slow_turns_do_not_put_off_the_look_for_io() {
    run(async || {
        let slow_turn = async || {
            thread::sleep(ms(2));
            yield_now().await;
        };
        assert!(rounds_until_served(slow_turn).await <= 2);
    });
}

#[test]
fn data_that_came_during_a_stall_beats_its_own_timeout() {
    run(async || {
        let (ours, mut peer) = pair();
        let reader = spawn(timeout(ms(1), read_byte(ours)));
        yield_microtask().await;
        peer.write_all(&[9]).unwrap();
        thread::sleep(ms(5));
        assert_eq!(reader.await.unwrap().unwrap(), 9);
    });
}

#[test]
fn an_always_ready_source_starves_neither_timers_nor_other_sockets() {
    async fn read_for_ever(mut stream: UnixStream) {
        while stream.read(&mut [0]).await.is_ok() {}
    }

    run(async || {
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
        run(async move || {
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
    run(async || {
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
