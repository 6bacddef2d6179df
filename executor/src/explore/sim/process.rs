//! What a simulation tells the process that an isolated run has to itself.

use std::fmt::Debug;
use std::io;
use std::panic::{Location, RefUnwindSafe};
use std::sync::mpsc::Sender;

use microtick_common::AsyncContext;

use crate::explore::run::{Answer, Choice, Life, Line};
use crate::platform::HeldJob;
use crate::scheduler::Loop;

/// The methods with a default matter only to tokio's runtimes.
pub(in crate::explore) trait Process: Debug + Sync + RefUnwindSafe {
    fn add_machine(&self, name: &str);

    /// A life begins, of the machine that was made at `location`. Its context is entered.
    fn begin_life(&self, _location: &'static Location<'static>) {}

    /// Comes before each turn, and before the clock moves. Says whether it has queued a macrotask.
    fn between_turns(&self, state: &Loop) -> bool;

    /// Code of `life` that is no task's is about to run.
    fn begin_callback(&self, _life: Life) {}

    /// Lives are over, and `drop_others` drops some of their work until it returns `false`.
    fn drop_remains(&self, _drop_others: &mut dyn FnMut() -> bool) {}

    /// The story has another line, or would have. The run has `taken` these deviations so far.
    fn note_line(&self, taken: &[(Choice, Answer)], line: Option<&Line>);

    /// Calls `wait`, which needs std's clocks to be the real ones.
    fn in_real_time(&self, wait: &dyn Fn() -> bool) -> bool;

    /// Starts a job that was held for `context`. `end` is dropped once the loop may go on.
    fn start_job(&self, job: HeldJob, context: AsyncContext, end: Sender<()>) -> io::Result<()>;
}
