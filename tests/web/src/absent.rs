//! What cannot exist in a browser does not compile.
//!
//! ```compile_fail
//! use microtick::net;
//! ```
//!
//! ```compile_fail
//! use microtick::io;
//! ```
//!
//! ```compile_fail
//! use microtick::fs;
//! ```
//!
//! ```compile_fail
//! use microtick::process;
//! ```
//!
//! ```compile_fail
//! use microtick::signal;
//! ```
//!
//! ```compile_fail
//! use microtick::spawn_blocking;
//! ```
//!
//! ```compile_fail
//! use microtick::Explorer;
//! ```
//!
//! ```compile_fail
//! _ = microtick::EventLoop::builder().host(|| {});
//! ```
//!
//! ```compile_fail
//! _ = microtick::channel::unbounded::<()>().1.recv_blocking();
//! ```
//!
//! ```compile_fail
//! _ = microtick::channel::unbounded().0.send_blocking(());
//! ```
//!
//! ```compile_fail
//! _ = microtick::EventLoop::new().unwrap().handle().post_blocking(|| {});
//! ```
//!
//! Their neighbours do:
//!
//! ```no_run
//! use microtick::{inspect, time};
//! _ = microtick::EventLoop::builder().frames(|| {});
//! _ = microtick::channel::unbounded::<()>().1.try_recv();
//! _ = microtick::channel::unbounded().0.try_send(());
//! _ = microtick::EventLoop::new().unwrap().handle().post(|| {});
//! ```
