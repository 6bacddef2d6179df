//! Putting a run into words, which is done only for the one that is reported.

use std::time::Duration;

use super::Run;
use crate::report::{MachineName, Origin};

/// Whether a story names a panic's place, which starts with its file. Where microtick itself fails a
/// run, as for a time limit, tells the reader nothing.
pub(in crate::explore) fn is_worth_naming(place: &str) -> bool {
    let sources = &file!()[..file!().len() - "explore/run/story.rs".len()];
    !place.starts_with(sources)
}

/// Something that happened in a run.
#[derive(Clone)]
pub(in crate::explore) struct Line {
    pub(in crate::explore) is_deviation: bool,
    #[allow(dead_code, reason = "only a simulation has requests")]
    pub(in crate::explore) is_request: bool,
    pub(in crate::explore) text: String,
}

#[derive(Default)]
pub(in crate::explore) struct Story {
    pub(in crate::explore) lines: Vec<Line>,
    /// When, and in what, the run failed.
    pub(in crate::explore) ending: Option<String>,
    /// Where an isolated run last panicked, which the search's own hook cannot see.
    pub(in crate::explore) panic_location: Option<String>,
    /// What is running, and on which machine.
    pub(in crate::explore) running: Option<String>,
}

impl Story {
    /// Notes the code that starts to run, or with `None`, that it has returned.
    pub(super) fn start(&mut self, origin: Option<Origin>, machine: Option<MachineName>) {
        let machine = machine.map_or(String::new(), |name| format!(" on {}", name.0));
        self.running = origin.map(|origin| format!("{origin}{machine}"));
    }
}

impl Run {
    /// Tells of a deviation. Unless `by` is empty, the line ends with it and the running code's name.
    #[cold]
    pub(in crate::explore) fn tell_deviation(&self, by: &str, text: impl FnOnce() -> String) {
        self.add_line(true, by, text);
    }

    /// Tells what the test has done to its machines.
    #[cfg(all(feature = "sim", not(loom)))]
    pub(in crate::explore) fn tell(&self, text: impl FnOnce() -> String) {
        self.add_line(false, "", text);
    }

    /// Tells of a write that begins an HTTP/1 request. tokio's tasks have no names, so the latest few
    /// requests are what shows a reader where the program was.
    #[cfg(all(feature = "sim", not(loom)))]
    #[cold]
    pub(in crate::explore) fn tell_request(&self, packet: &microtick_io::sim::Packet<'_>) {
        const MOST_REQUESTS: usize = 6;
        const LONGEST: usize = 80;
        let first_line = packet.bytes.split(|&it| it == b'\r').next();
        let request = first_line.and_then(|it| it.strip_suffix(b" HTTP/1.1"));
        let (Some(story), Some(request)) = (&self.story, request) else {
            return;
        };
        let (now, request) = (
            Duration::from_nanos(self.now()),
            request[..request.len().min(LONGEST)].escape_ascii(),
        );
        let (from, to) = (self.name_of(packet.from), self.name_of(packet.to));
        let lines = &mut story.borrow_mut().lines;
        if lines.iter().filter(|it| it.is_request).count() == MOST_REQUESTS {
            lines.remove(
                lines
                    .iter()
                    .position(|it| it.is_request)
                    .expect("there are some"),
            );
        }
        let text = format!("at {now:?}, {from} asked {to} \"{request}\"");
        lines.push(Line {
            is_deviation: false,
            is_request: true,
            text,
        });
    }

    /// Calls `text` only if the run keeps a story.
    fn add_line(&self, is_deviation: bool, by: &str, text: impl FnOnce() -> String) {
        self.add_to_story(is_deviation, by, text);
        #[cfg(all(feature = "sim", not(loom)))]
        if let Some(process) = self
            .limits
            .process
            .filter(|_| is_deviation || self.story.is_some())
        {
            let story = self.story.as_ref().map(|it| it.borrow());
            process.note_line(
                &self.choices.borrow().taken,
                story.as_ref().and_then(|it| it.lines.last()),
            );
        }
    }

    fn add_to_story(&self, is_deviation: bool, by: &str, text: impl FnOnce() -> String) {
        let Some(story) = &self.story else { return };
        let (mut text, story) = (text(), &mut *story.borrow_mut());
        #[cfg(feature = "trace")]
        if let Some(recorder) = &*self.recorder.borrow() {
            recorder.mark(&text, is_deviation);
        }
        if let Some(actor) = story.running.as_ref().filter(|_| !by.is_empty()) {
            text = format!("{text} ({by} {actor})");
        }
        let text = format!("at {:?}, {text}", Duration::from_nanos(self.now()));
        story.lines.push(Line {
            is_deviation,
            is_request: false,
            text,
        });
    }

    /// Notes in what the run has failed at the time `at`, unless it had failed before.
    pub(super) fn tell_ending(&self, at: u64) {
        let Some(story) = &self.story else { return };
        #[cfg(feature = "trace")]
        if let Some(recorder) = &*self.recorder.borrow() {
            recorder.note_failure();
        }
        let (now, story) = (Duration::from_nanos(at), &mut *story.borrow_mut());
        story.ending.get_or_insert(match &story.running {
            Some(actor) => format!("at {now:?}, in {actor}"),
            None => format!("at {now:?}"),
        });
    }
}
