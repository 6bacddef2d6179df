//! Finding out what went wrong in a loop and telling the user, and the words for that.

mod diagnostic;
mod monitor;
mod panic;
mod reporter;
mod tally;
mod task_info;
mod via;

pub(crate) use diagnostic::remedy_for_long_turn;
pub use diagnostic::{Diagnostic, Origin};
pub use monitor::OnStarvation;
pub(crate) use monitor::{Facts, Limits, Monitor};
pub use panic::OnPanic;
pub(crate) use panic::original_payload;
pub(crate) use reporter::{Handler, Reporter};
pub use task_info::TaskInfo;
pub(crate) use task_info::next_id;
pub(crate) use via::Via;

/// In a context, the simulated machine that its work runs on.
#[derive(Clone)]
pub(crate) struct MachineName(pub(crate) std::rc::Rc<str>);
