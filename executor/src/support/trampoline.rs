//! Turning calls that would nest without limit into a loop.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::mem::ManuallyDrop;

type Call = Box<dyn FnOnce()>;

microtick_common::per_thread! {
    // `Some` during a call. It has no destructor, so it works while other locals are destroyed.
    static WAITING: ManuallyDrop<RefCell<Option<VecDeque<Call>>>> =
        ManuallyDrop::new(RefCell::new(None));
}

/// Calls `f` now, or from inside another such call, once that has returned. It must not unwind.
pub(crate) fn call(f: impl FnOnce() + 'static) {
    let outermost = WAITING.with(|waiting| match &mut *waiting.borrow_mut() {
        Some(waiting) => {
            waiting.push_back(Box::new(f));
            None
        }
        idle => {
            *idle = Some(VecDeque::new());
            Some(f)
        }
    });
    if let Some(f) = outermost {
        f();
        finish();
    }
}

/// Makes the calls that are waiting, and then runs `f` as if no call were under way.
pub(crate) fn outside<R>(f: impl FnOnce() -> R) -> R {
    let was_inside = finish();
    let _restore = super::OnDrop(|| {
        if was_inside {
            WAITING.with(|waiting| waiting.replace(Some(VecDeque::new())));
        }
    });
    f()
}

/// Says whether a call was under way.
fn finish() -> bool {
    while let Some(next) = WAITING.with(|waiting| waiting.borrow_mut().as_mut()?.pop_front()) {
        next();
    }
    WAITING.with(|waiting| waiting.take()).is_some()
}
