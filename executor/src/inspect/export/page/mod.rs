//! One HTML page that steps through a recording.

mod data;

use std::io::{self, BufWriter, Write};

use crate::inspect::Recording;

const HEAD: &str = concat!(
    include_str!("page.html"),
    "<style>\n",
    include_str!("page.css"),
    "</style>\n<script type=\"application/json\" id=\"recording\">",
);
/// Each comes after those that it imports.
const MODULES: &[&str] = &[
    include_str!("js/format.js"),
    include_str!("js/dom.js"),
    include_str!("js/list.js"),
    include_str!("js/model.js"),
    include_str!("js/tasks.js"),
    include_str!("js/queues.js"),
    include_str!("js/calls.js"),
    include_str!("js/names.js"),
    include_str!("js/waits.js"),
    include_str!("js/story.js"),
    include_str!("js/position.js"),
    include_str!("js/overview.js"),
    include_str!("js/strip.js"),
    include_str!("js/cards.js"),
    include_str!("js/board.js"),
    include_str!("js/find.js"),
    include_str!("js/task-list.js"),
    include_str!("js/task-history.js"),
    include_str!("js/slowest.js"),
    include_str!("js/events.js"),
    include_str!("js/controls.js"),
    include_str!("js/main.js"),
];

impl Recording {
    /// Writes one HTML page with a timeline of turns, a stepper that shows what runs and what
    /// waits at each step, and each task's history. It needs the feature `trace`.
    ///
    /// The page loads nothing from outside. Names and marks stay text, whatever they contain.
    /// `out` need not be buffered.
    ///
    /// # Errors
    ///
    /// If `out` fails.
    pub fn write_page(&self, out: impl Write) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        out.write_all(HEAD.as_bytes())?;
        data::write(self, &mut out)?;
        out.write_all(b"</script>\n<script type=\"module\">\n")?;
        // The page may load nothing, so the modules become one, which needs no imports.
        let lines = MODULES.iter().flat_map(|module| module.lines());
        for line in lines.filter(|line| !line.starts_with("import ")) {
            writeln!(out, "{line}")?;
        }
        out.write_all(b"</script>\n")?;
        out.flush()
    }
}
