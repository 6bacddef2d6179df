//! What a signal's handler has to know: who listens, and whether a loop or the process is ending.
//!
//! A handler may interrupt anything, so all that it reads is atomic.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};

use microtick_common::per_thread;

/// Above the number of every signal. Linux on MIPS has the most.
pub(crate) const SIGNAL_LIMIT: usize = if cfg!(unix) { 129 } else { 1 };

static IS_PROCESS_ENDING: AtomicBool = AtomicBool::new(false);
static ENDING_LOOPS: AtomicU32 = AtomicU32::new(0);
/// For each signal, its listeners on loops that are not ending.
static LISTENERS: [AtomicU32; SIGNAL_LIMIT] = [const { AtomicU32::new(0) }; SIGNAL_LIMIT];
/// For each signal, the loops that have listened for it and are not ending.
static LOOPS: [AtomicU32; SIGNAL_LIMIT] = [const { AtomicU32::new(0) }; SIGNAL_LIMIT];

per_thread! {
    static THIS_LOOP: ThisLoop = ThisLoop {
        is_ending: Cell::new(false),
        listeners: [const { Cell::new(None) }; SIGNAL_LIMIT],
    };
}

struct ThisLoop {
    is_ending: Cell<bool>,
    /// For each signal that this loop has listened for, how many listeners it has now.
    listeners: [Cell<Option<u32>>; SIGNAL_LIMIT],
}

impl ThisLoop {
    fn counts(&self) -> impl Iterator<Item = (usize, u32)> {
        let counts = self.listeners.iter().enumerate();
        counts.filter_map(|(signal, count)| Some((signal, count.get()?)))
    }
}

/// Whether a signal that comes now is to have its default action.
pub(crate) fn wants_default_action(signal: usize, is_repeat: bool) -> bool {
    // A loop that is between two listeners must not be killed because another loop ends.
    let is_ending = || ENDING_LOOPS.load(SeqCst) > 0 && LOOPS[signal].load(SeqCst) == 0;
    IS_PROCESS_ENDING.load(SeqCst)
        || (LISTENERS[signal].load(SeqCst) == 0 && (is_repeat || is_ending()))
}

/// From now on no listener counts, so that Ctrl-C ends an exit that waits.
pub(crate) fn process_is_ending() {
    IS_PROCESS_ENDING.store(true, SeqCst);
}

/// While it lives, this thread's listeners do not count, so that Ctrl-C ends a teardown that waits.
pub(crate) struct Ending(PhantomData<*const ()>);

impl Ending {
    pub(crate) fn of_this_loop() -> Self {
        THIS_LOOP.with(|this| {
            this.is_ending.set(true);
            for (signal, count) in this.counts() {
                LISTENERS[signal].fetch_sub(count, SeqCst);
                LOOPS[signal].fetch_sub(1, SeqCst);
            }
        });
        ENDING_LOOPS.fetch_add(1, SeqCst);
        Self(PhantomData)
    }
}

impl Drop for Ending {
    /// A listener that outlives its loop belongs to the thread's next.
    fn drop(&mut self) {
        ENDING_LOOPS.fetch_sub(1, SeqCst);
        THIS_LOOP.with(|this| {
            this.is_ending.set(false);
            for (signal, count) in this.counts() {
                if count == 0 {
                    this.listeners[signal].set(None);
                } else {
                    LISTENERS[signal].fetch_add(count, SeqCst);
                    LOOPS[signal].fetch_add(1, SeqCst);
                }
            }
        });
    }
}

/// Counts as one listener of this thread's loop.
#[derive(Debug)]
pub(crate) struct Listening {
    signal: usize,
    _not_send: PhantomData<*const ()>,
}

impl Listening {
    pub(crate) fn new(signal: usize) -> Self {
        THIS_LOOP.with(|this| {
            let before = this.listeners[signal].get();
            this.listeners[signal].set(Some(before.unwrap_or(0) + 1));
            if !this.is_ending.get() {
                LISTENERS[signal].fetch_add(1, SeqCst);
                LOOPS[signal].fetch_add(before.is_none().into(), SeqCst);
            }
        });
        Self {
            signal,
            _not_send: PhantomData,
        }
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        THIS_LOOP.with(|this| {
            this.listeners[self.signal].update(|count| count.map(|count| count - 1));
            if !this.is_ending.get() {
                LISTENERS[self.signal].fetch_sub(1, SeqCst);
            }
        });
    }
}
