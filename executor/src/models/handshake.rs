//! A host, its helper thread, and a world that makes work. A missed pump shows as a deadlock.

use std::sync::Arc;

use loom::sync::{Condvar, Mutex};
use loom::thread::{self, JoinHandle};

use super::bounded;
use crate::host::handshake::{Handshake, Watch};

/// The deadline of a loop with no timer.
const NEVER: u32 = u32::MAX;

/// A level-triggered poller with one source, and the clock.
#[derive(Default)]
struct Poller {
    is_readable: bool,
    is_notified: bool,
    is_in_use: bool,
    now: u32,
}

#[derive(Default)]
struct Mailbox {
    has_mail: bool,
    has_alarm: bool,
}

/// A value whose changes can be waited for.
#[derive(Default)]
struct Monitor<T>(Mutex<T>, Condvar);

impl<T> Monitor<T> {
    fn change(&self, f: impl FnOnce(&mut T)) {
        f(&mut self.0.lock().unwrap());
        self.1.notify_all();
    }

    fn wait_for<R>(&self, mut f: impl FnMut(&mut T) -> Option<R>) -> R {
        let mut value = self.0.lock().unwrap();
        loop {
            match f(&mut value) {
                Some(result) => return result,
                None => value = self.1.wait(value).unwrap(),
            }
        }
    }
}

#[derive(Default)]
struct World {
    poller: Monitor<Poller>,
    mailbox: Mutex<Mailbox>,
    /// How many times the host has been woken.
    wakes: Monitor<u32>,
}

impl Watch for World {
    type Deadline = u32;

    fn wait(&self, deadline: u32) -> bool {
        self.poller.wait_for(|poller| {
            let is_notified = std::mem::take(&mut poller.is_notified);
            let ends = is_notified || poller.is_readable || poller.now >= deadline;
            poller.is_in_use = !ends;
            ends.then_some(poller.is_readable)
        })
    }

    fn has_passed(&self, deadline: u32) -> bool {
        self.poller.0.lock().unwrap().now >= deadline
    }

    fn interrupt(&self) {
        self.poller.change(|poller| poller.is_notified = true);
    }

    fn wake_host(&self) {
        self.wakes.change(|wakes| *wakes += 1);
    }
}

/// The loop's thread, which makes the calls that `host/helper.rs` makes.
struct Host {
    handshake: Arc<Handshake<World>>,
    helper: JoinHandle<()>,
    deadline: u32,
    pumps: u32,
}

impl Host {
    fn attach() -> Self {
        let handshake = Arc::new(Handshake::new(World::default()));
        let served = handshake.clone();
        let host = Self {
            handshake,
            helper: thread::spawn(move || served.serve()),
            deadline: NEVER,
            pumps: 0,
        };
        host.hand_over();
        host
    }

    fn world(&self) -> &World {
        &self.handshake.watch
    }

    fn elsewhere(&self, f: impl FnOnce(&Handshake<World>) + 'static) {
        let handshake = self.handshake.clone();
        thread::spawn(move || f(&handshake));
    }

    fn hand_over(&self) {
        self.handshake.hand_over(self.deadline, || {
            let mut mailbox = self.world().mailbox.lock().unwrap();
            mailbox.has_alarm = !mailbox.has_mail;
            mailbox.has_alarm
        });
    }

    /// Takes what the poller has. Like a real one, it absorbs a notice and serves one thread.
    fn poll(&self) -> bool {
        let mut poller = self.world().poller.0.lock().unwrap();
        assert!(!poller.is_in_use, "the helper still has the poller");
        poller.is_notified = false;
        std::mem::take(&mut poller.is_readable)
    }

    /// Waits to be woken, pumps, and says whether the pump found work.
    fn pump_when_woken(&mut self) -> bool {
        let woken = |wakes: &mut u32| (*wakes > self.pumps).then_some(*wakes);
        let wakes = self.world().wakes.wait_for(woken);
        self.pumps += 1;
        assert_eq!(wakes, self.pumps, "the host was woken twice for one pump");

        self.handshake.take_over();
        self.handshake.note_pump();
        let has_event = !self.handshake.is_watching() && self.poll();
        let has_mail = std::mem::take(&mut self.world().mailbox.lock().unwrap().has_mail);
        let has_timer = self.deadline != NEVER && self.world().has_passed(self.deadline);
        if has_timer {
            self.deadline = NEVER;
        }
        self.hand_over();
        has_event || has_mail || has_timer
    }

    /// A handler that leaves the loop with this deadline.
    fn dispatch(&mut self, deadline: u32) {
        self.handshake.take_over();
        self.deadline = deadline;
        self.hand_over();
    }

    /// Ends the helper, and checks that no wake came that no pump had asked for.
    fn dismiss(self) {
        self.handshake.stop();
        self.helper.join().unwrap();
        let wakes = *self.handshake.watch.wakes.0.lock().unwrap();
        assert_eq!(wakes, self.pumps, "the host was woken for nothing");
    }
}

fn make_readable(handshake: &Handshake<World>) {
    (handshake.watch.poller).change(|poller| poller.is_readable = true);
}

fn send_mail(handshake: &Handshake<World>) {
    let mut mailbox = handshake.watch.mailbox.lock().unwrap();
    mailbox.has_mail = true;
    let has_alarm = std::mem::take(&mut mailbox.has_alarm);
    drop(mailbox);
    if has_alarm {
        handshake.nudge();
    }
}

#[test]
fn an_idle_host_is_never_woken() {
    loom::model(|| {
        let mut host = Host::attach();
        host.dispatch(5);
        host.dismiss();
    });
}

#[test]
fn an_event_against_a_handler() {
    bounded(|| {
        let mut host = Host::attach();
        host.elsewhere(make_readable);
        host.dispatch(NEVER);
        while !host.pump_when_woken() {}
        host.dismiss();
    });
}

#[test]
fn mail_against_a_handler() {
    bounded(|| {
        let mut host = Host::attach();
        host.elsewhere(send_mail);
        host.dispatch(NEVER);
        assert!(host.pump_when_woken());
        host.handshake.stop();
    });
}

#[test]
fn a_nearer_deadline_against_the_helpers_wait() {
    bounded(|| {
        let mut host = Host::attach();
        host.elsewhere(|handshake| handshake.watch.poller.change(|poller| poller.now = 1));
        host.dispatch(1);
        assert!(host.pump_when_woken());
        host.dismiss();
    });
}

#[test]
fn work_that_a_handler_leaves_against_an_event() {
    bounded(|| {
        let mut host = Host::attach();
        make_readable(&host.handshake);
        host.handshake.take_over();
        host.handshake.hand_over_with_work();
        while !host.pump_when_woken() {}
        host.dismiss();
    });
}

#[test]
fn block_on_takes_the_poller_back_and_returns_it() {
    bounded(|| {
        let mut host = Host::attach();
        host.handshake.take_over();
        host.handshake.take_back();
        assert!(!host.poll());
        host.hand_over();
        make_readable(&host.handshake);
        assert!(host.pump_when_woken());
        host.dismiss();
    });
}

#[test]
fn a_look_in_the_helpers_place_ends_in_one_pump() {
    bounded(|| {
        let mut host = Host::attach();
        make_readable(&host.handshake);
        host.handshake.take_back();
        assert!(host.poll());
        host.handshake.hand_over(NEVER, || false);
        host.pump_when_woken();
        host.dismiss();
    });
}
