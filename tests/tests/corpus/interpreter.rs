//! `ordering/interpreter.js` in Rust: each operation is one call to microtick.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use microtick::time::{TimerId, set_interval, set_timeout, sleep};
use microtick::{
    CallbackId, EventLoop, OnPanic, Priority, next_frame, next_tick, post_task, queue_microtask,
    request_animation_frame, set_immediate, spawn, yield_at, yield_microtask, yield_now,
};
use microtick_tests::{Log, ms};
use serde_json::Value;

/// Runs `program` as one macrotask on the virtual clock, until nothing is left.
pub(crate) fn trace_of(program: &Value) -> Vec<i64> {
    let event_loop = EventLoop::builder()
        .virtual_time()
        .on_panic(OnPanic::Propagate)
        .build()
        .unwrap();
    let machine = Rc::new(Machine::default());
    set_immediate(machine.callback(program));
    event_loop.run();
    machine.trace.take()
}

#[derive(Clone, Copy)]
enum Cancellable {
    Timer(TimerId),
    Callback(CallbackId),
}

#[derive(Default)]
struct Machine {
    trace: Log<i64>,
    cancellables: RefCell<HashMap<u64, Cancellable>>,
}

impl Machine {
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
            _ => panic!("unknown operation {operation}"),
        }
    }

    async fn task(self: Rc<Self>, steps: Value) {
        for step in list(&steps) {
            match split(step) {
                ("pause", []) => yield_microtask().await,
                ("sleep", [delay]) => sleep(ms(number(delay))).await,
                ("yield", []) => yield_now().await,
                ("yield_at", [at]) => yield_at(priority(at)).await,
                ("next_frame", []) => _ = next_frame().await,
                _ => self.operate(step),
            }
        }
    }

    fn keep(&self, slot: &Value, id: Cancellable) {
        self.cancellables.borrow_mut().insert(number(slot), id);
    }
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
