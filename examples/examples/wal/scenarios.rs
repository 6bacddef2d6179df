//! The store's tests. In each, a machine makes some `put`s, and checks the store whenever it opens it.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use microtick::sim::{self, Machine};
use microtick::time::sleep;

use super::store::{Bug, Store};

/// Each key, and its value as a text and how often that is repeated. The last spans two sectors.
const PUTS: [(&str, &str, usize); 3] = [("a", "old", 1), ("b", "kept", 1), ("a", "new", 200)];
const SECOND: Duration = Duration::from_secs(1);

/// What the machine has told the world, which no power cut takes back.
#[derive(Default)]
struct Progress {
    acknowledged: Cell<usize>,
    is_done: Cell<bool>,
}

/// The power fails between any two steps.
pub(crate) async fn power_fails(bug: Option<Bug>) {
    let (machine, progress) = start(bug, PUTS.len());
    sim::any_moment(SECOND).await;
    cut_power_and_recover(&machine, &progress).await;
}

/// The process is killed, and the power fails while it recovers, or later.
pub(crate) async fn power_fails_after_a_crash(bug: Option<Bug>) {
    let (machine, progress) = start(bug, PUTS.len());
    sim::any_moment(SECOND).await;
    machine.restart();
    sim::any_moment(SECOND).await;
    cut_power_and_recover(&machine, &progress).await;
}

/// The power fails once all is done. Under `disk_errors`, that shows what an error has left behind.
pub(crate) async fn disk_fails(bug: Option<Bug>, puts: usize) {
    let (machine, progress) = start(bug, puts);
    finish(&progress).await;
    cut_power_and_recover(&machine, &progress).await;
}

async fn cut_power_and_recover(machine: &Machine, progress: &Progress) {
    machine.power_cut();
    sim::calm();
    progress.is_done.set(false);
    machine.restart();
    finish(progress).await;
}

async fn finish(progress: &Progress) {
    while !progress.is_done.get() {
        sleep(SECOND).await;
    }
}

fn start(bug: Option<Bug>, puts: usize) -> (Machine, Rc<Progress>) {
    let progress = Rc::<Progress>::default();
    let shared = progress.clone();
    let machine = sim::machine("store", move || {
        let progress = shared.clone();
        async move {
            while put_the_rest(bug, puts, &progress).await.is_err() {
                sleep(SECOND).await;
            }
            progress.is_done.set(true);
        }
    });
    (machine, progress)
}

async fn put_the_rest(bug: Option<Bug>, puts: usize, progress: &Progress) -> io::Result<()> {
    let mut store = Store::open(&sim::disk(), bug).await?;
    check(&store, progress.acknowledged.get());
    for (key, text, count) in &PUTS[progress.acknowledged.get()..puts] {
        store = store.put(key, &text.repeat(*count)).await?;
        progress.acknowledged.update(|count| count + 1);
    }
    Ok(())
}

/// The store has each `put` that was acknowledged. It may have the next one too, but only whole.
fn check(store: &Store, acknowledged: usize) {
    let after = |count| {
        let puts = PUTS.iter().take(count);
        BTreeMap::from_iter(puts.map(|&(key, text, count)| (key, text.repeat(count))))
    };
    let found = BTreeMap::from_iter(store.entries().map(|(key, value)| (key, value.to_owned())));
    for (key, value) in &found {
        let was_put = PUTS.iter().any(|it| *value == it.1.repeat(it.2));
        assert!(was_put, "{key:?} has {} bytes that nobody put", value.len());
    }
    assert!(
        found == after(acknowledged) || found == after(acknowledged + 1),
        "an acknowledged put was lost"
    );
}
