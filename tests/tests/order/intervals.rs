//! Rule 7: intervals keep to their grid.

use std::time::Duration;

use futures::StreamExt;
use microtick::set_immediate;
use microtick::time::{Instant, advance, interval, interval_at, set_interval, timeout};
use microtick_tests::{Log, ms, virtual_loop};

/// Each run's work: 3 ms, but for one stall.
const WORK: [u64; 6] = [3, 3, 55, 3, 3, 3];
/// The run due at 40 is late, and those at 50 to 80 are dropped.
const STARTS: [u128; 6] = [10, 20, 30, 85, 90, 100];

#[test]
fn a_callback_neither_drifts_nor_bursts() {
    let (event_loop, log) = (virtual_loop(), Log::new());
    let (start, starts, mut work) = (Instant::now(), log.clone(), WORK.into_iter());
    set_interval(ms(10), move |id| {
        starts.push(start.elapsed().as_millis());
        advance(ms(work.next().unwrap()));
        if work.len() == 0 {
            id.cancel();
        }
    });
    event_loop.run();
    assert_eq!(log.take(), STARTS);
}

#[test]
fn a_stream_neither_drifts_nor_bursts() {
    virtual_loop().block_on(async {
        let (start, mut ticks) = (Instant::now(), interval(ms(10)));
        let (mut starts, mut points) = (Vec::new(), Vec::new());
        for work in WORK {
            points.push((ticks.next().await.unwrap() - start).as_millis());
            starts.push(start.elapsed().as_millis());
            advance(ms(work));
        }
        assert_eq!(starts, STARTS);
        assert_eq!(points, [10, 20, 30, 40, 90, 100]);
    });
}

#[test]
fn a_cancelled_wait_loses_no_tick() {
    virtual_loop().block_on(async {
        let (start, mut ticks) = (Instant::now(), interval(ms(10)));
        assert!(timeout(ms(4), ticks.tick()).await.is_err());
        assert_eq!(ticks.tick().await, start + ms(10));
    });
}

#[test]
fn a_zero_period_goes_behind_what_is_queued() {
    let (event_loop, log) = (virtual_loop(), Log::new());
    let (ticks, mut runs) = (log.clone(), 0);
    set_interval(Duration::ZERO, move |id| {
        ticks.push("tick");
        runs += 1;
        if runs == 2 {
            id.cancel();
        }
    });
    set_immediate(log.pusher("queued"));
    event_loop.run();
    assert_eq!(log.take(), ["tick", "queued", "tick"]);
}

#[test]
fn the_grid_can_start_at_any_moment_and_be_started_afresh() {
    virtual_loop().block_on(async {
        let start = Instant::now();
        advance(ms(25));
        for (first, expected) in [(0, [25, 30]), (30, [30, 40]), (75, [75, 85])] {
            let mut ticks = interval_at(start + ms(first), ms(10));
            for at in expected {
                ticks.tick().await;
                assert_eq!(start.elapsed(), ms(at));
            }
        }

        let mut ticks = interval(ms(10));
        assert_eq!(ticks.tick().await, start + ms(95));
        advance(ms(13));
        ticks.reset();
        assert_eq!(ticks.tick().await, start + ms(118));
        assert_eq!(ticks.tick().await, start + ms(128));
    });
}

#[test]
fn each_reset_starts_a_new_grid() {
    virtual_loop().block_on(async {
        let (start, mut ticks) = (Instant::now(), interval(ms(10)));
        ticks.reset_after(ms(3));
        assert_eq!(ticks.tick().await, start + ms(3));
        assert_eq!(ticks.deadline(), start + ms(13));
        ticks.reset_immediately();
        assert_eq!(ticks.tick().await, start + ms(3));
        ticks.reset_at(start + ms(50));
        for due in [50, 60] {
            assert_eq!(
                std::future::poll_fn(|cx| ticks.poll_tick(cx)).await,
                start + ms(due)
            );
        }
    });
}
