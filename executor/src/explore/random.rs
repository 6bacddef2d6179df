//! Seeded choices: how late each timer is, and which source goes next.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::mem::discriminant;
use std::time::Duration;

use fastrand::Rng;
use microtick_timers::Instant;
use microtick_timers::driver as timers;

use super::Explorer;
use crate::scheduler::{Chooser, Loop, Macrotask, Priority};

/// While a timer is overdue, one turn in this many lasts until it fires.
const TURNS_TO_CATCH_UP: u8 = 16;

/// The choices of one run.
pub(super) struct Choices {
    random: Rng,
    /// Some bugs need several late timers, and others one among many that are punctual.
    one_late_in: u8,
    max_lateness: Duration,
    patience: Duration,
    /// The deadlines of late timers, and when the last with each fires instead.
    late: BTreeMap<Instant, Instant>,
    /// How many turns and polls had run when the loop last had nothing to do, and the real time.
    idle_since: Option<(u64, Instant)>,
}

impl Choices {
    pub(super) fn new(explorer: &Explorer, seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        Self {
            one_late_in: 2 << random.u8(..3),
            random,
            max_lateness: explorer.max_lateness,
            patience: explorer.patience,
            late: BTreeMap::new(),
            idle_since: None,
        }
    }

    /// A timer is at least as late as those armed before it with its deadline, to keep their order.
    fn lateness(&mut self, deadline: Instant) -> Duration {
        if self.random.u8(..self.one_late_in) == 0 {
            // Slightly late timers swap with their neighbours. The latest reach the widest races.
            let most = self.max_lateness.as_nanos() as u64;
            let lateness = Duration::from_nanos(match self.random.u8(..4) {
                0 => self.random.u64(..=most / 16),
                1 => self.random.u64(..=most),
                _ => most,
            });
            let fires_at = self.late.entry(deadline).or_insert(deadline);
            *fires_at = (*fires_at).max(deadline + lateness);
        }
        (self.late.get(&deadline)).map_or(Duration::ZERO, |fires_at| *fires_at - deadline)
    }

    /// When the timer that has been overdue for longest fires, if there is one.
    fn end_of_longest_delay(&mut self, now: Instant) -> Option<Instant> {
        loop {
            let first = self.late.first_entry()?;
            if *first.get() > now {
                return (*first.key() <= now).then(|| *first.get());
            }
            first.remove();
        }
    }
}

fn is_same_source(a: Macrotask, b: Macrotask) -> bool {
    use Macrotask::{Callback, Source, Wake};
    match (a, b) {
        (Source(a), Source(b)) => a == b,
        (Callback(_) | Wake(_), Callback(_) | Wake(_)) => true,
        _ => discriminant(&a) == discriminant(&b),
    }
}

impl Chooser for RefCell<Choices> {
    /// The oldest macrotask of a random source, among those of the highest priority.
    fn choose(&self, _: &Loop, queued: &[(Priority, Macrotask)]) -> (Priority, Macrotask) {
        let choices = &mut *self.borrow_mut();
        let rivals = queued.partition_point(|&(priority, _)| priority == queued[0].0);
        let (_, chosen) = queued[choices.random.u32(..rivals as u32) as usize];
        let oldest = (queued.iter()).find(|&&(_, other)| is_same_source(other, chosen));

        // The clock stands still while the loop is busy, so a test that yields until a timer has
        // fired would wait for ever on one that is late. A queued timer must get no later, though.
        if let Some(end) = choices.end_of_longest_delay(Instant::now())
            && choices.random.u8(..TURNS_TO_CATCH_UP) == 0
            && !(queued.iter()).any(|(_, other)| matches!(other, Macrotask::Timer(_)))
        {
            timers::jump_to(end);
        }
        *oldest.expect("the chosen one is of its own source")
    }

    fn lateness(&self, deadline: Instant) -> Duration {
        self.borrow_mut().lateness(deadline)
    }

    /// A run that would never end has to fail instead, or nobody would learn its seed.
    fn patience(&self, state: &Loop) -> Option<Duration> {
        if state.has_blocking_jobs() {
            return None;
        }
        let mut choices = self.borrow_mut();
        let (progress, now) = (state.turns() + state.polls(), timers::real_now());
        choices.idle_since.take_if(|(then, _)| *then != progress);
        let (_, since) = *choices.idle_since.get_or_insert((progress, now));
        let patience = choices.patience;
        drop(choices);
        let left = patience.saturating_sub(now - since);
        if left.is_zero() {
            state.halt(format_args!(
                "the test is stuck: it has no timer or blocking job, and nothing has woken it for \
                 {patience:?}. Look for a lost wake, or tasks that wait for each other"
            ));
        }
        Some(left)
    }
}
