//! A crate that uses sockets compiles, and none can be made.

use std::io::ErrorKind;

use futures::FutureExt;
use microtick::net::{TcpListener, TcpSocket, TcpStream, UdpSocket, lookup_host};

#[test]
fn making_a_socket_is_unsupported() {
    loom::model(|| {
        let _event_loop = microtick::EventLoop::new().unwrap();
        for error in [
            TcpListener::bind("127.0.0.1:0")
                .now_or_never()
                .unwrap()
                .err(),
            TcpStream::connect("127.0.0.1:0")
                .now_or_never()
                .unwrap()
                .err(),
            UdpSocket::bind("127.0.0.1:0").now_or_never().unwrap().err(),
            lookup_host("localhost:0").now_or_never().unwrap().err(),
            TcpSocket::new_v4().err(),
            #[cfg(unix)]
            microtick::net::UnixStream::pair().err(),
        ] {
            let error = error.unwrap();
            assert_eq!(error.kind(), ErrorKind::Unsupported);
            assert!(error.to_string().contains("loom"), "{error}");
        }
    });
}
