//! Drives the adapter in a real window.

#[path = "../../examples/search.rs"]
mod example;
mod probe;

use std::cell::Cell;
use std::io::Write;
use std::net::TcpListener;
use std::process::ExitCode;
use std::time::Duration;

use microtick::EventLoop;
use microtick_host_support::checks;
use microtick_host_support::window::{self, Check, Session, Signal, frames_are_paced};
use slint::ComponentHandle;
use tokio::io::AsyncReadExt;

const CHECKS: &[Check] = checks![
    frames_are_paced,
    tokio_runs_in_a_task_that_is_older_than_the_backend,
    a_window_that_is_shown_again_asks_again,
    a_signal_also_quits_the_next_run,
];

fn main() -> ExitCode {
    match window::scenario().as_deref() {
        None => return window::run_checks(CHECKS, &[]),
        Some("example") => example::main().unwrap(),
        Some("tokio") => read_a_title_with_tokio(),
        Some("twice") => show_twice(),
        Some(scenario) => probe::run(scenario),
    }
    ExitCode::SUCCESS
}

fn tokio_runs_in_a_task_that_is_older_than_the_backend() {
    Session::start("tokio").wait_for("from tokio");
}

fn read_a_title_with_tokio() {
    let _tasks = microtick_slint::attach_with(EventLoop::builder().tokio()).unwrap();
    let (send_window, window) = microtick::channel::oneshot::<probe::ProbeWindow>();
    microtick::spawn(async {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = server.local_addr().unwrap();
        let mut client = tokio::net::TcpStream::connect(address).await.unwrap();
        tokio::spawn(async move {
            tokio::time::sleep(Duration::from_millis(200)).await;
            server.accept().unwrap().0.write_all(b"from tokio").unwrap();
        });
        let mut title = String::new();
        client.read_to_string(&mut title).await.unwrap();
        window.await.unwrap().set_name(title.into());
    });
    // So that Slint refuses the wake.
    std::thread::sleep(Duration::from_millis(100));
    let window = probe::window("waiting");
    assert!(send_window.send(window.clone_strong()).is_ok());
    window.run().unwrap();
}

fn a_window_that_is_shown_again_asks_again() {
    let mut app = Session::start("twice");
    for time in ["1", "2"] {
        app.close(&format!("showing {time}"));
        assert_eq!(app.expect("asked "), time);
    }
    app.expect_exit();
}

fn a_signal_also_quits_the_next_run() {
    let mut app = Session::start("twice");
    app.wait_for("showing 1");
    app.signal(Signal::TERM);
    app.expect_exit_by(Signal::TERM);
}

fn show_twice() {
    let _tasks = microtick_slint::attach().unwrap();
    let (window, times) = (probe::window(""), Cell::new(0));
    microtick_slint::confirm_close(&window, async move || {
        times.update(|times| times + 1);
        println!("asked {}", times.get());
        true
    });
    for time in 1..=2 {
        window.set_name(format!("showing {time}").into());
        window.run().unwrap();
    }
}
