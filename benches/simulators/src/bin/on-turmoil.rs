//! The programs under turmoil, behind the names that they use of microtick.

extern crate self as microtick;

#[path = "../measure.rs"]
mod measure;
#[path = "../peer.rs"]
mod peer;

use std::cell::{Cell, RefCell};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::time::Duration;

use futures_lite::FutureExt;
use measure::{Fault, Planted, Simulator, Test};
use peer::Network;
use tokio::task::{spawn_blocking, spawn_local as spawn};
use tokio::time;

type Command = Box<dyn FnOnce(&mut turmoil::Sim<'static>)>;

thread_local! {
    /// What turmoil allows only between its steps.
    static COMMANDS: RefCell<Vec<Command>> = RefCell::default();
    static SEED: Cell<u64> = const { Cell::new(0) };
}

fn after_this_step(command: impl FnOnce(&mut turmoil::Sim<'static>) + 'static) {
    COMMANDS.with_borrow_mut(|commands| commands.push(Box::new(command)));
}

mod net {
    pub(crate) use turmoil::net::UdpSocket;
    crate::peer::tcp!(turmoil);
}

mod sim {
    use super::*;

    #[derive(Clone, Copy)]
    pub(crate) struct Machine(&'static str);

    pub(crate) fn machine<F: Future<Output = ()> + 'static>(
        name: &'static str,
        main: impl Fn() -> F + 'static,
    ) -> Machine {
        let host = move || {
            let running = main();
            async {
                running.await;
                Ok(())
            }
        };
        after_this_step(move |sim| sim.host(name, host));
        Machine(name)
    }

    impl Machine {
        pub(crate) fn crash(&self) {
            let name = self.0;
            after_this_step(move |sim| sim.crash(name));
        }

        pub(crate) fn restart(&self) {
            let name = self.0;
            after_this_step(move |sim| sim.bounce(name));
        }
    }

    pub(crate) fn partition(a: &Machine, b: &Machine) {
        turmoil::hold(a.0, b.0);
    }

    pub(crate) fn heal(a: &Machine, b: &Machine) {
        turmoil::release(a.0, b.0);
    }

    pub(crate) async fn any_moment(within: Duration) {
        let random = BuildHasherDefault::<DefaultHasher>::default().hash_one(SEED.get());
        time::sleep(within.mul_f64(random as f64 / u64::MAX as f64)).await;
    }
}

fn run_once(seed: u64, network: Network, test: Test) {
    SEED.set(seed);
    COMMANDS.take();
    let mut sim = turmoil::Builder::new()
        .rng_seed(seed)
        .simulation_duration(peer::TIME_LIMIT)
        .min_message_latency(peer::MIN_LATENCY)
        .max_message_latency(network.max_latency)
        .fail_rate(network.loss_rate)
        .build();
    // The panic is carried out whole, since turmoil's error need not have its message.
    sim.client("test", async {
        if let Err(panic) = AssertUnwindSafe(test).catch_unwind().await {
            after_this_step(|_| resume_unwind(panic));
        }
        Ok(())
    });
    loop {
        let is_finished = sim.step().unwrap();
        for command in COMMANDS.take() {
            command(&mut sim);
        }
        if is_finished {
            return;
        }
    }
}

struct Turmoil;

impl Simulator for Turmoil {
    const SETTINGS: &[&str] = peer::SETTINGS;

    fn can_inject(fault: Fault) -> bool {
        peer::can_inject(fault)
    }

    fn run(runs: u64, test: &dyn Fn() -> Test) -> u64 {
        (0..runs).for_each(|seed| run_once(seed, peer::FASTEST, test()));
        runs
    }

    fn search(bug: &Planted, setting: usize, seed: u64) -> (bool, Duration) {
        peer::search(bug, setting, |network| {
            run_once(seed, network, (bug.test)(false))
        })
    }
}

fn main() {
    measure::main::<Turmoil>();
}
