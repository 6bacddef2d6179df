//! Any number of waiters, at an amortised constant cost for each wait, wake and cancellation.
//!
//! Callers of `poll_` methods give no notice of cancellation, so their wakers would pile up on a
//! quiet source. As others arrive they are *swept*: they are woken, the live ones come back to
//! their places, and a later sweep removes the places that stayed empty. Newcomers are swept soon,
//! and the whole queue each time that it has doubled.

use std::collections::{HashMap, VecDeque};
use std::task::Waker;

use super::{BATCH, WaiterId};

/// How many newcomers gather before they are swept. Fewer waiters than this are never disturbed.
const NEWCOMERS: usize = 64;

#[derive(Default)]
pub(super) struct Queue {
    places: HashMap<WaiterId, Place>,
    /// Each place's number and owner, oldest first. One that has gone stays until it is met.
    order: VecDeque<(u64, WaiterId)>,
    /// How many places have a waker.
    waiting: usize,
    /// How many places have been given out.
    arrivals: u64,
    /// How many of those came since the last sweep.
    newcomers: usize,
    /// The length of `order` after the last sweep of it all.
    survivors: usize,
    /// The most arrivals that have gone by between a wake and its waiter's return.
    slowest_return: u64,
    /// A place, and the task for which it is kept.
    reservation: Option<(WaiterId, WaiterId)>,
}

struct Place {
    number: u64,
    /// `None` from a wake until its waiter comes back.
    waker: Option<Waker>,
    woken_at: Moment,
}

#[derive(Clone, Copy)]
struct Moment {
    turn: u64,
    arrivals: u64,
}

impl Place {
    /// Whether its waiter was woken, and has had time to come back.
    ///
    /// A task comes back within the turn, but one whose wakes are macrotasks can take any time.
    /// Were all their places removed, they would return as newcomers and be swept without end. So
    /// every second place is kept twice as long, every fourth four times, and so on: some waiter
    /// finds its place, and shows how long to keep the rest.
    fn is_abandoned(&self, now: Moment, slowest_return: u64) -> bool {
        let patience = (2 * slowest_return).max(4 << self.number.trailing_zeros());
        self.waker.is_none()
            && self.woken_at.turn != now.turn
            && now.arrivals - self.woken_at.arrivals > patience
    }
}

impl Queue {
    pub(super) fn count(&self) -> usize {
        self.waiting
    }

    pub(super) fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    pub(super) fn is_waiting(&self, id: WaiterId) -> bool {
        (self.places.get(&id)).is_some_and(|place| place.waker.is_some())
    }

    pub(super) fn wait(
        &mut self,
        id: WaiterId,
        waker: &mut Option<Waker>,
        turn: u64,
        has_ended: impl Fn(WaiterId) -> bool,
    ) -> Vec<Waker> {
        let Some(place) = self.places.get_mut(&id) else {
            let swept = self.sweep_if_due(turn, has_ended);
            self.push(id, waker.take(), turn);
            return swept;
        };
        if place.waker.is_none() {
            self.waiting += 1;
            self.slowest_return =
                (self.slowest_return).max(self.arrivals - place.woken_at.arrivals);
        }
        std::mem::swap(&mut place.waker, waker);
        Vec::new()
    }

    pub(super) fn push(&mut self, id: WaiterId, waker: Option<Waker>, turn: u64) {
        self.arrivals += 1;
        self.newcomers += 1;
        self.waiting += usize::from(waker.is_some());
        self.order.push_back((self.arrivals, id));
        let place = Place {
            number: self.arrivals,
            waker,
            woken_at: self.moment(turn),
        };
        self.places.insert(id, place);
    }

    fn moment(&self, turn: u64) -> Moment {
        let arrivals = self.arrivals;
        Moment { turn, arrivals }
    }

    pub(super) fn wake_batch(&mut self, turn: u64) -> Vec<Waker> {
        let (mut wakers, mut woken) = (Vec::new(), Vec::new());
        while wakers.len() < BATCH
            && let Some(entry) = self.order.pop_front()
        {
            if let Some(waker) = self.wake(entry, turn) {
                wakers.push(waker);
                woken.push(entry);
            } else if self.place(entry).is_some() {
                // It did not come back from its last wake.
                self.places.remove(&entry.1);
            }
        }
        for entry in woken.into_iter().rev() {
            self.order.push_front(entry);
        }
        wakers
    }

    fn place(&mut self, (number, id): (u64, WaiterId)) -> Option<&mut Place> {
        (self.places.get_mut(&id)).filter(|place| place.number == number)
    }

    fn wake(&mut self, entry: (u64, WaiterId), turn: u64) -> Option<Waker> {
        let now = self.moment(turn);
        let place = self.place(entry)?;
        let waker = place.waker.take()?;
        place.woken_at = now;
        self.waiting -= 1;
        Some(waker)
    }

    fn sweep_if_due(&mut self, turn: u64, has_ended: impl Fn(WaiterId) -> bool) -> Vec<Waker> {
        if self.newcomers < NEWCOMERS {
            return Vec::new();
        }
        let mut first = self.order.len().saturating_sub(self.newcomers);
        self.newcomers = 0;
        if self.order.len() > 2 * self.survivors {
            self.remove_abandoned_places(turn, has_ended);
            (first, self.survivors) = (0, self.order.len());
        }
        (first..self.order.len())
            .filter_map(|position| match self.order[position] {
                entry @ (_, WaiterId::Poller(..)) => self.wake(entry, turn),
                (_, WaiterId::Future(_)) => None,
            })
            .collect()
    }

    /// The place of a task that has ended goes at once. A later task can get the same waker, and
    /// would pass for a very slow return, after which every place would be kept as long.
    fn remove_abandoned_places(&mut self, turn: u64, has_ended: impl Fn(WaiterId) -> bool) {
        let now = self.moment(turn);
        let is_abandoned = |id, place: &Place| {
            place.is_abandoned(now, self.slowest_return) || (place.waker.is_none() && has_ended(id))
        };
        self.order.retain(|(number, id)| match self.places.get(id) {
            Some(place) if place.number != *number => false,
            Some(place) if is_abandoned(*id, place) => {
                self.places.remove(id);
                false
            }
            place => place.is_some(),
        });
    }

    pub(super) fn take_waker(&mut self, id: WaiterId) -> Option<Waker> {
        let waker = self.places.get_mut(&id)?.waker.take()?;
        self.waiting -= 1;
        Some(waker)
    }

    pub(super) fn give_up_place(&mut self, id: WaiterId) {
        if !self.is_waiting(id) {
            self.places.remove(&id);
        }
    }

    pub(super) fn reserve(&mut self, id: WaiterId, task: WaiterId) {
        self.reservation = Some((id, task));
    }

    pub(super) fn take_reservation(
        &mut self,
        is_for: impl FnOnce(WaiterId) -> bool,
    ) -> Option<WaiterId> {
        Some(self.reservation.take_if(|(_, task)| is_for(*task))?.0)
    }

    pub(super) fn into_wakers(mut self) -> Vec<Waker> {
        let order = std::mem::take(&mut self.order).into_iter();
        (order.filter_map(|entry| self.place(entry)?.waker.take())).collect()
    }
}
