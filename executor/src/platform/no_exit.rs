//! The process's exit, where a loop has no part in it: under loom, and on wasm.

pub(crate) struct ExitReport;

impl ExitReport {
    pub(crate) fn new(_: impl std::fmt::Display, _: bool) -> Self {
        Self
    }
}

pub(crate) fn end_loop_at_exit(_: fn()) {}

pub(crate) fn fail_at_exit() {}
