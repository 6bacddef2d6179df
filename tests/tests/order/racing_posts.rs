//! Rule 5 on the real clock, while another thread posts as fast as it can.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use microtick::time::{Instant, set_timeout};
use microtick::{EventLoop, OnPanic, yield_now};
use microtick_tests::{OnDrop, watchdog};

const ROUNDS: u32 = 1000;
/// However the threads are scheduled, the test goes on until this many posts have followed a timer.
const MEETINGS: u32 = 100;

thread_local! {
    /// Some timer that has run was not ready before this.
    static REACHED: Cell<Option<Instant>> = const { Cell::new(None) };
    /// `REACHED` when the latest post ran.
    static REACHED_AT_POST: Cell<Option<Instant>> = const { Cell::new(None) };
    /// How many posts ran with a later timer between them and the post before.
    static MET: Cell<u32> = const { Cell::new(0) };
}

/// Its place in time is known only to lie between the start of this call and its end.
fn set_checked_timeout(delay: Duration) {
    let (earliest, latest) = (Instant::now() + delay, Rc::new(Cell::new(None)));
    let bound = latest.clone();
    set_timeout(delay, move || {
        assert!(REACHED.get() <= bound.get(), "a later timer went first");
        REACHED.set(REACHED.get().max(Some(earliest)));
    });
    latest.set(Some(Instant::now() + delay));
}

/// A post cannot carry the time at which it had been accepted, so the next one checks for it.
fn check_previous_post(accepted_by: Instant) {
    let reached = REACHED_AT_POST.replace(REACHED.get());
    assert!(reached <= Some(accepted_by), "a timer overtook a post");
    MET.set(MET.get() + u32::from(reached < REACHED.get()));
}

#[test]
fn timers_and_posts_keep_their_order_in_time() {
    watchdog(|| {
        let builder = EventLoop::builder().post_limit(1000);
        let event_loop = builder.on_panic(OnPanic::Propagate).build().unwrap();
        let (handle, is_done) = (event_loop.handle(), AtomicBool::new(false));
        thread::scope(|scope| {
            scope.spawn(|| {
                let mut accepted_by = Instant::now();
                while !is_done.load(Relaxed) {
                    if handle
                        .post(move || check_previous_post(accepted_by))
                        .is_ok()
                    {
                        accepted_by = Instant::now();
                    }
                }
            });
            let _stop = OnDrop::new(|| is_done.store(true, Relaxed));
            let mut random = fastrand::Rng::with_seed(0);
            event_loop.block_on(async {
                for _ in (0..).take_while(|&round| round < ROUNDS || MET.get() < MEETINGS) {
                    for _ in 0..10 {
                        set_checked_timeout(Duration::from_nanos(random.u64(..300_000)));
                        set_checked_timeout(Duration::ZERO);
                    }
                    yield_now().await;
                }
            });
        });
    });
}
