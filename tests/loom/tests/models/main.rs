//! Users' loom models, against the public API. They need `--cfg loom`: run `.ci/loom`.

#![cfg(loom)]

mod browser;
mod channels;
mod failures;
mod futures_channels;
mod loops;
mod oneshot;
mod promises;
mod scopes;
mod sockets;
mod threads;
mod timers;
mod wakes;
#[path = "../../../tests/life/ways.rs"]
mod ways;

// The models in `docs/testing.md`.
include!(concat!(env!("OUT_DIR"), "/manual.rs"));

use std::collections::BTreeSet;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex};
use std::time::Duration;

const SECOND: Duration = Duration::from_secs(1);

/// Every value that `model` returns in some run, in order.
fn outcomes<T: Ord + Send + 'static>(model: impl Fn() -> T + Send + Sync + 'static) -> Vec<T> {
    let seen = Arc::new(Mutex::new(BTreeSet::new()));
    let noted = seen.clone();
    loom::model(move || {
        let outcome = model();
        noted.lock().unwrap().insert(outcome);
    });
    std::mem::take(&mut *seen.lock().unwrap())
        .into_iter()
        .collect()
}

/// Checks that `model` fails with an ordinary panic whose message contains `expected`.
#[track_caller]
fn assert_fails(expected: &str, model: impl Fn() + Send + Sync + 'static) {
    let result = panic::catch_unwind(AssertUnwindSafe(|| loom::model(model)));
    let payload = result.expect_err("the model passed");
    let message = (payload.downcast_ref::<String>().map(String::as_str))
        .or_else(|| payload.downcast_ref::<&str>().copied())
        .expect("the panic has a message");
    assert!(message.contains(expected), "it failed with: {message}");
}
