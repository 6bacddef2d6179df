//! `tokio::{fs, process, signal}` and tokio-util's codecs, and which threads each brings.

use futures::{SinkExt, StreamExt};
use microtick::spawn;
use microtick_tests::with_threads;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::codec::{Framed, LinesCodec};

use crate::builder;

/// Runs a test alone in a process, and checks which threads exist at its end.
#[track_caller]
pub(crate) fn run(threads: &'static [&str], test: impl AsyncFnOnce() + Send + 'static) {
    microtick_tests::in_child_process(move || {
        let _event_loop = with_threads(threads, || {
            let event_loop = builder().build().unwrap();
            event_loop.block_on(test());
            event_loop
        });
    });
}

#[test]
fn a_codec_on_tokios_sockets_needs_no_thread() {
    run(&[], async || {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap()).await;
        let mut client = Framed::new(client.unwrap(), LinesCodec::new());
        let mut server = Framed::new(listener.accept().await.unwrap().0, LinesCodec::new());
        spawn(async move {
            while let Some(line) = server.next().await {
                server.send(line.unwrap().to_uppercase()).await.unwrap();
            }
        });
        for (sent, expected) in [("one", "ONE"), ("two", "TWO")] {
            client.send(sent).await.unwrap();
            assert_eq!(client.next().await.unwrap().unwrap(), expected);
        }
    });
}

#[test]
fn files_use_tokios_blocking_pool() {
    run(&["tokio-rt-worker"], async || {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("note");
        tokio::fs::write(&path, "written").await.unwrap();
        assert_eq!(tokio::fs::read_to_string(&path).await.unwrap(), "written");
    });
}

#[test]
#[cfg(unix)]
fn a_child_process_needs_no_thread() {
    use std::process::Stdio;

    use tokio::io::AsyncWriteExt;

    run(&[], async || {
        let mut command = tokio::process::Command::new("sh");
        command.args(["-c", "cat; exit 3"]);
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = child.unwrap();
        let mut input = child.stdin.take().unwrap();
        spawn(async move { input.write_all(&[7; 1 << 20]).await.unwrap() });
        let output = child.wait_with_output().await.unwrap();
        assert!(output.stdout == [7; 1 << 20]);
        assert_eq!(output.status.code(), Some(3));
    });
}

#[test]
#[cfg(windows)]
fn a_child_process_is_read_and_waited_for() {
    run(&[], async || {
        let mut command = tokio::process::Command::new("cmd");
        let output = command.args(["/c", "echo hello& exit 3"]).output().await;
        let output = output.unwrap();
        assert_eq!(output.stdout, b"hello\r\n");
        assert_eq!(output.status.code(), Some(3));
    });
}

#[test]
#[cfg(unix)]
fn a_signal_needs_no_thread() {
    use rustix::process::{Signal, getpid, kill_process};

    run(&[], async || {
        let interrupt = || kill_process(getpid(), Signal::INT).unwrap();
        microtick::time::set_timeout(microtick_tests::ms(2), interrupt);
        tokio::signal::ctrl_c().await.unwrap();
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_host_brings_one_thread_for_tokio_which_ends_with_the_loop() {
    microtick_tests::in_child_process(|| {
        let hosted = || {
            let event_loop = builder().host(|| {}).build().unwrap();
            event_loop.block_on(tokio::spawn(async {})).unwrap();
            event_loop
        };
        drop(with_threads(&["microtick-host", "microtick-tokio"], hosted));
        with_threads(&[], || drop(hosted()));
    });
}
