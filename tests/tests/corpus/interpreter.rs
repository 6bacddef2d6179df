//! `ordering/interpreter.js` in Rust: each operation is one call to microtick.
//!
//! `tests/web` compiles it for wasm too.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use microtick::time::{TimerId, set_interval, set_timeout, sleep};
use microtick::{
    Builder, CallbackId, Diagnostic, EventLoop, Observer, OnPanic, Priority, Resolver, next_frame,
    next_tick, post_task, queue_microtask, request_animation_frame, set_immediate, spawn, yield_at,
    yield_microtask, yield_now,
};
use serde_json::Value;

/// `run` would wait for ever for a task that awaits a promise which the program never settles.
pub(crate) const LONGER_THAN_ANY_PROGRAM: Duration = Duration::from_secs(3600);
const STARTING_PROMISES: u64 = 4;

type Promise = microtick::Promise<(), ()>;

/// Queues `program` as one macrotask. It gives its trace to `log`, and calls `before_step` before
/// each operation and await.
pub(crate) fn start(
    program: &Value,
    log: impl Fn(i64) + 'static,
    before_step: impl Fn() + 'static,
) {
    let machine = Rc::new(Machine::new(Rc::new(log), Box::new(before_step)));
    set_immediate(machine.callback(program));
}

/// A builder whose loop fails on any trouble but what the programs mean to cause.
pub(crate) fn strict_builder() -> Builder {
    EventLoop::builder()
        .on_panic(OnPanic::Propagate)
        .on_diagnostic(|diagnostic| match diagnostic {
            // The programs reject promises freely.
            Diagnostic::UnobservedRejection { .. } => {}
            _ => panic!("{diagnostic}"),
        })
}

#[derive(Clone, Copy)]
enum Cancellable {
    Timer(TimerId),
    Callback(CallbackId),
}

struct Machine {
    log: Rc<dyn Fn(i64)>,
    before_step: Box<dyn Fn()>,
    cancellables: RefCell<HashMap<u64, Cancellable>>,
    promises: RefCell<HashMap<u64, Promise>>,
    resolvers: Vec<Resolver<(), ()>>,
    observer: Observer<()>,
}

impl Machine {
    fn new(log: Rc<dyn Fn(i64)>, before_step: Box<dyn Fn()>) -> Self {
        let (promises, resolvers) = (0..STARTING_PROMISES)
            .map(|slot| {
                let (promise, resolver) = Promise::with_resolvers();
                ((slot, promise), resolver)
            })
            .unzip();
        Self {
            log: log.clone(),
            before_step,
            cancellables: RefCell::default(),
            promises: RefCell::new(promises),
            resolvers,
            observer: Observer::new(move |records| log(-(records.len() as i64))),
        }
    }

    fn callback(self: &Rc<Self>, body: &Value) -> impl Fn() + use<> {
        let (machine, body) = (self.clone(), body.clone());
        move || list(&body).iter().for_each(|step| machine.operate(step))
    }

    fn operate(self: &Rc<Self>, operation: &Value) {
        (self.before_step)();
        match split(operation) {
            ("log", [n]) => (self.log)(number(n) as i64),
            ("microtask", [body]) => queue_microtask(self.callback(body)),
            ("next_tick", [body]) => next_tick(self.callback(body)),
            ("post", [at, body]) => _ = post_task(priority(at), self.callback(body)),
            ("immediate", [slot, body]) => {
                let id = set_immediate(self.callback(body));
                self.keep(slot, Cancellable::Callback(id));
            }
            ("frame", [slot, body]) => {
                let run = self.callback(body);
                let id = request_animation_frame(move |_| run());
                self.keep(slot, Cancellable::Callback(id));
            }
            ("timeout", [slot, delay, body]) => {
                let id = set_timeout(ms(delay), self.callback(body));
                self.keep(slot, Cancellable::Timer(id));
            }
            ("interval", [slot, period, times, body]) => {
                let (mut left, run) = (number(times), self.callback(body));
                let id = set_interval(ms(period), move |id| {
                    left -= 1;
                    if left == 0 {
                        id.cancel();
                    }
                    run();
                });
                self.keep(slot, Cancellable::Timer(id));
            }
            ("cancel", [slot]) => match self.cancellables.borrow().get(&number(slot)) {
                Some(Cancellable::Timer(id)) => id.cancel(),
                Some(Cancellable::Callback(id)) => id.cancel(),
                None => {}
            },
            ("task", [steps]) => drop(spawn(self.clone().task(steps.clone()))),
            ("mutate", []) => self.observer.record(()),
            ("resolve", [slot]) => self.resolvers[number(slot) as usize].resolve(()),
            ("reject", [slot]) => self.resolvers[number(slot) as usize].reject(()),
            (method, [from, slot, rest @ ..]) => {
                if let Some(derived) = self.derive(method, from, rest) {
                    self.promises.borrow_mut().insert(number(slot), derived);
                }
            }
            _ => panic!("unknown operation {operation}"),
        }
    }

    /// The promise that `method` makes, unless it names an empty slot.
    fn derive(self: &Rc<Self>, method: &str, from: &Value, rest: &[Value]) -> Option<Promise> {
        let run = self.callback(rest.last().expect("a body"));
        let inputs = || -> Option<Vec<Promise>> {
            list(from).iter().map(|slot| self.promise(slot)).collect()
        };
        Some(match method {
            "then" => self.promise(from)?.then(move |()| run()),
            "catch" => self.promise(from)?.catch(move |()| run()),
            "finally" => self.promise(from)?.finally(run),
            "and_then" => {
                let next = self.promise(&rest[0])?;
                self.promise(from)?.and_then(move |()| {
                    run();
                    next
                })
            }
            "all" => run_after(Promise::all(inputs()?), run),
            "race" => run_after(Promise::race(inputs()?), run),
            "any" => run_after(Promise::any(inputs()?), run),
            "all_settled" => run_after(Promise::all_settled(inputs()?), run),
            _ => panic!("unknown operation {method}"),
        })
    }

    fn promise(&self, slot: &Value) -> Option<Promise> {
        self.promises.borrow().get(&number(slot)).cloned()
    }

    async fn task(self: Rc<Self>, steps: Value) {
        for step in list(&steps) {
            (self.before_step)();
            match split(step) {
                ("pause", []) => yield_microtask().await,
                ("sleep", [delay]) => sleep(ms(delay)).await,
                ("yield", []) => yield_now().await,
                ("yield_at", [at]) => yield_at(priority(at)).await,
                ("next_frame", []) => _ = next_frame().await,
                ("await", [slot]) => match self.promise(slot) {
                    Some(promise) => _ = promise.await,
                    None => yield_microtask().await,
                },
                _ => self.operate(step),
            }
        }
    }

    fn keep(&self, slot: &Value, id: Cancellable) {
        self.cancellables.borrow_mut().insert(number(slot), id);
    }
}

fn run_after<T: Clone + 'static, E: Clone + 'static>(
    combined: microtick::Promise<T, E>,
    run: impl Fn() + 'static,
) -> Promise {
    combined.transform(move |outcome| {
        run();
        outcome.map(drop).map_err(drop)
    })
}

fn list(value: &Value) -> &[Value] {
    value.as_array().expect("a list")
}

fn number(value: &Value) -> u64 {
    value.as_u64().expect("a number")
}

fn ms(value: &Value) -> Duration {
    Duration::from_millis(number(value))
}

fn split(operation: &Value) -> (&str, &[Value]) {
    let (name, arguments) = list(operation).split_first().expect("an operation");
    (name.as_str().expect("a name"), arguments)
}

fn priority(name: &Value) -> Priority {
    match name.as_str() {
        Some("user-blocking") => Priority::UserBlocking,
        Some("user-visible") => Priority::UserVisible,
        Some("background") => Priority::Background,
        _ => panic!("unknown priority {name}"),
    }
}
