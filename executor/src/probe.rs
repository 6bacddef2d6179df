//! The one seam through which the loop can be watched.
//!
//! A wake and a poll pay nothing for it. While a probe is attached, wakes take their slow path and
//! the checkpoint's countdown runs out at every microtask, and the events are sent from there.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use crate::callback::CallbackKey;
use crate::macrotask::Macrotask;
use crate::microtask::Microtask;
use crate::priority::Priority;
use crate::state::Loop;

/// Something that the loop has just done, or with `…Started`, is about to do.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Event {
    MicrotaskQueued(Microtask),
    /// The tasks queued until the next `MicrotaskStarted` were woken by other threads.
    JoiningRemoteWakes,
    MicrotaskStarted(Microtask),
    MicrotaskFinished,
    MacrotaskQueued(Priority, Macrotask),
    /// A frame callback or an idle callback was requested.
    Requested(Macrotask),
    CallbackCancelled(CallbackKey),
    MacrotaskStarted(Macrotask),
    MacrotaskFinished,
    /// Also sent after a checkpoint that followed no macrotask.
    TurnFinished,
}

/// Gets each event with nothing of the loop borrowed.
pub(crate) type Probe = Rc<dyn Fn(&Loop, Event)>;

pub(crate) struct Probes {
    is_attached: Cell<bool>,
    probe: RefCell<Option<Probe>>,
}

impl Probes {
    pub(crate) const fn new() -> Self {
        Self {
            is_attached: Cell::new(false),
            probe: RefCell::new(None),
        }
    }

    #[inline]
    pub(crate) fn is_attached(&self) -> bool {
        self.is_attached.get()
    }
}

impl Loop {
    pub(crate) fn set_probe(&self, probe: Option<Probe>) {
        self.probes.is_attached.set(probe.is_some());
        let _replaced = self.probes.probe.replace(probe);
        self.microtasks.countdown.set(0);
        self.update_fast_path();
    }

    #[inline]
    pub(crate) fn probe(&self, event: impl FnOnce() -> Event) {
        if self.probes.is_attached() {
            self.send_to_probe(event());
        }
    }

    #[cold]
    fn send_to_probe(&self, event: Event) {
        let probe = self.probes.probe.borrow().clone();
        probe.inspect(|probe| probe(self, event));
    }
}
