//! The released paths that lead into other crates. `.ci/api` cannot see those, so here they must compile.

#![allow(unused_imports)]

use microtick::io::{Async, Interest, Ready};
use microtick::net::{
    Incoming, ReadHalf, TcpListener, TcpSocket, TcpStream, ToSocketAddrs, UdpSocket, WriteHalf,
    lookup_host,
};
#[cfg(unix)]
use microtick::net::{UCred, UnixDatagram, UnixListener, UnixStream};
use microtick::time::{
    Elapsed, Instant, Interval, Sleep, Timeout, TimerId, advance, interval, interval_at,
    set_interval, set_timeout, sleep, sleep_until, timeout, timeout_at,
};
use microtick::{main as _, test as _};
