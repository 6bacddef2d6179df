use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use crate::process::Server;

struct Guest(BufReader<TcpStream>);

impl Guest {
    fn join(server: &Server, id: u64) -> Self {
        let mut guest = Self(BufReader::new(server.connect()));
        assert_eq!(guest.hear(), format!("* you are guest {id}"));
        guest
    }

    fn say(&mut self, text: &str) {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
    }

    fn hear(&mut self) -> String {
        (&mut self.0).lines().next().expect("a line").unwrap()
    }
}

fn room_of_two() -> (Server, Guest, Guest) {
    let server = Server::start("chat", &["127.0.0.1:0"]);
    let (mut first, second) = (Guest::join(&server, 1), Guest::join(&server, 2));
    assert_eq!(first.hear(), "* guest 2 joined");
    (server, first, second)
}

#[test]
fn lines_reach_the_others_as_plain_text() {
    let (_server, mut first, mut second) = room_of_two();
    first.say("hello\r\n\x1b[2Jagain\n");
    assert_eq!(second.hear(), "guest 1: hello");
    assert_eq!(second.hear(), "guest 1: [2Jagain");
    drop(second);
    assert_eq!(first.hear(), "* guest 2 left");
}

#[test]
fn a_line_past_the_limit_ends_only_its_sender() {
    let (_server, mut first, mut second) = room_of_two();
    let longest = "x".repeat(1023);
    second.say(&format!("{longest}\n{longest}x"));
    assert_eq!(first.hear(), format!("guest 2: {longest}"));
    assert_eq!(first.hear(), "* guest 2 left: a line was over 1024 bytes");
}

#[test]
fn a_client_that_never_reads_stalls_nobody_and_is_dropped() {
    let (server, mut talker, mut listener) = room_of_two();
    let _asleep = Guest::join(&server, 3);
    assert_eq!(listener.hear(), "* guest 3 joined");
    #[cfg(target_os = "linux")]
    let peak_before = peak_kib(&server);

    // 32 MB: several times what the kernel buffers for the sleeper.
    let mut notices = Vec::new();
    for batch in 0..1000 {
        let line = format!("{batch:01000}");
        talker.say(&format!("{line}\n").repeat(32));
        let mut heard = 0;
        while heard < 32 {
            match listener.hear() {
                notice if notice.starts_with('*') => notices.push(notice),
                message => {
                    assert_eq!(message.strip_prefix("guest 1: "), Some(&*line));
                    heard += 1;
                }
            }
        }
    }
    assert_eq!(notices, ["* guest 3 left: too slow"]);
    #[cfg(target_os = "linux")]
    assert!(peak_kib(&server) - peak_before < 4096);
}

#[cfg(target_os = "linux")]
fn peak_kib(server: &Server) -> i64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.child.id())).unwrap();
    let line = status.lines().find(|line| line.starts_with("VmHWM"));
    line.unwrap()
        .split_whitespace()
        .nth(1)
        .unwrap()
        .parse()
        .unwrap()
}
