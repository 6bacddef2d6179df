use axum::Router;
use microtick::sim;
use shop::{Bug, bank, customer};

sim::intercept_libc!(); // Once in each test binary.

const BUG: Option<Bug> = None;

async fn serve(app: Router) {
    let listener = tokio::net::TcpListener::bind("0.0.0.0:80").await.unwrap();
    axum::serve(listener, app).await.unwrap();
}

#[microtick::test(simulate, tokio, exhaustive = 1)]
async fn a_ticket_is_charged_once() {
    let ledger = bank::Ledger::default();
    let kept = ledger.clone();
    sim::machine("bank", move || serve(bank::router(kept.clone(), BUG)));
    sim::machine("shop", || serve(shop::shop::router(1, "http://bank", BUG)));

    customer::buy("http://shop", "first").await;
    assert!(ledger.lock().unwrap().len() <= 1, "it was charged twice");
}
