//! Reporting the error of a write that nobody waited for.

use std::io::{self, Write};
use std::panic::Location;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};

use crate::platform::ExitReport;
use crate::scheduler::{self, Diagnostic};

/// Where a write leaves its error. One that is still here at the drop or the exit is reported.
///
/// A job returns it as its result, so that the drop is on the loop's thread while there is a loop.
pub(super) struct WriteError {
    error: Mutex<Option<(io::Error, ExitReport)>>,
    pub(super) path: Option<PathBuf>,
    pub(super) location: &'static Location<'static>,
}

impl WriteError {
    pub(super) fn new(path: Option<PathBuf>, location: &'static Location<'static>) -> Self {
        Self {
            error: Mutex::new(None),
            path,
            location,
        }
    }

    /// Keeps the error of `result`, if it has one.
    pub(super) fn keep<T>(&self, result: io::Result<T>) -> Option<T> {
        let keep = |error| {
            let report = ExitReport::new(self.describe(&error));
            *self.lock() = Some((error, report));
        };
        result.map_err(keep).ok()
    }

    pub(super) fn take(&self) -> io::Result<()> {
        self.lock().take().map_or(Ok(()), |(error, _)| Err(error))
    }

    fn describe(&self, error: &io::Error) -> Diagnostic {
        Diagnostic::LostWrite {
            path: self.path.clone(),
            location: self.location,
            kind: error.kind(),
            message: error.to_string(),
        }
    }

    fn lock(&self) -> MutexGuard<'_, Option<(io::Error, ExitReport)>> {
        self.error.lock().expect("nothing panics under the lock")
    }
}

impl Drop for WriteError {
    fn drop(&mut self) {
        let Err(error) = self.take() else {
            return;
        };
        let diagnostic = self.describe(&error);
        scheduler::with(|state| match state.exists() {
            true => state.report(diagnostic),
            false => _ = writeln!(io::stderr(), "microtick: {diagnostic}"),
        });
    }
}
