//! The shop's client.

/// It goes straight to the services, whatever proxy the environment names.
pub fn client() -> reqwest::Client {
    reqwest::Client::builder()
        .no_proxy()
        .build()
        .expect("it needs no certificates")
}

/// Says whether `name` has got a ticket.
pub async fn buy(shop: &str, name: &str) -> bool {
    let reply = client().post(format!("{shop}/orders/{name}")).send().await;
    reply.is_ok_and(|it| it.status().is_success())
}
