//! Runs a `microtick` event loop in a web page or worker, on `wasm32-unknown-unknown`.
//!
//! Call `attach` once, spawn, and return to the browser. The loop keeps its own queues, so a
//! program runs in the order that it has natively. On other targets this crate is empty.
//!
//! ```no_run
//! # #[cfg(target_family = "wasm")] {
//! use std::time::Duration;
//!
//! microtick_web::attach();
//! microtick::spawn(async {
//!     microtick::time::sleep(Duration::from_secs(1)).await;
//!     microtick::next_frame().await;
//! });
//! # }
//! ```
//!
//! A panic aborts on wasm. It is printed to the console with its task's name, and the loop stops.

#![cfg(target_family = "wasm")]

mod attach;
mod browser;
mod exception;
mod global;
mod handler;
mod promise;
mod work;

pub use attach::{attach, attach_with, hosted};
pub use handler::{Listener, handler, listen};
pub use promise::{from_js, to_js};
pub use work::Work;
