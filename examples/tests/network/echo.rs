use std::io::{BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::process::Stdio;

use microtick::net::TcpListener;
use microtick_tests::{ThreadWatch, watchdog};

use crate::process::{Server, example};

#[test]
fn a_thousand_connections_are_served_before_and_after_a_pause() {
    let mut echo = example("echo");
    let output = watchdog(move || echo.output().unwrap());
    assert!(output.status.success(), "{output:?}");
    let text = String::from_utf8(output.stdout).unwrap();
    let [busy, idle, after] = text.lines().collect::<Vec<_>>()[..] else {
        panic!("{text}");
    };
    assert!(
        busy.ends_with("intact on 1000 connections at once"),
        "{text}"
    );
    assert!(after.ends_with("intact after the pause"), "{text}");
    assert!(idle.ends_with("with every connection idle"), "{text}");
}

#[test]
fn a_thousand_idle_connections_never_wake_the_server() {
    let (server, mut client) = (
        Server::start("echo", &["serve", "127.0.0.1:0"]),
        example("echo"),
    );
    client.args(["client", &server.address.to_string()]);
    let event_loop = ThreadWatch::of_process(server.child.id());
    watchdog(move || {
        let mut client = (client.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()).unwrap();
        let mut reports = BufReader::new(client.stdout.take().unwrap()).lines();
        assert!(
            reports
                .next()
                .unwrap()
                .unwrap()
                .contains("1000 connections")
        );
        event_loop.until_asleep_for(500);
        // Waiting closes the client's input, which ends its pause.
        assert!(client.wait().unwrap().success());
    });
}

#[test]
fn the_server_alone_echoes_until_end_of_file() {
    let server = Server::start("echo", &["serve", "127.0.0.1:0"]);
    let mut stream = server.connect();
    stream.write_all(b"hello").unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
    assert_eq!(std::io::read_to_string(stream).unwrap(), "hello");
}

#[test]
fn the_client_notices_a_wrong_byte() {
    let mut client = example("echo");
    watchdog(move || {
        // For its backlog: std's is too short for a thousand clients at once.
        let listener = microtick::block_on(TcpListener::bind("127.0.0.1:0"));
        let listener = listener.unwrap().into_std().unwrap();
        listener.set_nonblocking(false).unwrap();
        client.args(["client", &listener.local_addr().unwrap().to_string()]);
        let client = client
            .stdin(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        rlimit::increase_nofile_limit(4096).unwrap();
        let mut streams: Vec<_> = listener.incoming().take(1000).map(Result::unwrap).collect();
        let mut message = [0; 6];
        streams[0].read_exact(&mut message).unwrap();
        message[5] ^= 1;
        streams[0].write_all(&message).unwrap();
        let output = client.wait_with_output().unwrap();
        assert!(!output.status.success());
        assert!(String::from_utf8_lossy(&output.stderr).contains("connection 0 got wrong bytes"));
    });
}
