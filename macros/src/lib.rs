//! `#[microtick::main]` and `#[microtick::test]`. Use them through `microtick`'s `macros` feature.

#![forbid(unsafe_code)]

mod expand;
mod options;

use proc_macro::TokenStream;

use options::Role;

/// Runs an `async fn` on an event loop, as `microtick::block_on` does.
///
/// ```
/// #[microtick::main]
/// async fn main() -> Result<(), microtick::JoinError> {
///     assert_eq!(microtick::spawn(async { 6 * 7 }).await?, 42);
///     Ok(())
/// }
/// ```
///
/// `#[microtick::main(tokio)]` gives the loop a tokio runtime, as `Builder::tokio` does. It needs
/// microtick's feature `tokio`.
///
/// A function with another name than `main` may have arguments and generics.
///
/// If the crate goes by another name, give it: `#[microtick::main(crate = renamed)]`.
#[proc_macro_attribute]
pub fn main(options: TokenStream, function: TokenStream) -> TokenStream {
    expand::expand(Role::Main, options.into(), function.into()).into()
}

/// Makes an `async fn` a test with an event loop of its own.
///
/// The test also fails if a callback or a detached task panics, or if microtasks starve the loop. It
/// may return whatever a `#[test]` may. Other diagnostics, such as an unobserved rejection, are only
/// printed.
///
/// `use microtick::*` imports this attribute too, which makes a plain `#[test]` ambiguous.
///
/// | Option | Effect |
/// |---|---|
/// | `virtual_time` | The clock jumps to the next deadline instead of waiting for it |
/// | `explore`, `explore = N` | Runs the test 100 or N times under `microtick::explore` |
/// | `simulate` | The same on a simulated network, as `Explorer::simulate`. It needs the feature `sim` |
/// | `isolate` | The same with a process for each run, as `Explorer::isolate`. The test is ignored elsewhere than on Linux |
/// | `runs = N` | Makes N random runs |
/// | `exhaustive = N` | Makes every run with at most N deviations, in place of random ones |
/// | `tokio` | Gives the loop a tokio runtime. It needs the feature `tokio`, or with `virtual_time`, `tokio-virtual-time`. With `simulate`, it is `Explorer::tokio`, and is ignored as `isolate` is |
/// | `crate = path` | Names the crate, if it is not `microtick` |
///
/// ```
/// use std::time::Duration;
/// use microtick::time::{Instant, sleep};
///
/// #[microtick::test(virtual_time)]
/// async fn an_hour_passes_at_once() {
///     let start = Instant::now();
///     sleep(Duration::from_secs(3600)).await;
///     assert_eq!(start.elapsed(), Duration::from_secs(3600));
/// }
/// ```
#[proc_macro_attribute]
pub fn test(options: TokenStream, function: TokenStream) -> TokenStream {
    expand::expand(Role::Test, options.into(), function.into()).into()
}
