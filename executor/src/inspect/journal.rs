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

use microtick_common::Serial;
use microtick_timers::Instant;

use super::run::{Moment, Turn};
use super::text::clip_name;
use super::{Cause, Kind, Mark, Queue, Recording, Run, RunId};
use crate::platform::io::{self, SourceKey};
use crate::scheduler::{Event, Loop, Macrotask, Microtask, Origin, Priority};

/// What a macrotask that can be cancelled is called in [`Event::Cancelled`].
fn key_of(macrotask: Macrotask) -> Option<Macrotask> {
    use Macrotask::*;
    match macrotask {
        Timer(_) | Source(_) => Some(macrotask),
        Callback(key) | Wake(key) | Frame(key) | Idle(key) => Some(Callback(key)),
        Post | Root(_) | Dispatch(_) | Render => None,
    }
}

enum Entry {
    Run(Run),
    Mark(Mark),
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
    last_id: NonZeroU64,

    macrotasks: HashMap<Macrotask, Run>,
    // These mirror the loop's queues, entry for entry.
    posts: VecDeque<Run>,
    microtasks: VecDeque<Run>,
    next_ticks: VecDeque<Run>,
    /// More than one only behind a modal dialog. Each has the count of dialogs at its start.
    running: Vec<(Run, u32)>,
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
            last_id: NonZeroU64::MIN,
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
        for microtask in state.queued_microtasks() {
            journal.queue_microtask(state, microtask);
        }
        for (priority, macrotask) in state.queued_macrotasks() {
            journal.queue_macrotask(state, priority, macrotask);
        }
        if state.is_busy() {
            let run = journal.new_run(Kind::Underway, None);
            journal.begin_turn(state, &run);
            journal.start(state, run);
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

    /// A macrotask that only wakes is on the machine of the first task that it wakes.
    #[cfg(all(feature = "trace", feature = "sim", not(loom)))]
    pub(super) fn set_machine(&mut self, name: &str) {
        let Some((run, _)) = self.running.last_mut() else {
            return;
        };
        run.machine = Some(std::sync::Arc::new(name.into()));
        if let Some(Entry::Run(last)) = self.kept.back_mut()
            && run.cause == Cause::Run(last.id)
            && last.machine.is_none()
        {
            last.machine = run.machine.clone();
        }
    }

    fn current(&self) -> Option<&Run> {
        self.running.last().map(|(run, _)| run)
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
            cause,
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
        // A macrotask that only wakes is known by the task that it wakes.
        if let Some((waker, _)) = self.running.last_mut()
            && kind == Kind::Poll
            && waker.origin == Origin::Foreign
            && !matches!(waker.kind, Kind::Underway | Kind::Render)
        {
            waker.origin = run.origin.clone();
        }
        self.queue_of(microtask).push_back(run);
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
        let Some(run) = self.queue_of(microtask).pop_front() else {
            return;
        };
        if state.origin_of_microtask(microtask).is_some() {
            self.start(state, run);
        } else {
            // The task has ended since it was queued.
            self.keep_run(run);
        }
    }

    /// A macrotask that the running code asks for. If it will only wake, it is that code's own.
    fn new_macrotask(&mut self, state: &Loop, macrotask: Macrotask) -> Run {
        let asker = self.current().map(|run| run.origin.clone());
        let asker = asker.filter(|origin| matches!(origin, Origin::Task(_)));
        let origin = match macrotask {
            Macrotask::Post | Macrotask::Wake(_) => None,
            _ => state.origin_of_macrotask(macrotask).or(asker),
        };
        let mut run = self.new_run(Kind::of_macrotask(state, macrotask), origin);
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
        run.cause = Cause::Outside;
        run.origin = state
            .origin_of_macrotask(macrotask)
            .map_or(Origin::Foreign, clip_name);
        run
    }

    fn request(&mut self, state: &Loop, macrotask: Macrotask, due: Option<Instant>) {
        // A source has one macrotask, however many wait on it.
        if let Some(key) = key_of(macrotask).filter(|key| !self.macrotasks.contains_key(key)) {
            let mut run = self.new_macrotask(state, macrotask);
            run.requested = Some(self.clock.tick());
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
        match macrotask {
            Macrotask::Post => {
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
        self.begin_turn(state, &run);
        self.start(state, run);
    }

    fn begin_turn(&mut self, state: &Loop, first: &Run) {
        self.turn = Some(Turn {
            first: first.id,
            number: NonZeroU64::new(state.turns()),
        });
    }

    fn start(&mut self, state: &Loop, mut run: Run) {
        let checkpoint_alone = Turn {
            first: run.id,
            number: None,
        };
        run.turn = Some(*self.turn.get_or_insert(checkpoint_alone));
        run.started = Some(self.clock.tick());
        self.running.push((run, state.dialogs()));
    }

    fn end_macrotask(&mut self, state: &Loop) {
        // Readiness in one direction leaves those who wait for the other waiting.
        let awaited = self.source.take().filter(|&key| io::has_waiters(key));
        if let Some(key) =
            awaited.filter(|&key| !self.macrotasks.contains_key(&Macrotask::Source(key)))
        {
            let mut run = self.unannounced(state, Macrotask::Source(key));
            run.cause = self.current().map_or(run.cause, |run| Cause::Run(run.id));
            run.requested = Some(self.clock.tick());
            self.macrotasks.insert(Macrotask::Source(key), run);
        }
        self.end(state, Queue::Macrotask);
    }

    fn end(&mut self, state: &Loop, queue: Queue) {
        let dialogs = state.dialogs();
        if let Some((mut run, _)) = self.running.pop_if(|(_, depth)| *depth == dialogs) {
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
        while let Some((mut run, _)) = self.running.pop_if(|(_, depth)| *depth >= dialogs) {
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

    pub(super) fn to_recording(&self) -> Recording {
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
        all.extend(self.running.iter().map(|(run, _)| Run {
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
            marks,
            dropped: self.dropped,
            whole_after: self.whole_after,
            end,
            is_virtual: self.is_virtual,
        }
    }
}
