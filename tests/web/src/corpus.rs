//! The ordering corpus, on both clocks.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use microtick::inspect::Recorder;
use microtick::time::{Instant, advance, sleep};
use serde_json::Value;
use wasm_bindgen::prelude::*;

use crate::interpreter::{self, LONGER_THAN_ANY_PROGRAM, strict_builder};
use crate::{ms, run};

/// The corpus's delays are multiples of 40 ms, and all the lateness of one run stays well below that.
const MOST_LATENESS: Duration = ms(15);
const LONGEST_DELAY: Duration = ms(120);

type Trace = Rc<RefCell<Vec<i32>>>;

fn start(program: &str, before_step: impl Fn() + 'static) -> Trace {
    let program: Value = serde_json::from_str(program).unwrap();
    let trace = Trace::default();
    let log = trace.clone();
    let log = move |entry| log.borrow_mut().push(i32::try_from(entry).unwrap());
    interpreter::start(&program, log, before_step);
    trace
}

fn run_virtually(program: &str, records: bool, before_step: impl Fn() + 'static) -> Vec<i32> {
    let event_loop = strict_builder().virtual_time().build().unwrap();
    let _recorder = records.then(Recorder::start);
    let trace = start(program, before_step);
    event_loop.block_on(sleep(LONGER_THAN_ANY_PROGRAM));
    trace.take()
}

#[wasm_bindgen]
pub fn virtual_trace(program: &str, records: bool) -> Vec<i32> {
    run_virtually(program, records, || {})
}

/// The trace on a virtual clock on which steps take time, as they do on the real one.
#[wasm_bindgen]
pub fn trace_with_slow_steps(program: &str, seed: u32) -> Vec<i32> {
    let random = RefCell::new(fastrand::Rng::with_seed(seed.into()));
    let (odds, left) = (2 << (seed % 4), Cell::new(MOST_LATENESS));
    run_virtually(program, false, move || {
        let random = &mut *random.borrow_mut();
        if random.u32(..odds) == 0 {
            let time = Duration::from_micros(random.u64(..500)).min(left.get());
            left.set(left.get() - time);
            advance(time);
        }
    })
}

#[wasm_bindgen]
pub fn attach_strictly() {
    microtick_web::attach_with(strict_builder());
}

/// Resolves once the program has logged `length` entries and had time for one more, or has stalled.
#[wasm_bindgen]
pub fn real_trace(program: &str, length: usize) -> js_sys::Promise {
    let trace = start(program, || {});
    run(async move {
        let limit = Instant::now() + ms(20_000);
        while trace.borrow().len() < length && Instant::now() < limit {
            sleep(LONGEST_DELAY).await;
        }
        sleep(LONGEST_DELAY + MOST_LATENESS).await;
        trace.take()
    })
}
