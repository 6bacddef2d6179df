//! What TCP sockets can do.

use std::io::{self, ErrorKind, IoSlice, IoSliceMut, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr};
use std::time::Duration;

use futures::{AsyncReadExt, AsyncWriteExt, FutureExt, StreamExt};
use microtick::net::{TcpListener, TcpSocket, TcpStream};
use microtick::spawn;
use microtick::time::{set_timeout, timeout};
use microtick_tests::ms;

use crate::support::{
    ANY_PORT, Because, connected, peered, read_byte, refusing, run, run_real, with_peer,
};

#[test]
fn data_and_a_half_close_that_arrive_together_are_both_seen() {
    run_real(Because::Descriptor, async || {
        let (mut ours, mut peer) = with_peer();
        assert!(read_byte(&ours).now_or_never().is_none());
        peer.write_all(b"hello").unwrap();
        peer.shutdown(Shutdown::Write).unwrap();
        assert_eq!(ours.read(&mut [0; 64]).await.unwrap(), 5);
        assert_eq!(ours.read(&mut [0; 64]).await.unwrap(), 0);
        ours.write_all(b"bye").await.unwrap();
        ours.close().await.unwrap();
        assert_eq!(io::read_to_string(peer).unwrap(), "bye");
    });
}

#[test]
fn peek_waits_for_data_and_leaves_it() {
    run(async || {
        let ((ours, mut peer), mut buf) = (peered().await, [0; 8]);
        set_timeout(ms(1), move || peer.write_all(b"hi").unwrap());
        assert_eq!(ours.peek(&mut buf).await.unwrap(), 2);
        assert_eq!(&buf[..2], b"hi");
        let again = std::future::poll_fn(|cx| ours.poll_peek(cx, &mut buf));
        assert_eq!(again.await.unwrap(), 2);
        assert_eq!(read_byte(ours).await, b'h');
    });
}

#[test]
fn vectored_io_uses_every_buffer() {
    run(async || {
        let (client, server) = connected().await;
        let ((_, mut writer), (mut reader, _)) = (client.into_split(), server.into_split());
        let pieces = [&b"ab"[..], b"", b"cde"].map(IoSlice::new);
        assert_eq!(writer.write_vectored(&pieces).await.unwrap(), 5);
        let (mut head, mut tail) = ([0; 1], [0; 4]);
        let mut rooms = [IoSliceMut::new(&mut head), IoSliceMut::new(&mut tail)];
        assert_eq!(reader.read_vectored(&mut rooms).await.unwrap(), 5);
        assert_eq!((&head, &tail), (b"a", b"bcde"));
    });
}

#[test]
fn one_task_reads_while_another_writes_more_than_the_buffers_hold() {
    run(async || {
        let (client, server) = connected().await;
        spawn(async move { futures::io::copy(&server, &mut &server).await.unwrap() });
        let sent = Vec::from_iter(0..=250).repeat((16_usize << 20).div_ceil(251));
        let ((mut reader, mut writer), expected) = (client.into_split(), sent.clone());
        // Dropping the half ends the server's copy, and so the read.
        spawn(async move { writer.write_all(&sent).await.unwrap() });
        let mut received = Vec::new();
        reader.read_to_end(&mut received).await.unwrap();
        assert!(received == expected);
    });
}

#[test]
fn halves_reunite_only_with_each_other_and_stay_open() {
    run(async || {
        let (client, server) = connected().await;
        let (client, server) = (client.into_split(), server.into_split());
        let (client_reader, server_writer) = client.0.reunite(server.1).unwrap_err();
        let mut client = client_reader.reunite(client.1).unwrap();
        let server = server.0.reunite(server_writer).unwrap();
        client.write_all(&[2]).await.unwrap();
        assert_eq!(read_byte(server).await, 2);
    });
}

#[test]
fn operations_cancelled_at_random_lose_no_byte() {
    async fn or_cancel<F: Future>(rng: &mut fastrand::Rng, future: F) -> Option<F::Output> {
        match rng.u8(..3) {
            0 => Some(future.await),
            1 => future.now_or_never(),
            _ => timeout(Duration::ZERO, future).await.ok(),
        }
    }

    run(async || {
        for seed in 0..20 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut sent = vec![0; 200_000];
            rng.fill(&mut sent);
            let (mut client, mut server) = connected().await;
            let (mut writer_rng, data) = (rng.fork(), sent.clone());
            spawn(async move {
                let mut rest = &data[..];
                while !rest.is_empty() {
                    let piece = &rest[..writer_rng.usize(1..4000).min(rest.len())];
                    let written = or_cancel(&mut writer_rng, client.write(piece)).await;
                    rest = &rest[written.map_or(0, Result::unwrap)..];
                }
            });
            let mut received = Vec::<u8>::new();
            loop {
                let mut buf = vec![0; rng.usize(1..4000)];
                match or_cancel(&mut rng, server.read(&mut buf)).await {
                    Some(Ok(0)) => break,
                    Some(length) => received.extend(&buf[..length.unwrap()]),
                    None => {}
                }
            }
            assert!(received == sent, "seed {seed}");
        }
    });
}

#[test]
fn readiness_goes_with_the_operations_that_never_wait() {
    run(async || {
        let (client, server) = connected().await;
        let error = server.try_read(&mut [0]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::WouldBlock);
        client.writable().await.unwrap();
        assert_eq!(client.try_write(b"abc").unwrap(), 3);
        server.readable().await.unwrap();
        assert_eq!(server.try_read(&mut [0; 8]).unwrap(), 3);
    });
}

#[test]
fn connect_takes_every_form_of_address_and_tries_each_in_turn() {
    run(async || {
        let listener = TcpListener::bind(ANY_PORT).await.unwrap();
        let (open, (closed, _reserved)) = (listener.local_addr().unwrap(), refusing());
        let port = open.port();
        let clients = [
            TcpStream::connect(open).await,
            TcpStream::connect(open.to_string()).await,
            TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await,
            TcpStream::connect(("127.0.0.1", port)).await,
            TcpStream::connect(("localhost", port)).await,
            TcpStream::connect(&format!("localhost:{port}")).await,
            TcpStream::connect(&[closed, closed, open][..]).await,
        ];
        let mut incoming = listener.incoming();
        for client in clients.map(Result::unwrap) {
            let served = incoming.next().await.unwrap().unwrap();
            assert_eq!(client.peer_addr().unwrap(), open);
            assert_eq!(served.peer_addr().unwrap(), client.local_addr().unwrap());
        }
    });
}

#[test]
fn bind_tries_each_address_in_turn() {
    run(async || {
        let taken = TcpListener::bind(ANY_PORT).await.unwrap();
        let addresses: [SocketAddr; 2] = [taken.local_addr().unwrap(), ANY_PORT.parse().unwrap()];
        let listener = TcpListener::bind(&addresses[..]).await.unwrap();
        assert_ne!(listener.local_addr().unwrap(), addresses[0]);
    });
}

#[test]
fn a_socket_left_blocking_is_made_non_blocking() {
    run_real(Because::Descriptor, async || {
        let listener = std::net::TcpListener::bind(ANY_PORT).unwrap();
        let listener = TcpListener::try_from(listener).unwrap();
        assert!(listener.accept().now_or_never().is_none());
        let (ours, _peer) = with_peer();
        assert!(timeout(ms(1), read_byte(ours)).await.is_err());
    });
}

#[test]
fn tcp_options_take_effect() {
    run(async || {
        let listener = TcpListener::bind(ANY_PORT).await.unwrap();
        listener.set_ttl(41).unwrap();
        assert_eq!(listener.ttl().unwrap(), 41);

        let socket = TcpSocket::new_v4().unwrap();
        let defaults = [socket.keepalive(), socket.nodelay(), socket.reuseaddr()];
        assert_eq!(defaults.map(Result::unwrap), [false; 3]);
        socket.set_keepalive(true).unwrap();
        socket.set_nodelay(true).unwrap();
        socket.set_reuseaddr(true).unwrap();
        assert!(socket.keepalive().unwrap() && socket.reuseaddr().unwrap());
        socket.set_send_buffer_size(5000).unwrap();
        socket.set_recv_buffer_size(20_000).unwrap();
        assert!((5000..=10_000).contains(&socket.send_buffer_size().unwrap()));
        assert!((20_000..=40_000).contains(&socket.recv_buffer_size().unwrap()));

        let stream = socket
            .connect(listener.local_addr().unwrap())
            .await
            .unwrap();
        assert!(stream.nodelay().unwrap());
        stream.set_nodelay(false).unwrap();
        assert!(!stream.nodelay().unwrap());
        stream.set_ttl(42).unwrap();
        assert_eq!(stream.ttl().unwrap(), 42);
        assert_eq!(stream.linger().unwrap(), None);
        stream.set_zero_linger().unwrap();
        assert_eq!(stream.linger().unwrap(), Some(Duration::ZERO));
        assert!(stream.take_error().unwrap().is_none());
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_connection_past_the_backlog_waits_for_room() {
    run(async || {
        let (address, socket) = refusing();
        // Linux admits one more than it is told.
        let listener = socket.unwrap().listen(0).unwrap();
        let _first = TcpStream::connect(address).await.unwrap();
        microtick::time::sleep(ms(20)).await;
        let mut second = spawn(TcpStream::connect(address));
        assert!(timeout(ms(50), &mut second).await.is_err());
        listener.accept().await.unwrap();
        second.await.unwrap().unwrap();
    });
}

#[cfg(target_os = "linux")]
#[test]
fn listeners_that_reuse_a_port_share_its_connections() {
    run(async || {
        let mut address = ANY_PORT.parse().unwrap();
        let listeners = [(); 2].map(|()| {
            let socket = TcpSocket::new_v4().unwrap();
            socket.set_reuseport(true).unwrap();
            assert!(socket.reuseport().unwrap());
            socket.bind(address).unwrap();
            address = socket.local_addr().unwrap();
            socket.listen(u32::MAX).unwrap()
        });
        for _ in 0..64 {
            TcpStream::connect(address).await.unwrap();
        }
        for listener in listeners {
            listener.accept().await.unwrap();
        }
    });
}
