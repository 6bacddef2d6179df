//! What becomes of a panic that nobody collects.

use crate::platform::Payload;

/// What to do with a panic that no [`JoinHandle`](crate::JoinHandle) collects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnPanic {
    /// Report it as a [`Diagnostic`](crate::Diagnostic), and go on.
    #[default]
    Report,
    /// Let it unwind out of `block_on` or `run`. Outside those it is reported.
    Propagate,
    /// As `Report`, without waiting to see whether a handle collects it.
    ///
    /// A task's panic is reported as it happens, unless its `JoinHandle` has been polled. The
    /// handle still gives the panic, and dropping it reports nothing more. This is for an app that
    /// keeps handles only to abort them, and would otherwise hear nothing until it drops one.
    ReportAtOnce,
}

/// The payload of a panic that has been reported, and still waits for its handle.
pub(super) struct Reported(pub(super) Payload);

/// The payload that the task panicked with.
pub(crate) fn original_payload(payload: Payload) -> Payload {
    let reported = payload.downcast::<Reported>();
    reported.map_or_else(|payload| payload, |reported| reported.0)
}
