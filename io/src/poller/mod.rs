//! What tells the reactor which descriptors are ready.

mod descriptor;
#[cfg(feature = "sim")]
mod either;
#[cfg(not(loom))]
#[cfg_attr(
    all(target_os = "linux", not(polling_test_poll_backend)),
    path = "linux.rs"
)]
#[cfg_attr(windows, path = "windows/mod.rs")]
#[cfg_attr(
    all(unix, not(all(target_os = "linux", not(polling_test_poll_backend)))),
    path = "portable.rs"
)]
mod platform;
#[cfg_attr(loom, path = "absent.rs")]
mod system;

pub(crate) use descriptor::{AsDescriptor, Owned};
#[cfg(feature = "sim")]
pub(crate) use either::{Descriptor, Poller};
#[cfg(not(loom))]
pub(crate) use platform::Events;
#[cfg(loom)]
pub(crate) use system::{Events, unsupported};
#[cfg(not(feature = "sim"))]
pub(crate) use {descriptor::Descriptor, system::Poller};

/// What the poller is asked about one descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Registration {
    /// By [`Direction`](crate::direction::Direction).
    pub(crate) interest: [bool; 2],
    /// Otherwise it is level-triggered, so that an operation that stops short of `WouldBlock`
    /// loses no event.
    pub(crate) is_edge_triggered: bool,
}

/// What the poller found of the source with `index`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Report {
    pub(crate) index: u32,
    pub(crate) is_ready: [bool; 2],
}
