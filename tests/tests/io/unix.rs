//! What Unix sockets can do.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::{env, fs};

use futures::{AsyncReadExt, AsyncWriteExt, FutureExt, StreamExt};
use microtick::net::{UnixDatagram, UnixListener, UnixStream};

use crate::support::{read_byte, run};

/// A temporary folder, with a path short enough for a socket's address.
pub(crate) struct Folder(PathBuf);

impl Folder {
    pub(crate) fn new() -> Self {
        let path = env::temp_dir().join(format!("microtick-{:x}", fastrand::u64(..)));
        fs::create_dir(&path).unwrap();
        Self(path)
    }

    pub(crate) fn join(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        fs::remove_dir_all(&self.0).unwrap();
    }
}

#[test]
fn a_stream_connects_by_path_and_half_closes() {
    run(async || {
        let folder = Folder::new();
        let path = folder.join("listener");
        let listener = UnixListener::bind(&path).await.unwrap();
        let mut client = UnixStream::connect(&path).await.unwrap();
        assert_eq!(client.peer_addr().unwrap().as_pathname(), Some(&*path));
        let mut server = listener.incoming().next().await.unwrap().unwrap();
        client.write_all(b"ping").await.unwrap();
        client.close().await.unwrap();
        assert_eq!(server.peek(&mut [0; 8]).await.unwrap(), 4);
        let mut text = String::new();
        server.read_to_string(&mut text).await.unwrap();
        assert_eq!(text, "ping");
        server.write_all(&[1]).await.unwrap();
        assert_eq!(read_byte(client).await, 1);
    });
}

#[test]
fn bad_socket_paths_are_errors() {
    run(async || {
        let folder = Folder::new();
        let path = folder.join("listener");
        let connect = async || UnixStream::connect(&path).await.unwrap_err().kind();
        assert_eq!(connect().await, ErrorKind::NotFound);
        drop(UnixListener::bind(&path).await.unwrap());
        let error = UnixListener::bind(&path).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::AddrInUse);
        assert_eq!(connect().await, ErrorKind::ConnectionRefused);
        fs::remove_file(&path).unwrap();
        let _listener = UnixListener::bind(&path).await.unwrap();
        UnixStream::connect(&path).await.unwrap();
        fs::remove_file(&path).unwrap();
        assert_eq!(connect().await, ErrorKind::NotFound);
        let unnamed = UnixStream::pair().unwrap().0.local_addr().unwrap();
        let error = UnixStream::connect_addr(&unnamed).await.unwrap_err();
        assert!(error.to_string().contains("unnamed"), "{error}");
    });
}

#[test]
fn binding_with_no_loop_leaves_no_file() {
    let folder = Folder::new();
    let path = folder.join("socket");
    assert!(UnixListener::bind(&path).now_or_never().unwrap().is_err());
    assert!(UnixDatagram::bind(&path).now_or_never().unwrap().is_err());
    assert!(!path.exists());
}

#[cfg(target_os = "linux")]
#[test]
fn an_abstract_name_works_and_a_full_backlog_is_explained() {
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::SocketAddr;

    run(async || {
        let name = format!("microtick-{:x}", fastrand::u64(..));
        let address = SocketAddr::from_abstract_name(name).unwrap();
        let listener = UnixListener::bind_addr(&address).await.unwrap();
        listener.set_backlog(0).unwrap();
        let _first = UnixStream::connect_addr(&address).await.unwrap();
        let error = UnixStream::connect_addr(&address).await.unwrap_err();
        assert!(error.to_string().contains("backlog is full"), "{error}");
        listener.accept().await.unwrap();
        UnixStream::connect_addr(&address).await.unwrap();
    });
}

#[test]
fn datagrams_go_by_path_and_name_their_sender() {
    run(async || {
        let folder = Folder::new();
        let (here, there) = (folder.join("here"), folder.join("there"));
        let ours = UnixDatagram::bind(&here).await.unwrap();
        let peer = UnixDatagram::bind(&there).await.unwrap();
        ours.send_to(b"ping", &there).await.unwrap();
        assert_eq!(peer.peek(&mut [0; 8]).await.unwrap(), 4);
        let (length, sender) = peer.recv_from(&mut [0; 8]).await.unwrap();
        assert_eq!((length, sender.as_pathname()), (4, Some(&*here)));
        peer.connect_addr(&sender).await.unwrap();
        peer.send(b"pong!").await.unwrap();
        assert_eq!(ours.recv(&mut [0; 8]).await.unwrap(), 5);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_sender_waits_for_a_full_receiver_and_loses_nothing() {
    run(async || {
        let (sender, receiver) = UnixDatagram::pair().unwrap();
        let sending = microtick::spawn(async move {
            for number in 0..2000_u16 {
                sender.send(&number.to_le_bytes()).await.unwrap();
            }
        });
        microtick::time::sleep(microtick_tests::ms(30)).await;
        assert!(!sending.is_finished());
        for number in 0..2000_u16 {
            let mut buf = [0; 2];
            receiver.recv(&mut buf).await.unwrap();
            assert_eq!(buf, number.to_le_bytes());
        }
    });
}

/// A path that names no file, and that nobody else uses.
#[cfg(target_os = "linux")]
pub(crate) fn abstract_name() -> String {
    format!("\0microtick-{:x}", fastrand::u64(..))
}

#[cfg(target_os = "linux")]
#[test]
fn a_path_that_starts_with_a_zero_byte_is_an_abstract_name() {
    use std::os::linux::net::SocketAddrExt;

    run(async || {
        let name = abstract_name();
        let listener = UnixListener::bind(&name).await.unwrap();
        let address = listener.local_addr().unwrap();
        assert_eq!(address.as_abstract_name(), Some(&name.as_bytes()[1..]));
        UnixStream::connect(name).await.unwrap();
        assert!(listener.accept().await.unwrap().1.is_unnamed());

        let (name, sender) = (abstract_name(), UnixDatagram::unbound().unwrap());
        let receiver = UnixDatagram::bind(&name).await.unwrap();
        sender.send_to(b"a", &name).await.unwrap();
        sender.connect(name).await.unwrap();
        assert!(receiver.peek_sender().await.unwrap().is_unnamed());
    });
}

#[test]
fn the_peer_s_credentials_are_this_process_s() {
    use microtick::net::UCred;
    use rustix::process::{getegid, geteuid};

    static_assertions::assert_impl_all!(UCred: Copy, Send, Sync, Unpin);
    run(async || {
        let (ours, _peer) = UnixStream::pair().unwrap();
        let peer = ours.peer_cred().unwrap();
        assert_eq!(
            (peer.uid(), peer.gid()),
            (geteuid().as_raw(), getegid().as_raw())
        );
        if cfg!(any(target_os = "linux", target_vendor = "apple")) {
            assert_eq!(peer.pid(), Some(std::process::id() as i32));
        }
    });
}
