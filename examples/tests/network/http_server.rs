use std::io::{self, Write};

use crate::process::{Server, example};

fn request(server: &Server, line: &str, body: &str) -> String {
    let mut stream = server.connect();
    let headers = format!("Connection: close\r\nContent-Length: {}", body.len());
    write!(stream, "{line} HTTP/1.1\r\n{headers}\r\n\r\n{body}").unwrap();
    io::read_to_string(stream).unwrap()
}

#[test]
fn each_route_answers() {
    let server = Server::start("http_server", &["127.0.0.1:0"]);
    for (line, sent, status, received) in [
        ("GET /", "", 200, "Hello from microtick\n"),
        ("POST /echo", "ping", 200, "ping"),
        ("GET /sleep/5", "", 200, "Awake\n"),
        ("GET /sleep/65536", "", 400, "milliseconds\n"),
        ("GET /elsewhere", "", 404, "Not found\n"),
    ] {
        let response = request(&server, line, sent);
        assert!(
            response.starts_with(&format!("HTTP/1.1 {status}")),
            "{response}"
        );
        assert!(response.ends_with(received), "{response}");
    }
}

#[test]
fn bad_arguments_get_the_usage() {
    let output = example("http_server")
        .args(["--loops", "0"])
        .output()
        .unwrap();
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("usage: http_server"));
}

#[cfg(unix)]
#[test]
fn ctrl_c_finishes_requests_under_way_and_closes_idle_connections() {
    use std::io::Read;

    use rustix::process::{Pid, Signal, kill_process};

    fn read_past(stream: &mut impl Read, end: &str) {
        let mut text = Vec::new();
        while !text.ends_with(end.as_bytes()) {
            let mut byte = [0];
            stream.read_exact(&mut byte).unwrap();
            text.push(byte[0]);
        }
    }

    for loops in ["1", "3", "per-core"] {
        let mut server = Server::start("http_server", &["127.0.0.1:0", "--loops", loops]);
        let mut idle = server.connect();
        idle.write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
        read_past(&mut idle, "microtick\n");
        // Enough to reach every loop. Each is provably half way: half of its body has come back.
        let mut busy: Vec<_> = (0..24).map(|_| server.connect()).collect();
        for stream in &mut busy {
            let head = "POST /echo HTTP/1.1\r\nContent-Length: 11\r\n\r\n";
            write!(stream, "{head}before").unwrap();
            read_past(stream, "before");
        }

        kill_process(Pid::from_child(&server.child), Signal::INT).unwrap();
        assert_eq!(server.next_line(), "shutting down");
        assert_eq!(io::read_to_string(idle).unwrap(), "");
        for mut stream in busy {
            assert!(server.child.try_wait().unwrap().is_none());
            stream.write_all(b"after").unwrap();
            assert_eq!(io::read_to_string(stream).unwrap(), "after");
        }
        assert_eq!(server.next_line(), "all requests are finished");
        assert!(server.child.wait().unwrap().success());
    }
}
