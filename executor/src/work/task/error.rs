//! Why a task gave no output.

use std::any::Any;
use std::error::Error;
use std::sync::{Mutex, PoisonError};
use std::{fmt, io};

use super::TaskId;
use crate::platform::{Payload, message};
use crate::report::{TaskInfo, original_payload};
use crate::task::cell::TaskRef;

/// The error of a task that was cancelled or panicked.
pub struct JoinError(Box<Details>);

struct Details {
    id: TaskId,
    task: TaskInfo,
    /// The mutex only makes the error `Sync`.
    panic: Option<(String, Mutex<Payload>)>,
}

impl JoinError {
    #[cold]
    pub(super) fn of(task: &TaskRef, payload: Option<Payload>) -> Self {
        Self::new(TaskId::of(task), task.info(), payload)
    }

    pub(crate) fn new(id: TaskId, task: TaskInfo, payload: Option<Payload>) -> Self {
        let payload = payload.map(original_payload);
        let panic = payload.map(|payload| (message(&payload), Mutex::new(payload)));
        Self(Box::new(Details { id, task, panic }))
    }

    /// Whether the task was aborted, its scope ended, or its loop was dropped.
    pub fn is_cancelled(&self) -> bool {
        self.0.panic.is_none()
    }

    /// Whether the task panicked.
    pub fn is_panic(&self) -> bool {
        self.0.panic.is_some()
    }

    /// The task's id.
    pub fn id(&self) -> TaskId {
        self.0.id
    }

    /// The task's name and spawn location.
    pub fn task(&self) -> &TaskInfo {
        &self.0.task
    }

    /// The panic's payload, for [`std::panic::resume_unwind`].
    ///
    /// # Errors
    ///
    /// Gives the error back if the task was cancelled.
    pub fn try_into_panic(mut self) -> Result<Box<dyn Any + Send>, Self> {
        let (_, payload) = self.0.panic.take().ok_or(self)?;
        Ok(payload.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}

impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.panic {
            Some((message, _)) => write!(f, "{} panicked: {message}", self.0.task),
            None => write!(f, "{} was cancelled", self.0.task),
        }
    }
}

impl fmt::Debug for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "JoinError({self})")
    }
}

impl Error for JoinError {}

impl From<JoinError> for io::Error {
    fn from(error: JoinError) -> Self {
        Self::other(error)
    }
}
