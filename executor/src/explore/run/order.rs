//! How late each timer is, and which source goes next.

use std::collections::HashSet;
use std::time::Duration;

use microtick_common::mix;
use microtick_timers::Instant;

use super::{Answer, Entry, Options, Run, TimeRange, nanos};
use crate::observe::View;
use crate::scheduler::{Loop, Macrotask, Priority};

/// An overdue timer fires after this many turns at one moment, whatever is chosen.
const MOST_TURNS_OVERDUE: u32 = 64;

/// Unless it is asked for one further back, a run chooses among the sources of this many macrotasks.
/// Going through the whole queue at every turn would take quadratic time.
const NEAREST: usize = 64;

// What these choices are about, for their ids.
const LATENESS: u64 = 1;
const SOURCE: u64 = 2;
const CATCH_UP: u64 = 3;

/// The oldest macrotask of each source, among the first `limit` of `priority`.
fn rivals(state: &Loop, priority: Priority, limit: usize) -> Vec<Macrotask> {
    let (mut rivals, mut sources) = (Vec::new(), HashSet::new());
    state.macrotasks().for_each(priority, limit, |macrotask| {
        let socket = matches!(macrotask, Macrotask::Source(_)).then_some(macrotask);
        if sources.insert((noun(macrotask), socket)) {
            rivals.push(macrotask);
        }
    });
    rivals
}

fn noun(macrotask: Macrotask) -> &'static str {
    match macrotask {
        Macrotask::Timer(_) => "a timer",
        Macrotask::Source(_) => "a socket",
        Macrotask::Post => "a post",
        _ => "a callback or yield",
    }
}

impl Run {
    /// A timer is at least as late as those armed before it with its deadline, to keep their order.
    pub(super) fn choose_lateness(&self, deadline: Instant) -> Duration {
        let (most, now) = (nanos(self.limits.max_lateness()), self.now());
        let due = now.max(self.time_of(deadline));
        // Another delay could put the deadline on the other side of now.
        self.note(Entry::Check(self.time_of(deadline)));
        if most == 0 && !self.choices.borrow().has_plan() {
            return Duration::ZERO;
        }
        let id = self.next_id(mix(self.actor().id() ^ LATENESS, due - now));
        let range = TimeRange {
            start: due,
            earliest: due,
            latest: due + most,
        };
        let mut late = self.late.borrow_mut();
        if let Some(lateness) = self.choose(id, Options::Lateness(range), most > 0) {
            let fires_at = late.entry(due).or_insert(due);
            *fires_at = (*fires_at).max(due + lateness as u64);
            self.tell_deviation("set by", || {
                let [duration, lateness] = [due - now, lateness as u64].map(Duration::from_nanos);
                format!("a timer for {duration:?} was {lateness:?} late")
            });
        }
        // A timer that is overdue may end a turn.
        let fires_at = late.get(&due).inspect(|_| self.add_event(due));
        Duration::from_nanos(fires_at.map_or(0, |fires_at| fires_at - due))
    }

    /// Puts first the oldest macrotask of one source, among those of the highest priority.
    #[inline(never)]
    pub(super) fn choose_source(&self, state: &Loop, priority: Priority) {
        let id = self.next_id(SOURCE);
        let mut rivals = self::rivals(state, priority, NEAREST);
        let choices = self.choices.borrow();
        let is_exhaustive = self.timeline.is_some() && !choices.is_random();
        if is_exhaustive || choices.planned_answer(id) >= Some(rivals.len() as Answer) {
            rivals = self::rivals(state, priority, usize::MAX);
        }
        drop(choices);
        if rivals.len() > 1 {
            let options = Options::Source(rivals.len() as u32);
            if let Some(place) = self.choose(id, options, true) {
                let chosen = rivals[place as usize];
                state.macrotasks().move_to_front(priority, chosen);
                self.tell_deviation("", || {
                    let origin = View::of(state).origin_of_macrotask(chosen);
                    let chosen = origin.map_or(noun(chosen).to_owned(), |it| it.to_string());
                    format!("{chosen} went ahead of {}", noun(rivals[0]))
                });
            }
        }
    }

    /// The clock stands still while the loop is busy, so a test that yields until a timer has fired
    /// would wait for ever on one that is late. A queued timer must get no later, though.
    #[cold]
    pub(super) fn catch_up(&self, state: &Loop, turns_at_this_moment: u32) {
        let now = self.now();
        let mut late = self.late.borrow_mut();
        while late.first_key_value().is_some_and(|(_, &end)| end <= now) {
            late.pop_first();
        }
        // The timer that has been overdue for longest fires at `end`.
        let Some((_, &end)) = late.range(..=now).next() else {
            return;
        };
        drop(late);
        let mut has_timer = false;
        state
            .macrotasks()
            .for_each(Priority::UserVisible, usize::MAX, |it| {
                has_timer |= matches!(it, Macrotask::Timer(_));
            });
        if has_timer {
            return;
        }
        if turns_at_this_moment < MOST_TURNS_OVERDUE {
            let (id, is_open) = (self.next_id(CATCH_UP), !self.limits.is_simulated);
            if self.choose(id, Options::CatchUp, is_open).is_none() {
                return;
            }
            let length = Duration::from_nanos(end - now);
            self.tell_deviation("", || format!("a turn took {length:?}"));
        }
        self.jump_to(end);
    }
}
