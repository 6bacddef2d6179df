//! Following each macrotask and microtask from its request to its end.
//!
//! ```text
//! request --> (pending) --queue--> (queued) --start--> (running) --end--> kept
//!                 +--------------------+------------- cancel -------------^
//! ```
//!
//! Entries are kept in the order in which they ended, and the oldest goes first. So whatever was
//! pending, queued or running at any moment since the last dropped entry ended is still here.

use std::collections::{HashMap, VecDeque};
use std::num::NonZeroU64;
use std::sync::Arc;
use std::task::Waker;

use microtick_common::{AsyncContext, Serial};
use microtick_timers::Instant;

use super::recording::{Failure, SocketCall};
use super::run::{Timestamp, Turn};
use super::tasks::{PollUnderway, TaskEnd, Tasks};
use super::text::{clip, clip_name};
use super::{Cause, Kind, Mark, Queue, Recording, Run, RunId};
use crate::observe::View;
use crate::platform::io::{self, SourceKey};
use crate::report::{MachineName, Origin, Via};
use crate::scheduler::{Event, Macrotask, Microtask, Priority, is_virtual};

/// The name by which [`Event::Cancelled`] knows a macrotask, if that can be cancelled.
fn cancellation_key(macrotask: Macrotask) -> Option<Macrotask> {
    use Macrotask::*;
    match macrotask {
        Timer(_) | Source(_) => Some(macrotask),
        Callback(key) | Wake(key) | Frame(key) | Idle(key) => Some(Callback(key)),
        Post | Root(_) | Dispatch(_) | Render(_) | Guest(_) => None,
    }
}

fn clip_machine(name: &MachineName) -> Arc<Box<str>> {
    Arc::new(clip(&name.0).into())
}

fn current_machine() -> Option<Arc<Box<str>>> {
    AsyncContext::current().get().map(clip_machine)
}

enum Entry {
    Run(Run),
    Mark(Mark),
    #[allow(dead_code, reason = "it takes both `sim` and `trace` to make one")]
    Call(Box<SocketCall>),
}

struct Running {
    run: Run,
    /// How many modal dialogs were open at its start.
    dialogs: u32,
    poll: Option<PollUnderway>,
}

/// Stamps events with their order and their time.
struct Stamper {
    started: Instant,
    /// Tells whether the loop whose clock this reads has gone.
    made_at: Serial,
    last: Timestamp,
}

impl Default for Stamper {
    fn default() -> Self {
        let (step, nanos) = (NonZeroU64::MIN, 0);
        Self {
            started: Instant::now(),
            made_at: Serial::next(),
            last: Timestamp { step, nanos },
        }
    }
}

impl Stamper {
    fn nanos(&self, instant: Instant) -> u64 {
        u64::try_from((instant - self.started).as_nanos()).unwrap_or(u64::MAX)
    }

    fn tick(&mut self) -> Timestamp {
        self.last.nanos = self.nanos(Instant::now());
        self.last.step = self.last.step.saturating_add(1);
        self.last
    }
}

#[derive(Default)]
pub(super) struct Journal {
    capacity: usize,
    kept: VecDeque<Entry>,
    dropped: u64,
    whole_after: Option<Timestamp>,
    stamper: Stamper,
    is_virtual: bool,
    is_loop_ending: bool,
    /// How many ids have been given out.
    ids: u64,

    tasks: Tasks,
    macrotasks: HashMap<Macrotask, Run, super::FixedKeys>,
    // These mirror the loop's queues, entry for entry.
    posts: VecDeque<Run>,
    microtasks: VecDeque<Run>,
    next_ticks: VecDeque<Run>,
    /// More than one only behind a modal dialog.
    running: Vec<Running>,
    turn: Option<Turn>,
    /// The source whose macrotask is running.
    source: Option<SourceKey>,
    is_joining_remote_wakes: bool,
    failure: Failure,
    #[cfg(all(
        feature = "sim",
        feature = "trace",
        not(any(loom, target_family = "wasm"))
    ))]
    traffic: super::traffic::Traffic,
}

impl Journal {
    pub(super) fn new(view: View<'_>, capacity: usize) -> Self {
        let mut journal = Self {
            capacity,
            is_virtual: is_virtual(),
            ..Self::default()
        };
        for task in view.tasks() {
            journal.tasks.add(view, task.index());
        }
        for microtask in view.queued_microtasks() {
            journal.queue_microtask(view, microtask, false);
        }
        for (priority, macrotask) in view.queued_macrotasks() {
            journal.queue_macrotask(view, priority, macrotask);
        }
        if view.status().is_busy() {
            let mut run = journal.new_run(Kind::Underway, None);
            run.machine = current_machine();
            journal.begin_turn(view, &run);
            journal.start(view, run, view.running_task().map(|task| task.index()));
        }
        journal
    }

    pub(super) fn notice(&mut self, view: View<'_>, event: Event<'_>) {
        match event {
            Event::Advanced => {}
            Event::Spawned(index) => self.queue_microtask(view, Microtask::Task(index), true),
            Event::JoiningRemoteWakes => self.is_joining_remote_wakes = true,
            Event::MicrotaskQueued(microtask) => self.queue_microtask(view, microtask, false),
            Event::MicrotaskWithdrawn(place) => {
                if let Some(run) = self.queue_of(Microtask::Task(0)).remove(place) {
                    self.keep_run(run);
                }
            }
            Event::MicrotaskStarted(microtask) => self.start_microtask(view, microtask),
            Event::MicrotaskFinished => self.end(view, Queue::Microtask),
            Event::Dropping(index) => self.drop_task(index),
            Event::TimerArmed(key, due) => {
                self.request(view, Macrotask::Timer(key), Some(due));
            }
            Event::Requested(macrotask) => self.request(view, macrotask, None),
            Event::MacrotaskQueued(priority, macrotask) => {
                self.queue_macrotask(view, priority, macrotask);
            }
            Event::Cancelled(macrotask) => self.cancel(macrotask),
            Event::MacrotaskStarted(macrotask) => self.start_macrotask(view, macrotask),
            Event::MacrotaskFinished => self.end_macrotask(view),
            Event::TurnFinished | Event::Leaving => {
                self.end_abandoned_runs(view);
                self.is_joining_remote_wakes = false;
                self.turn = None;
            }
            Event::Marked(text) => self.mark(text, false),
            Event::Ending => {
                self.tasks.find_joins(view);
                self.is_loop_ending = true;
            }
        }
    }

    pub(super) fn mark(&mut self, text: &str, is_deviation: bool) {
        let mark = Mark {
            text: text.into(),
            moment: self.stamper.tick(),
            run: self.current().map(Run::id),
            is_deviation,
        };
        self.keep(Entry::Mark(mark));
    }

    /// Only the first failure counts.
    #[cfg(all(feature = "trace", not(target_family = "wasm")))]
    pub(super) fn note_failure(&mut self) {
        if self.failure.moment.is_none() {
            self.failure.moment = Some((self.stamper.tick(), self.current().map(Run::id)));
        }
    }

    pub(super) fn notice_wait(&mut self, via: Via) -> Option<Waker> {
        let poll = self.running.last_mut()?.poll.as_mut()?;
        self.tasks.notice_wait(poll, via)
    }

    fn current(&self) -> Option<&Run> {
        self.running.last().map(|running| &running.run)
    }

    fn new_run(&mut self, kind: Kind, origin: Option<Origin>) -> Run {
        self.ids += 1;
        let cause = match self.current() {
            _ if self.is_joining_remote_wakes => Cause::OtherThread,
            Some(run) => Cause::Run(run.id),
            None => Cause::Outside,
        };
        Run {
            id: RunId(NonZeroU64::MIN.saturating_add(self.ids)),
            kind,
            queue: kind.queue(),
            priority: Priority::UserVisible,
            origin: origin.map_or(Origin::Foreign, clip_name),
            task: None,
            cause,
            via: None,
            ending: None,
            requested: None,
            ready_nanos: None,
            queued: None,
            started: None,
            ended: None,
            turn: None,
            descriptor: None,
            machine: None,
        }
    }

    fn queue_microtask(&mut self, view: View<'_>, microtask: Microtask, is_spawn: bool) {
        let kind = if is_spawn {
            Kind::Spawn
        } else {
            Kind::of_microtask(microtask)
        };
        let mut run = self.new_run(kind, view.origin_of_microtask(microtask));
        run.queued = Some(self.stamper.tick());
        if let Microtask::Task(index) = microtask {
            if kind == Kind::Spawn {
                self.tasks.add(view, index);
            }
            run.task = self.tasks.number(index);
            if kind == Kind::Poll {
                self.explain_wake(view, index, &mut run);
            }
        }
        self.queue_of(microtask).push_back(run);
    }

    /// Says what `poll`'s wake came through. A macrotask that only wakes is known by its first poll.
    fn explain_wake(&mut self, view: View<'_>, index: u32, poll: &mut Run) {
        let is_remote = self.is_joining_remote_wakes;
        poll.via = self.tasks.take_wake(view, index, is_remote);
        let Some(waker) = self.running.last_mut().filter(|_| !is_remote) else {
            return;
        };
        if waker.poll.as_ref().is_some_and(|it| it.is_joined_by(index)) {
            poll.via.get_or_insert(Via::Join);
        }
        let waker = &mut waker.run;
        match waker.kind {
            Kind::Underway | Kind::Render => {}
            // It keeps its origin, which is where the job was started.
            Kind::Post if waker.task.is_none() => {
                let via = waker.via.or(poll.via);
                if via.is_some_and(Via::comes_by_post) {
                    (waker.task, waker.via) = (poll.task, via);
                }
            }
            _ if waker.origin == Origin::Foreign => {
                (waker.origin, waker.task) = (poll.origin.clone(), poll.task);
            }
            _ => {}
        }
        if waker.queue == Queue::Macrotask {
            poll.via = poll.via.or(waker.via);
        }
    }

    /// A task that is dropped from outside gets an entry that never starts.
    fn drop_task(&mut self, index: u32) {
        if let Some(task) = self.tasks.remove(index) {
            let mut run = self.new_run(Kind::Poll, Some(task.origin));
            (run.task, run.ending) = (Some(task.number), Some(TaskEnd::Dropped));
            self.keep_run(run);
        }
    }

    fn queue_of(&mut self, microtask: Microtask) -> &mut VecDeque<Run> {
        match microtask {
            Microtask::NextTick(_) => &mut self.next_ticks,
            Microtask::Task(_) | Microtask::Callback(_) => &mut self.microtasks,
        }
    }

    fn start_microtask(&mut self, view: View<'_>, microtask: Microtask) {
        self.end_abandoned_runs(view);
        self.is_joining_remote_wakes = false;
        let Some(mut run) = self.queue_of(microtask).pop_front() else {
            return;
        };
        if view.origin_of_microtask(microtask).is_some() {
            run.machine = current_machine();
            // A macrotask that only wakes is on the machine of the first task that it wakes.
            if let Some(Entry::Run(last)) = self.kept.back_mut()
                && run.cause == Cause::Run(last.id)
                && last.machine.is_none()
            {
                last.machine = run.machine.clone();
            }
            let polled = match microtask {
                Microtask::Task(index) => Some(index),
                _ => None,
            };
            self.start(view, run, polled);
        } else {
            // The task has ended since it was queued.
            self.keep_run(run);
        }
    }

    /// The running task, unless what it asks for is only the loop's to wait for.
    fn asker(&self, view: View<'_>) -> Option<&Run> {
        let is_its_own = view.awaited() != Some(Via::Orphan);
        self.current().filter(|it| is_its_own && it.task.is_some())
    }

    /// A macrotask that the running code asks for. If it will only wake, it is that code's own.
    fn new_macrotask(&mut self, view: View<'_>, macrotask: Macrotask) -> Run {
        let asker = self.asker(view);
        let (origin, task) = match (macrotask, view.origin_of_macrotask(macrotask), asker) {
            (Macrotask::Post | Macrotask::Wake(_), ..) => (None, None),
            (_, None, Some(asker)) => (Some(asker.origin.clone()), asker.task),
            (_, own, _) => (own, None),
        };
        let mut run = self.new_run(Kind::of_macrotask(view, macrotask), origin);
        run.task = task;
        if matches!(run.kind, Kind::Yield | Kind::Wake) {
            run.via = view.awaited();
        }
        match macrotask {
            Macrotask::Source(key) => run.descriptor = io::descriptor(key),
            Macrotask::Post => run.cause = Cause::OtherThread,
            _ => {}
        }
        run
    }

    /// A macrotask whose request the recorder did not see, whatever is running as it turns up.
    fn unannounced(&mut self, view: View<'_>, macrotask: Macrotask) -> Run {
        let mut run = self.new_macrotask(view, macrotask);
        (run.cause, run.task) = (Cause::Outside, None);
        let origin = view.origin_of_macrotask(macrotask);
        run.origin = origin.map_or(Origin::Foreign, clip_name);
        run
    }

    fn request(&mut self, view: View<'_>, macrotask: Macrotask, due: Option<Instant>) {
        let is_source = matches!(macrotask, Macrotask::Source(_));
        let via = view.awaited().filter(|_| is_source);
        if let Some(poll) = self.running.last().and_then(|it| it.poll.as_ref())
            && is_source
            && self.asker(view).is_some()
        {
            self.tasks.note_wait(poll, via.unwrap_or(Via::Source));
        }
        // A source has one macrotask, however many wait on it.
        if let Some(key) =
            cancellation_key(macrotask).filter(|key| !self.macrotasks.contains_key(key))
        {
            let mut run = self.new_macrotask(view, macrotask);
            (run.via, run.requested) = (via, Some(self.stamper.tick()));
            run.ready_nanos = due.map(|due| self.stamper.nanos(due));
            self.macrotasks.insert(key, run);
        }
    }

    fn queue_macrotask(&mut self, view: View<'_>, priority: Priority, macrotask: Macrotask) {
        let key = cancellation_key(macrotask);
        let mut run = match (key.and_then(|key| self.macrotasks.remove(&key)), macrotask) {
            (Some(run), _) => run,
            (None, Macrotask::Timer(_) | Macrotask::Source(_)) => self.unannounced(view, macrotask),
            (None, _) => self.new_macrotask(view, macrotask),
        };
        (run.priority, run.queued) = (priority, Some(self.stamper.tick()));
        match key {
            Some(key) => _ = self.macrotasks.insert(key, run),
            None => self.posts.push_back(run),
        }
    }

    fn cancel(&mut self, key: Macrotask) {
        if let Some(run) = self.macrotasks.remove(&key) {
            self.keep_run(run);
        }
    }

    fn start_macrotask(&mut self, view: View<'_>, macrotask: Macrotask) {
        self.end_abandoned_runs(view);
        let known = match macrotask {
            Macrotask::Post => self.posts.pop_front(),
            _ => cancellation_key(macrotask).and_then(|key| self.macrotasks.remove(&key)),
        };
        let mut run = known.unwrap_or_else(|| self.unannounced(view, macrotask));
        let mut polled = None;
        match macrotask {
            Macrotask::Root(index) => {
                self.tasks.add(view, index);
                polled = Some(index);
            }
            Macrotask::Post => {
                let (posted_at, via) = view.next_post().unzip();
                run.via = via.flatten();
                let origin = view.origin_of_macrotask(macrotask);
                run.origin = origin.unwrap_or(Origin::Foreign);
                // A post carries the real time, which means nothing on a virtual clock.
                let posted = posted_at.filter(|_| !self.is_virtual);
                run.ready_nanos = posted.map(|posted| self.stamper.nanos(posted));
            }
            Macrotask::Source(key) => self.source = Some(key),
            _ => {}
        }
        run.machine = view.inherited(macrotask).as_ref().map(clip_machine);
        self.begin_turn(view, &run);
        self.start(view, run, polled);
    }

    fn begin_turn(&mut self, view: View<'_>, first: &Run) {
        self.turn = Some(Turn {
            first: first.id,
            number: NonZeroU64::new(view.status().turns).filter(|_| first.kind != Kind::Tokio),
        });
    }

    /// Puts `run` on the stack. `polled` is the index of the task that it polls.
    fn start(&mut self, view: View<'_>, mut run: Run, polled: Option<u32>) {
        run.task = polled.and_then(|it| self.tasks.number(it)).or(run.task);
        let checkpoint_alone = Turn {
            first: run.id,
            number: None,
        };
        run.turn = Some(*self.turn.get_or_insert(checkpoint_alone));
        run.started = Some(self.stamper.tick());
        self.running.push(Running {
            run,
            dialogs: view.status().dialogs,
            poll: polled.and_then(|index| self.tasks.begin_poll(view, index)),
        });
    }

    /// Takes the innermost run off the stack, if its count of dialogs `is_over`.
    fn pop_running(&mut self, is_over: impl Fn(u32) -> bool) -> Option<Run> {
        let Running { mut run, poll, .. } = self.running.pop_if(|it| is_over(it.dialogs))?;
        run.ending = poll.and_then(|poll| self.tasks.end_poll(poll));
        Some(run)
    }

    fn end_macrotask(&mut self, view: View<'_>) {
        // Readiness in one direction leaves those who wait for the other waiting.
        let awaited = self.source.take().filter(|&key| io::has_waiters(key));
        if let Some(key) =
            awaited.filter(|&key| !self.macrotasks.contains_key(&Macrotask::Source(key)))
        {
            let mut run = self.unannounced(view, Macrotask::Source(key));
            run.cause = self.current().map_or(run.cause, |run| Cause::Run(run.id));
            run.via = self.current().and_then(|run| run.via);
            run.requested = Some(self.stamper.tick());
            self.macrotasks.insert(Macrotask::Source(key), run);
        }
        self.end(view, Queue::Macrotask);
    }

    fn end(&mut self, view: View<'_>, queue: Queue) {
        let dialogs = view.status().dialogs;
        if let Some(mut run) = self.pop_running(|depth| depth == dialogs) {
            if run.kind == Kind::Underway {
                run.queue = queue;
            }
            self.turn = run.turn;
            self.keep_run(run);
        }
    }

    /// Ends what cannot be running any more, though its end was not announced: a host's handler
    /// that unwound, or a microtask that started the recorder.
    fn end_abandoned_runs(&mut self, view: View<'_>) {
        let dialogs = view.status().dialogs;
        while let Some(mut run) = self.pop_running(|depth| depth >= dialogs) {
            if run.kind == Kind::Underway {
                run.queue = Queue::Microtask;
            }
            self.turn = None;
            self.keep_run(run);
        }
        // A checkpoint behind a dialog is no part of the turn that shows the dialog.
        if self.current().is_some_and(|run| run.turn == self.turn) {
            self.turn = None;
        }
    }

    fn keep_run(&mut self, mut run: Run) {
        run.ended = Some(self.stamper.tick());
        self.keep(Entry::Run(run));
    }

    fn keep(&mut self, entry: Entry) {
        if self.kept.len() < self.capacity {
            return self.kept.push_back(entry);
        }
        // The oldest is swapped out, since one entry too many could double the queue's memory.
        let mut dropped = entry;
        if let Some(oldest) = self.kept.pop_front() {
            self.kept.push_back(std::mem::replace(&mut dropped, oldest));
        }
        self.dropped += 1;
        self.whole_after = match dropped {
            Entry::Run(run) => run.ended,
            Entry::Mark(mark) => Some(mark.moment),
            Entry::Call(call) => Some(call.ended),
        };
    }

    pub(super) fn take_recording(&mut self, view: View<'_>) -> Recording {
        if !self.is_loop_ending {
            self.tasks.find_joins(view);
        }
        let mut end = self.stamper.last;
        end.step = end.step.saturating_add(1);
        if !self.stamper.made_at.has_outlived_its_loop() {
            end.nanos = self.stamper.nanos(Instant::now());
        }
        let (mut all, mut marks, mut calls) = (Vec::new(), Vec::new(), Vec::new());
        for entry in &self.kept {
            match entry {
                Entry::Run(run) => all.push(run.clone()),
                Entry::Mark(mark) => marks.push(mark.clone()),
                Entry::Call(call) => calls.push((**call).clone()),
            }
        }
        all.extend(self.running.iter().map(|Running { run, .. }| Run {
            ended: Some(end),
            ..run.clone()
        }));
        let queues = [&self.posts, &self.microtasks, &self.next_ticks];
        all.extend(queues.into_iter().flatten().cloned());
        all.extend(self.macrotasks.values().cloned());

        let mut unstarted: Vec<Run> = all.extract_if(.., |run| run.started.is_none()).collect();
        unstarted.sort_unstable_by_key(|run| run.id.0);
        all.sort_by_key(|run| run.started);
        Recording {
            indices: all.iter().map(Run::id).zip(0..).collect(),
            runs: all,
            unstarted,
            survivors: self.tasks.survivors(),
            marks,
            calls,
            failure: self.failure.clone(),
            dropped: self.dropped,
            whole_after: self.whole_after,
            end,
            is_virtual: self.is_virtual,
        }
    }
}

/// The calls on simulated sockets.
#[cfg(all(
    feature = "sim",
    feature = "trace",
    not(any(loom, target_family = "wasm"))
))]
impl Journal {
    pub(super) fn begin_call(&mut self) {
        self.traffic.began = Some(self.stamper.tick());
    }

    pub(super) fn latest_call(&self) -> u64 {
        self.traffic.began.map_or(0, |began| began.step.get())
    }

    pub(super) fn end_call(&mut self, call: &microtick_io::sim::calls::Call, peer: Option<&str>) {
        let (run, ended) = (self.current().map(Run::id), self.stamper.last);
        if let Some(call) = self.traffic.end_call(call, peer, run, ended) {
            self.keep(Entry::Call(Box::new(call)));
        }
    }
}
