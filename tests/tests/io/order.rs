//! Ordering rules 4, 5 and 8.

use std::cell::Cell;
use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::rc::Rc;
use std::thread;

use futures::future::{Either, select};
use futures::{AsyncReadExt, AsyncWriteExt, FutureExt};
use microtick::io::Async;
use microtick::net::{TcpListener, TcpStream, UdpSocket};
use microtick::time::sleep;
use microtick::{set_immediate, spawn, yield_microtask, yield_now};
use microtick_tests::{Log, ms};

use crate::pairs::{StdStream, Stream, std_streams, streams};
use crate::support::{
    ANY_PORT, Because, Peer, counting, is_simulated, let_it_arrive, read_byte, refusing, run,
    run_real, with_peer,
};

pub(crate) fn pair() -> (Stream, StdStream) {
    let (ours, peer) = std_streams();
    (Stream::from_std(ours).unwrap(), peer)
}

/// As [`pair`], on either network.
async fn peered_pair() -> (Stream, Peer<StdStream, Stream>) {
    if is_simulated() {
        let (ours, peer) = streams().await;
        return (ours, Peer::Simulated(peer));
    }
    let (ours, peer) = pair();
    (ours, Peer::Real(peer))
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
    run_real(Because::Descriptor, async || {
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
        let pairs = [('a', peered_pair().await), ('b', peered_pair().await)];
        let mut readers = pairs.map(|(name, (ours, peer))| {
            let log = log.clone();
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
        let [(first, mut first_peer), (second, mut second_peer)] =
            [peered_pair().await, peered_pair().await];
        let race = select(Box::pin(read_byte(first)), Box::pin(read_byte(second)));
        set_immediate(move || {
            first_peer.write_all(&[1]).unwrap();
            second_peer.write_all(&[1]).unwrap();
        });
        // Both sockets are gone after this, and one of them had not had its macrotask.
        let (Either::Left((_, loser)) | Either::Right((_, loser))) = race.await;
        drop(loser);
        let polls = Rc::new(Cell::new(0));
        let _peers = [peered_pair().await, peered_pair().await].map(|(successor, peer)| {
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
        let mut peers = [peered_pair().await, peered_pair().await].map(|(ours, peer)| {
            let (log, others) = (log.clone(), tasks.clone());
            tasks.push(spawn(async move {
                log.push(read_byte(ours).await);
                others.take().iter().for_each(|task| task.abort());
            }));
            peer
        });
        yield_now().await;
        for peer in &mut peers {
            peer.write_all(&[1]).unwrap();
        }
        sleep(ms(20)).await;
        assert_eq!(log.take(), [1]);
    });
}

/// How many times `operation` completes in this poll.
fn allowance<T>(mut operation: impl AsyncFnMut() -> T) -> usize {
    let completed = (0..1000).map_while(|_| operation().now_or_never());
    completed.count()
}

#[test]
fn each_direction_gets_32_operations_a_turn() {
    run(async || {
        let (ours, mut peer) = peered_pair().await;
        peer.write_all(&[0; 100]).unwrap();
        for _ in 0..2 {
            assert_eq!(allowance(async || read_byte(&ours).await), 32);
            // The rest of this poll is refused. The next is in the same turn.
            microtick::yield_microtask().await;
            assert_eq!(allowance(async || read_byte(&ours).await), 0);
            microtick::yield_microtask().await;
            assert_eq!(allowance(async || (&ours).write(&[0]).await.unwrap()), 32);
            yield_now().await;
        }
    });
}

#[test]
fn end_of_file_and_failures_count_as_operations() {
    run(async || {
        let (ours, _) = peered_pair().await;
        let_it_arrive();
        let read = async || assert_eq!((&ours).read(&mut [0]).await.unwrap(), 0);
        assert_eq!(allowance(read), 32);
        microtick::yield_microtask().await;
        // TCP takes a first write to a peer that has gone.
        #[cfg(windows)]
        ours.shutdown(std::net::Shutdown::Write).unwrap();
        assert_eq!(
            allowance(async || (&ours).write(&[0]).await.unwrap_err()),
            32
        );
    });
}

#[test]
fn a_spent_budget_queues_readiness_behind_what_is_queued() {
    run(async || {
        let (log, (mut ours, _)) = (Log::new(), peered_pair().await);
        let_it_arrive();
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
    run_real(Because::Descriptor, async || {
        let (ours, mut peer) = std_streams();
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
    run_real(Because::Descriptor, async || {
        let (mut ours, mut peer) = peered_pair().await;
        peer.write_all(b"abc").unwrap();
        assert_eq!(ours.peek(&mut [0; 8]).await.unwrap(), 3);
        assert_eq!(ours.read(&mut [0; 2]).now_or_never().unwrap().unwrap(), 2);
        assert_eq!(ours.read(&mut [0; 2]).now_or_never().unwrap().unwrap(), 1);
        peer.write_all(b"d").unwrap();
        assert!(ours.read(&mut [0; 2]).now_or_never().is_none());
        assert_eq!(read_byte(ours).await, b'd');

        let (ours, mut peer) = std_streams();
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
        let (log, (ours, mut peer)) = (Log::new(), peered_pair().await);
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

    run_real(Because::Descriptor, async || {
        let listener = TcpListener::bind(ANY_PORT).await.unwrap();
        let (open, (closed, _reserved)) = (listener.local_addr().unwrap(), refusing());
        let none: &[SocketAddr] = &[];
        assert!(succeeds_after_a_macrotask(TcpStream::connect(open)).await);
        assert!(!succeeds_after_a_macrotask(TcpStream::connect(closed)).await);
        assert!(!succeeds_after_a_macrotask(TcpStream::connect(none)).await);
        assert!(!succeeds_after_a_macrotask(TcpStream::connect("no port")).await);

        let udp = UdpSocket::bind(ANY_PORT).await.unwrap();
        assert!(succeeds_after_a_macrotask(udp.connect(udp.local_addr().unwrap())).await);
    });

    #[cfg(unix)]
    run(async || {
        use microtick::net::{UnixDatagram, UnixListener, UnixStream};

        let folder = crate::unix::Folder::new();
        let (path, missing) = (folder.join("open"), folder.join("missing"));
        let _listener = UnixListener::bind(&path).await.unwrap();
        assert!(succeeds_after_a_macrotask(UnixStream::connect(path)).await);
        assert!(!succeeds_after_a_macrotask(UnixStream::connect(&missing)).await);
        let too_long = folder.join(&"x".repeat(200));
        assert!(!succeeds_after_a_macrotask(UnixStream::connect(too_long)).await);
        let datagram = UnixDatagram::unbound().unwrap();
        assert!(!succeeds_after_a_macrotask(datagram.connect(missing)).await);
    });
}
