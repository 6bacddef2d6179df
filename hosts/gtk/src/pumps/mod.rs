//! When to pump.
//!
//! GLib runs only its most urgent ready sources. Pumps at the default priority, one after another,
//! would starve painting under a flood of macrotasks, so an idle source stands between them.
//! Painting that never pauses would starve that in turn, so a timeout stands behind it.
//!
//! Each pump has sources of its own, because GLib never re-enters a source: the main loop of a
//! dialog that was opened during one pump must be able to run the next.

#[cfg_attr(target_os = "linux", path = "descriptor.rs")]
#[cfg_attr(not(target_os = "linux"), path = "helper.rs")]
mod wakes;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use glib::{ControlFlow, MainContext, Priority, Source};

pub(crate) use self::wakes::build;

/// How long a pump may keep input and painting waiting: half a frame at 240 Hz.
const BUDGET: Duration = Duration::from_millis(2);

/// How long a pump waits for the context to fall idle: a little over a frame at 60 Hz.
const PATIENCE: Duration = Duration::from_millis(20);

const SOURCE_NAME: Option<&str> = Some("microtick pump");

/// The sources that lead to the next pump.
pub(crate) struct Pumps {
    context: MainContext,
    /// `None` once detached.
    sources: Mutex<Option<Vec<Source>>>,
}

impl Pumps {
    pub(crate) fn new(context: MainContext) -> Self {
        Self {
            context,
            sources: Mutex::new(Some(Vec::new())),
        }
    }

    pub(crate) fn detach(&self) {
        self.lock()
            .take()
            .iter()
            .flatten()
            .for_each(Source::destroy);
    }

    /// Calls `f` once the context is idle, or has been busy for too long.
    fn when_idle(self: &Arc<Self>, f: impl Fn(&Arc<Self>) + Clone + Send + 'static) {
        let this = Arc::clone(self);
        let run = move || {
            this.replace_sources([]);
            f(&this);
            ControlFlow::Break
        };
        self.replace_sources([
            glib::timeout_source_new(PATIENCE, SOURCE_NAME, Priority::DEFAULT, run.clone()),
            glib::idle_source_new(SOURCE_NAME, Priority::DEFAULT_IDLE, run),
        ]);
    }

    fn replace_sources(&self, new: impl IntoIterator<Item = Source>) {
        if let Some(sources) = &mut *self.lock() {
            sources.drain(..).for_each(|source| source.destroy());
            sources.extend(new);
            for source in sources {
                source.attach(Some(&self.context));
            }
        }
    }

    fn lock(&self) -> MutexGuard<'_, Option<Vec<Source>>> {
        self.sources.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
