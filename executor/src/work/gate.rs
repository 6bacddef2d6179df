//! Holding a job back until others have ended, with no thread to wait for them.

use std::sync::{Arc, Mutex};

/// It opens when its last clone is dropped. Each job that has to end first holds one.
#[derive(Clone, Default)]
pub(crate) struct Gate(Arc<OnOpen>);

#[derive(Default)]
struct OnOpen(Mutex<Option<Box<dyn FnOnce() + Send>>>);

impl Gate {
    /// Has the thread that opens the gate call `f`. That is this one, if no other clone is left.
    pub(super) fn then(self, f: impl FnOnce() + Send + 'static) {
        *self.0.0.lock().expect("nothing panics under the lock") = Some(Box::new(f));
    }
}

impl Drop for OnOpen {
    fn drop(&mut self) {
        if let Ok(Some(f)) = self.0.get_mut().map(Option::take) {
            f();
        }
    }
}
