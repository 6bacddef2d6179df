//! Each failure names its cause, and leaves the loop whole.

use std::io::ErrorKind;
use std::net::SocketAddr;

use futures::{AsyncReadExt, AsyncWriteExt};
use microtick::net::{TcpListener, TcpStream, UdpSocket};
use microtick::time::set_timeout;
use microtick_tests::ms;

use crate::support::{ANY_PORT, assert_loop_is_whole, connected, refusing, run};

#[test]
fn connecting_to_a_closed_port_is_refused() {
    run(async || {
        let (address, _reserved) = refusing();
        let error = TcpStream::connect(address).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ConnectionRefused);
        assert!(error.to_string().contains("refused"), "{error}");
        assert_loop_is_whole().await;
    });
}

#[test]
fn a_reset_reaches_a_waiting_reader() {
    run(async || {
        let (mut ours, peer) = connected().await;
        peer.set_zero_linger().unwrap();
        set_timeout(ms(1), || drop(peer));
        let error = ours.read(&mut [0]).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ConnectionReset);
        ours.close().await.unwrap();
        assert_loop_is_whole().await;
    });
}

#[test]
fn a_blocked_writer_learns_that_its_reader_has_closed() {
    run(async || {
        let (mut ours, peer) = connected().await;
        let chunk = [0; 65536];
        while futures::poll!(ours.write(&chunk)).is_ready() {}
        set_timeout(ms(20), || drop(peer));
        let error = loop {
            if let Err(error) = ours.write(&chunk).await {
                break error;
            }
        };
        let expected = [ErrorKind::ConnectionReset, ErrorKind::BrokenPipe];
        assert!(expected.contains(&error.kind()), "{error}");
        assert_loop_is_whole().await;
    });
}

#[cfg(unix)]
#[test]
fn a_waiting_udp_receiver_learns_that_the_port_is_closed() {
    run(async || {
        let ours = UdpSocket::bind(ANY_PORT).await.unwrap();
        // Connected to itself, it holds the port but is closed to everyone else.
        let closed = UdpSocket::bind(ANY_PORT).await.unwrap();
        let address = closed.local_addr().unwrap();
        closed.connect(address).await.unwrap();
        ours.connect(address).await.unwrap();
        let mut buf = [0];
        let (received, sent) = futures::join!(ours.recv(&mut buf), ours.send(&[1]));
        assert_eq!(sent.unwrap(), 1);
        assert_eq!(received.unwrap_err().kind(), ErrorKind::ConnectionRefused);
        assert_loop_is_whole().await;
    });
}

#[test]
fn an_unknown_host_name_is_an_error() {
    run(async || {
        // No query can hold a label of over 63 bytes, so the resolver sends none.
        let name = format!("{}.invalid", "x".repeat(64));
        let error = TcpStream::connect((&*name, 80)).await.unwrap_err();
        let expected = format!("could not resolve {name:?}: ");
        assert!(error.to_string().starts_with(&expected), "{error}");
        assert_loop_is_whole().await;
    });
}

#[test]
fn a_malformed_or_missing_address_is_an_error() {
    run(async || {
        for address in ["localhost", "127.0.0.1", "127.0.0.1:65536", ""] {
            let error = TcpListener::bind(address).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidInput);
            assert!(error.to_string().contains("`host:port`"), "{error}");
        }
        let (socket, none) = (UdpSocket::bind(ANY_PORT).await, Vec::<SocketAddr>::new());
        let error = socket.unwrap().send_to(&[1], none).await.unwrap_err();
        assert!(error.to_string().contains("is empty"), "{error}");
    });
}

#[test]
fn binding_an_address_in_use_is_an_error() {
    run(async || {
        let first = TcpListener::bind(ANY_PORT).await.unwrap();
        let second = TcpListener::bind(first.local_addr().unwrap()).await;
        assert_eq!(second.unwrap_err().kind(), ErrorKind::AddrInUse);
        assert_loop_is_whole().await;
    });
}

#[cfg(target_os = "linux")]
#[test]
#[allow(unsafe_code)]
fn no_write_to_a_closed_peer_raises_sigpipe() {
    use std::io::IoSlice;
    use std::net::Shutdown;

    use microtick::net::UnixStream;

    microtick_tests::in_child_process(|| {
        // SAFETY: The default action needs no handler, and this process runs no other test.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
        microtick::block_on(async {
            let ((mut tcp, _peer), (mut unix, _)) =
                (connected().await, UnixStream::pair().unwrap());
            tcp.shutdown(Shutdown::Write).unwrap();
            let bufs = [IoSlice::new(b"a"), IoSlice::new(b"b")];
            for result in [
                tcp.write(b"a").await,
                tcp.write_vectored(&bufs).await,
                tcp.try_write(b"a"),
                tcp.try_write_vectored(&bufs),
                unix.write(b"a").await,
                unix.write_vectored(&bufs).await,
                unix.try_write(b"a"),
                unix.try_write_vectored(&bufs),
            ] {
                assert_eq!(result.unwrap_err().kind(), ErrorKind::BrokenPipe);
            }
        });
    });
}
