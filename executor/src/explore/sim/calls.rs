//! Passing the calls on sockets to the recorder, in the one run that has one.

use microtick_io::sim::calls::{Call, Witness};

use crate::explore::run::Run;
use crate::inspect::Recorder;

impl Run {
    /// The sockets that are closed as the loop is dropped are no part of the run.
    pub(super) fn as_witness(&self) -> Option<&dyn Witness> {
        let is_recorded = self.recorder.borrow().is_some();
        (is_recorded && !self.simulation.is_over.get()).then_some(self)
    }
}

impl Witness for Run {
    fn begin_call(&self) {
        if let Some(recorder) = &*self.recorder.borrow() {
            recorder.begin_call();
        }
    }

    fn latest_call(&self) -> u64 {
        let recorder = self.recorder.borrow();
        recorder.as_ref().map_or(0, Recorder::latest_call)
    }

    fn end_call(&self, call: Call) {
        if let Some(recorder) = &*self.recorder.borrow() {
            let machine = call.peer.as_ref().and_then(|peer| peer.machine);
            let name = machine.map(|machine| self.name_of(machine));
            recorder.end_call(&call, name.as_deref());
        }
    }
}
