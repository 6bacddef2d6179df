//! Whether the loop wants to hear of timers and sources as they come and go.
//!
//! Only a host, a guest, an observer or a search does. Asking here spares the rest a virtual call.

use std::cell::Cell;

crate::per_thread! {
    static IS_ANY_ACTIVE: Cell<bool> = Cell::new(false);
}

/// Whether any seam of this thread's loop hears of new and cancelled work.
#[inline]
pub fn is_any_active() -> bool {
    IS_ANY_ACTIVE.with(Cell::get)
}

/// For the loop, whenever that changes.
#[inline]
pub fn set_any_active(is_any_active: bool) {
    IS_ANY_ACTIVE.with(|it| it.set(is_any_active));
}
