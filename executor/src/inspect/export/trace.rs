//! Trace Event JSON, which Perfetto reads.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use super::{name_of_ending, name_of_via};
use crate::inspect::run::Timestamp;
use crate::inspect::{Cause, Mark, Queue, Recording, Run, RunId};
use crate::report::Origin;
use crate::scheduler::Priority;

/// Raised when a reader of an earlier version would misread a file. Added keys do not raise it.
const FORMAT_VERSION: u32 = 1;

/// Viewers nest slices and attach arrows by time alone, so steps are kept this many nanoseconds
/// apart: enough to survive a reader's rounding of microseconds.
const SPACING: u64 = 8;
/// How far a turn reaches beyond its first and last run.
const MARGIN: u64 = 3;

impl Recording {
    /// Writes Trace Event JSON, for [Perfetto](https://ui.perfetto.dev). It needs the feature
    /// `trace`.
    ///
    /// Each turn is a slice that holds its `macrotask` and `microtask` slices. An arrow leads to
    /// each from its cause. The manual's `docs/inspecting.md` gives the format. `out` need not be
    /// buffered.
    ///
    /// # Errors
    ///
    /// If `out` fails.
    pub fn write_trace(&self, out: impl Write) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        let about = json!({
            "format": "microtick-trace",
            "version": FORMAT_VERSION,
            "clock": if self.is_virtual { "virtual" } else { "real" },
            "dropped": self.dropped,
        });
        write!(
            out,
            r#"{{"otherData":{about},"displayTimeUnit":"ns","traceEvents":["#
        )?;
        let mut separator = "\n";
        let mut write = |mut event: Value| {
            (event["pid"], event["tid"]) = (1.into(), 1.into());
            out.write_all(std::mem::replace(&mut separator, ",\n").as_bytes())?;
            io::Result::Ok(serde_json::to_writer(&mut out, &event)?)
        };
        for (key, name) in [("process_name", "microtick"), ("thread_name", "event loop")] {
            write(json!({"ph": "M", "name": key, "args": {"name": name}}))?;
        }
        let mut trace = Trace::new(self);
        for run in &self.runs {
            let slices = trace
                .turn_opened_by(run)
                .into_iter()
                .chain(trace.slice(run));
            let arrow = trace.arrow_to(run).into_iter().flatten();
            slices.chain(arrow).try_for_each(&mut write)?;
        }
        for mark in &self.marks {
            write(trace.mark(mark))?;
        }
        out.write_all(b"\n]}\n")?;
        out.flush()
    }
}

struct Trace<'a> {
    recording: &'a Recording,
    /// The time at which each moment is drawn.
    spaced: HashMap<Timestamp, u64>,
    /// The end of each turn that is yet to be written, by its first run.
    turn_ends: HashMap<RunId, Timestamp>,
}

impl<'a> Trace<'a> {
    fn new(recording: &'a Recording) -> Self {
        let runs = recording.runs.iter();
        let of_runs = runs.clone().flat_map(|run| [run.started, run.ended]);
        let of_marks = recording.marks.iter().map(|mark| mark.moment);
        let moments = BTreeSet::from_iter(of_runs.flatten().chain(of_marks));
        let turn_ends = runs.filter_map(|run| Some((run.turn?.first, run.ended?)));
        let mut last = 0_u64;
        let spaced = moments.into_iter().map(|moment| {
            last = moment.nanos.max(last.saturating_add(SPACING));
            (moment, last)
        });
        Self {
            recording,
            spaced: spaced.collect(),
            turn_ends: turn_ends.collect(),
        }
    }

    fn mark(&self, mark: &Mark) -> Value {
        let at = micros(self.spaced[&mark.moment]);
        let mut event = json!({"ph": "i", "s": "t", "cat": "mark", "name": mark.text(), "ts": at});
        if mark.is_deviation {
            event["args"] = json!({"deviation": true});
        }
        event
    }

    fn turn_opened_by(&mut self, run: &Run) -> Option<Value> {
        let end = self.turn_ends.remove(&run.turn?.first)?;
        let start = self.spaced[&run.started?] - MARGIN;
        let end = self.spaced[&end].saturating_add(MARGIN);
        Some(json!({
            "ph": "X",
            "cat": "turn",
            "name": if run.turn().is_some() { "turn" } else { "checkpoint" },
            "ts": micros(start),
            "dur": micros(end - start),
            "args": {"turn": run.turn()},
        }))
    }

    fn slice(&self, run: &Run) -> Option<Value> {
        let (start, end) = (self.spaced[&run.started?], self.spaced[&run.ended?]);
        let is_macrotask = run.queue == Queue::Macrotask;
        let priority = match run.priority {
            Priority::UserBlocking => "user-blocking",
            Priority::UserVisible => "user-visible",
            Priority::Background => "background",
        };
        let cause = match run.cause {
            Cause::Run(id) => json!(id.0),
            Cause::OtherThread => json!("other thread"),
            Cause::Outside => json!("outside"),
        };
        let nanos = |duration: Duration| duration.as_nanos() as u64;
        let mut args = json!({
            "id": run.id.0,
            "kind": run.kind.name(),
            "task": run.task_name(),
            "task_id": run.task,
            "location": run.location().map(ToString::to_string),
            "cause": cause,
            "via": run.via.map(name_of_via),
            "ending": run.ending.map(name_of_ending),
            "turn": run.turn(),
            "priority": is_macrotask.then_some(priority),
            "tokio_tasks": match run.origin {
                Origin::Tokio { live } => Some(live),
                _ => None,
            },
            "descriptor": run.descriptor,
            "machine": run.machine(),
            "started_ns": nanos(run.started()),
            "waited_ns": nanos(run.waited()),
            "ran_ns": nanos(run.ran()),
        });
        args.as_object_mut()?.retain(|_, value| !value.is_null());
        Some(json!({
            "ph": "X",
            "cat": if is_macrotask { "macrotask" } else { "microtask" },
            "name": title(run),
            "ts": micros(start),
            "dur": micros(end - start),
            "args": args,
        }))
    }

    /// Perfetto joins each end to the slice or mark that began last before it. So both lie just
    /// inside the start of their slices, ahead of any mark.
    fn arrow_to(&self, run: &Run) -> Option<[Value; 2]> {
        let Cause::Run(cause) = run.cause else {
            return None;
        };
        let inside = |run: &Run| Some(self.spaced[&run.started?].saturating_add(MARGIN));
        let (from, to) = (inside(self.recording.run(cause)?)?, inside(run)?);
        Some([("s", from), ("f", to)].map(|(phase, at)| {
            json!({
                "ph": phase,
                "bp": "e",
                "cat": "cause",
                "name": "cause",
                "id": run.id.0,
                "ts": micros(at),
            })
        }))
    }
}

fn title(run: &Run) -> String {
    match (run.task_name(), run.location()) {
        (Some(name), _) => format!("{} {name}", run.kind),
        (None, Some(location)) => {
            let file = Path::new(location.file()).file_name().unwrap_or_default();
            format!("{} {}:{}", run.kind, file.display(), location.line())
        }
        (None, None) => run.kind.to_string(),
    }
}

fn micros(nanos: u64) -> f64 {
    nanos as f64 / 1000.0
}
