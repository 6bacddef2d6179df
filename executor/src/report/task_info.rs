//! What a task is called, and where it came from.

use std::fmt::{self, Write};
use std::num::NonZeroU64;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// An id that no other task of the process has.
pub(crate) fn next_id() -> NonZeroU64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NonZeroU64::new(NEXT.fetch_add(1, Relaxed)).expect("64 bits do not run out")
}

/// A task's name and spawn location.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TaskInfo {
    name: Option<Arc<str>>,
    location: &'static Location<'static>,
}

impl TaskInfo {
    pub(crate) fn new(name: Option<Arc<str>>, location: &'static Location<'static>) -> Self {
        Self { name, location }
    }

    /// The name given to [`spawn_named`](crate::spawn_named).
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Where the task was spawned.
    pub fn location(&self) -> &'static Location<'static> {
        self.location
    }
}

impl fmt::Display for TaskInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the task ")?;
        if let Some(name) = &self.name {
            // `Debug` would link Unicode's tables, only to escape more.
            f.write_char('"')?;
            name.chars().try_for_each(|c| match c {
                '"' | '\\' | '\0'..='\x1f' | '\x7f'..='\u{9f}' => {
                    c.escape_default().try_for_each(|c| f.write_char(c))
                }
                _ => f.write_char(c),
            })?;
            f.write_str("\" ")?;
        }
        write!(f, "spawned at {}", self.location)
    }
}
