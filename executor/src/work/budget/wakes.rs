//! Refused operations whose wakers are this loop's own.

use std::cell::RefCell;

use crate::scheduler::{Action, ActionKey, Extension, Loop, Priority, waker_of};
use crate::task::TaskKey;
use crate::work::queue_action;

/// The latest wake that was queued for each task's index. It may have run.
#[derive(Default)]
struct Wakes(RefCell<Vec<Option<(TaskKey, ActionKey)>>>);

impl Extension for Wakes {
    /// At worst a task is then woken once too often.
    fn shrink(&self) {
        self.0.take();
    }
}

/// Has a macrotask wake `task`, unless this has queued one already. A task that is refused twice in
/// each turn would otherwise grow the queue without end.
pub(super) fn queue_wake_once(state: &Loop, task: TaskKey) {
    let (wakes, index) = (
        state.seams().extension(Wakes::default),
        task.index() as usize,
    );
    let latest = wakes.0.borrow().get(index).copied().flatten();
    if latest.is_some_and(|(owner, action)| owner == task && state.macrotasks().contains(action)) {
        return;
    }
    let action = queue_action(state, Priority::UserVisible, Action::Wake(waker_of(task)));
    let mut wakes = wakes.0.borrow_mut();
    if wakes.len() <= index {
        wakes.resize(index + 1, None);
    }
    wakes[index] = Some((task, action));
}
