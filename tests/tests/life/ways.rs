//! Every way of making work, under a cancel scope and an `AsyncLocal`.
//!
//! The native, simulated, loom and wasm suites each include this file, so it uses only `microtick`.

use std::cell::Cell;
use std::future::{pending, poll_fn};
use std::pin::Pin;
use std::rc::Rc;
use std::sync::mpsc;
use std::task::Poll;
use std::time::Duration;

use microtick::time::{set_interval, set_timeout, sleep};
use microtick::*;

static VALUE: AsyncLocal<u32> = AsyncLocal::new();
const SOON: Duration = Duration::from_millis(1);

/// What became of a piece of work, with the value that it saw then.
#[derive(Debug, PartialEq)]
enum Fate {
    Ran(Option<u32>),
    Dropped(Option<u32>),
}

/// What the work holds, and calls.
pub(crate) struct Probe(Option<mpsc::Sender<Fate>>);

impl Probe {
    fn new() -> (Self, mpsc::Receiver<Fate>) {
        let (sender, fate) = mpsc::channel();
        (Self(Some(sender)), fate)
    }

    fn run(mut self) {
        _ = self.0.take().unwrap().send(Fate::Ran(VALUE.get()));
    }

    /// For a callback that may be called again.
    fn repeatable(self) -> impl Fn() {
        let probe = Cell::new(Some(self));
        move || probe.take().map_or((), Self::run)
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        if let Some(sender) = &self.0 {
            _ = sender.send(Fate::Dropped(VALUE.get()));
        }
    }
}

/// Sets off work that waits for something.
type Trigger = Box<dyn FnOnce()>;
pub(crate) type Way = (&'static str, fn(Probe) -> Trigger);

/// For work that needs no trigger. It keeps what making that gave.
fn keep(made: impl Sized + 'static) -> Trigger {
    Box::new(|| std::mem::drop(made))
}

fn on_promise<T: 'static>(react: impl FnOnce(Promise<(), ()>) -> T) -> Trigger {
    let (promise, resolver) = Promise::with_resolvers();
    let made = react(promise);
    Box::new(move || (resolver.resolve(()), drop(made)).0)
}

fn on_emitter(
    listen: impl FnOnce(&Emitter<()>) -> ListenerId,
    send: fn(&Emitter<()>, ()),
) -> Trigger {
    let emitter = Emitter::new();
    listen(&emitter);
    Box::new(move || send(&emitter, ()))
}

thread_local! {
    /// The owners of tasks, which must outlast a trigger.
    static OWNERS: Cell<Option<Box<dyn std::any::Any>>> = const { Cell::new(None) };
}

fn own(owner: impl std::any::Any) -> Trigger {
    OWNERS.set(Some(Box::new(owner)));
    keep(())
}

#[rustfmt::skip]
pub(crate) const WAYS: &[Way] = &[
    ("spawn", |it| keep(spawn(async { it.run() }))),
    ("spawn_named", |it| keep(spawn_named("named", async { it.run() }))),
    ("a task's task", |it| keep(spawn(async { _ = spawn(async { it.run() }) }))),
    ("a sleeping task", |it| keep(spawn(async { (sleep(SOON).await, it.run()) }))),
    ("with_priority", |it| {
        keep(spawn(with_priority(Priority::Background, async { (yield_microtask().await, it.run()) })))
    }),
    ("a task that a channel wakes", |it| {
        let (sender, receiver) = channel::oneshot();
        spawn(async { receiver.await.map(|()| it.run()) });
        Box::new(|| _ = sender.send(()))
    }),
    ("TaskGroup::spawn", |it| {
        let mut group = TaskGroup::new();
        group.spawn(async { it.run() });
        own(group)
    }),
    ("queue_microtask", |it| { queue_microtask(|| it.run()); keep(()) }),
    ("next_tick", |it| { next_tick(|| it.run()); keep(()) }),
    ("set_immediate", |it| keep(set_immediate(|| it.run()))),
    ("post_task", |it| keep(post_task(Priority::Background, || it.run()))),
    ("set_timeout", |it| keep(set_timeout(SOON, || it.run()))),
    ("set_interval", |it| {
        let run = it.repeatable();
        keep(set_interval(SOON, move |id| (id.cancel(), run()).0))
    }),
    ("request_animation_frame", |it| keep(request_animation_frame(|_| it.run()))),
    ("request_idle_callback", |it| keep(request_idle_callback(|_| it.run()))),
    ("request_idle_callback_with_timeout", |it| {
        keep(request_idle_callback_with_timeout(SOON, |_| it.run()))
    }),
    ("Handle::post", |it| keep(Handle::current().post(|| it.run()))),
    ("Handle::spawn", |it| keep(Handle::current().spawn(async || it.run()).unwrap())),
    ("Promise::spawn", |it| keep(Promise::spawn(async { it.run(); Ok::<_, ()>(()) }))),
    ("then, once settled", |it| keep(Promise::<_, ()>::resolved(()).then(|()| it.run()))),
    ("then", |it| on_promise(|promise| promise.then(|()| it.run()))),
    ("and_then", |it| on_promise(|promise| promise.and_then(|()| (it.run(), Promise::resolved(())).1))),
    ("finally", |it| on_promise(|promise| promise.finally(|| it.run()))),
    ("Promise::all", |it| on_promise(|promise| Promise::all([promise]).then(|_| it.run()))),
    ("awaiting a promise", |it| on_promise(|promise| spawn(async { (promise.await, it.run()) }))),
    ("catch", |it| {
        let (promise, resolver) = Promise::with_resolvers();
        promise.catch(|()| it.run());
        Box::new(move || (promise.catch(|()| ()), resolver.reject(())).1)
    }),
    ("Emitter::on", |it| {
        let run = it.repeatable();
        on_emitter(|emitter| emitter.on(move |()| run()), Emitter::emit)
    }),
    ("Emitter::once", |it| on_emitter(|emitter| emitter.once(|()| it.run()), Emitter::post)),
    ("Observer::new", |it| {
        let run = it.repeatable();
        let observer = Observer::new(move |_| run());
        Box::new(move || observer.record(()))
    }),
    ("Observable::watch", |it| {
        let (value, run) = (Observable::new(0), it.repeatable());
        value.watch(move |_| run());
        Box::new(move || value.set(1))
    }),
];

/// Checks one way. It needs a running loop.
pub(crate) async fn check((name, start): Way) {
    let ran = Fate::Ran(Some(1));

    let (probe, fate) = Probe::new();
    let trigger = VALUE.scope(1, async { start(probe) }).await;
    assert_eq!(set_off(trigger, fate).await, ran, "{name}, with no scope");

    let (probe, fate) = Probe::new();
    let stay_open = async {
        let trigger = VALUE.scope(1, async { start(probe) }).await;
        set_off(trigger, fate).await
    };
    assert_eq!(cancel_scope(stay_open).await, ran, "{name}, in a scope");

    let (probe, fate) = Probe::new();
    let escape = VALUE.scope(1, async { outside_scope(|| start(probe)) });
    let trigger = cancel_scope(cancel_scope(escape)).await;
    assert_eq!(set_off(trigger, fate).await, ran, "{name}, outside");

    let (probe, fate) = Probe::new();
    let (started, trigger) = channel::oneshot();
    let save = async move { _ = started.send(start(probe)) };
    cancel_scope(VALUE.scope(1, async { _ = spawn_keepalive(save) })).await;
    let trigger = trigger.await.ok().unwrap();
    assert_eq!(set_off(trigger, fate).await, ran, "{name}, in a save");

    let (probe, fate) = Probe::new();
    let trigger = VALUE.scope(1, cancel_scope(async { start(probe) })).await;
    assert_cancelled(name, "as its scope finishes", trigger, fate).await;

    // The innermost task drops the outermost scope.
    let (probe, fate) = Probe::new();
    let outer = Rc::new(Cell::new(None::<Pin<Box<dyn Future<Output = ()>>>>));
    let (held, (started, trigger)) = (outer.clone(), channel::oneshot());
    let innermost = cancel_scope(async move {
        _ = started.send(start(probe));
        drop(held.take());
        pending::<()>().await;
    });
    let middle = cancel_scope(async { _ = spawn(innermost).await });
    let scope = cancel_scope(VALUE.scope(1, async { _ = spawn(middle).await }));
    let mut scope = Box::pin(scope);
    assert!(
        poll_fn(|cx| Poll::Ready(scope.as_mut().poll(cx)))
            .await
            .is_pending()
    );
    outer.set(Some(scope));
    let trigger = trigger.await.ok().unwrap();
    assert_cancelled(name, "from inside", trigger, fate).await;

    let (probe, fate) = Probe::new();
    let (started, trigger) = channel::oneshot();
    let guard = OnDrop(Some(move || _ = started.send(start(probe))));
    let hold = async { _ = spawn(async move { drop((pending::<()>().await, guard)) }) };
    cancel_scope(VALUE.scope(1, hold)).await;
    let trigger = trigger.await.ok().unwrap();
    assert_cancelled(name, "after its scope", trigger, fate).await;
    OWNERS.take();
}

struct OnDrop<F: FnOnce()>(Option<F>);

impl<F: FnOnce()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0.take().unwrap()();
    }
}

/// The code that sets the work off has another value, and a scope that ends first.
async fn set_off(trigger: Trigger, fate: mpsc::Receiver<Fate>) -> Fate {
    cancel_scope(VALUE.scope(2, async { trigger() })).await;
    loop {
        match fate.try_recv() {
            Ok(fate) => return fate,
            Err(_) => sleep(SOON).await,
        }
    }
}

/// The work is dropped, in its own context, before any macrotask. Only a post waits for its turn.
async fn assert_cancelled(name: &str, when: &str, trigger: Trigger, fate: mpsc::Receiver<Fate>) {
    let is_post = name.starts_with("Handle");
    yield_at(if is_post {
        Priority::Background
    } else {
        Priority::UserBlocking
    })
    .await;
    let dropped = Ok(Fate::Dropped(Some(1)));
    assert_eq!(fate.try_recv(), dropped, "{name}, {when}");
    trigger();
}

#[cfg(not(target_family = "wasm"))]
pub(crate) type JobCheck = fn() -> Pin<Box<dyn Future<Output = ()>>>;

/// A job gets no value, is cancelled with its scope, and does not begin if that has ended already.
/// They are apart, since each job multiplies the runs of a model.
#[cfg(not(target_family = "wasm"))]
pub(crate) const JOB_CHECKS: [JobCheck; 3] = [
    || {
        Box::pin(VALUE.scope(1, async {
            assert_eq!(spawn_blocking(|| VALUE.get()).await.unwrap(), None)
        }))
    },
    || {
        Box::pin(async {
            let [job] = cancel_scope(async { [spawn_blocking(|| {})] }).await;
            assert!(job.await.unwrap_err().is_cancelled());
        })
    },
    || {
        Box::pin(async {
            let (sender, has_begun) = channel::oneshot();
            let guard = OnDrop(Some(|| _ = spawn_blocking(|| sender.send(()))));
            let hold = async move { drop((pending::<()>().await, guard)) };
            cancel_scope(async { _ = spawn(hold) }).await;
            assert!(has_begun.await.is_err());
        })
    },
];
