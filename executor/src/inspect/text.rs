//! Keeping users' text to a bounded length.

use std::fmt::{self, Write};

use crate::report::{Origin, TaskInfo};

/// How many bytes of a mark or a name are kept.
const LONGEST: usize = 1024;

/// Formats `text`, and stops with an ellipsis at the limit.
pub(super) fn clip(text: impl fmt::Display) -> String {
    clip_to(LONGEST, text)
}

/// As [`clip`], with a limit of `longest` bytes.
pub(super) fn clip_to(longest: usize, text: impl fmt::Display) -> String {
    let mut start = Start(String::new(), longest);
    // The error only says that the limit was reached, or that `text` had no more to give.
    _ = write!(start, "{text}");
    if start.0.len() > longest {
        start.0.pop();
        start.0.push('…');
    }
    start.0
}

/// A recording outlives tasks, so it must not keep their long names alive.
pub(super) fn clip_name(origin: Origin) -> Origin {
    if let Origin::Task(task) = &origin
        && let Some(name) = task.name().filter(|name| name.len() > LONGEST)
    {
        return Origin::Task(TaskInfo::new(Some(clip(name).into()), task.location()));
    }
    origin
}

/// Takes text up to and including the first character that passes the limit.
struct Start(String, usize);

impl Write for Start {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        for character in piece.chars() {
            if self.0.len() > self.1 {
                return Err(fmt::Error);
            }
            self.0.push(character);
        }
        Ok(())
    }
}
