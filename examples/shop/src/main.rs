//! Runs both services on tokio and loopback, and sends three customers for two tickets.

use std::io;

use axum::Router;
use shop::{bank, customer};
use tokio::net::TcpListener;

async fn serve(router: Router) -> io::Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, router).into_future());
    Ok(url)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> io::Result<()> {
    let bank = serve(bank::router(bank::Ledger::default(), None)).await?;
    let shop = serve(shop::shop::router(2, &bank, None)).await?;
    for name in ["first", "second", "third"] {
        println!(
            "{name}: {}",
            if customer::buy(&shop, name).await {
                "a ticket"
            } else {
                "sold out"
            }
        );
    }
    Ok(())
}
