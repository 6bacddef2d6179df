//! `explore`: what it finds, what it never bends, and how it reports.

mod finding;
mod guarantees;
mod reporting;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::panic::{self, AssertUnwindSafe};

/// Every value that `test` gives in `runs` runs, in order.
fn outcomes<T: Ord>(runs: u64, test: impl AsyncFn() -> T) -> Vec<T> {
    let seen = RefCell::new(BTreeSet::new());
    microtick::explore(runs, || async {
        let outcome = test().await;
        seen.borrow_mut().insert(outcome);
    });
    seen.take().into_iter().collect()
}

/// The message with which `search` fails.
#[track_caller]
fn failure(search: impl FnOnce()) -> String {
    let payload = panic::catch_unwind(AssertUnwindSafe(search)).expect_err("nothing was found");
    match payload.downcast::<String>() {
        Ok(message) => *message,
        Err(payload) => payload.downcast::<&str>().expect("it is text").to_string(),
    }
}
