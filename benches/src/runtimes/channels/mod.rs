//! What the workloads need of a channel, and microtick's.

#[cfg(feature = "full")]
pub(super) mod peers;

use std::io;

use super::{Microtick, Needs, Runtime};

const OPEN: &str = "the receiver outlives its senders";

/// An executor and the channels that go with it.
pub(crate) trait Channels: 'static {
    fn block_on<F: Future>(future: F) -> io::Result<F::Output>;

    /// Spawns at once, and returns the future that joins the task.
    fn spawn<F: Future + 'static>(future: F) -> impl Future<Output = F::Output>;

    fn bounded(capacity: usize) -> (impl Sender, impl Receiver);

    fn unbounded() -> (impl Sender, impl Receiver);
}

pub(crate) trait Sender: Clone + Send + 'static {
    async fn send(&mut self, message: u64);

    fn send_blocking(&mut self, message: u64);
}

pub(crate) trait Receiver: 'static {
    fn recv(&mut self) -> impl Future<Output = Option<u64>>;
}

impl Channels for Microtick {
    fn block_on<F: Future>(future: F) -> io::Result<F::Output> {
        <Self as Runtime>::block_on(Needs::Tasks, future)
    }

    fn spawn<F: Future + 'static>(future: F) -> impl Future<Output = F::Output> {
        <Self as Runtime>::spawn(future)
    }

    fn bounded(capacity: usize) -> (impl Sender, impl Receiver) {
        microtick::channel::bounded(capacity)
    }

    fn unbounded() -> (impl Sender, impl Receiver) {
        microtick::channel::unbounded()
    }
}

impl Sender for microtick::channel::Sender<u64> {
    async fn send(&mut self, message: u64) {
        Self::send(self, message).await.expect(OPEN);
    }

    fn send_blocking(&mut self, message: u64) {
        Self::send_blocking(self, message).expect(OPEN);
    }
}

impl Receiver for microtick::channel::Receiver<u64> {
    fn recv(&mut self) -> impl Future<Output = Option<u64>> {
        Self::recv(self)
    }
}
