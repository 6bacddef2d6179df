//! What other libraries need of a runtime.

#[cfg(all(feature = "hyper", not(loom)))]
pub mod hyper;
#[cfg(all(feature = "tokio", not(loom)))]
mod tokio;
