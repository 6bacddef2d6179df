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

mod choose;
mod jobs;
mod machine;
mod network;
mod ownership;
mod time;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub use choose::{any_moment, choose};
pub use machine::{Machine, heal, machine, partition};
pub(super) use network::Faults;

use super::run::Run;
use crate::scheduler::Loop;

thread_local! {
    static CURRENT: RefCell<Option<Rc<Run>>> = const { RefCell::new(None) };
}

/// What a run has beyond one that simulates nothing.
#[derive(Default)]
pub(super) struct Simulation {
    machines: RefCell<ownership::Machines>,
    jobs: RefCell<jobs::Jobs>,
    windows: RefCell<Vec<Rc<choose::OpenWindow>>>,
    /// How much code has run since the turn began.
    microtasks: Cell<u32>,
    /// How often the clock has been moved on since the loop last had nothing to do.
    busy_stretches: Cell<u32>,
    /// The loop is being dropped, and nothing that happens now is a choice.
    is_over: Cell<bool>,
}

impl Run {
    pub(super) fn start_simulation(self: &Rc<Self>, state: &Loop) {
        CURRENT.set(Some(self.clone()));
        microtick_io::sim::start(self.clone());
        self.add_machine("test", None);
        state.set_driver(Rc::new(time::SimulatedPoller(self.clone())));
        // Counts take its place, which are the same on any machine.
        state.ignore_real_time();
    }

    pub(super) fn stop_simulation(&self) {
        self.finish_jobs();
        drop(self.simulation.machines.take());
        microtick_io::sim::stop();
        CURRENT.take();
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
