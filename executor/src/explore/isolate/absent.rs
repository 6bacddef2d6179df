//! Isolation, on a system whose libc cannot be intercepted.

use std::panic::Location;

use super::run::{Choices, Keep, Limits, Record};
use super::search::MakeRun;
use super::{Failure, Report};

pub(super) const BATCH: usize = 1;

pub(super) fn search(
    _: &Location<'_>,
    _: impl FnOnce() -> Result<Report, Failure>,
) -> Result<Report, Failure> {
    let story = "`isolate` and `tokio` need 64-bit Linux with glibc: put the test under \
                 `#[cfg(target_os = \"linux\")]`, or use `#[microtick::test(simulate, isolate)]`, which \
                 is ignored elsewhere";
    Err(Failure::without_run("", story.to_owned()))
}

pub(super) fn in_forks<I>(_: &MakeRun<'_>, _: Limits, _: I, _: Keep) -> std::iter::Empty<Record>
where
    I: Iterator<Item = Choices>,
{
    unreachable!("the search has been refused")
}

/// Defines nothing on this system. On 64-bit Linux with glibc, it lets
/// [`Explorer::isolate`](crate::Explorer::isolate) intercept libc's clocks, entropy and sockets.
#[cfg(all(feature = "sim", not(loom)))]
#[doc(hidden)]
#[macro_export]
macro_rules! __intercept_libc {
    () => {};
}
