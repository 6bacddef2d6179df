//! The poller over a backend that has the faults of kqueue under `polling` 3.12 and rustix 1.

use std::collections::HashSet;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::os::unix::net::UnixStream;

use rustix::event::{PollFd, PollFlags, poll};

use super::*;

#[derive(Debug)]
pub(super) struct KqueueLike {
    epoll: backend::Backend,
    numbers: Mutex<HashSet<RawFd>>,
}

impl std::ops::Deref for KqueueLike {
    type Target = backend::Backend;

    fn deref(&self) -> &Self::Target {
        &self.epoll
    }
}

impl KqueueLike {
    pub(super) fn new() -> io::Result<Self> {
        let (epoll, numbers) = (backend::Backend::new()?, Mutex::default());
        Ok(Self { epoll, numbers })
    }

    pub(super) fn add(&self, what: BorrowedFd<'_>, new: Registration) -> io::Result<()> {
        if !lock(&self.numbers).insert(what.as_raw_fd()) {
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        self.epoll.add(what, new)
    }

    pub(super) fn delete(&self, what: BorrowedFd<'_>) -> io::Result<()> {
        lock(&self.numbers).remove(&what.as_raw_fd());
        self.epoll.delete(what)
    }

    /// Every alarm goes off early, and not only those that rustix cuts.
    pub(super) fn set_alarm(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.epoll.set_alarm(timeout.map(|it| it - it / 2))
    }
}

fn is_readable_within(descriptor: &Owned, limit: Duration) -> bool {
    let mut asked = [PollFd::new(descriptor, PollFlags::IN)];
    poll(&mut asked, Some(&limit.try_into().unwrap())).unwrap() == 1
}

#[test]
fn an_alarm_that_goes_off_early_is_set_again_until_it_is_due() {
    let (poller, timeout) = (Poller::new().unwrap(), Duration::from_millis(200));
    let (descriptor, start) = (poller.descriptor().unwrap(), Instant::now());
    poller.set_alarm(Some(timeout)).unwrap();
    while start.elapsed() < timeout {
        assert!(is_readable_within(&descriptor, Duration::from_secs(20)));
        let look = poller.wait(
            &mut Events::default(),
            0,
            Some(Duration::ZERO),
            |_| panic!(),
        );
        look.unwrap();
    }
}

#[test]
fn a_source_that_is_ready_again_goes_behind_those_that_waited_meanwhile() {
    let (backend, mut events) = (backend::Backend::new().unwrap(), Events::default());
    let pairs = [0, 1, 2, 3].map(|index| {
        let (near, far) = UnixStream::pair().unwrap();
        let registration = Registration {
            index,
            interest: [true, false],
            is_edge_triggered: false,
        };
        backend.add(far.as_fd(), registration).unwrap();
        (near, far)
    });
    for arrivals in [
        &[0, 1][..],
        &[2, 0, 1],
        &[3, 2, 1],
        &[0, 3, 2, 1],
        &[0, 3, 2, 1],
    ] {
        for &index in arrivals {
            (&pairs[index].0).write_all(&[0]).unwrap();
        }
        let found = backend.select(&mut events, pairs.len(), Some(Duration::ZERO));
        let found = Vec::from_iter(found.unwrap().map(|(key, _)| key / 2));
        assert_eq!(found, arrivals);
        for index in found {
            (&pairs[index].1).read_exact(&mut [0]).unwrap();
        }
    }
}

#[test]
fn no_alarm_is_given_to_kqueue_that_rustix_would_cut() {
    for nanoseconds in [1, 999_999, 1_000_000, 1_000_000_000, 2_000_500_000] {
        let asked = Duration::from_nanos(nanoseconds);
        let given = round_up_for_kqueue(asked);
        assert!(given.subsec_millis() > 0 || given.subsec_nanos() == 0);
        assert!((asked..asked + Duration::from_millis(1)).contains(&given));
    }
}

#[test]
fn a_descriptor_can_take_the_number_of_one_that_was_refused() {
    let poller = Poller::new().unwrap();
    let add = |what: &Owned| {
        let registration = Registration {
            index: 0,
            interest: [true, false],
            is_edge_triggered: false,
        };
        let result = poller.set(Descriptor::of(what), registration, false);
        result.map_err(|error| error.kind())
    };
    let mut number = Owned::from(File::open("/dev/null").unwrap());
    assert_eq!(add(&number), Err(io::ErrorKind::PermissionDenied));
    let (pipe, _writer) = io::pipe().unwrap();
    rustix::io::dup2(pipe, &mut number).unwrap();
    assert_eq!(add(&number), Ok(()));
    // Adding it twice must leave the first in place.
    assert_eq!(
        [(); 2].map(|()| add(&number)),
        [Err(io::ErrorKind::AlreadyExists); 2]
    );
}
