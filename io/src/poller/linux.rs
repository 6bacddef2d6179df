//! Waiting in one system call.
//!
//! `polling`'s `wait` makes three, or five with a timeout, to re-arm its notifier and its timer. A
//! connection that goes back and forth would pay that on each request. So the loop waits on the
//! poller's descriptor itself, and rests on this much of `polling`'s documentation: that on Linux
//! it is epoll, that it lends its descriptor, and what its modes mean. It promises no more, so:
//!
//! - Its notifier and its timer are never used, and none of their events can be taken from it. Ours
//!   are two ordinary sources.
//! - An event is believed only if it carries a key of ours. Should one not, `polling` stores keys
//!   in some other way, and it does all the waiting from then on.

use std::io;
use std::num::NonZeroUsize;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use polling::{Event, PollMode};
use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, EventFlags};
use rustix::event::{EventfdFlags, Timespec, eventfd};
use rustix::io::Errno;
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, timerfd_create, timerfd_settime,
};

use super::descriptor::Descriptor;
use super::system::FIRST_KEY;

/// Of the notifier and the timer, whose events only end a wait.
const ALARM_KEY: usize = FIRST_KEY + 1;
/// Leaves room for more sources than a process can have descriptors.
const LAST_KEY: usize = FIRST_KEY - (1 << 29);
/// Fits a 32-bit kernel's count of seconds.
const LONGEST_WAIT: Duration = Duration::from_secs(i32::MAX as u64 / 2);
const NO_TIME: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 0,
};

/// Room for the events of one wait.
pub(crate) struct Events(Vec<epoll::Event>);

impl Events {
    pub(crate) fn for_sources(sources: usize) -> Self {
        Self(Vec::with_capacity(sources + 2))
    }
}

#[derive(Debug)]
pub(super) struct Poller {
    polling: polling::Poller,
    notifier: OwnedFd,
    /// epoll's own timeout is rounded up to a millisecond.
    timer: OwnedFd,
    timer_deadline: Mutex<Option<Instant>>,
    can_read_keys: AtomicBool,
}

impl Poller {
    pub(super) fn new() -> io::Result<Self> {
        let this = Self {
            polling: polling::Poller::new()?,
            notifier: eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?,
            timer: timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?,
            timer_deadline: Mutex::new(None),
            can_read_keys: AtomicBool::new(true),
        };
        for alarm in this.alarms() {
            // Each write or expiry is an edge, so neither ever has to be read.
            alarm.add(&this.polling, Event::readable(ALARM_KEY), PollMode::Edge)?;
        }
        Ok(this)
    }

    fn alarms(&self) -> [Descriptor; 2] {
        [&self.notifier, &self.timer].map(Descriptor::of)
    }

    pub(super) fn polling(&self) -> &polling::Poller {
        &self.polling
    }

    pub(super) fn notify(&self) -> io::Result<()> {
        rustix::io::write(&self.notifier, &1_u64.to_ne_bytes())?;
        Ok(())
    }

    pub(super) fn descriptor(&self) -> io::Result<OwnedFd> {
        self.polling.as_fd().try_clone_to_owned()
    }

    /// This also takes back the event of one that has gone off.
    pub(super) fn set_alarm(&self, timeout: Option<Duration>) -> io::Result<()> {
        *(self.timer_deadline.lock()).unwrap_or_else(PoisonError::into_inner) = None;
        // Zero would stop the timer.
        let timeout = timeout.map(|timeout| timeout.clamp(Duration::from_nanos(1), LONGEST_WAIT));
        self.set_timer(timeout.unwrap_or_default())
    }

    #[inline]
    pub(super) fn wait(
        &self,
        Events(events): &mut Events,
        timeout: Option<Duration>,
        mut found: impl FnMut(Event),
    ) -> io::Result<()> {
        let is_look = timeout == Some(Duration::ZERO);
        if let Some(timeout) = timeout.filter(|_| !is_look) {
            self.end_wait_within(timeout.min(LONGEST_WAIT))?;
        }
        if !self.can_read_keys.load(Relaxed) {
            return self.wait_through_polling(events.capacity(), is_look, &mut found);
        }
        events.clear();
        let limit = is_look.then_some(&NO_TIME);
        match epoll::wait(&self.polling, spare_capacity(events), limit) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        let mut has_strange_key = false;
        for &epoll::Event { flags, data, .. } in events.iter() {
            match usize::try_from(data.u64()) {
                Ok(key @ LAST_KEY..=FIRST_KEY) => found(decode(key, flags)),
                Ok(ALARM_KEY) => {}
                _ => has_strange_key = true,
            }
        }
        if has_strange_key {
            // Nothing is lost: a source is level-triggered until after its first events.
            self.can_read_keys.store(false, Relaxed);
            return self.wait_through_polling(events.capacity(), true, &mut found);
        }
        Ok(())
    }

    /// A timer that will go off sooner is left as it is. So a busy loop whose deadline keeps
    /// moving away, as an idle timeout's does, sets it once a period and not once a request.
    fn end_wait_within(&self, timeout: Duration) -> io::Result<()> {
        let mut deadline = (self.timer_deadline.lock()).unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        if !deadline.is_some_and(|deadline| now < deadline && deadline <= now + timeout) {
            self.set_timer(timeout)?;
            *deadline = Some(now + timeout);
        }
        Ok(())
    }

    fn set_timer(&self, timeout: Duration) -> io::Result<()> {
        let once = Itimerspec {
            it_interval: NO_TIME,
            it_value: timeout.try_into().expect("the longest wait fits"),
        };
        timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &once)?;
        Ok(())
    }

    #[cold]
    fn wait_through_polling(
        &self,
        room: usize,
        is_look: bool,
        found: &mut dyn FnMut(Event),
    ) -> io::Result<()> {
        let mut events = polling::Events::with_capacity(NonZeroUsize::MIN.saturating_add(room));
        (self.polling).wait(&mut events, is_look.then_some(Duration::ZERO))?;
        let of_sources = events.iter().filter(|event| event.key != ALARM_KEY);
        of_sources.for_each(found);
        Ok(())
    }
}

#[inline]
fn decode(key: usize, flags: EventFlags) -> Event {
    let dead = EventFlags::HUP | EventFlags::ERR;
    let readable = flags.intersects(dead | EventFlags::IN | EventFlags::PRI);
    Event::new(key, readable, flags.intersects(dead | EventFlags::OUT))
}

impl Drop for Poller {
    fn drop(&mut self) {
        for alarm in self.alarms() {
            // It fails only if `new` did, before adding it.
            _ = alarm.delete(&self.polling);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    /// A poller, and the keys that one look finds of a readable pipe that has `key`.
    fn look_with(key: usize) -> (Poller, Vec<usize>) {
        let (poller, (reader, mut writer)) = (Poller::new().unwrap(), io::pipe().unwrap());
        let pipe = Descriptor::of(&reader);
        (pipe.add(poller.polling(), Event::readable(key), PollMode::Level)).unwrap();
        writer.write_all(&[0]).unwrap();
        let (mut events, mut keys) = (Events::for_sources(1), Vec::new());
        (poller.wait(&mut events, Some(Duration::ZERO), |e| keys.push(e.key))).unwrap();
        pipe.delete(poller.polling()).unwrap();
        (poller, keys)
    }

    #[test]
    fn this_version_of_polling_allows_waits_in_one_system_call() {
        let (poller, keys) = look_with(FIRST_KEY);
        assert_eq!(keys, [FIRST_KEY]);
        assert!(poller.can_read_keys.load(Relaxed));
    }

    #[test]
    fn an_event_that_is_not_understood_is_left_to_polling_and_waits_still_end() {
        let (poller, keys) = look_with(7);
        assert_eq!(keys, [7]);
        assert!(!poller.can_read_keys.load(Relaxed));
        let wait = |timeout| poller.wait(&mut Events::for_sources(0), timeout, |_| panic!());
        wait(Some(Duration::from_millis(1))).unwrap();
        poller.notify().unwrap();
        wait(None).unwrap();
    }
}
