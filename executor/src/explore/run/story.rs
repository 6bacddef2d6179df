//! Putting a run into words, which is done only for the one that is reported.

use std::cell::RefCell;
use std::time::Duration;

use super::Run;
use crate::scheduler::Origin;

/// Something that happened in a run.
pub(in crate::explore) struct Line {
    pub(in crate::explore) is_deviation: bool,
    pub(in crate::explore) text: String,
}

#[derive(Default)]
pub(in crate::explore) struct Story {
    pub(in crate::explore) lines: Vec<Line>,
    /// When, and in what, the run failed.
    pub(in crate::explore) ending: Option<String>,
    /// What is running.
    pub(super) origin: Option<Origin>,
}

impl Run {
    /// `by` leads to the code that is running, unless it is empty.
    #[inline]
    pub(in crate::explore) fn tell_deviation(&self, by: &str, text: impl FnOnce() -> String) {
        if self.story.is_some() {
            self.add_line(true, by, text());
        }
    }

    /// For what the test does to its machines.
    #[cfg(all(feature = "sim", not(loom)))]
    pub(in crate::explore) fn tell(&self, text: impl FnOnce() -> String) {
        if self.story.is_some() {
            self.add_line(false, "", text());
        }
    }

    #[cold]
    fn add_line(&self, is_deviation: bool, by: &str, mut text: String) {
        #[cfg(feature = "trace")]
        if let Some(recorder) = &*self.recorder.borrow() {
            recorder.mark(&text, is_deviation);
        }
        if let Some(actor) = self.describe_actor().filter(|_| !by.is_empty()) {
            text = format!("{text} ({by} {actor})");
        }
        let text = format!("at {:?}, {text}", Duration::from_nanos(self.now()));
        if let Some(story) = &self.story {
            story.borrow_mut().lines.push(Line { is_deviation, text });
        }
    }

    fn describe_actor(&self) -> Option<String> {
        let origin = self.story.as_ref()?.borrow().origin.clone()?;
        Some(format!("{origin}{}", self.on_machine(self.actor().life)))
    }

    /// Call it when code starts to run, and only if there is a story.
    pub(super) fn tell_start(&self, story: &RefCell<Story>, origin: Option<Origin>) {
        story.borrow_mut().origin = origin;
    }

    /// Call it when the run fails.
    pub(super) fn tell_ending(&self) {
        let actor = self.describe_actor();
        if let Some(story) = &self.story {
            story.borrow_mut().ending.get_or_insert_with(|| {
                let actor = actor.map_or(String::new(), |actor| format!(", in {actor}"));
                format!("at {:?}{actor}", Duration::from_nanos(self.now()))
            });
        }
    }
}
