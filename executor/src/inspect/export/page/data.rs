//! The JSON that `js/model.js` reads. Rows are arrays, and share their labels, to keep it small.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use serde_json::{Value, json};

use crate::inspect::export::{name_of_ending, name_of_via};
use crate::inspect::recording::{Failure, SocketCall};
use crate::inspect::run::Timestamp;
use crate::inspect::tasks::Task;
use crate::inspect::{Cause, Mark, Recording, Run};
use crate::report::Origin;
use crate::scheduler::Priority;

pub(super) fn write(recording: &Recording, out: &mut impl Write) -> io::Result<()> {
    let about = json!({
        "isVirtual": recording.is_virtual,
        "dropped": recording.dropped,
        "wholeAfter": pair(recording.whole_after),
        "end": pair(Some(recording.end)),
    });
    write!(out, r#"{{"about":{about}"#)?;

    let runs = recording.runs.iter().chain(&recording.unstarted);
    let mut labels = HashMap::new();
    let rows = runs.clone().map(|run| {
        let next = labels.len();
        run_row(run, *labels.entry(label(run).to_string()).or_insert(next))
    });
    write_array(out, "runs", rows)?;
    let labels = BTreeMap::from_iter(labels.into_iter().map(|(label, number)| (number, label)));
    write_array(out, "labels", labels.values())?;

    let names = BTreeMap::from_iter(runs.filter_map(|run| Some((run.task?, run.task_name()?))));
    write_array(out, "names", names.iter().map(|entry| json!(entry)))?;
    let survivors = recording.survivors.iter().filter_map(survivor_row);
    write_array(out, "survivors", survivors)?;
    write_array(out, "marks", recording.marks.iter().map(mark_row))?;
    write_array(out, "calls", recording.calls.iter().map(call_row))?;
    write_array(out, "failures", failure_row(&recording.failure).into_iter())?;
    out.write_all(b"}")
}

/// Writes a field whose `items` are JSON, inside a `script` element.
///
/// Whatever could end that element, or change how it is parsed, starts with `<`. JSON has that only
/// in strings, where an escape can stand for it.
fn write_array(
    out: &mut impl Write,
    key: &str,
    items: impl Iterator<Item = impl ToString>,
) -> io::Result<()> {
    write!(out, r#","{key}":["#)?;
    for (index, item) in items.enumerate() {
        let comma = if index > 0 { "," } else { "" };
        write!(out, "{comma}{}", item.to_string().replace('<', r"\u003c"))?;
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

fn survivor_row(task: &Task) -> Option<Value> {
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

fn call_row(call: &SocketCall) -> Value {
    let socket = json!([
        call.usage,
        call.connection,
        call.port,
        call.peer,
        call.peer_port
    ]);
    let data = json!([
        call.length,
        call.bytes.len(),
        call.bytes.escape_ascii().to_string()
    ]);
    json!([
        pair(Some(call.began)),
        call.ended.step,
        call.run.map(|id| id.0),
        call.verb,
        call.descriptor,
        call.accepted,
        socket,
        data,
        call.error.map(|kind| kind.to_string()),
        call.is_unwinding,
        call.sources,
    ])
}

fn failure_row(failure: &Failure) -> Option<Value> {
    let (moment, run) = failure.moment.unzip();
    Some(json!({
        "message": failure.message.as_ref()?,
        "location": failure.location,
        "moment": pair(moment),
        "run": run.flatten().map(|id| id.0),
    }))
}

fn pair(moment: Option<Timestamp>) -> Option<[u64; 2]> {
    moment.map(|moment| [moment.step.get(), moment.nanos])
}

/// What many runs have in common. That leaves out the task's name, which may be new each time.
fn label(run: &Run) -> Value {
    json!({
        "kind": run.kind.name(),
        "queue": run.queue.to_string(),
        // 0 for the highest priority.
        "rank": Priority::UserBlocking as usize - run.priority as usize,
        "isTask": matches!(run.origin, Origin::Task(_)),
        "location": run.location().map(ToString::to_string),
        "descriptor": run.descriptor,
        "machine": run.machine(),
        "via": run.via.map(name_of_via),
        "ending": run.ending.map(name_of_ending),
    })
}
