//! Seeded random programs, run on tokio's own runtime and on the guest, both paused.

use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use futures::future::{BoxFuture, join, join_all, select};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use microtick_tests::{ms, watchdog};
use tokio::sync::{self, Notify, mpsc};
use tokio::task::{coop, yield_now};
use tokio::time::{Instant, advance, sleep, timeout};

use crate::budget::drain_endless_backlog;
use crate::{builder, traders, wake_self};

const SEEDS: u64 = 300;

#[derive(Clone, Debug)]
enum Step {
    Sleep(u64),
    Yield,
    WakeSelf,
    Spend(u32),
    /// To the next task, which alone receives it.
    Send,
    Receive,
    /// Until a task of tokio's has yielded this often.
    SpinForTask(Spin, u32),

    // What these give depends on the order of tasks that are ready together.
    Advance(u64),
    /// Under a timeout, which a task of tokio's advances the clock to.
    SpinForTimeout(Spin, u64),
    /// On the bounded channel that all share, with a timeout.
    Offer(u64),
    Take(u64),
    Notify,
    AwaitNotice(u64),
    Detach(Vec<Step>),
    SpawnAndJoin(Vec<Step>),
    SpawnAndAbort(Vec<Step>, u64),
    Join(Vec<Step>, Vec<Step>),
    Unordered(Vec<Vec<Step>>),
    Timeout(u64, Vec<Step>),
}

/// A way to stay busy for ever.
#[derive(Clone, Copy, Debug)]
enum Spin {
    Yield,
    WakeSelf,
    Backlog,
    Trade,
}

fn steps(rng: &mut Rng, is_racy: bool, depth: u32) -> Vec<Step> {
    let count = rng.usize(1..if depth == 0 { 9 } else { 4 });
    Vec::from_iter((0..count).map(|_| step(rng, is_racy, depth)))
}

fn step(rng: &mut Rng, is_racy: bool, depth: u32) -> Step {
    let delay = [0, 1, 1, 2, 3, 5, 70, 5000][rng.usize(..8)];
    let spin = [Spin::Yield, Spin::WakeSelf, Spin::Backlog, Spin::Trade][rng.usize(..4)];
    let inner = |rng: &mut Rng| steps(rng, is_racy, depth + 1);
    let kinds = match (is_racy, depth) {
        (false, _) => 7,
        (true, 0 | 1) => 19,
        (true, _) => 13,
    };
    match rng.u32(..kinds) {
        0 => Step::Sleep(delay),
        1 => Step::Yield,
        2 => Step::WakeSelf,
        3 => Step::Spend(rng.u32(100..300)),
        4 => Step::Send,
        5 if depth == 0 => Step::Receive,
        5 => Step::Yield,
        6 => Step::SpinForTask(spin, rng.u32(..3)),
        7 => Step::Advance(delay),
        8 => Step::SpinForTimeout(spin, rng.u64(..3)),
        9 => Step::Offer(delay),
        10 => Step::Take(delay),
        11 => Step::Notify,
        12 => Step::AwaitNotice(delay),
        13 => Step::Detach(inner(rng)),
        14 => Step::SpawnAndJoin(inner(rng)),
        15 => Step::SpawnAndAbort(inner(rng), delay),
        16 => Step::Join(inner(rng), inner(rng)),
        17 => Step::Unordered(vec![inner(rng), inner(rng), inner(rng)]),
        _ => Step::Timeout(delay, inner(rng)),
    }
}

/// A task's number, the time, and the step that it has finished with what that gave.
type Entry = (usize, Duration, String);

struct World {
    start: Instant,
    log: Mutex<Vec<Entry>>,
    offers: mpsc::Sender<usize>,
    takers: sync::Mutex<mpsc::Receiver<usize>>,
    notice: Notify,
}

#[derive(Clone)]
struct Actor {
    number: usize,
    world: Arc<World>,
    next: mpsc::UnboundedSender<Duration>,
    inbox: Arc<sync::Mutex<mpsc::UnboundedReceiver<Duration>>>,
}

async fn spin(how: Spin) {
    loop {
        match how {
            Spin::Yield => yield_now().await,
            Spin::WakeSelf => wake_self().await,
            Spin::Backlog => drain_endless_backlog().await,
            Spin::Trade => {
                let (producer, consumer) = traders();
                join(producer, consumer).await;
            }
        }
    }
}

impl Actor {
    fn run(&self, steps: Vec<Step>) -> BoxFuture<'static, ()> {
        let actor = self.clone();
        Box::pin(async move {
            for step in steps {
                let name = format!("{step:?}");
                let outcome = actor.take(step).await;
                let (time, text) = (actor.world.start.elapsed(), format!("{name}: {outcome}"));
                (actor.world.log.lock().unwrap()).push((actor.number, time, text));
            }
        })
    }

    async fn take(&self, step: Step) -> String {
        let world = &self.world;
        match step {
            Step::Sleep(delay) => sleep(ms(delay)).await,
            Step::Yield => yield_now().await,
            Step::WakeSelf => wake_self().await,
            Step::Spend(units) => {
                for _ in 0..units {
                    coop::consume_budget().await;
                }
            }
            Step::Send => _ = self.next.send(world.start.elapsed()),
            Step::Receive => return format!("{:?}", self.inbox.lock().await.recv().await),
            Step::SpinForTask(how, yields) => {
                let task = tokio::spawn(async move {
                    for _ in 0..yields {
                        yield_now().await;
                    }
                });
                select(task, pin!(spin(how))).await;
            }
            Step::Advance(delay) => advance(ms(delay)).await,
            Step::SpinForTimeout(how, limit) => {
                let spin = timeout(ms(limit), spin(how));
                tokio::spawn(async move {
                    for _ in 0..limit {
                        advance(ms(1)).await;
                    }
                });
                spin.await.unwrap_err();
            }
            Step::Offer(limit) => {
                let offer = world.offers.send(self.number);
                return format!("{:?}", timeout(ms(limit), offer).await);
            }
            Step::Take(limit) => {
                let take = async { world.takers.lock().await.recv().await };
                return format!("{:?}", timeout(ms(limit), take).await);
            }
            Step::Notify => world.notice.notify_one(),
            Step::AwaitNotice(limit) => {
                return format!("{:?}", timeout(ms(limit), world.notice.notified()).await);
            }
            Step::Detach(steps) => drop(tokio::spawn(self.run(steps))),
            Step::SpawnAndJoin(steps) => tokio::spawn(self.run(steps)).await.unwrap(),
            Step::SpawnAndAbort(steps, delay) => {
                let task = tokio::spawn(self.run(steps));
                sleep(ms(delay)).await;
                task.abort();
                return task.await.is_ok().to_string();
            }
            Step::Join(left, right) => _ = join(self.run(left), self.run(right)).await,
            Step::Unordered(all) => {
                let all = all.into_iter().map(|steps| self.run(steps));
                FuturesUnordered::from_iter(all).count().await;
            }
            Step::Timeout(limit, steps) => {
                return format!("{:?}", timeout(ms(limit), self.run(steps)).await);
            }
        }
        String::new()
    }
}

/// Starts the task with this number, and gives its end.
type Spawn = fn(usize, BoxFuture<'static, ()>) -> BoxFuture<'static, ()>;

fn spawn_on_tokio(_: usize, task: BoxFuture<'static, ()>) -> BoxFuture<'static, ()> {
    tokio::spawn(task).map(Result::unwrap).boxed()
}

/// Two tasks in three are the loop's.
fn spawn_on_either(number: usize, task: BoxFuture<'static, ()>) -> BoxFuture<'static, ()> {
    if number.is_multiple_of(3) {
        return spawn_on_tokio(number, task);
    }
    let (done, end) = sync::oneshot::channel();
    microtick::spawn(task.map(|()| done.send(())));
    end.map(Result::unwrap).boxed()
}

/// The last of `tasks` is run by `main` itself.
async fn main_of(tasks: Vec<Vec<Step>>, spawn: Spawn) -> Arc<World> {
    let (offers, takers) = mpsc::channel(1);
    let world = Arc::new(World {
        start: Instant::now(),
        log: Mutex::default(),
        offers,
        takers: takers.into(),
        notice: Notify::new(),
    });
    let mut inbox = mpsc::unbounded_channel().1;
    let mut tasks = Vec::from_iter(tasks.into_iter().enumerate().map(|(number, steps)| {
        let (next, next_inbox) = mpsc::unbounded_channel();
        let actor = Actor {
            number,
            world: world.clone(),
            next,
            inbox: Arc::new(std::mem::replace(&mut inbox, next_inbox).into()),
        };
        actor.run(steps)
    }));
    let own = tasks.pop().unwrap();
    let ends = Vec::from_iter(tasks.into_iter().zip(0..).map(|(task, n)| spawn(n, task)));
    own.await;
    join_all(ends).await;
    world
}

/// The logs of one program, on tokio and on the guest.
fn logs(seed: u64, is_racy: bool, spawn_on_guest: Spawn) -> [Vec<Entry>; 2] {
    let rng = &mut Rng::with_seed(seed);
    // Now and then, more than tokio runs in one batch.
    let count = if seed.is_multiple_of(50) {
        70
    } else {
        rng.usize(1..6)
    };
    let tasks = Vec::from_iter((0..count).map(|_| steps(rng, is_racy, 0)));
    watchdog(move || {
        let mut tokio = tokio::runtime::Builder::new_current_thread();
        let tokio = tokio.enable_all().start_paused(true).build().unwrap();
        let expected = tokio.block_on(main_of(tasks.clone(), spawn_on_tokio));
        let event_loop = builder().virtual_time().build().unwrap();
        // Watching changes nothing.
        let _recorder = (seed % 4 == 1).then(microtick::inspect::Recorder::start);
        let found = event_loop.block_on(main_of(tasks, spawn_on_guest));
        [expected, found].map(|world| world.log.lock().unwrap().clone())
    })
}

#[track_caller]
fn assert_same(seed: u64, [expected, found]: [Vec<Entry>; 2]) {
    for (place, (expected, found)) in expected.iter().zip(&found).enumerate() {
        assert_eq!(found, expected, "seed {seed}, entry {place}");
    }
    assert_eq!(found.len(), expected.len(), "seed {seed}");
}

#[test]
fn a_ported_program_takes_the_same_steps_in_the_same_order_at_the_same_times() {
    for seed in 0..SEEDS {
        assert_same(seed, logs(seed, true, spawn_on_tokio));
    }
}

#[test]
fn tasks_that_move_to_the_loop_each_take_the_same_steps_at_the_same_times() {
    for seed in 0..SEEDS {
        let mut logs = logs(seed, false, spawn_on_either);
        logs.iter_mut().for_each(|log| log.sort_by_key(|it| it.0));
        assert_same(seed, logs);
    }
}
