//! A recorder's memory is bounded.

use std::fmt;

use futures::FutureExt;
use microtick::Origin;
use microtick::inspect::{Recorder, mark};
use microtick::net::UdpSocket;
use microtick::time::{set_timeout, sleep};
use microtick::{
    Priority, request_idle_callback, set_immediate, spawn, spawn_named, with_priority,
    yield_microtask, yield_now,
};
use microtick_tests::{ms, virtual_loop};

use crate::record;

#[test]
fn the_oldest_events_are_dropped_and_counted() {
    let _event_loop = virtual_loop();
    let recorders = [0, 3, usize::MAX].map(Recorder::start_with_capacity);
    (0..5).for_each(mark);
    let kept = recorders.map(|recorder| {
        let recording = recorder.finish();
        let texts: String = recording.marks().iter().map(|mark| mark.text()).collect();
        format!("{texts} after {}", recording.dropped())
    });
    assert_eq!(kept, [" after 5", "234 after 2", "01234 after 0"]);
}

#[test]
fn memory_is_flat_however_work_ends() {
    async fn churn() {
        for _ in 0..1000 {
            mark("a mark");
            set_timeout(ms(1), || {}).cancel();
            set_immediate(|| {}).cancel();
            request_idle_callback(|_| {}).cancel();
            sleep(ms(1)).now_or_never();
            with_priority(Priority::Background, yield_microtask()).now_or_never();
            let socket = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
            UdpSocket::from_std(socket)
                .unwrap()
                .recv(&mut [0])
                .now_or_never();
            spawn(yield_now()).abort();
            spawn(sleep(ms(1))).await.unwrap();
        }
    }
    let event_loop = virtual_loop();
    let _recorder = Recorder::start_with_capacity(50);
    event_loop.block_on(churn());
    let growth = allocation_counter::measure(|| event_loop.block_on(churn())).bytes_current;
    // Less than a byte a round, so nothing is kept for each.
    assert!(growth < 1000, "grew by {growth} bytes");
}

#[test]
fn long_text_is_cut_at_a_character() {
    struct Endless;
    impl fmt::Display for Endless {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            loop {
                f.write_str("ab")?;
            }
        }
    }
    let recording = record(|| {
        mark("x".repeat(1024));
        mark("€".repeat(1_000_000));
        mark(Endless);
        spawn_named("€".repeat(1_000_000), async {});
    });
    let cut = "€".repeat(341) + "…";
    let texts: Vec<&str> = recording.marks().iter().map(|mark| mark.text()).collect();
    assert_eq!(texts, [&"x".repeat(1024), &cut, &("ab".repeat(512) + "…")]);
    let origin = recording.runs()[1].origin();
    assert!(matches!(origin, Origin::Task(task) if task.name() == Some(&cut)));
}
