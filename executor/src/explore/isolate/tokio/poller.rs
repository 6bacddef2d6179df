//! What `epoll_ctl` and `epoll_wait` do for a runtime.

use std::ffi::c_int;
use std::io;

use libc::{EPOLLERR, EPOLLHUP, EPOLLIN, EPOLLOUT, EPOLLRDHUP, epoll_event};
use microtick_io::Ready;
use microtick_io::sim::Socket;

use super::runtimes;
use crate::explore::run::Life;

/// Has the events of `socket` carry the token `new`, in place of `old`. tokio ignores those that it
/// has no interest in.
pub(in crate::explore::isolate) fn register(
    life: Life,
    socket: &Socket,
    old: Option<u64>,
    new: Option<u64>,
) -> io::Result<()> {
    // A runtime that is being dropped looks no more.
    let Some(runtime) = runtimes().of(life) else {
        return Ok(());
    };
    old.map_or(Ok(()), |token| runtime.epoll.delete(socket, token))?;
    new.map_or(Ok(()), |token| runtime.epoll.add(socket, token))
}

/// Reports up to `room` events, and never waits. Where tokio would sleep, its `block_on` is made to
/// return instead, and the `timeout` is the time to its next timer.
#[inline]
pub(in crate::explore::isolate) fn look(
    life: Life,
    room: usize,
    timeout: c_int,
    mut report: impl FnMut(epoll_event),
) {
    let runtime = runtimes().of(life).expect("only its own pass looks");
    let (looks_left, mut is_busy) = (runtime.looks_left.get(), timeout == 0);
    if looks_left > 0 {
        runtime.epoll.take_events(room, |token, ready| {
            is_busy = true;
            report(epoll_event {
                events: flags_of(ready) as u32,
                u64: token,
            });
        });
    }
    runtime.looks_left.set(looks_left.saturating_sub(1));
    runtime.idle_for.set((!is_busy).then_some(timeout));
    if (!is_busy || looks_left <= 1)
        && let Some(end) = runtime.end_block_on.take()
    {
        end.wake();
    }
}

fn flags_of(ready: Ready) -> c_int {
    let when = |is_so, flag| if is_so { flag } else { 0 };
    when(ready.is_readable(), EPOLLIN)
        | when(ready.is_writable(), EPOLLOUT)
        | when(ready.is_read_closed(), EPOLLRDHUP)
        | when(ready.is_write_closed(), EPOLLHUP)
        | when(ready.is_error(), EPOLLERR)
}
