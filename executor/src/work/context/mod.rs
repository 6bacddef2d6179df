//! What users add to the context: cancel scopes, and values that follow work.

mod local;
mod members;
mod scope;
mod within;

pub use local::AsyncLocal;
pub(crate) use members::{join_scope, keep_in_scope};
pub use scope::{cancel_scope, outside_scope};
