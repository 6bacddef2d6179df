//! Machines on a simulated network, for tests under [`Explorer::simulate`](crate::Explorer::simulate).
//!
//! The program uses the ordinary [`net`](crate::net) types. All machines share one loop, and the
//! test itself runs on the machine `test`.
//!
//! ```
//! use std::time::Duration;
//! use microtick::net::UdpSocket;
//! use microtick::time::timeout;
//! use microtick::{Explorer, sim};
//!
//! let outcome = Explorer::new().simulate().exhaustive(1).check(|| async {
//!     sim::machine("echo", || async {
//!         let (socket, mut buf) = (UdpSocket::bind("0.0.0.0:7").await.unwrap(), [0; 8]);
//!         let (length, client) = socket.recv_from(&mut buf).await.unwrap();
//!         socket.send_to(&buf[..length], client).await.unwrap();
//!     });
//!     let socket = UdpSocket::bind("0.0.0.0:0").await.unwrap();
//!     socket.send_to(b"ping", "echo:7").await.unwrap();
//!     let reply = timeout(Duration::from_secs(1), socket.recv(&mut [0; 8])).await;
//!     assert!(reply.is_ok(), "no reply");
//! });
//! assert!(outcome.unwrap_err().to_string().contains("from test to echo"));
//! ```
//!
//! Every function here panics outside such a test. The manual's `docs/simulation.md` has the rest.

#[cfg(feature = "trace")]
mod calls;
mod choose;
mod disk;
mod jobs;
mod lives;
mod machine;
mod network;
mod process;
mod time;

use std::cell::{Cell, RefCell};
use std::panic::Location;
use std::rc::Rc;

use microtick_common::Entered;

pub use choose::{any_moment, calm, choose};
#[allow(unused_imports, reason = "only Linux isolates runs")]
pub(super) use disk::Scratch;
pub use disk::disk;
pub use machine::{Machine, block, heal, machine, partition};
pub(super) use network::{Faults, Sent};
pub(super) use process::Process;

use super::run::Run;
#[doc(inline)]
pub use crate::__intercept_libc as intercept_libc;

thread_local! {
    static CURRENT: RefCell<Option<Rc<Run>>> = const { RefCell::new(None) };
}

/// What a run has beyond one that simulates nothing.
#[derive(Default)]
pub(super) struct Simulation {
    machines: RefCell<lives::Machines>,
    jobs: RefCell<jobs::Jobs>,
    disks: disk::RunDisks,
    windows: RefCell<Vec<Rc<choose::OpenWindow>>>,
    /// How much code has run since the turn began.
    microtasks: Cell<u32>,
    /// How often the clock has been moved on since the loop last had nothing to do.
    busy_stretches: Cell<u32>,
    /// The loop is being dropped, and nothing that happens now is a choice.
    pub(super) is_over: Cell<bool>,
    /// Keeps the test's own code on the machine `test`.
    entered: Cell<Option<Entered>>,
}

impl Run {
    pub(super) fn start_simulation(self: &Rc<Self>, location: &'static Location<'static>) {
        CURRENT.set(Some(self.clone()));
        microtick_io::sim::start(self.clone());
        self.start_disks();
        let test = self.add_machine("test", None);
        let entered = self.context_of(test).enter();
        self.simulation.entered.set(Some(entered));
        if let Some(process) = self.limits.process {
            process.begin_life(location);
        }
    }

    pub(super) fn stop_simulation(&self) {
        self.simulation.entered.take();
        // Those of an isolated run end with its process.
        if self.limits.process.is_none() {
            self.finish_jobs();
        }
        self.remove_disks();
        CURRENT.take();
        drop(self.simulation.machines.take());
        microtick_io::sim::stop();
    }
}

fn try_current() -> Option<Rc<Run>> {
    CURRENT.try_with(|run| run.borrow().clone()).ok()?
}

#[track_caller]
fn current(what: &str) -> Rc<Run> {
    let Some(run) = try_current() else {
        panic!(
            "{what} needs a simulation, and this thread has none: call it in a test under \
             `Explorer::simulate` or `#[microtick::test(simulate)]`"
        );
    };
    run
}
