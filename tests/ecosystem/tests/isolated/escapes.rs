//! What would leave the simulation, aborts or hangs fails its run, and leaves no process behind.

use std::io::{IoSlice, Write};
use std::net::TcpListener;
use std::process::{self, Command};
use std::{fs, thread};

use microtick::time::sleep;
use microtick::{Explorer, sim};
use microtick_tests::ms;

use crate::{Notes, assert_has, with_tokio};

const CALLER: &str = "called at ./tests/isolated/escapes.rs:";

/// `escape` runs on a machine, after a deviation. The story must have `cause`, and its token replay.
#[track_caller]
fn story_of(explorer: Explorer, escape: impl AsyncFn() + Copy + 'static, cause: &[&str]) -> String {
    let notes = Notes::new();
    let test = || async {
        notes.add(&format!(
            "{}\n{}",
            process::id(),
            std::os::unix::process::parent_id()
        ));
        if sim::choose(2) == 1 {
            sleep(ms(7)).await;
            _ = sim::machine("rogue", || async {})
                .spawn(async move { escape().await })
                .await;
        }
    };
    let failure = explorer.clone().exhaustive(1).check(test).unwrap_err();
    let story = failure.to_string();
    assert_has(&story, cause);
    assert_has(&story, &["with 1 deviation", "`choose(2)` at", "at 7ms"]);
    for pid in notes.lines() {
        assert!(!fs::exists(format!("/proc/{pid}")).unwrap(), "{pid} lives");
    }
    assert_has(
        &explorer
            .replay(&failure.token())
            .check(test)
            .unwrap_err()
            .to_string(),
        cause,
    );
    story
}

/// As [`story_of`], and the story must name the code in this file.
#[track_caller]
fn check(escape: impl AsyncFn() + Copy + 'static, cause: &str) {
    story_of(with_tokio(), escape, &[cause, CALLER, "at 7ms on rogue"]);
}

#[test]
fn a_thread() {
    check(
        async || _ = thread::spawn(|| {}),
        "a thread of the program's own would escape",
    );
}

#[test]
fn a_runtime_with_threads() {
    check(
        async || _ = tokio::runtime::Runtime::new(),
        "a thread of the program's own",
    );
}

#[test]
fn a_blocking_accept() {
    check(
        async || _ = TcpListener::bind("0.0.0.0:7").unwrap().accept(),
        "a blocking call on a socket",
    );
}

#[test]
fn a_blocking_connect() {
    let connect =
        async || _ = std::net::TcpStream::connect_timeout(&([10, 0, 0, 1], 7).into(), ms(9));
    check(connect, "a blocking call on a socket");
}

#[test]
fn a_socket_in_a_job() {
    let bind =
        async || _ = tokio::task::spawn_blocking(|| _ = TcpListener::bind("0.0.0.0:7")).await;
    story_of(with_tokio(), bind, &["a blocking job's socket", CALLER]);
}

#[test]
fn a_child_process() {
    check(
        async || _ = Command::new("true").status(),
        "a child process",
    );
}

#[test]
fn a_child_process_of_tokios() {
    check(
        async || _ = tokio::process::Command::new("true").uid(0).output().await,
        "a child process",
    );
}

#[test]
fn a_real_address() {
    // This range is kept for documentation, and the simulation refuses it before any system call.
    check(
        async || _ = tokio::net::TcpStream::connect("192.0.2.1:80").await,
        "no simulated machine has the address 192.0.2.1",
    );
}

#[test]
fn a_real_name() {
    let look_up = async || _ = tokio::net::lookup_host("store.example:80").await;
    story_of(
        with_tokio(),
        look_up,
        &["the real address of \"store.example\""],
    );
}

#[test]
fn a_socket_from_a_raw_system_call() {
    use rustix::net::{AddressFamily, SocketType, socket};
    let raw = async || _ = socket(AddressFamily::INET, SocketType::DGRAM, None);
    story_of(
        with_tokio(),
        raw,
        &["a real socket, made without libc's `socket`", "rustix"],
    );
}

#[test]
fn a_real_socket_from_before_the_search() {
    let socket = &*Box::leak(Box::new(std::net::UdpSocket::bind("127.0.0.1:0").unwrap()));
    check(
        async move || _ = socket.send_to(b"out", socket.local_addr().unwrap()),
        "a real socket would escape",
    );
}

#[test]
fn a_write_to_a_real_socket_that_is_no_send() {
    let (socket, _peer) = Box::leak(Box::new(std::os::unix::net::UnixStream::pair().unwrap()));
    let socket = &*socket;
    check(
        async move || _ = { socket }.write_vectored(&[IoSlice::new(b"out")]),
        "a real socket would escape",
    );
}

#[test]
fn a_pipe_under_tokio() {
    check(
        async || _ = tokio::net::unix::pipe::pipe(),
        "waiting for a real descriptor",
    );
}

#[test]
fn an_abort() {
    check(async || process::abort(), "the run aborted");
}

#[test]
fn an_exit() {
    check(
        async || process::exit(0),
        "the run called `process::exit(0)`",
    );
}

#[test]
fn a_stack_overflow() {
    fn recurse(depth: u64) -> u64 {
        if depth == u64::MAX {
            0
        } else {
            std::hint::black_box([recurse(depth + 1); 512])[1]
        }
    }
    story_of(with_tokio(), async || _ = recurse(0), &["stack overflow"]);
}

#[test]
fn a_run_that_never_ends() {
    let spin = async || {
        let start = std::time::Instant::now();
        while start.elapsed() < ms(1) {}
    };
    let cause = ["the run never ends", "for 1s of real time", CALLER];
    story_of(with_tokio().patience(ms(1000)), spin, &cause);
}

#[test]
fn a_run_that_is_killed() {
    let story = crate::story(with_tokio(), async || {
        _ = rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL);
    });
    assert_has(
        &story,
        &["the run's process ended before the test did (signal: 9"],
    );
}

#[test]
fn a_budget_cuts_off_a_run_that_hangs() {
    let report = with_tokio()
        .budget(ms(1))
        .check(|| async { thread::park() });
    assert!(!report.unwrap().is_complete());
    let nothing = microtick_tests::panic_message(|| {
        with_tokio().budget(ms(1)).run(|| async { thread::park() })
    });
    assert_has(&nothing, &["nothing was tested"]);
}
