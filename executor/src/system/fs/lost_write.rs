//! Reporting the error of a write that was cancelled.

use std::io;
use std::panic::Location;
use std::path::Path;

use crate::platform::ExitReport;
use crate::report::Diagnostic;
use crate::scheduler;

/// A write's error, which is reported if it is dropped, or the process exits, before it is claimed.
///
/// A job returns it as its result, so that the drop is on the loop's thread while there is a loop.
pub(super) struct WriteError(Option<(io::Error, Diagnostic, ExitReport)>);

impl WriteError {
    pub(super) fn new(
        error: io::Error,
        path: Option<&Path>,
        location: &'static Location<'static>,
    ) -> Self {
        let diagnostic = Diagnostic::LostWrite {
            path: path.map(Path::to_owned),
            location,
            kind: error.kind(),
            message: error.to_string(),
        };
        let report = ExitReport::new(diagnostic.clone(), false);
        Self(Some((error, diagnostic, report)))
    }

    pub(super) fn claim(mut self) -> io::Error {
        self.0.take().expect("only this and the drop take it").0
    }
}

impl Drop for WriteError {
    fn drop(&mut self) {
        if let Some((_, diagnostic, _)) = self.0.take() {
            scheduler::with(|state| state.reporter().report(diagnostic));
        }
    }
}
