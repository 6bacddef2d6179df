//! The store's tests. Whatever goes wrong, a `get` must return what was last put.

use std::rc::Rc;
use std::time::Duration;

use futures_lite::future::zip;
use microtick::sim::{self, Machine};
use microtick::time::sleep;

use super::client::Client;
use super::replica::{self, Bug, ELECTION_TIMEOUTS};

/// Starts the replicas, and gives `a` the time to be elected.
pub(crate) async fn start(bug: Option<Bug>) -> ([Machine; 3], Client) {
    let machines = [(0, "a"), (1, "b"), (2, "c")].map(|(number, name)| {
        let disk = Rc::default();
        sim::machine(name, move || {
            let serving = replica::serve(number, Rc::clone(&disk), bug);
            async { serving.await.unwrap() }
        })
    });
    sleep(Duration::from_millis(200)).await;
    (machines, Client::new().await.unwrap())
}

/// Has `fault` strike at any moment of a `put`, or in the plain run after it.
async fn put_during(client: &mut Client, fault: impl FnOnce()) {
    let strike = async {
        sim::any_moment(Duration::from_millis(10)).await;
        fault();
    };
    zip(client.put("x", "new"), strike).await.0.unwrap();
}

/// Waits until the plain run has elected `number`, and points the client there. It would find the
/// leader by itself, but each packet that it sends makes a search longer.
async fn wait_for_leader(client: &mut Client, number: usize) {
    sleep(ELECTION_TIMEOUTS[number] + Duration::from_millis(20)).await;
    client.leader = number;
}

pub(crate) async fn expect_new(client: &mut Client) {
    let value = client.get("x").await.unwrap();
    assert!(value == "new", "put \"new\", but got {value:?}");
}

pub(crate) async fn leader_crashes(bug: Option<Bug>) {
    let ([a, ..], mut client) = start(bug).await;
    put_during(&mut client, || a.crash()).await;
    wait_for_leader(&mut client, 1).await;
    expect_new(&mut client).await;
}

pub(crate) async fn all_restart(bug: Option<Bug>) {
    let (machines, mut client) = start(bug).await;
    put_during(&mut client, || machines.iter().for_each(Machine::restart)).await;
    wait_for_leader(&mut client, 0).await;
    expect_new(&mut client).await;
}

pub(crate) async fn leader_is_cut_off(bug: Option<Bug>) {
    let ([a, b, c], mut client) = start(bug).await;
    put_during(&mut client, || {
        sim::partition(&a, &b);
        sim::partition(&a, &c);
    })
    .await;
    wait_for_leader(&mut client, 1).await;
    expect_new(&mut client).await;
}

pub(crate) async fn leader_is_replaced(bug: Option<Bug>) {
    let ([a, b, c], mut client) = start(bug).await;
    client.put("x", "old").await.unwrap();
    sim::partition(&a, &b);
    sim::partition(&a, &c);
    wait_for_leader(&mut client, 1).await;
    client.put("x", "new").await.unwrap();
    expect_new(&mut client).await;
    sim::heal(&a, &b);
    sim::heal(&a, &c);
    expect_new(&mut client).await;
}
