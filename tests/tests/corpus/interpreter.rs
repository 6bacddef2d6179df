//! `ordering/interpreter.js` in Rust: each operation is one call to microtick.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use microtick::inspect::Recorder;
use microtick::net::UdpSocket;
use microtick::time::{TimerId, set_interval, set_timeout, sleep};
use microtick::{
    CallbackId, Diagnostic, EventLoop, Observer, OnPanic, Priority, Resolver, next_frame,
    next_tick, post_task, queue_microtask, request_animation_frame, set_immediate, spawn, yield_at,
    yield_microtask, yield_now,
};
use microtick_tests::{Log, ms};
use serde_json::Value;

const LONGER_THAN_ANY_PROGRAM: Duration = Duration::from_secs(3600);
const STARTING_PROMISES: u64 = 4;

type Promise = microtick::Promise<(), ()>;

/// What else is on the loop. Each makes it gather its macrotasks by another path.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Company {
    /// Due timers stay in their own queue until they are needed.
    None,
    /// The loop looks for I/O, and queues due timers at once.
    QuietSocket,
    /// Every wake takes its slow path.
    Recorder,
}

/// Runs `program` as one macrotask on the virtual clock.
pub(crate) fn trace_of(program: &Value, company: Company) -> Vec<i64> {
    let event_loop = EventLoop::builder()
        .virtual_time()
        .on_panic(OnPanic::Propagate)
        .on_diagnostic(|diagnostic| match diagnostic {
            // The programs reject promises freely.
            Diagnostic::UnobservedRejection { .. } => {}
            _ => panic!("{diagnostic}"),
        })
        .build()
        .unwrap();
    let _recorder = matches!(company, Company::Recorder).then(Recorder::start);
    if let Company::QuietSocket = company {
        spawn(async {
            let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
            socket.readable().await.unwrap();
        });
    }
    let machine = Rc::new(Machine::new());
    set_immediate(machine.callback(program));
    // `run` would wait for ever for a task that awaits a promise which the program never settles.
    event_loop.block_on(sleep(LONGER_THAN_ANY_PROGRAM));
    machine.trace.take()
}

#[derive(Clone, Copy)]
enum Cancellable {
    Timer(TimerId),
    Callback(CallbackId),
}

struct Machine {
    trace: Log<i64>,
    cancellables: RefCell<HashMap<u64, Cancellable>>,
    promises: RefCell<HashMap<u64, Promise>>,
    resolvers: Vec<Resolver<(), ()>>,
    observer: Observer<()>,
}

impl Machine {
    fn new() -> Self {
        let (promises, resolvers) = (0..STARTING_PROMISES)
            .map(|slot| {
                let (promise, resolver) = Promise::with_resolvers();
                ((slot, promise), resolver)
            })
            .unzip();
        let trace = Log::new();
        let log = trace.clone();
        Self {
            trace,
            cancellables: RefCell::default(),
            promises: RefCell::new(promises),
            resolvers,
            observer: Observer::new(move |records| log.push(-(records.len() as i64))),
        }
    }

    fn callback(self: &Rc<Self>, body: &Value) -> impl Fn() + use<> {
        let (machine, body) = (self.clone(), body.clone());
        move || list(&body).iter().for_each(|step| machine.operate(step))
    }

    fn operate(self: &Rc<Self>, operation: &Value) {
        match split(operation) {
            ("log", [n]) => self.trace.push(number(n) as i64),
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
                let id = set_timeout(ms(number(delay)), self.callback(body));
                self.keep(slot, Cancellable::Timer(id));
            }
            ("interval", [slot, period, times, body]) => {
                let (mut left, run) = (number(times), self.callback(body));
                let id = set_interval(ms(number(period)), move |id| {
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
            match split(step) {
                ("pause", []) => yield_microtask().await,
                ("sleep", [delay]) => sleep(ms(number(delay))).await,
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
