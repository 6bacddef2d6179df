//! Machines, and what a test does to them.

use std::fmt;
use std::net::IpAddr;
use std::panic::Location;
use std::rc::{Rc, Weak};

use microtick_io::sim::{self as network, Cut};

use crate::explore::run::Run;
use crate::scheduler;
use crate::work::{JoinHandle, spawn_at, spawn_named_at};

/// Adds a machine, and spawns `main` on it.
///
/// `name` resolves to it. Tasks, callbacks and sockets belong to the machine that made them, and a
/// machine lives on after `main` returns. `main` is called again by each [`Machine::restart`], so
/// what it captures lasts, as its [`disk`](super::disk) does, and what it makes is its memory.
///
/// # Panics
///
/// Outside a simulation, if the name is taken, or if it is not letters, digits, `-`, `_` and `.`.
#[track_caller]
pub fn machine<F: IntoFuture<Output = ()> + 'static>(
    name: &str,
    main: impl Fn() -> F + 'static,
) -> Machine {
    let run = super::current("`sim::machine`");
    let is_allowed = |it: char| it.is_alphanumeric() || "-_.".contains(it);
    assert!(
        !name.is_empty() && name.chars().all(is_allowed) && name.parse::<IpAddr>().is_err(),
        "{name:?} cannot be a machine's name: use letters, digits, `-`, `_` and `.`, and no address"
    );
    let is_taken = |taken: &str| taken.eq_ignore_ascii_case(name);
    let machines = run.simulation.machines.borrow();
    assert!(
        !is_taken("localhost") && !machines.all.iter().any(|it| is_taken(&it.name)),
        "the name {name:?} is taken: give each machine its own, and keep its `Machine` to restart it"
    );
    drop(machines);

    let (location, process) = (Location::caller(), run.limits.process);
    let main = Rc::new(main);
    let spawn_main = move || {
        process.inspect(|process| process.begin_life(location));
        let main = main.clone();
        spawn_named_at("main", async move { main().await }, location);
    };
    let machine = Machine::of(&run, run.add_machine(name, Some(Rc::new(spawn_main))));
    machine.start(&run);
    machine
}

/// A simulated machine, from [`machine`]. Dropping it stops nothing.
///
/// Its methods that act on it panic outside the run that made it.
#[derive(Clone)]
pub struct Machine {
    run: Weak<Run>,
    number: u32,
    name: Rc<str>,
}

impl Machine {
    /// The machine whose code is running. In the test itself that is `test`, which can be
    /// cut off but not crashed.
    ///
    /// # Panics
    ///
    /// Outside a simulation.
    #[track_caller]
    pub fn current() -> Self {
        let run = super::current("`Machine::current`");
        Self::of(&run, run.simulation.machines.borrow().current())
    }

    fn of(run: &Rc<Run>, number: u32) -> Self {
        Self {
            run: Rc::downgrade(run),
            number,
            name: run.name_of(number),
        }
    }

    /// The name that resolves to it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its IPv4 address, which it keeps through a restart.
    pub fn ip(&self) -> IpAddr {
        network::ips_of(self.number)[0]
    }

    /// Whether it has not crashed since it last started.
    #[track_caller]
    pub fn is_up(&self) -> bool {
        !self.run().context_of(self.number).is_cancelled()
    }

    /// Starts a task on it. If it is down, the task is cancelled before it has run.
    #[track_caller]
    pub fn spawn<F: IntoFuture + 'static>(&self, future: F) -> JoinHandle<F::Output> {
        let (run, location) = (self.run(), Location::caller());
        let entered = run.context_of(self.number).enter();
        let task = spawn_at(future.into_future(), location);
        drop(entered);
        if !self.is_up() {
            scheduler::with(|state| run.drop_remains(state));
        }
        task
    }

    /// Kills its process: drops its tasks, callbacks and blocking jobs. If it is down already,
    /// nothing happens.
    ///
    /// Its peers get what it has sent and then the end of the stream. As on Linux, a socket with data
    /// unread or a linger of zero is reset instead, and drops what it had not sent. New connections
    /// are refused.
    ///
    /// Its sockets close first, so no destructor can send more. A task that crashes its own machine
    /// is dropped at its next `await` that waits.
    ///
    /// # Panics
    ///
    /// If it is the machine `test`.
    #[track_caller]
    pub fn crash(&self) {
        let run = self.run();
        assert!(
            self.number != 0,
            "the machine `test` cannot crash or restart: move that code to a `sim::machine`"
        );
        if !self.is_up() {
            return;
        }
        run.context_of(self.number).cancel();
        run.tell(|| format!("{} crashed", self.name));
        run.tell_last_calls(self.number);
        network::crash(self.number);
        scheduler::with(|state| run.drop_remains(state));
    }

    /// As [`crash`](Self::crash), but its peers hear nothing, and what was not synced to its
    /// [`disk`](super::disk) is at risk. That is so even if it has crashed already.
    ///
    /// In the plain run all survives. Each of these is a deviation: a file's unsynced writes are lost
    /// from some point on; one is torn at a sector; a creation, rename or removal whose directory was
    /// not synced is undone.
    ///
    /// # Panics
    ///
    /// If it is the machine `test`. Also if it has changed a file outside its own disk through
    /// [`fs`](crate::fs), since that is not undone, and a search would pass without testing it.
    #[track_caller]
    pub fn power_cut(&self) {
        let run = self.run();
        assert!(
            self.number != 0,
            "the machine `test` cannot lose power: move that code to a `sim::machine`"
        );
        run.context_of(self.number).cancel();
        run.tell(|| format!("{} lost power", self.name));
        run.tell_last_calls(self.number);
        network::power_cut(self.number);
        scheduler::with(|state| run.drop_remains(state));
        run.lose_unsynced(self.number);
    }

    /// Runs `main` again, after a [crash](Self::crash) if it is up.
    ///
    /// # Panics
    ///
    /// If it is the machine `test`.
    #[track_caller]
    pub fn restart(&self) {
        self.crash();
        let run = self.run();
        // A destructor may have restarted it already.
        if !self.is_up() {
            run.tell(|| format!("{} restarted", self.name));
            network::power_on(self.number);
            run.simulation.machines.borrow_mut().begin_life(self.number);
            self.start(&run);
        }
    }

    fn start(&self, run: &Run) {
        let main = run.simulation.machines.borrow().all[self.number as usize]
            .main
            .clone();
        let _entered = run.context_of(self.number).enter();
        main.inspect(|main| main());
    }

    #[track_caller]
    fn run(&self) -> Rc<Run> {
        match super::try_current() {
            Some(run) if Rc::as_ptr(&run) == self.run.as_ptr() => run,
            _ => panic!(
                "the machine {:?} is of a run that is over: make it anew inside the test",
                self.name
            ),
        }
    }
}

impl fmt::Debug for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Machine").field(&self.name).finish()
    }
}

/// Holds the traffic between two machines, both ways, until [`heal`]. What is on its way is held too.
///
/// TCP still gives up: `connect` after 127 s, and a connection after 924.6 s without an
/// acknowledgement.
///
/// # Panics
///
/// If they are the same machine, or outside the run that made them.
#[track_caller]
pub fn partition(a: &Machine, b: &Machine) {
    assert!(
        a.number != b.number,
        "a machine cannot be partitioned from itself: give `sim::partition` two"
    );
    let (run, _) = (a.run(), b.run());
    if network::partition(a.number, b.number) {
        run.tell(|| format!("a partition between {} and {} began", a.name, b.name));
    }
}

/// Drops what `from` sends to `to`, until [`heal`], and what would arrive meanwhile. The other way
/// stays open, but for the acknowledgements that it needs.
///
/// Datagrams and resets are lost for good. TCP sends the rest again, after 200 ms and then twice as
/// long each time, and gives up as it does behind a [`partition`].
///
/// # Panics
///
/// If they are the same machine, or outside the run that made them.
#[track_caller]
pub fn block(from: &Machine, to: &Machine) {
    assert!(
        from.number != to.number,
        "a machine cannot be blocked from itself: give `sim::block` two"
    );
    let (run, _) = (from.run(), to.run());
    if network::block(from.number, to.number) {
        run.tell(|| format!("a block from {} to {} began", from.name, to.name));
    }
}

/// Ends the [`partition`] between two machines, and each [`block`], whichever its way.
///
/// What a partition held is delivered at once, in order. What a block dropped comes when TCP next
/// sends it.
///
/// # Panics
///
/// Outside the run that made the machines.
#[track_caller]
pub fn heal(a: &Machine, b: &Machine) {
    let (run, _) = (a.run(), b.run());
    if let Some(cut) = network::heal(a.number, b.number) {
        let cut = match cut {
            Cut::Partition => "a partition",
            Cut::Block => "a block",
        };
        run.tell(|| format!("{cut} between {} and {} healed", a.name, b.name));
    }
}
