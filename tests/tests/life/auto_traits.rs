//! `Send`, `Sync` and `Unpin` are part of the API, so they are pinned here, at compile time.

use std::error::Error;
use std::fmt::Debug;
use std::future::Ready;
use std::marker::PhantomPinned;

use microtick::inspect::*;
use microtick::net::*;
use microtick::time::{Elapsed, Instant, Interval, Sleep, Timeout, TimerId};
use microtick::*;
use static_assertions::{assert_impl_all, assert_not_impl_any};

macro_rules! of_the_loop_s_thread {
    ($($type:ty),* $(,)?) => {$(
        assert_impl_all!($type: Debug, Unpin);
        assert_not_impl_any!($type: Send, Sync);
    )*};
}

macro_rules! of_any_thread {
    ($($type:ty),* $(,)?) => {$(assert_impl_all!($type: Debug, Send, Sync, Unpin);)*};
}

of_the_loop_s_thread! {
    AbortHandle, Builder, EventLoop, Spawner,
    JoinHandle<PhantomPinned>, AbortOnDrop<PhantomPinned>, TaskGroup<PhantomPinned>,
    TaskSlot<()>, CallbackId, TimerId, NextFrame, Idle,
    WithPriority<Ready<()>>,
    Promise<PhantomPinned, PhantomPinned>, PromiseFuture<PhantomPinned, PhantomPinned>,
    Resolver<PhantomPinned, PhantomPinned>,
    Emitter<PhantomPinned>, Events<PhantomPinned>, ListenerId,
    Observer<PhantomPinned>, Observable<PhantomPinned>,
    host::CloseGuard, host::Modal<PhantomPinned>, Recorder,
    TcpListener, TcpStream, UdpSocket, io::Async<std::net::TcpStream>,
    Incoming<'static, TcpListener>, ReadHalf<TcpStream>, WriteHalf<TcpStream>,
}

#[cfg(unix)]
of_the_loop_s_thread!(UnixListener, UnixStream, UnixDatagram, signal::Signal);

of_any_thread! {
    Sleep, Interval, Timeout<Ready<()>>, YieldNow, YieldIfBusy,
    Handle, PostError<fn()>, RemoteJoinHandle<PhantomPinned>, JoinError, TaskId, TaskInfo,
    Diagnostic, Origin, OnPanic, OnStarvation, Priority, Instant, Elapsed, YieldMicrotask,
    AsyncLocal<std::rc::Rc<()>>, host::Pumped, IdleDeadline, Explorer, TcpSocket,
    Recording, Run, RunId, Mark, Cause, Kind, Queue, Counters, TaskDump, LiveTask, TaskState,
}

#[cfg(unix)]
of_any_thread!(signal::SignalKind);

assert_impl_all!(CallbackId: Copy);
assert_impl_all!(TimerId: Copy);
assert_impl_all!(ListenerId: Copy);
assert_impl_all!(Handle: Clone);
assert_impl_all!(JoinError: Error);
assert_impl_all!(Elapsed: Error);
assert_impl_all!(PostError<fn()>: Error);
