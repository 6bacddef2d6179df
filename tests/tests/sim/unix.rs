//! Unix sockets, which take no time and whose paths outlast them.

use std::cell::RefCell;
use std::io::ErrorKind;
use std::os::unix::fs::FileTypeExt;
use std::rc::Rc;

use futures::{AsyncReadExt, AsyncWriteExt};
use microtick::net::{UnixDatagram, UnixListener, UnixStream};
use microtick::time::{sleep, timeout};
use microtick::{sim, spawn};
use microtick_tests::ms;

use crate::support::{outcomes, plain, simulator};

#[test]
fn what_is_written_can_be_read_at_once_in_every_run() {
    let found = outcomes(simulator().exhaustive(2), async || {
        let (streams, datagrams) = (UnixStream::pair().unwrap(), UnixDatagram::pair().unwrap());
        streams.0.try_write(b"x").unwrap();
        datagrams.0.try_send(b"yz").unwrap();
        let read = streams.1.try_read(&mut [0; 8]).unwrap();
        (read, datagrams.1.try_recv(&mut [0; 8]).unwrap())
    });
    assert_eq!(found, [(1, 2)]);
}

#[test]
fn a_reader_that_waits_may_be_woken_late() {
    let test = async || {
        let (mut ours, peer) = UnixStream::pair().unwrap();
        spawn(async move { futures::io::copy(&peer, &mut &peer).await });
        sleep(ms(1)).await;
        ours.write_all(b"?").await.unwrap();
        let is_in_time = timeout(ms(100), ours.readable()).await.is_ok();
        ours.read_exact(&mut [0]).await.unwrap();
        is_in_time
    };
    assert_eq!(outcomes(simulator().exhaustive(0), test), [true]);
    assert_eq!(outcomes(simulator().exhaustive(1), test), [false, true]);
}

#[test]
fn a_half_close_and_a_later_drop_repeat() {
    let found = outcomes(simulator().exhaustive(2), async || {
        let (mut ours, mut peer) = UnixStream::pair().unwrap();
        ours.close().await.unwrap();
        sleep(ms(10)).await;
        drop(ours);
        peer.read(&mut [0]).await.unwrap()
    });
    assert_eq!(found, [0]);
}

#[test]
fn a_restarted_server_has_to_remove_its_path() {
    let folder = tempfile::tempdir().unwrap();
    let path = Rc::new(folder.path().join("socket"));
    for removal in ["none", "std", "microtick"] {
        plain(async || {
            let errors = Rc::new(RefCell::new(Vec::new()));
            let shared = (path.clone(), errors.clone());
            let store = sim::machine("store", move || {
                let (path, errors) = shared.clone();
                async move {
                    match removal {
                        "std" if path.exists() => std::fs::remove_file(&*path).unwrap(),
                        "microtick" => _ = microtick::fs::remove_file(&*path).await,
                        _ => {}
                    }
                    let listener = UnixListener::bind(&*path).await;
                    let error = listener.as_ref().err().map(|it| it.kind());
                    errors.borrow_mut().push(error);
                    std::future::pending().await
                }
            });
            sleep(ms(1)).await;
            store.restart();
            sleep(ms(1)).await;
            let connecting = store.spawn(UnixStream::connect(path.to_path_buf()));
            let error = connecting.await.unwrap().err().map(|it| it.kind());
            let is_stale = removal == "none";
            assert_eq!(
                errors.take(),
                [None, is_stale.then_some(ErrorKind::AddrInUse)]
            );
            assert_eq!(error, is_stale.then_some(ErrorKind::ConnectionRefused));
            assert!(path.metadata().unwrap().file_type().is_socket());
        });
        assert!(!path.exists());
    }
}

#[test]
fn each_machine_has_its_own_paths() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("socket");
    plain(async || {
        let store = sim::machine("store", || async {});
        let theirs = store.spawn(UnixDatagram::bind(path.clone())).await.unwrap();
        let (theirs, sender) = (theirs.unwrap(), UnixDatagram::unbound().unwrap());
        let error = sender.send_to(b"x", &path).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotFound);
        let ours = UnixDatagram::bind(&path).await.unwrap();
        sender.send_to(b"x", &path).await.unwrap();
        assert!(ours.try_recv(&mut [0]).is_ok() && theirs.try_recv(&mut [0]).is_err());
    });
}

#[test]
fn a_file_that_the_run_did_not_make_is_in_the_way_and_stays() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("socket");
    let _real = std::os::unix::net::UnixListener::bind(&path).unwrap();
    plain(async || {
        let error = UnixListener::bind(&path).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::AddrInUse);
        let error = UnixStream::connect(&path).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotFound);
    });
    assert!(path.exists());
}

#[test]
fn a_path_that_can_have_no_file_lasts_as_long_as_its_socket() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("missing/socket");
    plain(async || {
        let listener = UnixListener::bind(&path).await.unwrap();
        UnixStream::connect(&path).await.unwrap();
        let error = UnixListener::bind(&path).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::AddrInUse);
        drop(listener);
        UnixListener::bind(&path).await.unwrap();
    });
}

#[test]
fn a_crash_leaves_a_socket_file_that_a_guard_would_remove() {
    crate::support::plain(async || {
        let server = sim::machine("server", || async {});
        let path = server.spawn(async { sim::disk().join("s") }).await.unwrap();
        let bound = path.clone();
        server.spawn(async move {
            let _listener = UnixListener::bind(&bound).await.unwrap();
            let _guard = microtick_tests::OnDrop::new(|| std::fs::remove_file(&bound).unwrap());
            std::future::pending::<()>().await;
        });
        microtick::time::sleep(microtick_tests::ms(1)).await;
        server.restart();
        let bound = server.spawn(async { UnixListener::bind(path).await.map(drop) });
        assert_eq!(
            bound.await.unwrap().unwrap_err().kind(),
            ErrorKind::AddrInUse
        );
    });
}
