//! Rule 5 on the real clock, while another thread posts in bursts.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use microtick::time::{Instant, set_timeout};
use microtick::{EventLoop, OnPanic, yield_now};
use microtick_tests::watchdog;

const ROUNDS: u32 = 1000;
const BURSTS_IN_A_ROUND: u32 = 2;
const POSTS_IN_A_BURST: u32 = 50;
const PAIRS_BEFORE_A_BURST: u32 = 5;

thread_local! {
    /// Some timer that has run was not ready before this.
    static REACHED: Cell<Option<Instant>> = const { Cell::new(None) };
    /// `REACHED` when the latest post ran.
    static REACHED_AT_POST: Cell<Option<Instant>> = const { Cell::new(None) };
    static TIMERS_RUN: Cell<u32> = const { Cell::new(0) };
    static POSTS_RUN: Cell<u32> = const { Cell::new(0) };
}

/// Its place in time is known only to lie between the start of this call and its end.
fn set_checked_timeout(delay: Duration) {
    let (earliest, latest) = (Instant::now() + delay, Rc::new(Cell::new(None)));
    let bound = latest.clone();
    set_timeout(delay, move || {
        assert!(REACHED.get() <= bound.get(), "a later timer went first");
        REACHED.set(REACHED.get().max(Some(earliest)));
        TIMERS_RUN.set(TIMERS_RUN.get() + 1);
    });
    latest.set(Some(Instant::now() + delay));
}

/// A post cannot carry the time at which it had been accepted, so the next one checks for it.
fn check_previous_post(accepted_by: Instant) {
    let reached = REACHED_AT_POST.replace(REACHED.get());
    assert!(reached <= Some(accepted_by), "a timer overtook a post");
    POSTS_RUN.set(POSTS_RUN.get() + 1);
}

#[test]
fn timers_and_posts_keep_their_order_in_time() {
    watchdog(|| {
        let builder = EventLoop::builder().on_panic(OnPanic::Propagate);
        let event_loop = builder.build().unwrap();
        let (handle, (start_burst, bursts)) = (event_loop.handle(), mpsc::channel());
        let (under_way, is_under_way) = mpsc::channel();
        let poster = thread::spawn(move || {
            let mut accepted_by = Instant::now();
            for number in bursts.iter().flat_map(|()| 0..POSTS_IN_A_BURST) {
                handle
                    .post(move || check_previous_post(accepted_by))
                    .unwrap();
                accepted_by = Instant::now();
                if number == 0 {
                    under_way.send(()).unwrap();
                }
            }
        });
        let mut random = fastrand::Rng::with_seed(0);
        event_loop.block_on(async {
            for _ in 0..ROUNDS {
                for _ in 0..BURSTS_IN_A_ROUND {
                    for _ in 0..PAIRS_BEFORE_A_BURST {
                        set_checked_timeout(Duration::from_nanos(random.u64(..300_000)));
                        set_checked_timeout(Duration::ZERO);
                    }
                    // However the threads are scheduled, a post follows these timers. The rest of
                    // the burst races with whatever comes next.
                    start_burst.send(()).unwrap();
                    is_under_way.recv().unwrap();
                }
                // Some timers come due between a post and the loop's next look at either.
                thread::sleep(Duration::from_nanos(random.u64(..300_000)));
                yield_now().await;
            }
        });
        drop(start_burst);
        poster.join().unwrap();
        event_loop.run();
        let bursts = ROUNDS * BURSTS_IN_A_ROUND;
        assert_eq!(TIMERS_RUN.get(), bursts * PAIRS_BEFORE_A_BURST * 2);
        assert_eq!(POSTS_RUN.get(), bursts * POSTS_IN_A_BURST);
    });
}
