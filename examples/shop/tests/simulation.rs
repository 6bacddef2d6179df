//! The services, unchanged, on a simulated network. `cargo test -- --nocapture` shows each bug's story.

use std::time::Duration;

use axum::Router;
use microtick::{Explorer, sim};
use shop::shop::PRICE;
use shop::{Bug, bank, customer};
use tokio::net::TcpListener;
use tokio::time::sleep;

sim::intercept_libc!();

async fn serve(router: Router) {
    let listener = TcpListener::bind("0.0.0.0:80").await.unwrap();
    axum::serve(listener, router).await.unwrap();
}

/// Starts the services with one ticket to sell. The bank's ledger outlasts its crashes.
fn open(bug: Option<Bug>) -> (sim::Machine, bank::Ledger) {
    let ledger = bank::Ledger::default();
    let kept = ledger.clone();
    let bank = sim::machine("bank", move || serve(bank::router(kept.clone(), bug)));
    sim::machine("shop", move || {
        serve(shop::shop::router(1, "http://bank", bug))
    });
    (bank, ledger)
}

/// Waits for what is still on its way, and checks that one ticket has been paid for at most, in full.
async fn audit(ledger: &bank::Ledger, sold: usize) {
    sleep(Duration::from_secs(10)).await;
    let charges = Vec::from_iter(ledger.lock().unwrap().values().copied());
    assert!(sold <= 1, "the ticket was sold twice");
    assert!(charges.len() <= 1, "one ticket was charged twice");
    assert!(
        charges.iter().all(|&it| it == PRICE),
        "the charge was {charges:?}"
    );
    assert!(charges.len() >= sold, "the ticket was never charged");
}

async fn two_customers(bug: Option<Bug>) {
    let (_, ledger) = open(bug);
    let later = async {
        sleep(Duration::from_millis(500)).await;
        customer::buy("http://shop", "second").await
    };
    let (first, second) = tokio::join!(customer::buy("http://shop", "first"), later);
    audit(&ledger, usize::from(first) + usize::from(second)).await;
}

#[track_caller]
fn find(bug: Bug, story_has: [&str; 2]) {
    let failure = Explorer::new()
        .tokio()
        .exhaustive(1)
        .check(|| two_customers(Some(bug)))
        .unwrap_err();
    println!("{bug:?}: {failure}");
    assert_eq!(failure.deviations(), 1);
    assert!(
        story_has
            .iter()
            .all(|part| failure.to_string().contains(part))
    );
}

#[test]
fn a_late_charge_is_repeated() {
    find(
        Bug::RepeatedCharge,
        ["charged twice", "\"POST /charges/first-1\""],
    );
}

#[test]
fn a_slow_bank_lets_the_last_ticket_be_sold_twice() {
    find(Bug::Oversold, ["sold twice", "\"POST /orders/second\""]);
}

#[test]
fn a_request_that_comes_in_pieces_is_charged_in_part() {
    find(
        Bug::PartialAmount,
        ["the charge was [25]", "POST /charges/first-0"],
    );
}

#[test]
fn without_them_a_complete_search_passes() {
    let report = Explorer::new()
        .tokio()
        .exhaustive(1)
        .check(|| two_customers(None))
        .unwrap();
    println!("{report}");
    assert!(report.is_complete());
}

#[microtick::test(simulate, tokio)]
async fn the_bank_may_restart_at_any_moment() {
    let (bank, ledger) = open(None);
    let restart = async {
        sim::any_moment(Duration::from_secs(1)).await;
        bank.restart();
    };
    let (is_sold, ()) = tokio::join!(customer::buy("http://shop", "first"), restart);
    audit(&ledger, is_sold.into()).await;
}
