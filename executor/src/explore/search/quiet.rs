//! Keeping the panics of runs that are made again off the screen, where they would bury the story.

use std::cell::RefCell;
use std::panic;
use std::sync::Once;

thread_local! {
    /// While this thread is quiet, where it last panicked.
    static QUIET: RefCell<Option<Option<String>>> = const { RefCell::new(None) };
}

/// Also returns where `f` last panicked. The process's panic hook goes on seeing all other panics.
pub(super) fn quietly<R>(f: impl FnOnce() -> R) -> (R, Option<String>) {
    static WRAP_HOOK: Once = Once::new();
    // The hook cannot be changed during a panic.
    if !std::thread::panicking() {
        WRAP_HOOK.call_once(|| {
            let hook = panic::take_hook();
            panic::set_hook(Box::new(move |info| {
                let note = |quiet: &RefCell<Option<_>>| {
                    let location = info.location().map(ToString::to_string);
                    quiet.borrow_mut().as_mut().map(|last| *last = location)
                };
                if QUIET.try_with(note) != Ok(Some(())) {
                    hook(info);
                }
            }));
        });
    }
    let outer = QUIET.replace(Some(None));
    let result = f();
    (result, QUIET.replace(outer).flatten())
}
