//! What a random program does.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::panic::resume_unwind;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::Poll;
use std::time::Duration;

use futures::AsyncReadExt;
use microtick::inspect::counters;
use microtick::net::{TcpStream, UdpSocket};
use microtick::time::{Instant, set_timeout, sleep, sleep_until, timeout};
use microtick::{
    Handle, JoinHandle, Priority, channel, post_task, queue_microtask, spawn, spawn_blocking,
    yield_at, yield_microtask,
};

use super::ledger::{Ledger, Ticket};
use super::workers::Queue;
use super::{Settings, Step, Tally, system};
use crate::{OnDrop, current_waker};

/// The message of a panic that is one of the steps.
pub(super) const PLANNED: &str = "a planned panic";

type Callback = Box<dyn FnOnce()>;

thread_local! {
    /// Callbacks that wait for a post. They are not `Send`, so the post carries only a number.
    static AWAITING_POST: RefCell<BTreeMap<u64, Callback>> = const { RefCell::new(BTreeMap::new()) };
}

pub(super) struct Program {
    has_mishaps: bool,
    random: RefCell<fastrand::Rng>,
    steps_left: Cell<u32>,
    planned_panics: Cell<u32>,
    ledger: Rc<Ledger>,
    workers: Vec<Queue>,
    listener: std::net::TcpListener,
    tasks: RefCell<Vec<(u64, JoinHandle<()>)>>,
    start: Instant,
    trace: RefCell<Vec<Step>>,
    /// How many moments [`Self::alone`] has taken, and the turns and polls that passed in them.
    moments_alone: Cell<u64>,
    left_out: Cell<u64>,
}

impl Program {
    pub(super) fn start(
        settings: Settings,
        workers: Vec<Queue>,
        listener: std::net::TcpListener,
    ) -> Rc<Self> {
        let program = Rc::new(Self {
            has_mishaps: settings.has_mishaps,
            random: RefCell::new(fastrand::Rng::with_seed(settings.seed)),
            steps_left: Cell::new(settings.steps),
            planned_panics: Cell::new(0),
            ledger: Rc::default(),
            workers,
            listener,
            tasks: RefCell::default(),
            start: Instant::now(),
            trace: RefCell::default(),
            moments_alone: Cell::new(0),
            left_out: Cell::new(0),
        });
        let first = program.clone();
        post_task(Priority::UserBlocking, move || {
            first.ledger.start_macrotask();
            (0..4).for_each(|_| first.spawn_task());
        });
        program
    }

    /// How many tasks and callbacks still hold the program.
    pub(super) fn unfinished(self: &Rc<Self>) -> usize {
        Rc::strong_count(self) - 1
    }

    /// Has the panics in them reported.
    pub(super) fn drop_join_handles(&self) {
        self.tasks.take();
    }

    pub(super) fn stop(&self) {
        AWAITING_POST.take();
    }

    pub(super) fn planned_panics(&self) -> u32 {
        self.planned_panics.get()
    }

    pub(super) fn tally(&self) -> Tally {
        *self.ledger.tally.borrow()
    }

    pub(super) fn take_trace(&self) -> Vec<Step> {
        self.trace.take()
    }

    fn below(&self, limit: usize) -> usize {
        self.random.borrow_mut().usize(..limit)
    }

    fn is_mishap(&self, one_in: usize) -> bool {
        self.has_mishaps && self.below(one_in) == 0
    }

    fn delay(&self) -> Duration {
        Duration::from_micros([0, 0, 1, 40, 300][self.below(5)])
    }

    fn priority(&self) -> Priority {
        use Priority::*;
        [UserBlocking, UserVisible, Background][self.below(3)]
    }

    fn on_a_worker(&self, job: impl FnOnce() + Send + 'static) {
        if self.workers.is_empty() {
            return job();
        }
        let worker = &self.workers[self.below(self.workers.len())];
        worker.send(Some(Box::new(job))).unwrap();
    }

    /// What each task and callback does when it gets to run.
    fn act(self: &Rc<Self>) {
        self.trace.borrow_mut().push(Step {
            random: self.random.borrow().get_seed(),
            time: self.start.elapsed(),
            turns_and_polls: turns_and_polls() - self.left_out.get(),
        });
        for _ in 0..self.below(4) {
            let Some(left) = self.steps_left.get().checked_sub(1) else {
                break;
            };
            self.steps_left.set(left);
            let program = self.clone();
            match self.below(2) {
                0 => self.spawn_task(),
                _ => self.later(move || program.act()),
            }
        }
        if self.is_mishap(8) {
            self.abort_a_task();
        }
        if self.is_mishap(25) {
            self.planned_panics.update(|panics| panics + 1);
            resume_unwind(Box::new(PLANNED));
        }
    }

    /// Calls `f` from a microtask, or from some kind of macrotask.
    fn later(self: &Rc<Self>, f: impl FnOnce() + 'static) {
        let ledger = self.ledger.clone();
        let kind = self.below(4);
        if kind == 0 {
            let ticket = ledger.queue_microtask();
            return queue_microtask(|| {
                ticket.start_microtask();
                f();
            });
        }
        let macrotask = move || {
            ledger.start_macrotask();
            f();
        };
        match kind {
            1 => _ = post_task(self.priority(), macrotask),
            2 => _ = set_timeout(self.delay(), macrotask),
            _ => self.post_after(|| {}, macrotask),
        }
    }

    /// Has a worker call `first`, and then post `f`.
    fn post_after(&self, first: impl FnOnce() + Send + 'static, f: impl FnOnce() + 'static) {
        // `run` cannot know of a post that has not been made yet.
        let keep_running = set_timeout(Duration::MAX, || {});
        let callback = Box::new(move || {
            keep_running.cancel();
            f();
        });
        let (number, handle) = (self.ledger.next_number(), Handle::current());
        AWAITING_POST.with_borrow_mut(|callbacks| callbacks.insert(number, callback));
        self.on_a_worker(move || {
            first();
            let take = move || AWAITING_POST.with_borrow_mut(|callbacks| callbacks.remove(&number));
            let posted = handle.post(move || take().expect("a post runs once")());
            assert!(posted.err().is_none_or(|error| error.is_closed()));
        });
    }

    fn abort_a_task(&self) {
        let count = self.tasks.borrow().len();
        if count > 0 {
            let (number, task) = self.tasks.borrow_mut().swap_remove(self.below(count));
            if !task.is_finished() {
                self.ledger.aborted.borrow_mut().insert(number);
            }
            task.abort();
        }
    }

    fn spawn_task(self: &Rc<Self>) {
        let (program, ledger) = (self.clone(), self.ledger.clone());
        let (number, ticket) = (ledger.next_number(), ledger.queue_microtask());
        let note_drop = OnDrop::new(move || _ = ledger.aborted.borrow_mut().remove(&number));
        let task = spawn(async move {
            let _note_drop = note_drop;
            ticket.start_microtask();
            for _ in 0..program.below(5) {
                program.wait().await;
                let is_aborted = program.ledger.aborted.borrow().contains(&number);
                assert!(!is_aborted, "an aborted task was polled");
                program.act();
            }
            // Last, because the second wake may come at any later time.
            if program.below(4) == 0 {
                program.wait_for_workers(2).await;
            }
        });
        self.tasks.borrow_mut().push((number, task));
    }

    async fn wait(self: &Rc<Self>) {
        match self.below(19) {
            0..3 => {
                let ticket = self.ledger.queue_microtask();
                yield_microtask().await;
                return ticket.start_microtask();
            }
            3..6 => return self.wait_for_local_wake().await.start_microtask(),
            6..9 => return self.wait_for_workers(1).await,
            9..11 => yield_at(self.priority()).await,
            11..13 => {
                let (start, delay) = (Instant::now(), self.delay());
                sleep(delay).await;
                assert!(start.elapsed() >= delay, "rule 6: a timer was early");
            }
            13..15 => self.wait_for_socket().await,
            15..17 => return self.wait_for_message().await.start_microtask(),
            17 => return self.use_the_system().await,
            _ => {
                self.alone(async { spawn_blocking(|| {}).await.unwrap() })
                    .await
            }
        }
        self.ledger.start_macrotask();
    }

    async fn wait_for_local_wake(self: &Rc<Self>) -> Ticket {
        let (waker, ledger) = (current_waker().await, self.ledger.clone());
        let slot = Rc::new(Cell::new(None));
        let filled = slot.clone();
        self.later(move || {
            filled.set(Some(ledger.queue_microtask()));
            waker.wake();
        });
        poll_fn(|_| slot.take().map_or(Poll::Pending, Poll::Ready)).await
    }

    /// The message is the receiver's own place in the microtask queue.
    async fn wait_for_message(self: &Rc<Self>) -> Ticket {
        let ledger = self.ledger.clone();
        if self.below(2) == 0 {
            let (sender, receiver) = channel::oneshot();
            self.later(move || _ = sender.send(ledger.queue_microtask()));
            receiver.await.unwrap()
        } else {
            let (sender, mut receiver) = channel::bounded(1);
            self.later(move || _ = sender.try_send(ledger.queue_microtask()));
            receiver.recv().await.unwrap()
        }
    }

    async fn use_the_system(&self) {
        let (length, is_dropped_early) = (1 << self.below(18), self.is_mishap(3));
        match self.below(16) {
            0 if cfg!(unix) && !self.workers.is_empty() => {
                apart(system::use_a_child(
                    length,
                    is_dropped_early,
                    self.below(2) == 0,
                ))
                .await;
                self.ledger.tally.borrow_mut().children += 1;
            }
            0..6 => {
                let seed = self.below(1 << 30) as u64;
                self.alone(apart(system::use_a_file(seed))).await;
                self.ledger.tally.borrow_mut().files += 1;
            }
            _ => {
                self.receive_from_a_task_and_a_worker().await;
                self.ledger.tally.borrow_mut().channels += 1;
            }
        }
    }

    /// Runs `step`, which uses the pool. In a program that has to repeat, it gets a moment to itself.
    /// The virtual clock stands still while a job is out, so no other step races with a job's end.
    async fn alone(&self, step: impl Future<Output = ()>) {
        if !self.workers.is_empty() {
            return step.await;
        }
        // All other delays are whole microseconds, so the nanoseconds make the two moments its own.
        let number = self.moments_alone.replace(self.moments_alone.get() + 2);
        assert!(
            number < 990,
            "a microsecond has too few moments for this program"
        );
        let next_micro = Duration::from_micros(self.start.elapsed().as_micros() as u64 + 1);
        sleep_until(self.start + next_micro + Duration::from_nanos(number + 1)).await;
        let before = turns_and_polls();
        step.await;
        // A cancelled call may have left a job out. And the turns that the step took vary, so a socket
        // has the loop look before its clock moves, and count the turns to its next look from there.
        let quiet = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        _ = timeout(Duration::from_nanos(1), quiet.readable()).await;
        self.left_out.update(|sum| sum + turns_and_polls() - before);
    }

    async fn receive_from_a_task_and_a_worker(&self) {
        let (local, receiver) = channel::bounded([1, 8, usize::MAX][self.below(3)]);
        let (remote, counts) = (local.clone(), [self.below(70), self.below(70)]);
        // Their sends fail once the receiver has been aborted.
        let send_all = async move |sender: channel::Sender<_>, id: usize| {
            for number in 0..counts[id] {
                _ = sender.send((id, number)).await;
            }
        };
        if self.workers.is_empty() {
            spawn(async move { send_all(remote, 0).await });
        } else {
            self.on_a_worker(move || {
                _ = (0..counts[0]).try_for_each(|n| remote.send_blocking((0, n)))
            });
        }
        spawn(async move { send_all(local, 1).await });
        apart(system::receive_in_order(receiver, counts)).await;
    }

    /// Waits for the first of several wakes, each of which a post follows.
    async fn wait_for_workers(self: &Rc<Self>, wakes: usize) {
        let (is_woken, waiting) = (Arc::new(AtomicBool::new(false)), Rc::new(()));
        for _ in 0..wakes {
            let (flag, waker) = (is_woken.clone(), current_waker().await);
            let wake = move || {
                flag.store(true, SeqCst);
                waker.wake();
            };
            let waiting = Rc::downgrade(&waiting);
            let check = move || assert_eq!(waiting.strong_count(), 0, "rule 3: a post overtook");
            match self.below(2) {
                0 => self.on_a_worker(wake),
                _ => self.post_after(wake, check),
            }
        }
        let mut has_waited = false;
        poll_fn(|_| {
            if std::mem::replace(&mut has_waited, true) {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        })
        .await;
        assert!(is_woken.load(SeqCst), "a poll without a wake");
        self.ledger.tally.borrow_mut().remote_wakes += 1;
    }

    async fn wait_for_socket(self: &Rc<Self>) {
        let peer = std::net::TcpStream::connect(self.listener.local_addr().unwrap()).unwrap();
        let [mut stream, peer] = [self.listener.accept().unwrap().0, peer].map(|socket| {
            let stream = TcpStream::from_std(socket).unwrap();
            // A close is then a reset, which leaves no port in TIME_WAIT.
            stream.set_zero_linger().unwrap();
            stream
        });
        let (peer, is_reset) = (Rc::new(peer), self.is_mishap(3));
        let _kept_open = (!is_reset).then(|| peer.clone());
        self.later(move || {
            if !is_reset {
                // It fails if the reader has been aborted.
                _ = peer.try_write(&[7]);
            } else {
                // A close would wait for the `exec` of a child that another test is starting.
                #[cfg(target_os = "linux")]
                rustix::net::connect_unspec(&*peer).unwrap();
            }
        });
        let mut byte = [0];
        let read = stream.read(&mut byte).await.map_err(|error| error.kind());
        if is_reset {
            assert_eq!(read, Err(std::io::ErrorKind::ConnectionReset));
        } else {
            assert_eq!((read, byte), (Ok(1), [7]));
        }
        self.ledger.tally.borrow_mut().sockets += 1;
    }
}

fn turns_and_polls() -> u64 {
    counters().turns + counters().polls
}

/// Runs `step` as a task of its own, because a wait on two things can leave a late wake behind.
async fn apart(step: impl Future<Output = ()> + 'static) {
    spawn(step).abort_on_drop().await.unwrap();
}
