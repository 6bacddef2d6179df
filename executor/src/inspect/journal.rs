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

use microtick_common::Serial;
use microtick_timers::Instant;

use super::run::{Moment, Turn};
use super::tasks::{Ending, Polling, Tasks};
use super::text::{clip, clip_name};
use super::{Cause, Kind, Mark, Queue, Recording, Run, RunId};
use crate::platform::io::{self, SourceKey};
use crate::scheduler::{Event, Loop, Macrotask, Microtask, Origin, Priority, Via};

/// What a macrotask that can be cancelled is called in [`Event::Cancelled`].
fn key_of(macrotask: Macrotask) -> Option<Macrotask> {
    use Macrotask::*;
    match macrotask {
        Timer(_) | Source(_) => Some(macrotask),
        Callback(key) | Wake(key) | Frame(key) | Idle(key) => Some(Callback(key)),
        Post | Root(_) | Dispatch(_) | Render => None,
    }
}

fn via_of(state: &Loop, macrotask: Macrotask) -> Option<Via> {
    state.ask_probes(|probe| probe.via_of(state, macrotask))
}

fn machine(state: &Loop) -> Option<Arc<Box<str>>> {
    let name = state.ask_probes(|probe| probe.machine())?;
    Some(Arc::new(clip(name).into()))
}

enum Entry {
    Run(Run),
    Mark(Mark),
}

struct Running {
    run: Run,
    /// How many modal dialogs were open at its start.
    dialogs: u32,
    poll: Option<Polling>,
}

/// Stamps events with their order and their time.
struct Clock {
    started: Instant,
    last: Moment,
}

impl Clock {
    fn nanos(&self, instant: Instant) -> u64 {
        u64::try_from((instant - self.started).as_nanos()).unwrap_or(u64::MAX)
    }

    fn tick(&mut self) -> Moment {
        self.last.nanos = self.nanos(Instant::now());
        self.last.step = self.last.step.saturating_add(1);
        self.last
    }
}

pub(super) struct Journal {
    capacity: usize,
    kept: VecDeque<Entry>,
    dropped: u64,
    whole_after: Option<Moment>,
    clock: Clock,
    made_at: Serial,
    is_virtual: bool,
    is_attached: bool,
    last_id: NonZeroU64,

    tasks: Tasks,
    macrotasks: HashMap<Macrotask, Run>,
    // These mirror the loop's queues, entry for entry.
    posts: VecDeque<Run>,
    microtasks: VecDeque<Run>,
    next_ticks: VecDeque<Run>,
    /// More than one only behind a modal dialog.
    running: Vec<Running>,
    turn: Option<Turn>,
    /// The source whose macrotask is running.
    source: Option<SourceKey>,
    is_spawning: bool,
    is_joining_remote_wakes: bool,
}

impl Journal {
    pub(super) fn new(state: &Loop, capacity: usize) -> Self {
        let mut journal = Self {
            capacity,
            kept: VecDeque::new(),
            dropped: 0,
            whole_after: None,
            clock: Clock {
                started: Instant::now(),
                last: Moment {
                    step: NonZeroU64::MIN,
                    nanos: 0,
                },
            },
            made_at: Serial::next(),
            is_virtual: state.is_virtual(),
            is_attached: true,
            last_id: NonZeroU64::MIN,
            tasks: Tasks::default(),
            macrotasks: HashMap::new(),
            posts: VecDeque::new(),
            microtasks: VecDeque::new(),
            next_ticks: VecDeque::new(),
            running: Vec::new(),
            turn: None,
            source: None,
            is_spawning: false,
            is_joining_remote_wakes: false,
        };
        for index in state.tasks().indices() {
            journal.tasks.add(state, index);
        }
        for microtask in state.queued_microtasks() {
            journal.queue_microtask(state, microtask);
        }
        for (priority, macrotask) in state.queued_macrotasks() {
            journal.queue_macrotask(state, priority, macrotask);
        }
        if state.is_busy() {
            let mut run = journal.new_run(Kind::Underway, None);
            run.machine = machine(state);
            journal.begin_turn(state, &run);
            journal.start(state, run, state.running_task().map(|task| task.index()));
        }
        journal
    }

    pub(super) fn notice(&mut self, state: &Loop, event: Event<'_>) {
        match event {
            Event::Spawning => self.is_spawning = true,
            Event::JoiningRemoteWakes => self.is_joining_remote_wakes = true,
            Event::MicrotaskQueued(microtask) => self.queue_microtask(state, microtask),
            Event::MicrotaskWithdrawn(place) => {
                if let Some(run) = self.queue_of(Microtask::Task(0)).remove(place) {
                    self.keep_run(run);
                }
            }
            Event::MicrotaskStarted(microtask) => self.start_microtask(state, microtask),
            Event::MicrotaskFinished => self.end(state, Queue::Microtask),
            Event::Dropping(index) => self.drop_task(index),
            Event::TimerArmed(key, due) => {
                self.request(state, Macrotask::Timer(key), Some(due));
            }
            Event::Requested(macrotask) => self.request(state, macrotask, None),
            Event::MacrotaskQueued(priority, macrotask) => {
                self.queue_macrotask(state, priority, macrotask);
            }
            Event::Cancelled(macrotask) => self.cancel(macrotask),
            Event::CheckpointRequested | Event::ClockAdvanced | Event::FrameScheduled => {}
            Event::MacrotaskStarted(macrotask) => self.start_macrotask(state, macrotask),
            Event::MacrotaskFinished => self.end_macrotask(state),
            Event::TurnFinished | Event::Leaving => {
                self.end_abandoned_runs(state);
                self.is_joining_remote_wakes = false;
                self.turn = None;
            }
            Event::Marked(text) => self.mark(text, false),
        }
    }

    pub(super) fn mark(&mut self, text: &str, is_deviation: bool) {
        let mark = Mark {
            text: text.into(),
            moment: self.clock.tick(),
            run: self.current().map(Run::id),
            is_deviation,
        };
        self.keep(Entry::Mark(mark));
    }

    pub(super) fn name_waker(&mut self, via: Via, waker: Waker) -> Waker {
        match self.running.last_mut().and_then(|it| it.poll.as_mut()) {
            Some(poll) => self.tasks.name_waker(poll, via, waker),
            None => waker,
        }
    }

    pub(super) fn notice_end(&mut self, state: &Loop) {
        self.tasks.find_joins(state);
        self.is_attached = false;
    }

    fn current(&self) -> Option<&Run> {
        self.running.last().map(|running| &running.run)
    }

    fn new_run(&mut self, kind: Kind, origin: Option<Origin>) -> Run {
        self.last_id = self.last_id.saturating_add(1);
        let cause = match self.current() {
            _ if self.is_joining_remote_wakes => Cause::OtherThread,
            Some(run) => Cause::Run(run.id),
            None => Cause::Outside,
        };
        Run {
            id: RunId(self.last_id),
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

    fn queue_microtask(&mut self, state: &Loop, microtask: Microtask) {
        let kind = match std::mem::take(&mut self.is_spawning) {
            true => Kind::Spawn,
            false => Kind::of_microtask(microtask),
        };
        let mut run = self.new_run(kind, state.origin_of_microtask(microtask));
        run.queued = Some(self.clock.tick());
        if let Microtask::Task(index) = microtask {
            if kind == Kind::Spawn {
                self.tasks.add(state, index);
            }
            run.task = self.tasks.number(index);
            if kind == Kind::Poll {
                self.explain_wake(state, index, &mut run);
            }
        }
        self.queue_of(microtask).push_back(run);
    }

    /// Says what `poll`'s wake came through. A macrotask that only wakes is known by its first poll.
    fn explain_wake(&mut self, state: &Loop, index: u32, poll: &mut Run) {
        poll.via = (self.tasks).take_wake(state, index, self.is_joining_remote_wakes);
        let Some(waker) = (self.running.last_mut()).filter(|_| !self.is_joining_remote_wakes)
        else {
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
            (run.task, run.ending) = (Some(task.number), Some(Ending::Dropped));
            self.keep_run(run);
        }
    }

    fn queue_of(&mut self, microtask: Microtask) -> &mut VecDeque<Run> {
        match microtask {
            Microtask::NextTick(_) => &mut self.next_ticks,
            Microtask::Task(_) | Microtask::Callback(_) => &mut self.microtasks,
        }
    }

    fn start_microtask(&mut self, state: &Loop, microtask: Microtask) {
        self.end_abandoned_runs(state);
        self.is_joining_remote_wakes = false;
        let Some(mut run) = self.queue_of(microtask).pop_front() else {
            return;
        };
        if state.origin_of_microtask(microtask).is_some() {
            run.machine = machine(state);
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
            self.start(state, run, polled);
        } else {
            // The task has ended since it was queued.
            self.keep_run(run);
        }
    }

    /// The running task, unless what it asks for is only the loop's to wait for.
    fn asker(&self, state: &Loop) -> Option<&Run> {
        let is_its_own = state.awaited() != Some(Via::Orphan);
        (self.current()).filter(|run| is_its_own && run.task.is_some())
    }

    /// A macrotask that the running code asks for. If it will only wake, it is that code's own.
    fn new_macrotask(&mut self, state: &Loop, macrotask: Macrotask) -> Run {
        let asker = self.asker(state);
        let (origin, task) = match (macrotask, state.origin_of_macrotask(macrotask), asker) {
            (Macrotask::Post | Macrotask::Wake(_), ..) => (None, None),
            (_, None, Some(asker)) => (Some(asker.origin.clone()), asker.task),
            (_, own, _) => (own, None),
        };
        let mut run = self.new_run(Kind::of_macrotask(state, macrotask), origin);
        run.task = task;
        if matches!(run.kind, Kind::Yield | Kind::Wake) {
            run.via = via_of(state, macrotask).or(state.awaited());
        }
        match macrotask {
            Macrotask::Source(key) => run.descriptor = io::descriptor(key),
            Macrotask::Post => run.cause = Cause::OtherThread,
            _ => {}
        }
        run
    }

    /// A macrotask whose request the recorder did not see, whatever is running as it turns up.
    fn unannounced(&mut self, state: &Loop, macrotask: Macrotask) -> Run {
        let mut run = self.new_macrotask(state, macrotask);
        (run.cause, run.task) = (Cause::Outside, None);
        run.origin = state
            .origin_of_macrotask(macrotask)
            .map_or(Origin::Foreign, clip_name);
        run
    }

    fn request(&mut self, state: &Loop, macrotask: Macrotask, due: Option<Instant>) {
        let is_source = matches!(macrotask, Macrotask::Source(_));
        let via = state.awaited().filter(|_| is_source);
        if let Some(poll) = self.running.last().and_then(|it| it.poll.as_ref())
            && is_source
            && self.asker(state).is_some()
        {
            self.tasks.note_wait(poll, via.unwrap_or(Via::Source));
        }
        // A source has one macrotask, however many wait on it.
        if let Some(key) = key_of(macrotask).filter(|key| !self.macrotasks.contains_key(key)) {
            let mut run = self.new_macrotask(state, macrotask);
            (run.via, run.requested) = (via, Some(self.clock.tick()));
            run.ready_nanos = due.map(|due| self.clock.nanos(due));
            self.macrotasks.insert(key, run);
        }
    }

    fn queue_macrotask(&mut self, state: &Loop, priority: Priority, macrotask: Macrotask) {
        let key = key_of(macrotask);
        let mut run = match (key.and_then(|key| self.macrotasks.remove(&key)), macrotask) {
            (Some(run), _) => run,
            (None, Macrotask::Timer(_) | Macrotask::Source(_)) => {
                self.unannounced(state, macrotask)
            }
            (None, _) => self.new_macrotask(state, macrotask),
        };
        (run.priority, run.queued) = (priority, Some(self.clock.tick()));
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

    fn start_macrotask(&mut self, state: &Loop, macrotask: Macrotask) {
        self.end_abandoned_runs(state);
        let known = match macrotask {
            Macrotask::Post => self.posts.pop_front(),
            _ => key_of(macrotask).and_then(|key| self.macrotasks.remove(&key)),
        };
        let mut run = known.unwrap_or_else(|| self.unannounced(state, macrotask));
        let mut polled = None;
        match macrotask {
            Macrotask::Root(index) => {
                self.tasks.add(state, index);
                polled = Some(index);
            }
            Macrotask::Post => {
                run.via = via_of(state, macrotask);
                run.origin = state
                    .origin_of_macrotask(macrotask)
                    .unwrap_or(Origin::Foreign);
                // A post carries the real time, which means nothing on a virtual clock.
                let posted = state.next_post().filter(|_| !self.is_virtual);
                run.ready_nanos = posted.map(|(_, posted)| self.clock.nanos(posted));
            }
            Macrotask::Source(key) => self.source = Some(key),
            _ => {}
        }
        if state.origin_of_macrotask(macrotask).is_some() {
            run.machine = machine(state);
        }
        self.begin_turn(state, &run);
        self.start(state, run, polled);
    }

    fn begin_turn(&mut self, state: &Loop, first: &Run) {
        self.turn = Some(Turn {
            first: first.id,
            number: NonZeroU64::new(state.turns()),
        });
    }

    /// `polled` is the index of the task that `run` polls.
    fn start(&mut self, state: &Loop, mut run: Run, polled: Option<u32>) {
        run.task = polled.and_then(|it| self.tasks.number(it)).or(run.task);
        let checkpoint_alone = Turn {
            first: run.id,
            number: None,
        };
        run.turn = Some(*self.turn.get_or_insert(checkpoint_alone));
        run.started = Some(self.clock.tick());
        self.running.push(Running {
            run,
            dialogs: state.dialogs(),
            poll: polled.and_then(|index| self.tasks.begin_poll(state, index)),
        });
    }

    /// Takes the innermost run off the stack, if its count of dialogs `is_over`.
    fn pop_running(&mut self, is_over: impl Fn(u32) -> bool) -> Option<Run> {
        let Running { mut run, poll, .. } = self.running.pop_if(|it| is_over(it.dialogs))?;
        run.ending = poll.and_then(|poll| self.tasks.end_poll(poll));
        Some(run)
    }

    fn end_macrotask(&mut self, state: &Loop) {
        // Readiness in one direction leaves those who wait for the other waiting.
        let awaited = self.source.take().filter(|&key| io::has_waiters(key));
        if let Some(key) =
            awaited.filter(|&key| !self.macrotasks.contains_key(&Macrotask::Source(key)))
        {
            let mut run = self.unannounced(state, Macrotask::Source(key));
            run.cause = self.current().map_or(run.cause, |run| Cause::Run(run.id));
            run.via = self.current().and_then(|run| run.via);
            run.requested = Some(self.clock.tick());
            self.macrotasks.insert(Macrotask::Source(key), run);
        }
        self.end(state, Queue::Macrotask);
    }

    fn end(&mut self, state: &Loop, queue: Queue) {
        let dialogs = state.dialogs();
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
    fn end_abandoned_runs(&mut self, state: &Loop) {
        let dialogs = state.dialogs();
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
        run.ended = Some(self.clock.tick());
        self.keep(Entry::Run(run));
    }

    fn keep(&mut self, entry: Entry) {
        let dropped = if self.kept.len() < self.capacity {
            self.kept.push_back(entry);
            return;
        } else if let Some(oldest) = self.kept.pop_front() {
            self.kept.push_back(entry);
            oldest
        } else {
            entry
        };
        self.dropped += 1;
        self.whole_after = match dropped {
            Entry::Run(run) => run.ended,
            Entry::Mark(mark) => Some(mark.moment),
        };
    }

    pub(super) fn take_recording(&mut self, state: &Loop) -> Recording {
        if self.is_attached {
            self.tasks.find_joins(state);
        }
        let mut end = self.clock.last;
        end.step = end.step.saturating_add(1);
        if !self.made_at.has_outlived_its_loop() {
            end.nanos = self.clock.nanos(Instant::now());
        }
        let (mut all, mut marks) = (Vec::new(), Vec::new());
        for entry in &self.kept {
            match entry {
                Entry::Run(run) => all.push(run.clone()),
                Entry::Mark(mark) => marks.push(mark.clone()),
            }
        }
        all.extend(self.running.iter().map(|Running { run, .. }| Run {
            ended: Some(end),
            ..run.clone()
        }));
        let queues = [&self.posts, &self.microtasks, &self.next_ticks];
        all.extend((self.macrotasks.values().chain(queues.into_iter().flatten())).cloned());

        let mut unstarted: Vec<Run> = all.extract_if(.., |run| run.started.is_none()).collect();
        unstarted.sort_unstable_by_key(|run| run.id.0);
        all.sort_by_key(|run| run.started);
        Recording {
            places: all.iter().map(Run::id).zip(0..).collect(),
            runs: all,
            unstarted,
            survivors: self.tasks.survivors(),
            marks,
            dropped: self.dropped,
            whole_after: self.whole_after,
            end,
            is_virtual: self.is_virtual,
        }
    }
}
