//! A complete search against brute force, on programs whose only timers are tokio's.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use microtick_tests::ms;
use tokio::net::UdpSocket;
use tokio::time::{Instant, sleep, sleep_until};

use crate::{Notes, with_tokio};

/// Each millisecond of one delay takes its own runs beside another, so two get a shorter range.
const fn longest_delay(datagrams: usize) -> u64 {
    if datagrams == 1 { 400 } else { 40 }
}

/// Timers that count from the start, and timers in a row that count from each datagram's arrival. The
/// outcome is the order in which they fire. All times are milliseconds.
struct Program {
    fixed: Vec<u64>,
    after_arrivals: Vec<Vec<u64>>,
}

impl Program {
    fn new(seed: u64, datagrams: usize) -> Self {
        let (mut rng, longest) = (fastrand::Rng::with_seed(seed), longest_delay(datagrams));
        // Close together, so that a timer has little room to fall between them.
        let first = rng.u64(longest / 4..longest);
        Self {
            fixed: vec![first, first + rng.u64(2..6), first + rng.u64(8..70)],
            after_arrivals: Vec::from_iter(
                (0..datagrams)
                    .map(|_| Vec::from_iter((0..2 / datagrams).map(|_| rng.u64(1..longest / 2)))),
            ),
        }
    }

    async fn run(&self) -> String {
        let (start, order, mut tasks) = (
            Instant::now(),
            Arc::new(Mutex::new(String::new())),
            Vec::new(),
        );
        for (&time, name) in self.fixed.iter().zip('a'..) {
            let order = order.clone();
            tasks.push(tokio::spawn(async move {
                sleep_until(start + ms(time)).await;
                order.lock().unwrap().push(name);
            }));
        }
        for (lengths, name) in self.after_arrivals.iter().cloned().zip('X'..) {
            let (socket, order) = (UdpSocket::bind("127.0.0.1:0").await.unwrap(), order.clone());
            socket
                .send_to(b"", socket.local_addr().unwrap())
                .await
                .unwrap();
            tasks.push(tokio::spawn(async move {
                socket.recv(&mut []).await.unwrap();
                for length in lengths {
                    sleep(ms(length)).await;
                    order.lock().unwrap().push(name);
                }
            }));
        }
        futures::future::try_join_all(tasks).await.unwrap();
        order.lock().unwrap().clone()
    }

    /// The order with these delays, unless two timers fire together.
    fn order_with(&self, delays: &[u64]) -> Option<String> {
        let mut all = Vec::from_iter(self.fixed.iter().copied().zip('a'..));
        for ((lengths, mut time), name) in self
            .after_arrivals
            .iter()
            .zip(delays.iter().copied())
            .zip('X'..)
        {
            for length in lengths {
                time += length;
                all.push((time, name));
            }
        }
        all.sort();
        all.windows(2)
            .all(|it| it[0].0 < it[1].0)
            .then(|| all.iter().map(|it| it.1).collect())
    }
}

/// Whatever order any whole delays give, a search with a deviation for each datagram must reach.
fn compare(seeds: std::ops::Range<u64>, datagrams: usize) {
    let (notes, mut missed) = (Notes::new(), Vec::new());
    let (mut orders, longest) = (0, longest_delay(datagrams));
    for seed in seeds.clone() {
        let program = Program::new(seed, datagrams);
        let search = with_tokio()
            .max_delay(ms(longest))
            .exhaustive(datagrams as u32);
        let report = search
            .check(|| async { notes.add(&program.run().await) })
            .unwrap();
        let pairs =
            (0..longest.pow(datagrams as u32)).map(|it| [1 + it % longest, 1 + it / longest]);
        let possible = BTreeSet::from_iter(pairs.filter_map(|it| program.order_with(&it)));
        assert!(report.is_complete(), "seed {seed}");
        orders += possible.len();
        let reached = BTreeSet::from_iter(notes.lines());
        missed.extend(
            possible
                .difference(&reached)
                .map(|order| format!("{seed}: {order}")),
        );
    }
    // Not sooner, since a copy that makes a later search has none of the earlier notes.
    assert_eq!(missed, [""; 0]);
    // A program whose sleeps all end after its fixed timers has only one order.
    assert!(orders >= 3 * seeds.count(), "only {orders} orders");
}

#[test]
fn a_search_reaches_each_order_that_one_delay_can_give() {
    compare(0..4, 1);
}

#[test]
fn a_search_reaches_the_order_that_lies_between_two_ties() {
    compare(58..59, 1);
}

#[test]
fn a_search_sees_a_timer_that_is_due_as_tokios_wheel_turns() {
    compare(7..8, 1);
}

#[test]
#[ignore = "it takes minutes"]
fn a_search_reaches_each_order_in_many_more_programs() {
    compare(4..80, 1);
}

#[test]
#[ignore = "it takes minutes"]
fn a_search_reaches_each_order_that_two_delays_can_give() {
    compare(0..5, 2);
}
