//! Linux's backend, which waits in one system call.
//!
//! `polling`'s `wait` makes three, or five with a timeout, to re-arm its notifier and its timer. A
//! connection that goes back and forth would pay that on each request.

use std::os::fd::OwnedFd;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{io, mem};

use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::event::{EventfdFlags, Timespec, eventfd};
use rustix::time::{self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags};

use super::descriptor::Borrowed;
use super::{LONGEST_WAIT, Registration, TIMER_KEY, lock};

/// What the latest wait found, and the one before it.
#[derive(Default)]
pub(crate) struct Events {
    latest: Vec<epoll::Event>,
    earlier: Vec<epoll::Event>,
    /// By key: a source's place in `earlier`, if it is there at all.
    places: Vec<u32>,
}

impl Events {
    /// Puts the sources that the earlier wait also found last, in the order that they had then.
    ///
    /// epoll keeps a level-triggered source on its list once it has reported it. So one that has been
    /// served and is ready again comes ahead of those that have waited meanwhile. Under full load a
    /// few of each round would wait for two, and they would set the 99th percentile of latency.
    #[inline(never)]
    fn put_repeats_last(&mut self) {
        let Self {
            latest,
            earlier,
            places,
        } = self;
        for (place, event) in (0..).zip(earlier.iter_mut()) {
            event.flags = EventFlags::empty();
            let key = key_of(event);
            if key < TIMER_KEY {
                if key >= places.len() {
                    places.resize(key + 1, 0);
                }
                places[key] = place;
            }
        }
        latest.retain(|event| {
            let place = places.get(key_of(event));
            let repeat = place.and_then(|&place| earlier.get_mut(place as usize));
            let repeat = repeat.filter(|it| key_of(it) == key_of(event));
            repeat.map(|it| it.flags = event.flags).is_none()
        });
        latest.extend(earlier.iter().filter(|it| !{ it.flags }.is_empty()));
    }
}

#[derive(Debug)]
pub(crate) struct Backend {
    epoll: OwnedFd,
    notifier: OwnedFd,
    /// epoll's own timeout is rounded up to a millisecond.
    timer: OwnedFd,
    /// When the timer goes off, if a wait has set it.
    deadline: Mutex<Option<Instant>>,
}

impl Backend {
    pub(super) fn new() -> io::Result<Self> {
        let this = Self {
            epoll: epoll::create(epoll::CreateFlags::CLOEXEC)?,
            notifier: eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?,
            timer: time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?,
            deadline: Mutex::new(None),
        };
        for (own, key) in [(&this.notifier, usize::MAX), (&this.timer, TIMER_KEY)] {
            // Each write or expiry is an edge, so neither ever has to be read.
            let key = EventData::new_u64(key as u64);
            epoll::add(&this.epoll, own, key, EventFlags::IN | EventFlags::ET)?;
        }
        Ok(this)
    }

    pub(super) fn supports_edge(&self) -> bool {
        true
    }

    pub(super) fn add(&self, what: Borrowed<'_>, new: Registration) -> io::Result<()> {
        let (key, flags) = encode(new);
        Ok(epoll::add(&self.epoll, what, key, flags)?)
    }

    pub(super) fn modify(&self, what: Borrowed<'_>, new: Registration) -> io::Result<()> {
        let (key, flags) = encode(new);
        Ok(epoll::modify(&self.epoll, what, key, flags)?)
    }

    pub(super) fn delete(&self, what: Borrowed<'_>) -> io::Result<()> {
        Ok(epoll::delete(&self.epoll, what)?)
    }

    pub(super) fn notify(&self) -> io::Result<()> {
        rustix::io::write(&self.notifier, &1_u64.to_ne_bytes())?;
        Ok(())
    }

    pub(super) fn descriptor(&self) -> io::Result<OwnedFd> {
        self.epoll.try_clone()
    }

    /// This also takes back the event of an alarm that has gone off.
    pub(super) fn set_alarm(&self, timeout: Option<Duration>) -> io::Result<()> {
        *lock(&self.deadline) = None;
        self.set_timer(timeout.unwrap_or_default())
    }

    /// Waits, and returns the key and the ready directions of each event.
    #[inline]
    pub(super) fn select(
        &self,
        events: &mut Events,
        sources: usize,
        timeout: Option<Duration>,
    ) -> io::Result<impl Iterator<Item = (usize, [bool; 2])>> {
        let is_look = timeout == Some(Duration::ZERO);
        if let Some(timeout) = timeout.filter(|_| !is_look) {
            self.end_wait_within(timeout.min(LONGEST_WAIT))?;
        }
        mem::swap(&mut events.latest, &mut events.earlier);
        events.latest.clear();
        // The timer and the notifier need room too.
        events.latest.reserve(sources + 2);
        let limit = is_look.then(Timespec::default);
        match epoll::wait(
            &self.epoll,
            spare_capacity(&mut events.latest),
            limit.as_ref(),
        ) {
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        if events.latest.len() > 1 {
            events.put_repeats_last();
        }
        Ok(events.latest.iter().map(decode))
    }

    /// A timer that will go off sooner is left as it is. So a busy loop whose deadline keeps
    /// moving away, as an idle timeout's does, sets it once a period and not once a request.
    fn end_wait_within(&self, timeout: Duration) -> io::Result<()> {
        let mut deadline = lock(&self.deadline);
        let now = Instant::now();
        if !deadline.is_some_and(|deadline| now < deadline && deadline <= now + timeout) {
            self.set_timer(timeout)?;
            *deadline = Some(now + timeout);
        }
        Ok(())
    }

    fn set_timer(&self, timeout: Duration) -> io::Result<()> {
        let once = Itimerspec {
            it_interval: Timespec::default(),
            it_value: timeout.try_into().expect("the longest wait fits"),
        };
        time::timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &once)?;
        Ok(())
    }
}

const READABLE: EventFlags = EventFlags::IN.union(EventFlags::PRI);

fn encode(registration: Registration) -> (EventData, EventFlags) {
    let mut flags = EventFlags::empty();
    flags.set(READABLE, registration.interest[0]);
    flags.set(EventFlags::OUT, registration.interest[1]);
    flags.set(EventFlags::ET, registration.is_edge_triggered);
    (EventData::new_u64(registration.key() as u64), flags)
}

#[inline]
fn key_of(&epoll::Event { data, .. }: &epoll::Event) -> usize {
    data.u64() as usize
}

#[inline]
fn decode(event @ &epoll::Event { flags, .. }: &epoll::Event) -> (usize, [bool; 2]) {
    let has = |wanted| flags.intersects(wanted | EventFlags::HUP | EventFlags::ERR);
    (key_of(event), [has(READABLE), has(EventFlags::OUT)])
}
