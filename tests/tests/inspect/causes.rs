//! What queued or woke each run.

use std::io::Write;
use std::net;

use futures::channel::oneshot;
use microtick::inspect::{Cause, Recording};
use microtick::net::TcpStream;
use microtick::time::{set_interval, set_timeout, sleep};
use microtick::{Handle, set_immediate, spawn_named};
use microtick_tests::ms;

use crate::{record, title};

fn story(recording: &Recording) -> Vec<String> {
    let runs = recording.runs();
    let told = runs.iter().map(|run| match run.cause() {
        Cause::Run(id) => {
            let place = runs.iter().position(|run| run.id() == id).unwrap();
            assert_eq!(recording.run(id).unwrap().id(), id);
            format!("{} <- {place}", title(run))
        }
        cause => format!("{} <- {cause:?}", title(run)),
    });
    told.collect()
}

#[test]
fn a_chain_of_wakes_leads_back_to_its_timer() {
    let recording = record(|| {
        let (sender, receiver) = oneshot::channel();
        spawn_named("receiver", receiver);
        spawn_named("sender", async {
            sleep(ms(1)).await;
            sender.send(())
        });
    });
    let expected = [
        "block_on <- Outside",
        "spawn receiver <- 0",
        "spawn sender <- 0",
        "timer sender <- 2",
        "poll sender <- 3",
        "poll receiver <- 4",
    ];
    assert_eq!(story(&recording), expected);
}

#[test]
fn a_timer_is_caused_by_what_set_it_whoever_notices_it() {
    let recording = record(|| {
        set_timeout(ms(5), || {});
        set_immediate(|| {
            microtick::time::advance(ms(9));
            set_immediate(|| {});
        });
        let mut ticks = 0;
        set_interval(ms(20), move |interval| {
            ticks += 1;
            if ticks == 2 {
                interval.cancel();
            }
        });
    });
    let expected = [
        "immediate <- 0",
        "timer <- 0",
        "immediate <- 1",
        "timer <- 0",
        "timer <- 4",
    ];
    assert_eq!(story(&recording)[1..], expected);
}

#[test]
fn another_thread_is_named_only_for_what_it_did() {
    let recording = record(|| {
        let (sender, receiver) = oneshot::channel();
        spawn_named("receiver", async {
            receiver.await.unwrap();
            spawn_named("child", async {});
        });
        microtick::queue_microtask(|| {
            let handle = Handle::current();
            let other = std::thread::spawn(move || {
                sender.send(()).unwrap();
                handle.post(|| {}).unwrap();
            });
            other.join().unwrap();
        });
    });
    let expected = [
        "poll receiver <- OtherThread",
        "spawn child <- 3",
        "post <- OtherThread",
    ];
    assert_eq!(story(&recording)[3..], expected);
}

#[test]
fn a_socket_is_caused_by_the_wait_on_it() {
    let recording = record(|| {
        let listener = net::TcpListener::bind("127.0.0.1:0").unwrap();
        let mut client = net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let server = TcpStream::from_std(listener.accept().unwrap().0).unwrap();
        spawn_named("reader", async move { server.peek(&mut [0]).await });
        set_timeout(ms(1), move || client.write_all(b"!").unwrap());
    });
    let expected = [
        "spawn reader <- 0",
        "timer <- 0",
        "source reader <- 1",
        "poll reader <- 3",
    ];
    assert_eq!(story(&recording)[1..], expected);
}
