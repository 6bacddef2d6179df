//! What cannot be simulated, and misuse, fail with a message that says so.

use std::cell::RefCell;
use std::io::{self, ErrorKind};
use std::panic::{self, AssertUnwindSafe};

use futures::AsyncReadExt;
use microtick::net::{TcpSocket, UdpSocket};
use microtick::sim::{self, Machine};
use microtick::{block_on, process};

use crate::support::{assert_has, echo, plain, simulator, story, udp};

#[track_caller]
fn assert_unsupported<T>(result: io::Result<T>, what: &str) {
    let error = result.err().expect("it is refused");
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert_has(&error.to_string(), &[what, "cannot be simulated"]);
}

#[test]
fn what_needs_the_real_system_is_unsupported() {
    let real = || std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    let made_before = TcpSocket::new_v4().unwrap();
    plain(async || {
        assert_unsupported(UdpSocket::from_std(real()), "`from_std`");
        assert_unsupported(microtick::io::Async::new(real()), "`Async`");
        assert_unsupported(udp(0).await.into_std(), "`into_std`");
        let address = "127.0.0.1:0".parse().unwrap();
        assert_unsupported(made_before.bind(address), "a real socket");
        assert_unsupported(process::Command::new("true").spawn(), "a child process");
        let output = process::Command::new("true").output();
        assert_unsupported(output.await, "a child process");
        assert_unsupported(microtick::signal::ctrl_c().await, "a signal");
        let mut stdin = microtick::io::stdin();
        assert_unsupported(stdin.read(&mut [0]).await, "standard input");
    });
}

#[cfg(unix)]
#[test]
fn a_simulated_socket_has_no_descriptor() {
    use std::os::fd::AsRawFd;

    let story = story(simulator(), async || _ = udp(0).await.as_raw_fd());
    assert_has(&story, &["descriptor cannot be simulated"]);
}

#[test]
fn sockets_and_machines_stay_in_their_run() {
    let kept = RefCell::new(None);
    plain(async || _ = kept.replace(Some((udp(1).await, echo("store")))));
    let (socket, machine) = kept.take().unwrap();
    let check = async || {
        let error = socket.recv(&mut [0]).await.unwrap_err();
        assert_has(&error.to_string(), &["only in the run"]);
    };
    block_on(check());
    plain(check);
    let story = story(simulator(), async || machine.crash());
    assert_has(&story, &["of a run that is over"]);
}

#[test]
fn the_functions_need_a_simulation() {
    let calls: [fn(); 4] = [
        || _ = sim::choose(2),
        || drop(sim::any_moment(Default::default())),
        || _ = echo("store"),
        || _ = Machine::current(),
    ];
    for call in calls {
        let payload = panic::catch_unwind(AssertUnwindSafe(call)).unwrap_err();
        let message = payload.downcast::<String>().unwrap();
        assert_has(&message, &["needs a simulation"]);
        let story = story(microtick::Explorer::new(), async || call());
        assert_has(&story, &["needs a simulation"]);
    }
}

#[test]
fn misuse_names_its_remedy() {
    let misuses: [(fn(), &str); 8] = [
        (|| _ = sim::choose(0), "at least one option"),
        (|| _ = [echo("a"), echo("A")], "is taken"),
        (|| _ = echo("test"), "is taken"),
        (|| _ = echo("localhost"), "is taken"),
        (|| _ = echo("a:1"), "use letters"),
        (|| _ = echo("10.0.0.9"), "no address"),
        (|| Machine::current().crash(), "move that code"),
        (
            || sim::partition(&Machine::current(), &Machine::current()),
            "from itself",
        ),
    ];
    for (misuse, remedy) in misuses {
        assert_has(
            &story(simulator(), async || misuse()),
            &[remedy, "tests/sim"],
        );
    }
}

#[test]
fn isolation_without_the_macro_is_refused_with_the_remedy() {
    let story = crate::support::story(microtick::Explorer::new().isolate(), async || {});
    let is_supported = cfg!(all(
        target_os = "linux",
        target_env = "gnu",
        target_pointer_width = "64"
    ));
    let remedy = if is_supported {
        "write `microtick::sim::intercept_libc!();`"
    } else {
        "need 64-bit Linux"
    };
    assert!(story.contains(remedy), "{story}");
}
