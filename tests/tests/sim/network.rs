//! What a network of several machines has beyond one machine's loopback.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr};

use futures::{AsyncReadExt, AsyncWriteExt};
use microtick::net::{TcpListener, TcpSocket, TcpStream, UdpSocket, lookup_host};
use microtick::sim::{self, Machine};
use microtick::spawn;
use microtick::time::{Instant, sleep, timeout};
use microtick_tests::ms;

use crate::support::{assert_has, echo, exchange, plain, simulator, udp};

#[test]
fn each_packet_takes_a_millisecond() {
    plain(async || {
        echo("store");
        let start = Instant::now();
        let stream = TcpStream::connect("store:7").await.unwrap();
        assert_eq!(start.elapsed(), ms(2));
        exchange(&stream, b"ping").await.unwrap();
        assert_eq!(start.elapsed(), ms(4));
    });
}

#[test]
fn data_beats_a_timeout_of_the_same_moment() {
    plain(async || {
        echo("store");
        let stream = TcpStream::connect("store:7").await.unwrap();
        assert!(timeout(ms(2), exchange(&stream, b"x")).await.is_ok());
    });
}

#[test]
fn names_resolve_to_machines_and_to_nothing_else() {
    plain(async || {
        let store = echo("store");
        for (name, ip) in [
            ("Store:7", store.ip()),
            ("test:7", Machine::current().ip()),
            ("localhost:7", Ipv4Addr::LOCALHOST.into()),
        ] {
            let found = Vec::from_iter(lookup_host(name).await.unwrap());
            assert_eq!(found, [(ip, 7).into()]);
        }
        let error = TcpStream::connect("other.invalid:7").await.unwrap_err();
        assert_has(&error.to_string(), &["other.invalid", "sim::machine"]);
    });
}

#[test]
fn each_machine_has_its_own_loopback_and_ports() {
    plain(async || {
        let store = sim::machine("store", || async {
            let _private = TcpListener::bind("127.0.0.1:1").await.unwrap();
            let public = TcpListener::bind("[::]:2").await.unwrap();
            let (_, client) = public.accept().await.unwrap();
            assert_eq!(client.ip().to_canonical(), IpAddr::from([10, 0, 0, 1]));
            std::future::pending().await
        });
        let _same_port = TcpListener::bind("0.0.0.0:2").await.unwrap();
        for address in ["store:1", "127.0.0.1:1"] {
            let error = TcpStream::connect(address).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::ConnectionRefused);
        }
        let own = store.spawn(TcpStream::connect("localhost:1"));
        own.await.unwrap().unwrap();
        let stream = TcpStream::connect("store:2").await.unwrap();
        assert_eq!(stream.peer_addr().unwrap(), (store.ip(), 2).into());
        let error = TcpListener::bind("store:3").await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::AddrNotAvailable);
    });
}

#[test]
fn a_simulated_port_is_not_the_system_s() {
    let real = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = real.local_addr().unwrap();
    plain(async || {
        let error = TcpStream::connect(address).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ConnectionRefused);
        let _simulated = TcpListener::bind(address).await.unwrap();
        TcpStream::connect(address).await.unwrap();
    });
    real.set_nonblocking(true).unwrap();
    assert_eq!(real.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn a_full_backlog_makes_a_client_try_again_and_then_give_up() {
    plain(async || {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind("127.0.0.1:1".parse().unwrap()).unwrap();
        let listener = socket.listen(0).unwrap();
        let _first = TcpStream::connect("127.0.0.1:1").await.unwrap();
        let (start, second) = (Instant::now(), spawn(TcpStream::connect("127.0.0.1:1")));
        sleep(ms(500)).await;
        listener.accept().await.unwrap();
        let _second = second.await.unwrap().unwrap();
        assert_eq!(start.elapsed(), ms(1002));
        let error = TcpStream::connect("127.0.0.1:1").await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::TimedOut);
    });
}

#[test]
fn ephemeral_ports_run_out_and_come_back() {
    plain(async || {
        let mut sockets = Vec::new();
        let error = loop {
            match UdpSocket::bind("0.0.0.0:0").await {
                Ok(socket) => sockets.push(socket),
                Err(error) => break error,
            }
        };
        assert_eq!(error.kind(), ErrorKind::AddrNotAvailable);
        assert_eq!(sockets.len(), 28_232);
        let freed = sockets.swap_remove(7).local_addr().unwrap();
        assert_eq!(udp(0).await.local_addr().unwrap(), freed);
    });
}

#[test]
fn a_megabyte_arrives_whole_through_bounded_buffers_whatever_deviates() {
    let sent = Vec::from_iter((0..1_000_000_u32).map(|it| (it % 251) as u8));
    simulator().runs(5).run(|| async {
        let listener = TcpListener::bind("0.0.0.0:1").await.unwrap();
        let mut client = TcpStream::connect("test:1").await.unwrap();
        let (mut server, _) = listener.accept().await.unwrap();
        let (mut received, is_written) = (Vec::new(), std::cell::Cell::new(false));
        let write = async {
            client.write_all(&sent).await.unwrap();
            is_written.set(true);
            client.close().await.unwrap();
        };
        let read = async {
            sleep(ms(60_000)).await;
            assert!(!is_written.get());
            server.read_to_end(&mut received).await.unwrap();
        };
        futures::join!(write, read);
        assert!(received == sent);
    });
}

#[test]
fn a_full_buffer_drops_datagrams() {
    plain(async || {
        let socket = udp(1).await;
        for _ in 0..1000 {
            socket.send_to(b"x", "127.0.0.1:1").await.unwrap();
        }
        sleep(ms(2)).await;
        let kept = std::iter::from_fn(|| socket.try_recv(&mut [0]).ok()).count();
        assert_eq!(kept, 278);
    });
}

#[test]
fn broadcasts_reach_every_machine_and_multicasts_their_members() {
    plain(async || {
        let (group, any) = (Ipv4Addr::new(239, 0, 0, 1), Ipv4Addr::UNSPECIFIED);
        let mut sockets = Vec::new();
        for name in ["member", "other"] {
            let machine = sim::machine(name, || async {});
            sockets.push(machine.spawn(udp(5)).await.unwrap());
        }
        sockets[0].join_multicast_v4(&group, &any).unwrap();
        let sender = udp(0).await;
        let refusal = sender.send_to(b"b", (Ipv4Addr::BROADCAST, 5)).await;
        assert_eq!(refusal.unwrap_err().kind(), ErrorKind::PermissionDenied);
        sender.set_broadcast(true).unwrap();
        for address in [Ipv4Addr::BROADCAST, group] {
            sender.send_to(b"x", (address, 5)).await.unwrap();
        }
        sleep(ms(2)).await;
        let count = |it: &UdpSocket| std::iter::from_fn(|| it.try_recv(&mut [0]).ok()).count();
        assert_eq!(Vec::from_iter(sockets.iter().map(count)), [2, 1]);
    });
}
