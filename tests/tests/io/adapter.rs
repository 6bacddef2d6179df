//! `Async` over descriptors that are not sockets.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};

use futures::{AsyncReadExt, AsyncWriteExt, FutureExt};
use microtick::io::Async;
use microtick::spawn;
use microtick::time::{set_timeout, timeout};
use microtick_tests::ms;
use rustix::fs::{OFlags, fcntl_getfl};

use crate::support::{Because, assert_loop_is_whole, read_byte, run_real};

fn pipe() -> (Async<io::PipeReader>, Async<io::PipeWriter>) {
    let (reader, writer) = io::pipe().unwrap();
    (Async::new(reader).unwrap(), Async::new(writer).unwrap())
}

#[test]
fn a_pipe_carries_more_than_it_holds_and_then_ends() {
    run_real(Because::Descriptor, async || {
        let (mut reader, mut writer) = pipe();
        let sent = Vec::from_iter((0..=250).cycle().take(1 << 20));
        let (expected, mut received) = (sent.clone(), Vec::new());
        spawn(async move { writer.write_all(&sent).await.unwrap() });
        reader.read_to_end(&mut received).await.unwrap();
        assert!(received == expected);
    });
}

#[test]
fn a_full_pipe_flushes_at_once_and_its_writer_learns_that_the_reader_has_closed() {
    run_real(Because::Descriptor, async || {
        let (reader, mut writer) = pipe();
        assert!(writer.write_all(&vec![0; 4 << 20]).now_or_never().is_none());
        writer.flush().now_or_never().unwrap().unwrap();
        assert!(timeout(ms(5), writer.writable()).await.is_err());
        set_timeout(ms(1), || drop(reader));
        let error = writer.write(&[0]).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::BrokenPipe);
    });
}

#[test]
fn readable_waits_and_takes_nothing() {
    run_real(Because::Descriptor, async || {
        let (reader, writer) = pipe();
        assert!(timeout(ms(5), reader.readable()).await.is_err());
        writer
            .write_with(|mut pipe| pipe.write(b"x"))
            .await
            .unwrap();
        reader.readable().await.unwrap();
        reader.readable().await.unwrap();
        assert_eq!(reader.into_inner().read(&mut [0; 4]).unwrap(), 1);
    });
}

#[test]
fn an_interrupted_operation_is_tried_again() {
    run_real(Because::Descriptor, async || {
        let mut outcomes = vec![Ok(7), Err(ErrorKind::Interrupted.into())];
        let (reader, _writer) = pipe();
        assert_eq!(
            reader.read_with(|_| outcomes.pop().unwrap()).await.unwrap(),
            7
        );
    });
}

#[cfg(target_os = "linux")]
#[test]
fn an_eventfd_is_signalled_from_another_thread() {
    use rustix::event::{EventfdFlags, eventfd};

    run_real(Because::Descriptor, async || {
        let mut counter = File::from(eventfd(0, EventfdFlags::CLOEXEC).unwrap());
        let mut ours = Async::new(counter.try_clone().unwrap()).unwrap();
        set_timeout(ms(1), || {
            std::thread::spawn(move || counter.write_all(&3_u64.to_ne_bytes()).unwrap());
        });
        let mut count = [0; 8];
        ours.read_exact(&mut count).await.unwrap();
        assert_eq!(u64::from_ne_bytes(count), 3);
    });
}

#[test]
fn a_terminal_delivers_whole_lines() {
    use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

    run_real(Because::Descriptor, async || {
        let keyboard = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        grantpt(&keyboard)
            .and_then(|()| unlockpt(&keyboard))
            .unwrap();
        let name = ptsname(&keyboard, Vec::new()).unwrap();
        let terminal = rustix::fs::open(name, OFlags::RDWR | OFlags::NOCTTY, 0.into()).unwrap();
        let terminal = Async::new(File::from(terminal)).unwrap();
        let mut keyboard = Async::new(File::from(keyboard)).unwrap();
        keyboard.write_all(b"y").await.unwrap();
        assert!(timeout(ms(5), read_byte(&terminal)).await.is_err());
        keyboard.write_all(b"\n").await.unwrap();
        assert_eq!(read_byte(&terminal).await, b'y');
    });
}

#[test]
fn a_regular_file_or_a_directory_is_refused_and_left_as_it_was() {
    run_real(Because::Descriptor, async || {
        let directory = env!("CARGO_MANIFEST_DIR");
        let regular = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");
        for (path, cause) in [(regular, "a regular file"), (directory, "a directory")] {
            let file = File::open(path).unwrap();
            let error = Async::new(&file).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidInput);
            assert!(error.to_string().starts_with(cause), "{error}");
            assert!(error.to_string().contains("spawn_blocking"), "{error}");
            assert!(!fcntl_getfl(&file).unwrap().contains(OFlags::NONBLOCK));
        }
        assert_loop_is_whole().await;
    });
}

#[cfg(all(target_os = "linux", not(polling_test_poll_backend)))]
#[test]
fn a_device_that_epoll_refuses_is_explained() {
    run_real(Because::Descriptor, async || {
        let error = Async::new(File::open("/dev/null").unwrap()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().starts_with("this device"), "{error}");
    });
}
