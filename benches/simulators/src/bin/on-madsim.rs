//! The programs under madsim, behind the names that they use of microtick.

extern crate self as microtick;

#[path = "../measure.rs"]
mod measure;
#[path = "../peer.rs"]
mod peer;

use std::panic::{AssertUnwindSafe, resume_unwind};
use std::time::Duration;

use futures_lite::FutureExt;
use madsim::runtime::Runtime;
use madsim::task::spawn_local as spawn;
use measure::{Fault, Planted, Simulator, Test};
use peer::Network;
use send_wrapper::SendWrapper;
// Only so that the gallery compiles: its bug with blocking jobs is not run.
use tokio::task::spawn_blocking;

mod time {
    pub(crate) use madsim::time::{Instant, error::Elapsed, sleep, timeout};

    pub(crate) async fn timeout_at<F: Future>(
        deadline: Instant,
        future: F,
    ) -> Result<F::Output, Elapsed> {
        timeout(deadline.saturating_duration_since(Instant::now()), future).await
    }
}

mod net {
    use std::io;
    use std::net::SocketAddr;

    use madsim::net::ToSocketAddrs;

    crate::peer::tcp!(madsim);

    pub(crate) struct UdpSocket(madsim::net::UdpSocket);

    impl UdpSocket {
        pub(crate) async fn bind(address: &str) -> io::Result<Self> {
            madsim::net::UdpSocket::bind(address).await.map(Self)
        }

        pub(crate) async fn send_to(&self, bytes: &[u8], to: impl ToSocketAddrs) -> io::Result<()> {
            self.0.send_to(to, bytes).await
        }

        pub(crate) async fn recv_from(&self, buffer: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
            self.0.recv_from(buffer).await
        }
    }
}

mod sim {
    use madsim::net::NetSim;
    use madsim::runtime::Handle;
    use madsim::task::NodeId;

    use super::*;

    pub(crate) struct Machine(NodeId);

    pub(crate) fn machine<F: Future<Output = ()> + 'static>(
        name: &str,
        main: impl Fn() -> F + 'static,
    ) -> Machine {
        let (handle, main) = (Handle::current(), SendWrapper::new(main));
        let ip = [10, 0, 1, handle.metrics().num_nodes() as u8].into();
        NetSim::current().add_dns_record(name, ip);
        let node = handle.create_node().ip(ip);
        Machine(node.init(move || SendWrapper::new((*main)())).build().id())
    }

    impl Machine {
        pub(crate) fn crash(&self) {
            Handle::current().kill(self.0);
        }

        pub(crate) fn restart(&self) {
            Handle::current().restart(self.0);
        }
    }

    pub(crate) fn partition(a: &Machine, b: &Machine) {
        NetSim::current().clog_link(a.0, b.0);
        NetSim::current().clog_link(b.0, a.0);
    }

    pub(crate) fn heal(a: &Machine, b: &Machine) {
        NetSim::current().unclog_link(a.0, b.0);
        NetSim::current().unclog_link(b.0, a.0);
    }

    pub(crate) async fn any_moment(within: Duration) {
        time::sleep(within.mul_f64(madsim::rand::random())).await;
    }
}

fn run_once(seed: u64, network: Network, test: Test) {
    let mut config = madsim::Config::default();
    config.net.send_latency = peer::MIN_LATENCY..network.max_latency + Duration::from_nanos(1);
    config.net.packet_loss_rate = network.loss_rate;
    let mut runtime = Runtime::with_seed_and_config(seed, config);
    runtime.set_time_limit(peer::TIME_LIMIT);
    let node = runtime.create_node().ip([10, 0, 0, 1].into()).build();
    // Caught, or madsim would print a line for each failure.
    let test = node.spawn(SendWrapper::new(AssertUnwindSafe(test).catch_unwind()));
    if let Err(panic) = runtime.block_on(test).unwrap() {
        resume_unwind(panic);
    }
}

struct Madsim;

impl Simulator for Madsim {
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
    measure::main::<Madsim>();
}
