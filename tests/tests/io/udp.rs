//! What UDP sockets can do.

use std::future::poll_fn;
use std::io::ErrorKind;
use std::net::{Ipv6Addr, SocketAddr};

use futures::FutureExt;
use microtick::net::UdpSocket;

use crate::support::{ANY_PORT, Because, run, run_real};

async fn bound() -> (UdpSocket, SocketAddr) {
    let socket = UdpSocket::bind(ANY_PORT).await.unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address)
}

#[test]
fn datagrams_keep_their_bounds_and_their_sender() {
    run(async || {
        let ((sender, from), (receiver, to)) = (bound().await, bound().await);
        let mut buf = [0; 16];
        assert!(receiver.recv_from(&mut buf).now_or_never().is_none());
        for message in [&b"one"[..], b"", b"three"] {
            assert_eq!(sender.send_to(message, to).await.unwrap(), message.len());
        }
        assert_eq!(receiver.peek_from(&mut buf).await.unwrap(), (3, from));
        assert_eq!(receiver.peek(&mut buf).await.unwrap(), 3);
        for message in [&b"one"[..], b"", b"three"] {
            let (length, address) = receiver.recv_from(&mut buf).await.unwrap();
            assert_eq!((&buf[..length], address), (message, from));
        }
    });
}

#[test]
fn a_connected_socket_hears_only_its_peer() {
    run(async || {
        let ((ours, our_address), (peer, peer_address)) = (bound().await, bound().await);
        ours.connect(peer_address).await.unwrap();
        peer.connect(our_address).await.unwrap();
        assert_eq!(ours.peer_addr().unwrap(), peer_address);
        (bound().await.0.send_to(b"stranger", our_address).await).unwrap();
        peer.send(b"peer").await.unwrap();
        assert_eq!(ours.recv(&mut [0; 16]).await.unwrap(), 4);
    });
}

#[test]
fn send_to_picks_the_address_of_its_own_family() {
    run(async || {
        let (socket, own) = bound().await;
        let addresses = [(Ipv6Addr::LOCALHOST, own.port()).into(), own];
        socket.send_to(b"a", &addresses[..]).await.unwrap();
        (socket.send_to(b"bc", ("localhost", own.port())).await).unwrap();
        assert_eq!(socket.recv(&mut [0; 4]).await.unwrap(), 1);
        assert_eq!(socket.recv(&mut [0; 4]).await.unwrap(), 2);
    });
}

#[test]
fn the_try_and_poll_forms_carry_datagrams_too() {
    run(async || {
        let ((socket, own), mut buf) = (bound().await, [0; 8]);
        let error = socket.try_recv(&mut buf).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::WouldBlock);
        socket.try_send_to(&[0; 1], own).unwrap();
        (poll_fn(|cx| socket.poll_send_to(cx, &[0; 2], own)).await).unwrap();
        socket.connect(own).await.unwrap();
        socket.try_send(&[0; 3]).unwrap();
        poll_fn(|cx| socket.poll_send(cx, &[0; 4])).await.unwrap();
        socket.readable().await.unwrap();
        assert_eq!(socket.try_recv_from(&mut buf).unwrap(), (1, own));
        for length in 2..=4 {
            let received = poll_fn(|cx| socket.poll_recv_from(cx, &mut buf)).await;
            assert_eq!(received.unwrap(), (length, own));
        }
    });
}

#[test]
fn options_take_effect_and_survive_a_trip_through_std() {
    run_real(Because::Descriptor, async || {
        let (socket, _) = bound().await;
        socket.set_broadcast(true).unwrap();
        socket.set_ttl(7).unwrap();
        socket.set_multicast_ttl_v4(3).unwrap();
        socket.set_multicast_loop_v4(false).unwrap();
        let socket = UdpSocket::from_std(socket.into_std().unwrap()).unwrap();
        assert!(socket.broadcast().unwrap() && !socket.multicast_loop_v4().unwrap());
        assert_eq!(socket.ttl().unwrap(), 7);
        assert_eq!(socket.multicast_ttl_v4().unwrap(), 3);
    });
}

#[test]
fn the_part_of_a_datagram_that_does_not_fit_is_cut_off() {
    run(async || {
        let ((socket, own), mut buf) = (bound().await, [0; 2]);
        for message in [b"one", b"two"] {
            socket.send_to(message, own).await.unwrap();
        }
        assert_eq!(socket.peek_sender().await.unwrap(), own);
        assert_eq!(socket.try_peek_from(&mut buf).unwrap(), (2, own));
        assert_eq!(
            (socket.recv_from(&mut buf).await.unwrap(), &buf),
            ((2, own), b"on")
        );
        assert_eq!(
            poll_fn(|cx| socket.poll_peek(cx, &mut buf)).await.unwrap(),
            2
        );
        assert_eq!((socket.recv(&mut buf).await.unwrap(), &buf), (2, b"tw"));
    });
}
