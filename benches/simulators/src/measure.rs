//! The programs that each simulator's binary compiles, and how they are measured.

#![allow(dead_code, reason = "the gallery's tests use the rest")]

#[path = "../../../examples/tests/gallery/bugs.rs"]
mod bugs;
#[path = "../../../examples/examples/store/client.rs"]
mod client;
#[path = "../../../examples/tests/gallery/programs.rs"]
mod programs;
#[path = "../../../examples/examples/store/replica.rs"]
mod replica;
#[path = "../../../examples/examples/store/scenarios.rs"]
mod scenarios;

use std::pin::Pin;
use std::time::Duration;
use std::{env, panic};

use cpu_time::ProcessTime;
use futures_lite::{AsyncReadExt, AsyncWriteExt};
use microtick::net::{TcpListener, TcpStream};
use microtick::spawn;

pub(crate) use bugs::{Fault, Planted};

pub(crate) type Test = Pin<Box<dyn Future<Output = ()>>>;

pub(crate) trait Simulator {
    /// The ways to look for a bug. The table has the best for each.
    const SETTINGS: &[&str];

    fn can_inject(fault: Fault) -> bool;

    /// Makes about `runs` runs that must pass, and returns how many it made.
    fn run(runs: u64, test: &dyn Fn() -> Test) -> u64;

    /// Searches a while, and returns whether it found the bug and the CPU time that counts.
    fn search(bug: &Planted, setting: usize, seed: u64) -> (bool, Duration);
}

/// Prints a line for each row and setting: how many things were done, and in what CPU time.
pub(crate) fn main<S: Simulator>() {
    let argument = |index| env::args().nth(index).unwrap().parse::<u64>().unwrap();
    let (round, length) = (argument(1), Duration::from_millis(argument(2)));
    let measure = |row: &str, setting: &str, step: &dyn Fn(u64) -> (u64, Duration)| {
        let (start, mut count, mut time) = (ProcessTime::now(), 0, Duration::ZERO);
        for seed in round << 32.. {
            let (more, longer) = step(seed);
            (count, time) = (count + more, time + longer);
            if start.elapsed() >= length {
                break;
            }
        }
        println!("{row}\t{setting}\t{count}\t{}", time.as_secs_f64());
    };
    for (row, clients, requests) in [
        ("messages, 1 client", 1, 2000),
        ("messages, 16 clients", 16, 125),
    ] {
        measure(row, "", &|_| {
            let (runs, time) = timed(|| S::run(20, &|| Box::pin(exchange(clients, requests))));
            (runs * clients * requests * 2, time)
        });
    }
    measure("runs of a short test", "", &|_| {
        timed(|| S::run(100, &|| Box::pin(exchange(1, 5))))
    });

    panic::set_hook(Box::new(|_| {}));
    for bug in bugs::GALLERY.iter().filter(|bug| S::can_inject(bug.needs)) {
        for (index, setting) in S::SETTINGS.iter().enumerate() {
            measure(bug.name, setting, &|seed| {
                let (is_found, time) = S::search(bug, index, seed);
                (is_found.into(), time)
            });
        }
    }
}

pub(crate) fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let start = ProcessTime::now();
    (work(), start.elapsed())
}

/// Each client sends requests of 64 bytes over TCP, one at a time, and checks each reply.
async fn exchange(clients: u64, requests: u64) {
    programs::start(|| async {
        let listener = TcpListener::bind("0.0.0.0:7").await.unwrap();
        while let Ok((mut stream, _)) = listener.accept().await {
            spawn(async move {
                let mut request = [0; 64];
                while stream.read_exact(&mut request).await.is_ok() {
                    stream.write_all(&request).await.unwrap();
                }
            });
        }
    })
    .await;
    let client = || async move {
        let (mut stream, mut reply) = (TcpStream::connect("server:7").await.unwrap(), [0; 64]);
        for number in 0..requests {
            let request = [number as u8; 64];
            stream.write_all(&request).await.unwrap();
            stream.read_exact(&mut reply).await.unwrap();
            assert_eq!(reply, request);
        }
    };
    for task in Vec::from_iter((0..clients).map(|_| spawn(client()))) {
        task.await.unwrap();
    }
}
