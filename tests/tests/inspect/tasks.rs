//! Which task a run belongs to, what its wake came through, and how it ended.

use std::future::pending;
use std::pin::pin;

use futures::future::select;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use microtick::Explorer;
use microtick::channel::{bounded, oneshot, unbounded};
use microtick::inspect::{Recorder, Recording};
use microtick::time::sleep;
use microtick::{EventLoop, fs, queue_microtask, sim, spawn_blocking, spawn_named, yield_now};
use microtick_tests::ms;
use serde_json::Value;

use crate::record;
use crate::trace::{events, parse};

/// The kind of each run of the task, with its `via` and its `ending` if it has them.
fn life(recording: &Recording, name: &str) -> Vec<String> {
    let trace = parse(recording);
    let runs = events(&trace, &["macrotask", "microtask"]);
    let args = runs.iter().map(|run| &run["args"]);
    let first = args.clone().find(|args| args["task"] == name).unwrap();
    let own = args.filter(|args| args["task_id"] == first["task_id"]);
    let words = |args: &Value| {
        let words = ["kind", "via", "ending"].map(|key| args[key].as_str());
        Vec::from_iter(words.into_iter().flatten()).join(" ")
    };
    own.map(words).collect()
}

#[test]
fn tasks_of_one_name_and_one_slot_are_told_apart() {
    let trace = parse(&record(|| {
        spawn_named("parent", async {
            for _ in 0..2 {
                spawn_named("twin", yield_now()).await.unwrap();
            }
        });
    }));
    let runs = events(&trace, &["macrotask", "microtask"]);
    let twins = runs.iter().filter(|run| run["args"]["task"] == "twin");
    let ids = Vec::from_iter(twins.map(|run| &run["args"]["task_id"]));
    assert_eq!(ids, [3, 3, 3, 4, 4, 4]);
}

#[test]
fn each_ending_is_named() {
    let event_loop = EventLoop::builder().virtual_time().on_diagnostic(|_| {});
    let event_loop = event_loop.build().unwrap();
    let recorder = Recorder::start();
    event_loop.block_on(async {
        spawn_named("detached", async {});
        spawn_named("detached panic", async { panic!() });
        spawn_named("unstarted", async {}).abort();
        let waiting = spawn_named("waiting", pending::<()>());
        let panicking = spawn_named("panicking", async { panic!() });
        spawn_named("joiner", async {
            spawn_named("joined", yield_now()).await.unwrap();
        });
        panicking.await.unwrap_err();
        waiting.abort();
    });
    event_loop.run();
    let recording = recorder.finish();
    let life = |name| life(&recording, name).join(", ");
    assert_eq!(life("detached"), "spawn returned");
    assert_eq!(life("detached panic"), "spawn panicked");
    assert_eq!(life("panicking"), "spawn panicked");
    assert_eq!(life("unstarted"), "spawn aborted");
    assert_eq!(life("waiting"), "spawn, poll abort aborted");
    assert_eq!(life("joined"), "spawn, yield, poll returned");
    assert_eq!(life("joiner"), "spawn, poll join returned");
}

#[test]
fn a_channel_is_named_at_both_ends() {
    let recording = record(|| {
        let ((sender, mut receiver), (done, is_done)) = (bounded(1), oneshot());
        spawn_named("receiver", async move {
            receiver.recv().await;
            sleep(ms(1)).await;
            drop(receiver);
            is_done.await
        });
        spawn_named("sender", async move {
            sender.send(1).await.unwrap();
            sender.send(2).await.unwrap();
            sender.closed().await;
            done.send(())
        });
    });
    assert_eq!(
        life(&recording, "receiver").join(", "),
        "spawn, poll message, timer, poll, poll message returned"
    );
    assert_eq!(
        life(&recording, "sender").join(", "),
        "spawn, poll room, poll closing returned"
    );
}

#[test]
fn a_channel_is_not_named_for_a_wake_that_came_beside_it() {
    let recording = record(|| {
        let (sender, mut receiver) = unbounded::<()>();
        let (other, is_woken) = futures::channel::oneshot::channel();
        spawn_named("chooser", async move {
            select(pin!(receiver.recv()), is_woken).await;
            yield_now().await;
        });
        queue_microtask(move || {
            other.send(()).unwrap();
            drop(sender);
        });
    });
    assert_eq!(
        life(&recording, "chooser"),
        ["spawn", "poll", "yield", "poll returned"]
    );
}

#[test]
fn a_channel_is_named_through_a_combinator_and_from_another_thread() {
    let recording = record(|| {
        let ((near, first), (far, second)) = (oneshot(), oneshot());
        let both = FuturesUnordered::from_iter([first, second]);
        spawn_named("both", both.count().map(drop));
        spawn_named("sender", async move {
            yield_now().await;
            near.send(()).unwrap();
            yield_now().await;
            std::thread::spawn(|| far.send(())).join().unwrap()
        });
    });
    let life = life(&recording, "both");
    assert_eq!(
        life[life.len() - 2..],
        ["poll message", "poll message returned"]
    );
}

#[test]
fn files_and_jobs_are_named() {
    let recording = record(|| {
        spawn_named("reader", fs::metadata("."));
    });
    assert_eq!(
        life(&recording, "reader"),
        ["spawn", "post file", "poll file returned"]
    );
    let trace = parse(&record(|| drop(spawn_blocking(|| {}))));
    assert_eq!(events(&trace, &["macrotask"])[1]["args"]["via"], "job");
}

#[cfg(unix)]
#[test]
fn a_child_and_its_pipes_are_named() {
    use futures::AsyncReadExt;
    use microtick::process::Command;
    use std::process::Stdio;

    let event_loop = EventLoop::new().unwrap();
    let recorder = Recorder::start();
    let mut cat = Command::new("cat");
    let cat = cat.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut cat = cat.spawn().unwrap();
    let (input, mut output) = (cat.stdin.take(), cat.stdout.take().unwrap());
    spawn_named("reader", async move { output.read(&mut [0]).await });
    spawn_named("waiter", async move { cat.wait().await });
    // So the child outlives the first poll of both.
    queue_microtask(|| drop(input));
    event_loop.run();
    let recording = recorder.finish();
    let last = |name| life(&recording, name).pop().unwrap();
    assert_eq!(last("reader"), "poll pipe returned");
    assert_eq!(last("waiter"), "poll child returned");
}

#[test]
fn any_recorder_in_a_simulation_names_machines() {
    Explorer::new().simulate().exhaustive(0).run(|| async {
        let recorder = Recorder::start();
        sim::machine("store", || sleep(ms(1)));
        sleep(ms(2)).await;
        let recording = recorder.finish();
        let machines = Vec::from_iter(recording.runs().iter().map(|run| run.machine().unwrap()));
        assert_eq!(
            machines,
            ["test", "store", "store", "store", "test", "test"]
        );
    });
}
