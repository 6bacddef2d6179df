//! Finding out where a panic was raised, and what it said.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe, Location};
use std::sync::Once;

thread_local! {
    static LATEST_SITE: Cell<Option<(String, u32)>> = const { Cell::new(None) };
}

/// The message with which `f` panics.
#[track_caller]
pub fn panic_message<R>(f: impl FnOnce() -> R) -> String {
    let Err(payload) = panic::catch_unwind(AssertUnwindSafe(f)) else {
        panic!("expected a panic");
    };
    let literal = payload.downcast_ref::<&str>().map(|text| text.to_string());
    literal.unwrap_or_else(|| *payload.downcast().expect("the payload is text"))
}

/// Checks that `f` panics on the line of this call, with a message that has each of `phrases`.
#[track_caller]
pub fn assert_panics_here<R>(phrases: &[&str], f: impl FnOnce() -> R) {
    static NOTE_SITES: Once = Once::new();
    NOTE_SITES.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            let site = info.location().map(|at| (at.file().to_owned(), at.line()));
            _ = LATEST_SITE.try_with(|latest| latest.set(site));
            print(info);
        }));
    });
    let message = panic_message(f);
    let here = Location::caller();
    assert_eq!(LATEST_SITE.take(), Some((here.file().into(), here.line())));
    for phrase in phrases {
        assert!(message.contains(phrase), "no {phrase:?} in {message:?}");
    }
}
