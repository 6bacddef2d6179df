//! The memory of a burst comes back, and work that comes in waves does not pay for that.

use std::future::pending;
use std::time::Duration;

use allocation_counter::measure;
use microtick::time::{set_timeout, sleep};
use microtick::{EventLoop, host, next_tick, queue_microtask, set_immediate, spawn, yield_now};
use microtick_tests::{ms, watchdog};

const BURST: u64 = 50_000;
type Start = fn(u64);
const KINDS: [(&str, Start); 6] = [
    ("sleeping tasks", |n| _ = spawn(sleep(ms(n % 100)))),
    ("yielding tasks", |_| _ = spawn(yield_now())),
    ("timeouts", |n| _ = set_timeout(ms(n % 100), || {})),
    ("immediates", |_| _ = set_immediate(|| {})),
    ("microtasks", |_| queue_microtask(|| {})),
    ("next ticks", |_| next_tick(|| {})),
];

fn patient_loop() -> EventLoop {
    let builder = EventLoop::builder().virtual_time();
    let builder = builder.starvation(Duration::MAX, Default::default());
    builder.build().unwrap()
}

#[track_caller]
fn assert_comes_back(what: &str, burst: impl FnOnce()) {
    let allocated = measure(burst);
    assert!(allocated.bytes_max > 20 * BURST, "{what}: {allocated:?}");
    assert!(
        allocated.bytes_current < BURST as i64,
        "{what}: {allocated:?}"
    );
}

#[test]
fn memory_comes_back_whatever_the_burst_was_of() {
    for (what, start) in KINDS {
        watchdog(move || {
            let event_loop = patient_loop();
            spawn(pending::<()>());
            assert_comes_back(what, || {
                (0..BURST).for_each(start);
                event_loop.block_on(sleep(ms(200)));
            });
        });
    }
}

#[test]
fn memory_comes_back_under_a_host_and_after_posts() {
    let event_loop = patient_loop();
    assert_comes_back("posts", || {
        (0..BURST).for_each(|_| event_loop.handle().post(|| {}).unwrap());
        host::pump(Duration::MAX);
    });
}

#[test]
fn memory_comes_back_when_the_straggler_that_held_the_last_slot_ends() {
    let event_loop = patient_loop();
    assert_comes_back("a straggler", || {
        (0..BURST).for_each(|_| _ = spawn(sleep(ms(1))));
        spawn(sleep(ms(10)));
        event_loop.block_on(sleep(ms(20)));
    });
}

#[test]
fn waves_grow_the_tables_again_at_most_once_a_second() {
    /// A task that holds one is always allocated, and never takes the memory of another.
    #[repr(align(64))]
    struct Aligned;

    async fn task(millis: u64) {
        let held = Aligned;
        sleep(ms(millis)).await;
        std::hint::black_box(&held);
    }

    let event_loop = patient_loop();
    let wave = || {
        (0..BURST).for_each(|_| _ = spawn(task(1)));
        event_loop.block_on(task(2));
    };
    wave();
    wave();
    // One for each task, and one for the root.
    assert_eq!(measure(wave).count_total, BURST + 1);
}
