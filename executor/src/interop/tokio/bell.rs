//! A waker that stays registered from one sleep to the next, which saves a lock each time.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Wake, Waker};

#[derive(Default)]
pub(super) struct Bell(Arc<Shared>);

#[derive(Default)]
struct Shared {
    /// It is registered, and has not been woken since.
    is_armed: AtomicBool,
    target: Mutex<Option<Waker>>,
}

impl Shared {
    fn target(&self) -> MutexGuard<'_, Option<Waker>> {
        self.target.lock().expect("nothing panics under the lock")
    }
}

impl Wake for Shared {
    fn wake(self: Arc<Self>) {
        // In this order, so that the woken loop cannot find it still armed.
        self.is_armed.store(false, SeqCst);
        let target = self.target().clone();
        target.into_iter().for_each(Waker::wake);
    }
}

impl Bell {
    /// Has the next event wake `target`. `register` stores a waker for that event, or returns `false`
    /// if it has come already, and then so does this.
    #[inline]
    pub(super) fn arm(&self, target: &Waker, register: impl FnOnce(Waker) -> bool) -> bool {
        self.is_armed() || self.arm_again(target, register)
    }

    #[inline(never)]
    fn arm_again(&self, target: &Waker, register: impl FnOnce(Waker) -> bool) -> bool {
        *self.0.target() = Some(target.clone());
        self.0.is_armed.store(true, SeqCst);
        let is_registered = register(self.0.clone().into());
        if !is_registered {
            self.disarm();
        }
        is_registered
    }

    #[inline]
    pub(super) fn is_armed(&self) -> bool {
        self.0.is_armed.load(SeqCst)
    }

    /// Call it if the target may have changed, or another waker may have taken its place.
    pub(super) fn disarm(&self) {
        self.0.is_armed.store(false, SeqCst);
    }
}
