//! When to run a frame: on a widget's frame clock if there is one, or else on a timer.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};
use std::time::{Duration, Instant};

use glib::{ControlFlow, MainContext, Priority};

/// The time between frames that no frame clock drives.
const PERIOD: Duration = Duration::from_micros(16_667);

/// `GDK_PRIORITY_REDRAW`, at which frames that overrun their period starve neither input nor paint.
const REDRAW_PRIORITY: i32 = glib::ffi::G_PRIORITY_HIGH_IDLE + 20;

thread_local! {
    static CURRENT: RefCell<Weak<Frames>> = const { RefCell::new(Weak::new()) };
}

pub(crate) struct Frames {
    context: MainContext,
    requested: Cell<bool>,
    timer: Cell<Option<glib::Source>>,
    next_timed_frame: Cell<Instant>,
    #[cfg(feature = "gtk4")]
    pub(crate) clock: crate::frame_clock::FrameClock,
}

impl Frames {
    pub(crate) fn new(context: MainContext) -> Self {
        Self {
            context,
            requested: Cell::new(false),
            timer: Cell::new(None),
            next_timed_frame: Cell::new(Instant::now()),
            #[cfg(feature = "gtk4")]
            clock: Default::default(),
        }
    }

    pub(crate) fn current() -> Option<Rc<Self>> {
        CURRENT.with_borrow(Weak::upgrade)
    }

    pub(crate) fn make_current(self: &Rc<Self>) {
        CURRENT.set(Rc::downgrade(self));
    }

    pub(crate) fn detach(&self) {
        // The attachment may itself live in a thread-local, and outlast this one.
        _ = CURRENT.try_with(RefCell::take);
        self.stop_timer();
        #[cfg(feature = "gtk4")]
        self.clock.detach();
    }

    pub(crate) fn request(&self) {
        self.requested.set(true);
        self.schedule();
    }

    /// Makes sure that a requested frame is coming, from the best source that there is now.
    pub(crate) fn schedule(&self) {
        self.stop_timer();
        if !self.requested.get() {
            return;
        }
        #[cfg(feature = "gtk4")]
        if self.clock.start() {
            return;
        }
        self.start_timer();
    }

    /// Runs the requested frame, and tells whether another has been requested since.
    pub(crate) fn run(&self) -> bool {
        if self.requested.take() {
            microtick::host::frame(microtick::time::Instant::now());
        }
        self.requested.get()
    }

    fn start_timer(&self) {
        let now = Instant::now();
        let due = self.next_timed_frame.get().max(now);
        let priority = Priority::from(REDRAW_PRIORITY);
        let timer =
            glib::timeout_source_new(due - now, Some("microtick frame"), priority, move || {
                if let Some(frames) = Self::current() {
                    frames.next_timed_frame.set(due + PERIOD);
                    frames.run();
                }
                ControlFlow::Break
            });
        timer.attach(Some(&self.context));
        self.timer.set(Some(timer));
    }

    fn stop_timer(&self) {
        if let Some(timer) = self.timer.take() {
            timer.destroy();
        }
    }
}
