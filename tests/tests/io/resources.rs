//! What I/O costs the process: descriptors, memory, threads and wake-ups.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::Write;
use std::pin::pin;
use std::rc::Rc;
use std::thread;

use allocation_counter::measure;
use futures::channel::oneshot;
use futures::{AsyncReadExt, AsyncWriteExt, FutureExt, poll};
use microtick::inspect::counters;
use microtick::net::{TcpListener, TcpStream, UnixStream, lookup_host};
use microtick::time::{sleep, timeout};
use microtick::{EventLoop, block_on, set_immediate, spawn, yield_microtask, yield_now};
use microtick_tests::{ThreadWatch, in_child_process, ms, watchdog};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::support::{
    ANY_PORT, Because, assert_loop_is_whole, connected, read_byte, run_real, with_peer,
};

fn status(field: &str) -> i64 {
    let status = fs::read_to_string("/proc/thread-self/status").unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse().unwrap()
}

fn descriptors() -> usize {
    fs::read_dir("/proc/self/fd").unwrap().count()
}

/// Waits, with a timer pending, until the loop has slept for 200 ms without waking once. If it
/// spins or keeps waking, the watchdog fails the test. Returns how many turns it took meanwhile.
async fn sleep_undisturbed() -> u64 {
    let (event_loop, (slept, has_slept)) = (ThreadWatch::current(), oneshot::channel());
    thread::spawn(move || {
        event_loop.until_asleep_for(200);
        slept.send(())
    });
    let before = counters().turns;
    timeout(ms(3_600_000), has_slept).await.unwrap().unwrap();
    counters().turns - before
}

#[test]
fn a_source_that_nobody_waits_on_costs_nothing_even_if_readable_or_dead() {
    run_real(Because::System, async || {
        let (readable, mut peer) = with_peer();
        let (reset, resetter) = connected().await;
        let (closed, closer) = UnixStream::pair().unwrap();
        let (writable, _peer) = connected().await;
        // Each has been waited on, so the poller has it.
        assert!(read_byte(&readable).now_or_never().is_none());
        assert!(read_byte(&reset).now_or_never().is_none());
        assert!(read_byte(&closed).now_or_never().is_none());
        writable.writable().await.unwrap();
        peer.write_all(&[8]).unwrap();
        resetter.set_zero_linger().unwrap();
        drop((resetter, closer));
        // The first event of each is what shows that nobody waits.
        assert!(sleep_undisturbed().await <= 4);
        assert_eq!(sleep_undisturbed().await, 0);
        assert_eq!(read_byte(readable).await, 8);
    });
}

#[test]
fn a_source_that_was_long_in_the_queue_is_watched_again_only_when_awaited() {
    /// Its event waits for 40 looks, which is long enough for the loop to stop watching it.
    async fn far_back_in_the_queue(stream: &UnixStream, peer: &UnixStream) {
        let mut readable = pin!(stream.readable());
        assert!(poll!(&mut readable).is_pending());
        (0..40 * 64).for_each(|_| _ = set_immediate(|| {}));
        peer.try_write(&[1]).unwrap();
        readable.await.unwrap();
        assert_eq!(read_byte(stream).await, 1);
    }

    run_real(Because::System, async || {
        let (ours, peer) = UnixStream::pair().unwrap();
        far_back_in_the_queue(&ours, &peer).await;
        far_back_in_the_queue(&ours, &peer).await;
        drop(peer);
        assert!(sleep_undisturbed().await <= 1);
        assert_eq!((&ours).read(&mut [0]).await.unwrap(), 0);
    });
}

#[test]
fn a_duplicate_of_a_dropped_socket_causes_no_events() {
    run_real(Because::System, async || {
        let (ours, mut peer) = with_peer();
        let _duplicate = ours.try_clone().unwrap();
        assert!(read_byte(ours).now_or_never().is_none());
        peer.write_all(&[1]).unwrap();
        let (quiet, _peer) = with_peer();
        assert!(timeout(ms(20), quiet.readable()).await.is_err());
        assert_eq!(sleep_undisturbed().await, 0);
    });
}

#[test]
fn out_of_descriptors_timers_still_run_and_accept_recovers() {
    in_child_process(|| {
        let limit = Rlimit {
            current: Some(64),
            ..getrlimit(Resource::Nofile)
        };
        setrlimit(Resource::Nofile, limit).unwrap();
        block_on(async {
            let listener = TcpListener::bind(ANY_PORT).await.unwrap();
            let address = listener.local_addr().unwrap();
            let _client = std::net::TcpStream::connect(address).unwrap();
            let hoard = Vec::from_iter(std::iter::from_fn(|| File::open("/dev/null").ok()));
            let failures = Rc::new(Cell::new((0, 0)));
            let (accepts, connects) = (failures.clone(), failures.clone());
            let acceptor = spawn(async move {
                while let Err(error) = listener.accept().await {
                    assert!(error.to_string().contains("Too many open files"));
                    accepts.update(|(accepts, connects)| (accepts + 1, connects));
                }
                listener
            });
            let connector = spawn(async move {
                while TcpStream::connect(address).await.is_err() {
                    connects.update(|(accepts, connects)| (accepts, connects + 1));
                }
            });
            // Both start failing before the timer is armed, however slow the machine is.
            yield_microtask().await;
            sleep(ms(10)).await;
            assert!(matches!(failures.get(), (32.., 1..)), "{failures:?}");
            drop(hoard);
            let _listener = acceptor.await.unwrap();
            connector.await.unwrap();
            assert_loop_is_whole().await;
        });
    });
}

#[test]
fn loops_made_and_dropped_leave_no_descriptor_and_no_memory() {
    fn churn(loops: usize) {
        for _ in 0..loops {
            block_on(async {
                let (ours, mut peer) = UnixStream::pair().unwrap();
                spawn(async move {
                    peer.write_all(&[1]).await.unwrap();
                    read_byte(peer).await
                });
                read_byte(&ours).await;
            });
        }
    }

    in_child_process(|| {
        churn(100);
        let before = descriptors();
        assert_eq!(measure(|| churn(2000)).bytes_current, 0);
        assert_eq!(descriptors(), before);
    });
}

#[test]
fn readers_aborted_on_a_quiet_socket_leave_no_memory() {
    // They take turns in one slot, so this many have every waker that it gives, several times over.
    const READERS: u64 = 300_000;

    async fn churn(stream: &Rc<TcpStream>, readers: u64) {
        for _ in 0..readers {
            let stream = stream.clone();
            let reader = spawn(async move { (&*stream).read(&mut [0]).await });
            yield_now().await;
            assert!(!reader.is_finished());
            reader.abort();
        }
    }

    watchdog(|| {
        let event_loop = EventLoop::new().unwrap();
        let (ours, _peer) = with_peer();
        let ours = Rc::new(ours);
        let allocated = measure(|| event_loop.block_on(churn(&ours, READERS)));
        // Far less than a byte for each, so nothing is kept for each.
        assert!(allocated.bytes_max < READERS / 3, "{allocated:?}");
    });
}

#[test]
fn only_a_name_needs_a_thread() {
    in_child_process(|| {
        block_on(async {
            let before = status("Threads");
            connected().await;
            assert_eq!(lookup_host(("::1", 1)).await.unwrap().count(), 1);
            assert_eq!(lookup_host("[::1]:1").await.unwrap().count(), 1);
            assert_eq!(status("Threads"), before);
            let mut lookup = pin!(lookup_host("localhost:1"));
            assert!(poll!(&mut lookup).is_pending());
            assert!(status("Threads") > before);
            assert!(lookup.await.unwrap().all(|a| a.ip().is_loopback()));
        });
    });
}

#[test]
fn however_many_sockets_got_data_during_a_stall_each_beats_its_own_timeout() {
    in_child_process(|| {
        let mut limit = getrlimit(Resource::Nofile);
        limit.current = limit.maximum;
        setrlimit(Resource::Nofile, limit).unwrap();
        block_on(async {
            // More than the 1,024 events that `polling` takes at once by default.
            let pairs = (0..1500).map(|_| UnixStream::pair().unwrap());
            let (readers, peers): (Vec<_>, Vec<_>) = pairs
                .map(|(ours, peer)| (spawn(timeout(ms(1), read_byte(ours))), peer))
                .unzip();
            yield_microtask().await;
            for peer in &peers {
                peer.try_write(&[9]).unwrap();
            }
            thread::sleep(ms(5));
            for reader in readers {
                assert_eq!(reader.await.unwrap(), Ok(9));
            }
        });
    });
}
