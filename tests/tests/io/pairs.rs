//! Connected pairs that deliver within the call that sends, which makes a test of the order exact.
//!
//! They are Unix sockets, and on Windows loopback ones.

#[cfg(windows)]
pub(crate) use loopback::*;
#[cfg(unix)]
pub(crate) use unix::*;

#[cfg(unix)]
mod unix {
    pub(crate) use std::os::unix::net::UnixStream as StdStream;

    pub(crate) use microtick::net::{UnixDatagram as Datagram, UnixStream as Stream};

    pub(crate) fn std_streams() -> (StdStream, StdStream) {
        StdStream::pair().unwrap()
    }

    pub(crate) async fn streams() -> (Stream, Stream) {
        Stream::pair().unwrap()
    }

    pub(crate) async fn datagrams() -> (Datagram, Datagram) {
        Datagram::pair().unwrap()
    }
}

#[cfg(windows)]
mod loopback {
    use std::net::TcpListener;
    pub(crate) use std::net::TcpStream as StdStream;

    pub(crate) use microtick::net::{TcpStream as Stream, UdpSocket as Datagram};

    use crate::support::{ANY_PORT, connected};

    pub(crate) fn std_streams() -> (StdStream, StdStream) {
        let listener = TcpListener::bind(ANY_PORT).unwrap();
        let near = StdStream::connect(listener.local_addr().unwrap()).unwrap();
        let (far, _) = listener.accept().unwrap();
        near.set_nodelay(true).and(far.set_nodelay(true)).unwrap();
        (near, far)
    }

    pub(crate) async fn streams() -> (Stream, Stream) {
        let (near, far) = connected().await;
        near.set_nodelay(true).and(far.set_nodelay(true)).unwrap();
        (near, far)
    }

    pub(crate) async fn datagrams() -> (Datagram, Datagram) {
        let near = Datagram::bind(ANY_PORT).await.unwrap();
        let far = Datagram::bind(ANY_PORT).await.unwrap();
        near.connect(far.local_addr().unwrap()).await.unwrap();
        far.connect(near.local_addr().unwrap()).await.unwrap();
        (near, far)
    }
}
