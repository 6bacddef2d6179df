//! The one place where this crate differs under loom.

mod native;

pub(crate) use native::*;
