//! Setting, cancelling and firing timers.

use std::cell::Cell;
use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use crate::meter::{self, Length, Reading};
use crate::runtimes::Runtime;
use crate::statistics::Summary;

/// Every runtime gets the same delays.
const SEED: u64 = 1;

/// The common life of a timeout: it is set behind all the others, and never fires.
pub(super) async fn set_and_cancel<R: Runtime>(live: u64, length: Length) -> io::Result<Reading> {
    cancel_beside::<R>(live, length, || Duration::from_secs(1800)).await
}

/// A request's timeout, beside those of idle connections.
pub(super) async fn cancel_first<R: Runtime>(live: u64, length: Length) -> io::Result<Reading> {
    cancel_beside::<R>(live, length, || Duration::from_secs(30)).await
}

/// Each has another place among the others, so it has other neighbours in memory too.
pub(super) async fn cancel_among<R: Runtime>(live: u64, length: Length) -> io::Result<Reading> {
    let mut random = fastrand::Rng::with_seed(SEED + 1);
    cancel_beside::<R>(live, length, || live_delay(&mut random)).await
}

fn live_delay(random: &mut fastrand::Rng) -> Duration {
    Duration::from_millis(random.u64(600_000..1_200_000))
}

async fn cancel_beside<R: Runtime>(
    live: u64,
    length: Length,
    mut delay: impl FnMut() -> Duration,
) -> io::Result<Reading> {
    const TIMERS_IN_A_BATCH: u64 = 10_000;
    let mut random = fastrand::Rng::with_seed(SEED);
    let mut kept = Vec::new();
    poll_fn(|cx| {
        for _ in 0..live {
            let mut sleep = Box::pin(R::sleep(live_delay(&mut random)));
            assert!(sleep.as_mut().poll(cx).is_pending());
            kept.push(sleep);
        }
        Poll::Ready(())
    })
    .await;

    meter::repeat(length, async || {
        poll_fn(|cx| {
            for _ in 0..TIMERS_IN_A_BATCH {
                let sleep = pin!(R::sleep(delay()));
                assert!(sleep.poll(cx).is_pending());
            }
            Poll::Ready(())
        })
        .await;
        // Work that a runtime puts off until its loop turns must count too.
        R::yield_to_loop().await;
        Ok(TIMERS_IN_A_BATCH)
    })
    .await
}

/// CPU time for each task, from the first spawn to the end of the last sleep.
pub(super) async fn many_sleepers<R: Runtime>(tasks: u64, _: Length) -> io::Result<Reading> {
    struct Countdown {
        left: Cell<u64>,
        waiting: Waker,
    }

    let countdown = Rc::new(Countdown {
        left: Cell::new(tasks),
        waiting: poll_fn(|cx| Poll::Ready(cx.waker().clone())).await,
    });
    let mut random = fastrand::Rng::with_seed(SEED);
    meter::measurement_begins();
    let (start, started_at) = (meter::cpu_time(), Instant::now());
    let mut longest = 0;
    for _ in 0..tasks {
        let (countdown, millis) = (countdown.clone(), random.u64(1..=100));
        longest = millis.max(longest);
        R::spawn_detached(async move {
            R::sleep(Duration::from_millis(millis)).await;
            countdown.left.update(|left| left - 1);
            if countdown.left.get() == 0 {
                countdown.waiting.wake_by_ref();
            }
        });
    }
    poll_fn(|_| match countdown.left.get() {
        0 => Poll::Ready(()),
        _ => Poll::Pending,
    })
    .await;
    let spent = meter::cpu_time() - start;
    meter::measurement_ends();
    assert!(
        started_at.elapsed() >= Duration::from_millis(longest),
        "the tasks must really sleep"
    );
    Ok(Reading::time_for_each(spent, tasks))
}

/// The median of how much longer than 1 ms a sleep of 1 ms takes.
pub(super) async fn lateness<R: Runtime>(sleeps: u64, length: Length) -> io::Result<Reading> {
    const DELAY: Duration = Duration::from_millis(1);
    let mut samples = Vec::new();
    let reading = meter::repeat(length, async || {
        for _ in 0..sleeps {
            let start = Instant::now();
            R::sleep(DELAY).await;
            let late = start.elapsed().checked_sub(DELAY);
            let late = late.ok_or_else(|| io::Error::other("a sleep ended early"))?;
            samples.push(late.as_nanos() as f64);
        }
        Ok(sleeps)
    })
    .await?;
    let after_warm_up = &samples[sleeps as usize..];
    Ok(Reading {
        figure: Summary::of(after_warm_up).median,
        ..reading
    })
}
