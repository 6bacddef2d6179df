//! One tokio program of requests and replies, unchanged under `Explorer::tokio`, and under turmoil with
//! turmoil's sockets.
//!
//! Usage: stock-tokio microtick|turmoil CLIENTS REQUESTS RUNS
//!
//! It prints the CPU time in seconds, its children's included.

extern crate real as microtick;

use std::env;
use std::time::Duration;

use microtick::{Explorer, sim};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

sim::intercept_libc!();

macro_rules! program {
    ($name:ident, $sockets:ident) => {
        mod $name {
            use tokio::io::{AsyncReadExt, AsyncWriteExt};
            use $sockets::net::{TcpListener, TcpStream};

            pub(crate) async fn server() {
                let listener = TcpListener::bind("0.0.0.0:7").await.unwrap();
                while let Ok((mut stream, _)) = listener.accept().await {
                    tokio::spawn(async move {
                        let mut request = [0; 64];
                        while stream.read_exact(&mut request).await.is_ok() {
                            stream.write_all(&request).await.unwrap();
                        }
                    });
                }
            }

            /// Each client sends requests of 64 bytes, one at a time, and checks each reply.
            pub(crate) async fn clients(server: std::net::IpAddr, clients: u64, requests: u64) {
                let client = || async move {
                    let (mut stream, mut reply) =
                        (TcpStream::connect((server, 7)).await.unwrap(), [0; 64]);
                    for number in 0..requests {
                        let request = [number as u8; 64];
                        stream.write_all(&request).await.unwrap();
                        stream.read_exact(&mut reply).await.unwrap();
                        assert_eq!(reply, request);
                    }
                };
                for task in Vec::from_iter((0..clients).map(|_| tokio::spawn(client()))) {
                    task.await.unwrap();
                }
            }
        }
    };
}

program!(stock, tokio);
program!(ported, turmoil);

fn main() {
    let number = |index| env::args().nth(index).unwrap().parse::<u64>().unwrap();
    let (clients, requests, runs) = (number(2), number(3), number(4));
    if env::args().nth(1).unwrap() == "microtick" {
        let test = || {
            stock::clients(
                sim::machine("server", stock::server).ip(),
                clients,
                requests,
            )
        };
        Explorer::new().tokio().runs(runs).run(test);
    } else {
        for seed in 0..runs {
            let mut sim = turmoil::Builder::new()
                .rng_seed(seed)
                .simulation_duration(Duration::from_secs(3600))
                .min_message_latency(Duration::from_millis(1))
                .max_message_latency(Duration::from_millis(1))
                .build();
            sim.host("server", || async {
                ported::server().await;
                Ok(())
            });
            let server = sim.lookup("server");
            sim.client("test", async move {
                ported::clients(server, clients, requests).await;
                Ok(())
            });
            sim.run().unwrap();
        }
    }
    let usages =
        [UsageWho::RUSAGE_SELF, UsageWho::RUSAGE_CHILDREN].map(|who| getrusage(who).unwrap());
    let micros: i64 = usages
        .iter()
        .map(|it| (it.user_time() + it.system_time()).num_microseconds())
        .sum();
    println!("{}", micros as f64 / 1e6);
}
