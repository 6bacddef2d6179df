//! What a chooser needs in order to take over from the clock and the pool, and to drop work.

use std::panic::Location;
use std::time::Duration;
use std::{io, mem};

use super::{Callback, CallbackQueue, Loop, Settings};

/// A blocking job that has no thread yet.
pub(crate) struct BlockingJob {
    pub(crate) location: &'static Location<'static>,
    /// It cannot begin until some earlier job has ended.
    pub(crate) is_gated: bool,
    /// Gives it to the pool. The argument is dropped once the job has posted its end.
    pub(crate) start: Box<dyn FnOnce(Guard) -> io::Result<()>>,
}

type Guard = Box<dyn Send>;

pub(crate) trait JobKeeper {
    /// Takes a job, to start it later or to drop it.
    fn keep(&self, job: BlockingJob);
}

impl Loop {
    /// Whether the chooser has done this wait's work.
    #[inline]
    pub(super) fn has_chooser_passed_time(&self) -> bool {
        self.chooser()
            .is_some_and(|chooser| chooser.pass_time(self))
    }

    /// Reports nothing that depends on the real time.
    pub(crate) fn ignore_real_time(&self) {
        self.settings.set(Settings {
            starvation_limit: Duration::MAX,
            long_turn: Duration::MAX,
            ..self.settings.get()
        });
    }

    /// Takes the callback at `place` in a queue, and leaves one there that does nothing.
    pub(crate) fn disarm_callback(&self, queue: CallbackQueue, place: usize) -> Option<Callback> {
        match queue {
            CallbackQueue::Posts => self.disarm_post(place),
            _ => {
                let mut queue = self.microtasks.queue(queue).borrow_mut();
                let callback = queue.get_mut(place)?;
                Some(mem::replace(
                    callback,
                    Callback::new(callback.location, || {}),
                ))
            }
        }
    }
}
