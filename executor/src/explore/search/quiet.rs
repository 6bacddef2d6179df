//! Keeping the panics of runs that are made again off the screen, where they would bury the story,
//! and learning where they came from.

use std::cell::RefCell;
use std::panic;
use std::sync::Once;

use crate::explore::run::is_worth_naming;

struct Watch {
    is_quiet: bool,
    /// Where the thread last panicked.
    location: Option<String>,
}

thread_local! {
    static WATCH: RefCell<Option<Watch>> = const { RefCell::new(None) };
}

/// Also returns where `f` last panicked. The process's panic hook goes on seeing all other panics.
pub(super) fn quietly<R>(f: impl FnOnce() -> R) -> (R, Option<String>) {
    watch(true, f)
}

/// As [`quietly`], but shows the panics, with the backtrace that a replay is often made for.
pub(super) fn aloud<R>(f: impl FnOnce() -> R) -> (R, Option<String>) {
    watch(false, f)
}

fn watch<R>(is_quiet: bool, f: impl FnOnce() -> R) -> (R, Option<String>) {
    static WRAP_HOOK: Once = Once::new();
    // The hook cannot be changed during a panic.
    if !std::thread::panicking() {
        WRAP_HOOK.call_once(|| {
            let hook = panic::take_hook();
            panic::set_hook(Box::new(move |info| {
                let note = |watch: &RefCell<Option<Watch>>| {
                    let location = info.location().filter(|it| is_worth_naming(it.file()));
                    watch.borrow_mut().as_mut().map(|watch| {
                        watch.location = location.map(ToString::to_string);
                        watch.is_quiet
                    })
                };
                if WATCH.try_with(note) != Ok(Some(true)) {
                    hook(info);
                }
            }));
        });
    }
    let location = None;
    let outer = WATCH.replace(Some(Watch { is_quiet, location }));
    let result = f();
    (result, WATCH.replace(outer).and_then(|it| it.location))
}
