//! Spawning, waking and yielding.

use std::cell::Cell;
use std::future::poll_fn;
use std::hint::black_box;
use std::io::{self, Write};
use std::rc::Rc;
use std::sync::mpsc;
use std::task::{Poll, Waker};
use std::time::Duration;

use futures_lite::StreamExt;

use super::net::Connector;
use super::partner;
use crate::meter::{self, Length, Memory, Reading};
use crate::runtimes::{Runtime, wake_self};

/// Enough polls in a batch that reading the clock after it does not show.
const POLLS_IN_A_BATCH: u64 = 10_000;

pub(super) async fn spawn_and_join<R: Runtime>(tasks: u64, length: Length) -> io::Result<Reading> {
    let mut handles = Vec::new();
    meter::repeat(length, async || {
        handles.extend((0..tasks).map(|n| R::spawn(async move { black_box(n) })));
        let mut sum = 0;
        for handle in handles.drain(..) {
            sum += handle.await;
        }
        assert_eq!(sum, tasks * (tasks - 1) / 2);
        Ok(tasks)
    })
    .await
}

pub(super) async fn wake_themselves<R: Runtime>(tasks: u64, length: Length) -> io::Result<Reading> {
    take_turns::<R, _>(tasks, length, wake_self).await
}

/// `tasks` tasks, this one among them, each await `pause()` over and over.
async fn take_turns<R: Runtime, F: Future<Output = ()>>(
    tasks: u64,
    length: Length,
    pause: impl Fn() -> F + Copy + 'static,
) -> io::Result<Reading> {
    #[derive(Default)]
    struct Shared {
        pauses: Cell<u64>,
        stopped: Cell<bool>,
    }

    let shared = Rc::new(Shared::default());
    for _ in 1..tasks {
        let shared = shared.clone();
        R::spawn_detached(async move {
            while !shared.stopped.get() {
                pause().await;
                shared.pauses.update(|pauses| pauses + 1);
            }
        });
    }
    let reading = meter::repeat(length, async || {
        let own_pauses = POLLS_IN_A_BATCH.div_ceil(tasks);
        for _ in 0..own_pauses {
            pause().await;
        }
        let others = shared.pauses.take();
        // The first pause of a task that has just started is still under way.
        assert!(
            others >= (tasks - 1) * (own_pauses - 1) / 2,
            "the other tasks must get their turns"
        );
        Ok(own_pauses + others)
    })
    .await;
    shared.stopped.set(true);
    reading
}

/// Yields while a timer and a socket wait, so that the runtime has both to look after. Afterwards
/// it shows that yielding alone lets them run: if it does not, the time limit ends the process.
pub(super) async fn yield_to_loop<R: Runtime>(tasks: u64, length: Length) -> io::Result<Reading> {
    let (mut near, far) = Connector::new()?.pair()?;
    let mut far = R::adopt_stream(far)?;
    let served = Rc::new(Cell::new(false));
    let server = R::spawn({
        let served = served.clone();
        async move {
            let read = R::read_exact(&mut far, vec![0]).await;
            R::sleep(Duration::from_millis(1)).await;
            served.set(true);
            read
        }
    });
    R::spawn_detached(async {
        R::sleep(Duration::from_secs(3600)).await;
    });

    let reading = take_turns::<R, _>(tasks, length, R::yield_to_loop).await?;

    near.write_all(&[0])?;
    while !served.get() {
        R::yield_to_loop().await;
    }
    server.await?;
    Ok(reading)
}

/// The least that two tasks need to wake each other. A runtime's own channel would measure the
/// channel.
#[derive(Default)]
struct Rally {
    strokes: Cell<u64>,
    waiting: Cell<Option<Waker>>,
}

impl Rally {
    /// Plays every second stroke from `first` up to `end`, and returns the pair's count by then.
    async fn play(self: Rc<Self>, first: u64, end: u64) -> u64 {
        for stroke in (first..end).step_by(2) {
            poll_fn(|cx| {
                if self.strokes.get() == stroke {
                    return Poll::Ready(());
                }
                self.waiting.set(Some(cx.waker().clone()));
                Poll::Pending
            })
            .await;
            self.strokes.set(stroke + 1);
            if let Some(partner) = self.waiting.take() {
                partner.wake();
            }
        }
        self.strokes.get()
    }
}

pub(super) async fn wake_in_pairs<R: Runtime>(pairs: u64, length: Length) -> io::Result<Reading> {
    // Long enough that spawning the pair does not show.
    const STROKES: u64 = 2000;
    let mut players = Vec::new();
    meter::repeat(length, async || {
        for _ in 0..pairs {
            let rally = Rc::new(Rally::default());
            players.extend([0, 1].map(|first| R::spawn(rally.clone().play(first, STROKES))));
        }
        let mut counts = 0;
        for player in players.drain(..) {
            counts += player.await;
        }
        // One of each pair plays the last stroke, and the other the stroke before.
        assert_eq!(counts, pairs * (2 * STROKES - 1));
        Ok(pairs * STROKES)
    })
    .await
}

pub(super) async fn round_trip_with_thread<R: Runtime>(
    trips: u64,
    length: Length,
) -> io::Result<Reading> {
    let (ask, questions) = mpsc::channel();
    let (answer, mut answers) = futures_channel::mpsc::unbounded();
    partner::spawn(move || _ = questions.iter().try_for_each(|n| answer.unbounded_send(n)))?;
    meter::repeat(length, async || {
        for n in 0..trips {
            ask.send(n).map_err(io::Error::other)?;
            assert_eq!(answers.next().await, Some(n));
        }
        Ok(trips)
    })
    .await
}

/// Resident memory for each task that has been polled once and waits for ever.
pub(super) async fn idle_bytes<R: Runtime>(tasks: u64, _: Length) -> io::Result<Reading> {
    // Spawning all at once would also charge each task for a place in the run queue.
    const SPAWNED_TOGETHER: u64 = 1000;
    let polled = Rc::new(Cell::new(0));
    let before = Memory::read()?.now;
    meter::measurement_begins();
    while polled.get() < tasks {
        let goal = tasks.min(polled.get() + SPAWNED_TOGETHER);
        for _ in polled.get()..goal {
            let polled = polled.clone();
            R::spawn_detached(poll_fn(move |_| {
                polled.update(|polled| polled + 1);
                Poll::Pending
            }));
        }
        while polled.get() < goal {
            wake_self().await;
        }
    }
    meter::measurement_ends();
    let bytes = Memory::read()?.now.saturating_sub(before);
    let alive = Rc::strong_count(&polled) as u64 - 1;
    assert_eq!(alive, tasks, "the runtime must keep every idle task");
    Ok(Reading {
        figure: bytes as f64 / tasks as f64,
        operations: tasks,
    })
}
