//! Each peer's own channel, and futures' `mpsc` on that crate's own executor.

use std::cell::RefCell;
use std::io;

use futures_channel::mpsc;
use futures_executor::{LocalPool, LocalSpawner};
use futures_util::task::LocalSpawnExt;
use futures_util::{SinkExt, StreamExt};

use super::{Channels, OPEN, Receiver, Sender};
use crate::runtimes::{Needs, Runtime, Smol, Tokio};

impl Channels for Tokio {
    fn block_on<F: Future>(future: F) -> io::Result<F::Output> {
        <Self as Runtime>::block_on(Needs::Tasks, future)
    }

    fn spawn<F: Future + 'static>(future: F) -> impl Future<Output = F::Output> {
        <Self as Runtime>::spawn(future)
    }

    fn bounded(capacity: usize) -> (impl Sender, impl Receiver) {
        tokio::sync::mpsc::channel(capacity)
    }

    fn unbounded() -> (impl Sender, impl Receiver) {
        tokio::sync::mpsc::unbounded_channel()
    }
}

impl Sender for tokio::sync::mpsc::Sender<u64> {
    async fn send(&mut self, message: u64) {
        Self::send(self, message).await.expect(OPEN);
    }

    fn send_blocking(&mut self, message: u64) {
        self.blocking_send(message).expect(OPEN);
    }
}

impl Receiver for tokio::sync::mpsc::Receiver<u64> {
    fn recv(&mut self) -> impl Future<Output = Option<u64>> {
        Self::recv(self)
    }
}

impl Sender for tokio::sync::mpsc::UnboundedSender<u64> {
    async fn send(&mut self, message: u64) {
        self.send_blocking(message);
    }

    fn send_blocking(&mut self, message: u64) {
        Self::send(self, message).expect(OPEN);
    }
}

impl Receiver for tokio::sync::mpsc::UnboundedReceiver<u64> {
    fn recv(&mut self) -> impl Future<Output = Option<u64>> {
        Self::recv(self)
    }
}

impl Channels for Smol {
    fn block_on<F: Future>(future: F) -> io::Result<F::Output> {
        <Self as Runtime>::block_on(Needs::Tasks, future)
    }

    fn spawn<F: Future + 'static>(future: F) -> impl Future<Output = F::Output> {
        <Self as Runtime>::spawn(future)
    }

    fn bounded(capacity: usize) -> (impl Sender, impl Receiver) {
        async_channel::bounded(capacity)
    }

    fn unbounded() -> (impl Sender, impl Receiver) {
        async_channel::unbounded()
    }
}

impl Sender for async_channel::Sender<u64> {
    async fn send(&mut self, message: u64) {
        Self::send(self, message).await.expect(OPEN);
    }

    fn send_blocking(&mut self, message: u64) {
        Self::send_blocking(self, message).expect(OPEN);
    }
}

impl Receiver for async_channel::Receiver<u64> {
    async fn recv(&mut self) -> Option<u64> {
        Self::recv(self).await.ok()
    }
}

/// futures' `LocalPool`, which has no timers or sockets.
pub(crate) struct Futures;

thread_local! {
    static SPAWNER: RefCell<Option<LocalSpawner>> = const { RefCell::new(None) };
}

impl Channels for Futures {
    fn block_on<F: Future>(future: F) -> io::Result<F::Output> {
        let mut pool = LocalPool::new();
        SPAWNER.set(Some(pool.spawner()));
        Ok(pool.run_until(future))
    }

    fn spawn<F: Future + 'static>(future: F) -> impl Future<Output = F::Output> {
        let spawner = SPAWNER.with_borrow(Option::clone).expect("in `block_on`");
        (spawner.spawn_local_with_handle(future)).expect("the pool is running")
    }

    /// It holds one more message for each sender.
    fn bounded(capacity: usize) -> (impl Sender, impl Receiver) {
        mpsc::channel(capacity - 1)
    }

    fn unbounded() -> (impl Sender, impl Receiver) {
        mpsc::unbounded()
    }
}

impl Sender for mpsc::Sender<u64> {
    /// Its `send` would also wait for room for the next message.
    async fn send(&mut self, message: u64) {
        self.feed(message).await.expect(OPEN);
    }

    fn send_blocking(&mut self, message: u64) {
        futures_executor::block_on(Sender::send(self, message));
    }
}

impl Receiver for mpsc::Receiver<u64> {
    fn recv(&mut self) -> impl Future<Output = Option<u64>> {
        self.next()
    }
}

impl Sender for mpsc::UnboundedSender<u64> {
    async fn send(&mut self, message: u64) {
        self.send_blocking(message);
    }

    fn send_blocking(&mut self, message: u64) {
        self.unbounded_send(message).expect(OPEN);
    }
}

impl Receiver for mpsc::UnboundedReceiver<u64> {
    fn recv(&mut self) -> impl Future<Output = Option<u64>> {
        self.next()
    }
}
