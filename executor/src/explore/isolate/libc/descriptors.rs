//! The numbers of simulated descriptors, and the calls that take any kind.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ffi::{c_int, c_uint};
use std::io;
use std::rc::Rc;

use libc::{epoll_event, pollfd};
use microtick_io::sim::Socket;

use super::to_c;
use crate::explore::isolate::escape::escape;
use crate::explore::isolate::run;
#[cfg(feature = "tokio")]
use crate::explore::{
    isolate::tokio::{self, poller},
    run::Life,
};

/// Far above any real descriptor, so that a call which is not intercepted gives `EBADF`.
const FIRST_SOCKET: c_int = 1 << 24;
/// With a runtime's life added, it stands for its epoll instance, its eventfd and their duplicates.
const FIRST_POLLER: c_int = 1 << 23;

thread_local! {
    /// It is never dropped, since other thread-locals may hold sockets.
    static SOCKETS: &'static RefCell<slab::Slab<Rc<Descriptor>>> = Box::leak(Box::default());
}

pub(super) struct Descriptor {
    pub(super) socket: Socket,
    pub(super) shared: Rc<Shared>,
    /// What its events carry, while a runtime has it registered.
    #[cfg(feature = "tokio")]
    token: Cell<Option<u64>>,
}

/// What a descriptor shares with its duplicates, and the simulated network does not keep.
#[derive(Clone)]
pub(super) struct Shared {
    pub(super) domain: c_int,
    pub(super) kind: c_int,
    pub(super) is_nonblocking: Cell<bool>,
    /// The options that have no effect, by their levels and names.
    pub(super) options: RefCell<BTreeMap<(c_int, c_int), Vec<u8>>>,
}

impl Descriptor {
    /// Returns its number.
    pub(super) fn open(socket: Socket, shared: Rc<Shared>) -> c_int {
        let descriptor = Rc::new(Self {
            socket,
            shared,
            #[cfg(feature = "tokio")]
            token: Cell::new(None),
        });
        FIRST_SOCKET + SOCKETS.with(|it| it.borrow_mut().insert(descriptor)) as c_int
    }

    /// Fails the run if this is a blocking socket. Nothing could end its wait.
    pub(super) fn would_block(&self) {
        if !self.shared.is_nonblocking.get() {
            refuse_to_block();
        }
    }
}

fn refuse_to_block() -> ! {
    escape(
        "a blocking call on a socket",
        "use tokio's or microtick's sockets, or `set_nonblocking`",
    )
}

/// Fails the run unless this thread has the network.
#[inline]
pub(super) fn require_loop() {
    if !run::is_loop() {
        escape(
            "a blocking job's socket",
            "use tokio's or microtick's sockets, in a task",
        );
    }
}

/// Calls `f` and gives its result as C does, if `fd` is a simulated socket.
#[inline]
pub(super) fn with<T: From<i8>>(
    fd: c_int,
    f: impl FnOnce(&Descriptor) -> io::Result<T>,
) -> Option<T> {
    if !is_socket(fd) {
        return None;
    }
    require_loop();
    let descriptor = SOCKETS.with(|it| it.borrow().get((fd - FIRST_SOCKET) as usize).cloned())?;
    to_c(f(&descriptor))
}

#[inline]
pub(super) fn is_socket(fd: c_int) -> bool {
    fd >= FIRST_SOCKET && run::is_inside()
}

#[inline]
pub(super) fn is_poller(fd: c_int) -> bool {
    (FIRST_POLLER..FIRST_SOCKET).contains(&fd) && run::is_inside()
}

/// The number for the poller of the runtime that is being built, if one is.
#[inline]
pub(super) fn new_poller() -> Option<c_int> {
    #[cfg(feature = "tokio")]
    return Some(FIRST_POLLER + tokio::building()?.0 as c_int);
    #[cfg(not(feature = "tokio"))]
    None
}

pub unsafe fn close(fd: c_int) -> Option<c_int> {
    let remove = |_: &Descriptor| {
        SOCKETS.with(|it| it.borrow_mut().remove((fd - FIRST_SOCKET) as usize));
        Ok(0)
    };
    is_poller(fd).then_some(0).or_else(|| with(fd, remove))
}

pub unsafe fn fcntl(fd: c_int, command: c_int, argument: usize) -> Option<c_int> {
    if is_poller(fd) {
        return Some(if command == libc::F_DUPFD_CLOEXEC {
            fd
        } else {
            0
        });
    }
    with(fd, |Descriptor { socket, shared, .. }| match command {
        libc::F_DUPFD | libc::F_DUPFD_CLOEXEC => {
            Ok(Descriptor::open(socket.try_clone()?, shared.clone()))
        }
        libc::F_GETFD => Ok(libc::FD_CLOEXEC),
        libc::F_SETFD => Ok(0),
        libc::F_GETFL if shared.is_nonblocking.get() => Ok(libc::O_RDWR | libc::O_NONBLOCK),
        libc::F_GETFL => Ok(libc::O_RDWR),
        libc::F_SETFL => {
            shared
                .is_nonblocking
                .set(argument as c_int & libc::O_NONBLOCK != 0);
            Ok(0)
        }
        _ => Err(io::ErrorKind::InvalidInput.into()),
    })
}

pub unsafe fn ioctl(fd: c_int, request: u64, argument: *mut c_int) -> Option<c_int> {
    with(fd, |descriptor| {
        match request {
            // SAFETY: this request has an `int`.
            libc::FIONBIO => descriptor
                .shared
                .is_nonblocking
                .set(unsafe { *argument } != 0),
            libc::FIOCLEX | libc::FIONCLEX => {}
            _ => return Err(io::Error::from_raw_os_error(libc::ENOTTY)),
        }
        Ok(0)
    })
}

/// std's `connect_timeout` waits with this.
pub unsafe fn poll(fds: *mut pollfd, count: u64, _: c_int) -> Option<c_int> {
    // SAFETY: the caller gives that many.
    let is_simulated = |place| unsafe { (*fds.add(place)).fd } >= FIRST_SOCKET;
    (run::is_inside() && (0..count as usize).any(is_simulated)).then(|| refuse_to_block())
}

pub unsafe fn epoll_create1(_: c_int) -> Option<c_int> {
    new_poller()
}

pub unsafe fn eventfd(_: c_uint, _: c_int) -> Option<c_int> {
    new_poller()
}

#[cfg_attr(not(feature = "tokio"), expect(unused_variables))]
pub unsafe fn epoll_ctl(
    epoll: c_int,
    operation: c_int,
    fd: c_int,
    event: *mut epoll_event,
) -> Option<c_int> {
    #[cfg(feature = "tokio")]
    if is_poller(epoll) {
        // SAFETY: the caller gives an event, unless it deletes.
        let token = (operation != libc::EPOLL_CTL_DEL).then(|| unsafe { (*event).u64 });
        let life = Life((epoll - FIRST_POLLER) as u32);
        let result = with(fd, |it| {
            poller::register(life, &it.socket, it.token.replace(token), token).map(|()| 0)
        });
        // As it is built, a runtime registers its eventfd, and a real socket for signals.
        return result.or(new_poller().and(Some(0))).or_else(|| {
            escape(
                "waiting for a real descriptor, such as a pipe,",
                "put a stand-in in its place",
            )
        });
    }
    with(fd, |_| {
        escape(
            "a runtime of the program's own",
            "use the machine's, from `Explorer::tokio`",
        )
    })
}

#[cfg_attr(not(feature = "tokio"), expect(unused_variables))]
#[inline]
pub unsafe fn epoll_wait(
    epoll: c_int,
    events: *mut epoll_event,
    room: c_int,
    timeout: c_int,
) -> Option<c_int> {
    #[cfg(feature = "tokio")]
    if is_poller(epoll) {
        let mut count = 0;
        poller::look(
            Life((epoll - FIRST_POLLER) as u32),
            room as usize,
            timeout,
            |event| {
                // SAFETY: there are no more than the caller has room for.
                unsafe { events.add(count).write(event) };
                count += 1;
            },
        );
        return Some(count as c_int);
    }
    None
}
