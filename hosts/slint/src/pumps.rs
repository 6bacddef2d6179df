//! When to pump.
//!
//! Slint's winit backend runs invoked closures until none is left, before any input or paint. Pumps
//! in answer to every wake would starve both. So each pump starts a timer with no delay, which fires
//! in the next round of Slint's loop, and wakes wait for that. The extra round also runs the
//! `changed` callbacks of the properties that tasks have set.
//!
//! The timer does not pump: a dialog that a task opened would re-enter Slint's timers, which panic.

use std::cell::Cell;
use std::marker::PhantomData;
use std::time::Duration;

use slint::{EventLoopError, Timer};

/// How long a pump may keep input and painting waiting: half a frame at 240 Hz.
const BUDGET: Duration = Duration::from_millis(2);

#[derive(Clone, Copy)]
enum State {
    Detached,
    Ready,
    AwaitingRound { is_woken: bool },
}

thread_local! {
    static STATE: Cell<State> = const { Cell::new(State::Detached) };
}

/// Wakes lead to pumps for as long as this lives.
pub(crate) struct Pumps(PhantomData<*const ()>);

impl Pumps {
    pub(crate) fn start() -> Self {
        // Slint refuses a wake until it has a backend, but it keeps a timer.
        await_round(true);
        Self(PhantomData)
    }
}

impl Drop for Pumps {
    fn drop(&mut self) {
        STATE.set(State::Detached);
    }
}

pub(crate) fn wake() {
    // It fails only before the first round, which pumps anyway, or after the last.
    _ = slint::invoke_from_event_loop(on_wake);
}

fn on_wake() {
    match STATE.get() {
        State::Detached => {}
        State::AwaitingRound { .. } => STATE.set(State::AwaitingRound { is_woken: true }),
        State::Ready => {
            await_round(false);
            microtick::host::pump(BUDGET);
        }
    }
}

fn await_round(is_woken: bool) {
    STATE.set(State::AwaitingRound { is_woken });
    Timer::single_shot(Duration::ZERO, on_round);
}

fn on_round() {
    if let State::AwaitingRound { is_woken } = STATE.get() {
        STATE.set(State::Ready);
        assert!(
            !is_woken
                || slint::invoke_from_event_loop(on_wake)
                    != Err(EventLoopError::NoEventLoopProvider),
            "this Slint platform has no event loop to attach to: build a `microtick::EventLoop` in \
             place of `microtick_slint::attach`, and call `microtick::host::pump` from your own loop"
        );
    }
}
