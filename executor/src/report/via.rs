//! What a task can wait for, where the loop itself sees only a waker.

/// What a wake comes through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(dead_code, reason = "only some platforms and features have each")]
pub(crate) enum Via {
    /// A channel's message, or its end.
    Message,
    /// Room in a channel.
    Room,
    /// The closing of a channel by its receiver.
    Closing,
    File,
    Stdio,
    /// A job of `spawn_blocking`.
    Job,
    Lookup,
    /// A child's exit.
    Child,
    /// The exit of a child that was dropped. Only the loop waits for that, to reap it.
    Orphan,
    /// A child's pipe.
    Pipe,
    Signal,
    /// Any other socket or descriptor.
    Source,
    Tokio,
    /// The end of the task that was awaited.
    Join,
    Abort,
}

impl Via {
    /// Whether a post that wakes through it does nothing else.
    pub(crate) fn comes_by_post(self) -> bool {
        use Via::*;
        matches!(self, File | Stdio | Job | Lookup | Pipe | Tokio)
    }
}
