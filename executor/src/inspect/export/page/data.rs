//! The JSON that `js/model.js` reads. Rows are arrays, and share their labels, to keep it small.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};
use std::panic::Location;

use serde_json::{Value, json};

use crate::inspect::export::{name_of_ending, name_of_via};
use crate::inspect::run::Moment;
use crate::inspect::tasks::{Ending, Survivor};
use crate::inspect::{Cause, Mark, Recording, Run};
use crate::scheduler::{Origin, Priority, Via};

pub(super) fn write(recording: &Recording, out: &mut impl Write) -> io::Result<()> {
    let about = json!({
        "isVirtual": recording.is_virtual,
        "dropped": recording.dropped,
        "wholeAfter": pair(recording.whole_after),
        "end": pair(Some(recording.end)),
    });
    write!(out, r#"{{"about":{about}"#)?;

    let runs = recording.runs.iter().chain(&recording.unstarted);
    let mut labels = Labels::default();
    let rows = runs.clone().map(|run| run_row(run, labels.number(run)));
    write_array(out, "runs", rows)?;
    write_array(out, "labels", labels.rows)?;

    let names = BTreeMap::from_iter(runs.filter_map(|run| Some((run.task?, run.task_name()?))));
    write_array(out, "names", names.iter().map(|entry| json!(entry)))?;
    let survivors = recording.survivors.iter().filter_map(survivor_row);
    write_array(out, "survivors", survivors)?;
    write_array(out, "marks", recording.marks.iter().map(mark_row))?;
    out.write_all(b"}")
}

fn write_array(
    out: &mut impl Write,
    key: &str,
    items: impl IntoIterator<Item = Value>,
) -> io::Result<()> {
    write!(out, r#","{key}":["#)?;
    for (place, item) in items.into_iter().enumerate() {
        if place > 0 {
            out.write_all(b",")?;
        }
        serde_json::to_writer(&mut *out, &item)?;
    }
    out.write_all(b"]")
}

fn run_row(run: &Run, label: usize) -> Value {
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

fn survivor_row(task: &Survivor) -> Option<Value> {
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

fn mark_row(mark: &Mark) -> Value {
    let (moment, run) = (pair(Some(mark.moment)), mark.run.map(|id| id.0));
    json!([mark.text(), moment, run, mark.is_deviation])
}

fn pair(moment: Option<Moment>) -> Option<[u64; 2]> {
    moment.map(|moment| [moment.step.get(), moment.nanos])
}

/// What many runs have in common. That leaves out the task's name, which may be new each time.
#[derive(PartialEq, Eq, Hash)]
struct Label<'a> {
    kind: &'static str,
    queue: &'static str,
    /// 0 for the highest priority.
    rank: usize,
    is_task: bool,
    location: Option<&'static Location<'static>>,
    descriptor: Option<u64>,
    machine: Option<&'a str>,
    via: Option<Via>,
    ending: Option<Ending>,
}

impl<'a> Label<'a> {
    fn of(run: &'a Run) -> Self {
        Self {
            kind: run.kind.name(),
            queue: run.queue.name(),
            rank: Priority::UserBlocking as usize - run.priority as usize,
            is_task: matches!(run.origin, Origin::Task(_)),
            location: run.location(),
            descriptor: run.descriptor,
            machine: run.machine(),
            via: run.via,
            ending: run.ending,
        }
    }

    fn row(&self) -> Value {
        json!({
            "kind": self.kind,
            "queue": self.queue,
            "rank": self.rank,
            "isTask": self.is_task,
            "location": self.location.map(ToString::to_string),
            "descriptor": self.descriptor,
            "machine": self.machine,
            "via": self.via.map(name_of_via),
            "ending": self.ending.map(name_of_ending),
        })
    }
}

#[derive(Default)]
struct Labels<'a> {
    numbers: HashMap<Label<'a>, usize>,
    rows: Vec<Value>,
}

impl<'a> Labels<'a> {
    fn number(&mut self, run: &'a Run) -> usize {
        let entry = self.numbers.entry(Label::of(run));
        *entry.or_insert_with_key(|label| {
            self.rows.push(label.row());
            self.rows.len() - 1
        })
    }
}
