//! Keeping users' text to a bounded length.

use std::fmt::{self, Write};
use std::sync::Arc;

use crate::scheduler::Origin;
use crate::task::TaskInfo;

/// How many bytes of a mark or a name are kept.
const LONGEST: usize = 1024;

/// Formats `text`, and stops with an ellipsis at the limit.
pub(super) fn clip(text: impl fmt::Display) -> String {
    let mut clipped = Clipped::default();
    // The error only says that the limit was reached, or that `text` had no more to give.
    _ = write!(clipped, "{text}");
    clipped.text
}

/// A recording outlives tasks, so it must not keep their long names alive.
pub(super) fn clip_name(origin: Origin) -> Origin {
    match &origin {
        Origin::Task(task) => match task.name().filter(|name| name.len() > LONGEST) {
            Some(name) => Origin::Task(TaskInfo::new(Some(Arc::from(clip(name))), task.location())),
            None => origin,
        },
        _ => origin,
    }
}

#[derive(Default)]
struct Clipped {
    text: String,
    is_full: bool,
}

impl Write for Clipped {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        if self.is_full {
            return Err(fmt::Error);
        }
        let room = LONGEST - self.text.len();
        if piece.len() <= room {
            self.text.push_str(piece);
            return Ok(());
        }
        let fits = (0..=room).rfind(|&end| piece.is_char_boundary(end));
        self.text.extend([&piece[..fits.unwrap_or(0)], "…"]);
        self.is_full = true;
        Err(fmt::Error)
    }
}
