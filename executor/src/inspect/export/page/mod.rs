//! One HTML page that steps through a recording.

use std::collections::HashMap;
use std::io::{self, BufWriter, Write};

use serde_json::{Value, json};

use super::{name_of_ending, name_of_via};
use crate::inspect::run::Moment;
use crate::inspect::tasks::{Ending, Survivor};
use crate::inspect::{Cause, Recording, Run};
use crate::scheduler::{Origin, Priority, Via};

const HEAD: &str = concat!(
    include_str!("page.html"),
    "<style>\n",
    include_str!("page.css"),
    "</style>\n<script type=\"application/json\" id=\"recording\">",
);
const TAIL: &str = concat!(
    "</script>\n<script type=\"module\">\n",
    include_str!("model.js"),
    include_str!("words.js"),
    include_str!("timeline.js"),
    include_str!("stepper.js"),
    "</script>\n",
);

impl Recording {
    /// Writes one HTML page with a timeline of turns, and a stepper that shows what runs and what
    /// waits at each step. It needs the feature `trace`.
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
        self.write_data(&mut ScriptSafe(&mut out))?;
        out.write_all(TAIL.as_bytes())?;
        out.flush()
    }

    /// What `model.js` reads. Rows are arrays, and share their labels, to keep the page small.
    fn write_data(&self, out: &mut impl Write) -> io::Result<()> {
        let about = json!({
            "isVirtual": self.is_virtual,
            "dropped": self.dropped,
            "wholeAfter": pair(self.whole_after),
            "end": pair(Some(self.end)),
        });
        write!(out, r#"{{"about":{about},"runs":"#)?;
        let mut labels = Labels::default();
        let runs = self.runs.iter().chain(&self.unstarted);
        write_array(out, runs.map(|run| row(run, labels.number(run))))?;
        out.write_all(br#","labels":"#)?;
        write_array(out, labels.rows.into_iter())?;
        out.write_all(br#","survivors":"#)?;
        write_array(out, self.survivors.iter().filter_map(survivor))?;
        out.write_all(br#","marks":"#)?;
        let marks = self.marks.iter();
        let marks = marks.map(|m| {
            json!([
                m.text(),
                pair(Some(m.moment)),
                m.run.map(|id| id.0),
                m.is_deviation
            ])
        });
        write_array(out, marks)?;
        out.write_all(b"}")
    }
}

fn row(run: &Run, label: usize) -> Value {
    let cause = match run.cause {
        Cause::Run(id) => json!(id.0),
        Cause::Outside => json!(0),
        Cause::OtherThread => json!(-1),
    };
    let [requested, queued, started, ended] =
        [run.requested, run.queued, run.started, run.ended].map(pair);
    let turn = run.turn.map(|turn| (turn.first.0, turn.number));
    let (id, task, ready) = (run.id.0, run.task, run.ready_nanos);
    json!([
        id, label, task, cause, turn, ready, requested, queued, started, ended
    ])
}

fn survivor(task: &Survivor) -> Option<Value> {
    let Origin::Task(info) = &task.origin else {
        return None;
    };
    Some(json!({
        "number": task.number,
        "name": info.name(),
        "location": info.location().to_string(),
        "waits": Vec::from_iter(task.waits.iter().copied().map(name_of_via)),
        "joins": task.joins,
    }))
}

fn pair(moment: Option<Moment>) -> Option<[u64; 2]> {
    moment.map(|moment| [moment.step.get(), moment.nanos])
}

/// A run's kind, queue, rank of priority, origin, descriptor, machine, `via` and ending.
type Label<'a> = (
    &'static str,
    &'static str,
    usize,
    &'a Origin,
    Option<u64>,
    Option<&'a str>,
    Option<Via>,
    Option<Ending>,
);

#[derive(Default)]
struct Labels<'a> {
    numbers: HashMap<Label<'a>, usize>,
    rows: Vec<Value>,
}

impl<'a> Labels<'a> {
    fn number(&mut self, run: &'a Run) -> usize {
        let (kind, queue) = (run.kind.name(), run.queue.name());
        let rank = Priority::UserBlocking as usize - run.priority as usize;
        let label = (
            kind,
            queue,
            rank,
            &run.origin,
            run.descriptor,
            run.machine(),
            run.via,
            run.ending,
        );
        *self.numbers.entry(label).or_insert_with(|| {
            self.rows.push(json!({
                "kind": kind,
                "queue": queue,
                "rank": rank,
                "isTask": matches!(run.origin, Origin::Task(_)),
                "name": run.task_name(),
                "location": run.location().map(ToString::to_string),
                "descriptor": run.descriptor,
                "machine": run.machine(),
                "via": run.via.map(name_of_via),
                "ending": run.ending.map(name_of_ending),
            }));
            self.rows.len() - 1
        })
    }
}

fn write_array(out: &mut impl Write, items: impl Iterator<Item = Value>) -> io::Result<()> {
    out.write_all(b"[")?;
    for (place, item) in items.enumerate() {
        if place > 0 {
            out.write_all(b",")?;
        }
        serde_json::to_writer(&mut *out, &item)?;
    }
    out.write_all(b"]")
}

/// Writes JSON inside a `script` element. Whatever could end that element, or change how it is
/// parsed, starts with `<`, which JSON has only in strings, where an escape can stand for it.
struct ScriptSafe<W>(W);

impl<W: Write> Write for ScriptSafe<W> {
    fn write(&mut self, json: &[u8]) -> io::Result<usize> {
        for (place, piece) in json.split(|&byte| byte == b'<').enumerate() {
            if place > 0 {
                self.0.write_all(br"\u003c")?;
            }
            self.0.write_all(piece)?;
        }
        Ok(json.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
