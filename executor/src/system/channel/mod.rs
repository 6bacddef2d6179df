//! Channels between tasks and threads: many senders, and one receiver.
//!
//! A message wakes its receiver as a microtask. Each end gets 32 operations a turn and then waits
//! for a macrotask (rule 12), so a timeout round a busy channel fires. Neither end needs a loop:
//! both work on any thread, and under any executor.
//!
//! ```
//! use microtick::channel;
//!
//! let (sender, mut receiver) = channel::bounded(16);
//! std::thread::spawn(move || (1..=100).try_for_each(|n| sender.send_blocking(n)));
//! microtick::block_on(async {
//!     let mut sum = 0;
//!     while let Some(n) = receiver.recv().await {
//!         sum += n;
//!     }
//!     assert_eq!(sum, 5050);
//! });
//! ```

mod budget;
mod error;
mod oneshot;
mod permit;
mod receiver;
mod room;
mod sender;
mod shared;

use std::sync::Arc;

pub use error::{RecvError, SendError, TryRecvError, TrySendError};
pub use oneshot::{OneshotReceiver, OneshotSender, oneshot};
pub use permit::{OwnedPermit, Permit};
pub use receiver::Receiver;
pub use sender::Sender;
use shared::{Shared, UNBOUNDED};

/// A channel that holds at most `capacity` messages. Senders wait for room in the order they came.
///
/// Memory is taken as messages come, so a large capacity costs nothing.
///
/// # Panics
///
/// If `capacity` is 0. A send that met a `recv` could lose its message when that was cancelled.
#[track_caller]
pub fn bounded<T>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    assert!(
        capacity > 0,
        "a bounded channel needs a capacity of at least 1: to wait until a message has been taken, \
         send a `channel::oneshot` sender with it"
    );
    let shared = Arc::new(Shared::new(capacity));
    let receiver = Receiver::new(shared.clone());
    (Sender { shared }, receiver)
}

/// A channel that always has room. If its receiver falls behind, only memory limits it.
pub fn unbounded<T>() -> (Sender<T>, Receiver<T>) {
    bounded(UNBOUNDED)
}
