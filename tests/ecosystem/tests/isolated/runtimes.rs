//! Each machine's tokio runtime: its timers, yields and panics, its crash, and microtick beside it.

use std::cell::Cell;
use std::io::ErrorKind;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use microtick::sim::{self, Machine};
use microtick_tests::ms;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UdpSocket, UnixDatagram, UnixListener, UnixStream};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, interval, sleep, timeout};

use crate::{assert_has, echo, exchange, plain, story, with_tokio};

#[microtick::test(simulate, tokio, exhaustive = 1)]
async fn tcp_goes_through_by_name_and_over_both_families() {
    echo("store");
    for address in ["store:7", "[fd00::2]:7"] {
        let mut stream = TcpStream::connect(address).await.unwrap();
        assert_eq!(stream.peer_addr().unwrap().is_ipv6(), address != "store:7");
        assert_eq!(exchange(&mut stream, b"hello").await.unwrap(), b"hello");
    }
}

#[microtick::test(simulate, tokio, runs = 20)]
async fn more_than_the_buffers_hold_goes_both_ways() {
    echo("store");
    let (mut reader, mut writer) = TcpStream::connect("store:7").await.unwrap().into_split();
    let (sent, mut received) = (b"0123456".repeat(150_000), Vec::new());
    let copy = sent.clone();
    tokio::spawn(async move { writer.write_all(&copy).await.unwrap() });
    reader.read_to_end(&mut received).await.unwrap();
    assert!(received == sent);
}

#[microtick::test(simulate, tokio, exhaustive = 1)]
async fn udp_goes_through_over_both_families() {
    sim::machine("clock", || async {
        let (socket, mut buf) = (UdpSocket::bind("[::]:7").await.unwrap(), [0; 8]);
        while let Ok((length, client)) = socket.recv_from(&mut buf).await {
            socket.send_to(&buf[..length], client).await.unwrap();
        }
    });
    for (own, clock) in [("0.0.0.0:0", "clock:7"), ("[::]:0", "[fd00::2]:7")] {
        let (socket, mut buf) = (UdpSocket::bind(own).await.unwrap(), [0; 8]);
        socket.send_to(b"tick", clock).await.unwrap();
        assert_eq!(socket.recv(&mut buf).await.unwrap(), 4);
    }
}

#[microtick::test(simulate, tokio, exhaustive = 1)]
async fn unix_streams_go_through() {
    let path = sim::disk().join("socket");
    let listener = UnixListener::bind(&path).unwrap();
    let server =
        tokio::spawn(async move { listener.accept().await.unwrap().0.write_all(b"hello").await });
    let (mut stream, mut text) = (UnixStream::connect(&path).await.unwrap(), String::new());
    assert_eq!(stream.peer_addr().unwrap().as_pathname(), Some(&*path));
    assert_eq!(
        stream.peer_cred().unwrap().uid(),
        rustix::process::geteuid().as_raw()
    );
    stream.read_to_string(&mut text).await.unwrap();
    assert_eq!(text, "hello");
    server.await.unwrap().unwrap();
}

#[microtick::test(simulate, tokio, runs = 5)]
async fn a_unix_datagram_waits_for_room() {
    let (sender, receiver) = UnixDatagram::pair().unwrap();
    tokio::spawn(async move {
        for number in 0..100 {
            sender.send(&[number; 10_000]).await.unwrap();
        }
    });
    for number in 0..100 {
        let mut buf = [0];
        sleep(ms(1)).await;
        receiver.recv(&mut buf).await.unwrap();
        assert_eq!(buf, [number]);
    }
}

#[microtick::test(simulate, tokio, runs = 20)]
async fn tokios_sockets_talk_to_microticks() {
    echo("store");
    let mut ours = microtick::net::TcpStream::connect("store:7").await.unwrap();
    ours.write_all(b"x").await.unwrap();
    assert_eq!(ours.read_u8().await.unwrap(), b'x');

    let listener = microtick::net::TcpListener::bind("0.0.0.0:8")
        .await
        .unwrap();
    sim::machine("client", || async {
        TcpStream::connect("test:8")
            .await
            .unwrap()
            .write_u8(9)
            .await
            .unwrap()
    });
    assert_eq!(
        listener.accept().await.unwrap().0.read_u8().await.unwrap(),
        9
    );
}

#[test]
fn stds_listener_and_socket2s_options_work() {
    plain(async || {
        let socket =
            socket2::Socket::new(socket2::Domain::IPV6, socket2::Type::STREAM, None).unwrap();
        socket.set_only_v6(true).unwrap();
        socket
            .bind(&"[::]:7".parse::<std::net::SocketAddr>().unwrap().into())
            .unwrap();
        socket.listen(1).unwrap();
        let listener = std::net::TcpListener::bind("0.0.0.0:7").unwrap();
        listener.set_nonblocking(true).unwrap();
        let listener = TcpListener::from_std(listener.try_clone().unwrap()).unwrap();
        let client = TcpStream::connect("localhost:7").await.unwrap();
        client.set_nodelay(true).unwrap();
        assert!(client.nodelay().unwrap());
        assert_eq!(
            listener.accept().await.unwrap().1,
            client.local_addr().unwrap()
        );
        assert!(tokio::net::lookup_host("nobody.invalid:7").await.is_err());
    });
}

#[test]
fn timers_fire_as_on_a_paused_runtime() {
    async fn times() -> Vec<u128> {
        let (start, (sender, mut times)) = (Instant::now(), mpsc::unbounded_channel());
        for length in [3, 64, 65, 4096, 70_000, 3_000_000] {
            let sender = sender.clone();
            tokio::spawn(async move {
                sleep(ms(length)).await;
                _ = timeout(ms(length / 9), std::future::pending::<()>()).await;
                sender.send(start.elapsed().as_nanos()).unwrap();
            });
        }
        let mut ticks = interval(ms(50));
        for _ in 0..5 {
            sender
                .send((ticks.tick().await - start).as_nanos())
                .unwrap();
        }
        drop(sender);
        let mut all = Vec::new();
        while times.recv_many(&mut all, 9).await > 0 {}
        all
    }
    let paused = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .start_paused(true)
        .build();
    let expected = paused.unwrap().block_on(times());
    plain(async || assert_eq!(times().await, expected));
}

#[test]
fn one_yield_of_either_crates_lets_tokios_tasks_run() {
    plain(async || {
        let task = tokio::spawn(async {});
        tokio::task::yield_now().await;
        assert!(task.is_finished());
        sleep(ms(1)).await;
        microtick::time::sleep(ms(1)).await;
        let task = tokio::spawn(async {});
        microtick::yield_now().await;
        assert!(task.is_finished());
    });
}

#[test]
fn tasks_that_yield_or_wake_themselves_still_get_their_packets() {
    plain(async || {
        echo("store");
        let talk = || {
            tokio::spawn(async { exchange(&mut TcpStream::connect("store:7").await?, b"x").await })
        };
        let task = talk();
        while !task.is_finished() {
            tokio::task::yield_now().await;
        }
        let task = talk();
        let spinner = tokio::spawn(async move {
            while !task.is_finished() {
                tokio::task::yield_now().await;
            }
        });
        spinner.await.unwrap();
        let task = tokio::spawn(async {});
        let spin = |cx: &mut std::task::Context<'_>| {
            cx.waker().wake_by_ref();
            if task.is_finished() {
                ().into()
            } else {
                std::task::Poll::Pending
            }
        };
        std::future::poll_fn(spin).await;
    });
}

#[test]
fn a_crash_takes_both_kinds_of_task_and_a_restart_has_a_new_runtime() {
    /// Tries to start more work as it is dropped.
    struct Clinging(Arc<AtomicU32>);
    impl Drop for Clinging {
        fn drop(&mut self) {
            let count = self.0.clone();
            tokio::spawn(async move { count.fetch_add(1000, Relaxed) });
        }
    }
    plain(async || {
        let beats = Arc::new(AtomicU32::new(0));
        let captured = beats.clone();
        let store = sim::machine("store", move || {
            let (ours, theirs) = (Clinging(captured.clone()), Clinging(captured.clone()));
            let beat = async |count: Clinging| loop {
                sleep(ms(10)).await;
                count.0.fetch_add(1, Relaxed);
            };
            tokio::spawn(beat(theirs));
            beat(ours)
        });
        for life in 1..=2 {
            sleep(ms(35)).await;
            store.crash();
            sleep(ms(100)).await;
            assert_eq!(
                (beats.load(Relaxed), Arc::strong_count(&beats)),
                (6 * life, 2)
            );
            store.restart();
        }
    });
}

#[test]
fn a_task_of_tokios_can_crash_its_own_machine() {
    plain(async || {
        let (sender, dropped) = oneshot::channel::<()>();
        let store = sim::machine("store", || async {});
        store.spawn(async {
            tokio::spawn(async move {
                Machine::current().crash();
                sleep(ms(1)).await;
                sender.send(()).unwrap();
            });
        });
        assert!(dropped.await.is_err() && !store.is_up());
    });
}

#[test]
fn a_crash_and_a_partition_show_on_tokios_sockets() {
    plain(async || {
        let (store, test) = (echo("store"), Machine::current());
        let mut stream = TcpStream::connect("store:7").await.unwrap();
        sim::partition(&store, &test);
        assert!(
            timeout(ms(5000), exchange(&mut stream, b"x"))
                .await
                .is_err()
        );
        let connected = TcpStream::connect("store:7").await;
        assert_eq!(connected.unwrap_err().kind(), ErrorKind::TimedOut);
        sim::heal(&store, &test);
        assert_eq!(stream.read_u8().await.unwrap(), b'x');
        store.crash();
        assert_eq!(stream.read(&mut [0]).await.unwrap(), 0);
        let connected = TcpStream::connect("store:7").await;
        assert_eq!(connected.unwrap_err().kind(), ErrorKind::ConnectionRefused);
    });
}

#[test]
fn callbacks_and_jobs_spawn_on_their_own_machines_runtime() {
    plain(async || {
        let (sender, mut names) = mpsc::unbounded_channel();
        let spawn = move || {
            let sender = sender.clone();
            tokio::spawn(async move { sender.send(Machine::current().name().to_owned()) });
        };
        sim::machine("store", move || {
            microtick::time::set_timeout(ms(1), spawn.clone());
            microtick::set_immediate(spawn.clone());
            microtick::queue_microtask(spawn.clone());
            microtick::spawn_blocking(spawn.clone());
            async {}
        });
        for _ in 0..4 {
            assert_eq!(names.recv().await.unwrap(), "store");
        }
    });
}

#[test]
fn a_local_set_and_a_wait_for_ctrl_c_work() {
    plain(async || {
        let (set, flag) = (tokio::task::LocalSet::new(), Rc::new(Cell::new(false)));
        let raised = flag.clone();
        set.spawn_local(async move {
            raised.set(timeout(ms(9), tokio::signal::ctrl_c()).await.is_err())
        });
        set.await;
        assert!(flag.get());
    });
}

#[test]
fn a_panic_in_a_task_of_tokios_fails_the_run_though_nobody_awaits_it() {
    let story = story(with_tokio(), async || {
        sim::machine("store", || async {
            _ = tokio::spawn(async { panic!("in a handler") })
        });
        sleep(ms(5)).await;
    });
    assert_has(
        &story,
        &[
            "a task of tokio's panicked: in a handler",
            "on store, came the panic at tests/ecosystem/tests/isolated/runtimes.rs",
        ],
    );
}

#[test]
fn so_does_a_panic_in_a_detached_job_or_a_local_set() {
    let in_a_job = story(with_tokio(), async || {
        tokio::task::spawn_blocking(|| panic!("in a job"));
        sleep(ms(5)).await;
    });
    assert_has(
        &in_a_job,
        &["tokio's panicked: in a job", "came the panic at tests/"],
    );
    let in_a_set = story(with_tokio(), async || {
        let set = tokio::task::LocalSet::new();
        set.spawn_local(async { panic!("in a set") });
        set.await;
    });
    assert_has(&in_a_set, &["tokio's panicked: in a set"]);
}

#[test]
fn a_task_that_yields_until_a_timer_has_fired_ends() {
    plain(async || {
        let timer = tokio::spawn(sleep(ms(1)));
        while !timer.is_finished() {
            tokio::task::yield_now().await;
        }
    });
}

#[test]
fn a_deadlock_among_tokios_tasks_is_stuck() {
    let story = story(with_tokio(), async || {
        _ = tokio::spawn(std::future::pending::<()>()).await
    });
    assert_has(&story, &["the test is stuck"]);
}
