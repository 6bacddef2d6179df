//! `POST /orders/{customer}` sells a ticket, while there are any.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::post;

use crate::Bug;

pub const PRICE: u64 = 250;
const TIMEOUT: Duration = Duration::from_secs(2);
const TRIES: u32 = 2;

struct Shop {
    tickets: AtomicU32,
    bank: String,
    client: reqwest::Client,
    bug: Option<Bug>,
}

pub fn router(tickets: u32, bank: &str, bug: Option<Bug>) -> Router {
    let shop = Shop {
        tickets: tickets.into(),
        bank: bank.to_owned(),
        client: crate::customer::client(),
        bug,
    };
    Router::new()
        .route("/orders/{customer}", post(order))
        .with_state(Arc::new(shop))
}

async fn order(State(shop): State<Arc<Shop>>, Path(customer): Path<String>) -> StatusCode {
    let take_ticket = || {
        shop.tickets
            .fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1))
    };
    let is_careless = shop.bug == Some(Bug::Oversold);
    if shop.tickets.load(Relaxed) == 0 || (!is_careless && take_ticket().is_err()) {
        return StatusCode::GONE;
    }
    // A charge that has timed out may still arrive, so its ticket stays taken.
    let is_paid = shop.charge(&customer).await;
    if is_careless {
        _ = take_ticket();
    }
    if is_paid {
        StatusCode::OK
    } else {
        StatusCode::BAD_GATEWAY
    }
}

impl Shop {
    async fn charge(&self, customer: &str) -> bool {
        for attempt in 0..TRIES {
            let suffix = if self.bug == Some(Bug::RepeatedCharge) {
                attempt
            } else {
                0
            };
            let request = self
                .client
                .post(format!("{}/charges/{customer}-{suffix}", self.bank));
            if let Ok(reply) = request
                .body(PRICE.to_string())
                .timeout(TIMEOUT)
                .send()
                .await
            {
                return reply.status().is_success();
            }
        }
        false
    }
}
