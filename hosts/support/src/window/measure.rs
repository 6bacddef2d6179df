//! The time from socket to UI thread, beside tokio, and how painting and tasks slow each other.

use std::io::{self, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use futures_lite::AsyncReadExt;

use super::Session;
use super::desktop::Manager;
use super::probe::TITLE;

/// The scenario in which the app uses the bare toolkit and [`read_on_tokio`].
pub const TOKIO: &str = "measure tokio";
pub(super) const LATENCY: &str = "measure latency";
pub(super) const UNLOADED: &str = "measure unloaded";
pub(super) const FLOODED: &str = "measure flooded";
pub(super) const JOBS_AT_REST: &str = "measure jobs at rest";
pub(super) const JOBS_ANIMATING: &str = "measure jobs animating";
pub(super) const JOBS_MINIMISED: &str = "measure jobs minimised";
pub(super) const RESULT: &str = "result ";

const SAMPLES: usize = 21;

/// Lets the toolkit finish any repaints and fall asleep between two samples.
const GAP: Duration = Duration::from_millis(40);

/// Measures the app that this executable becomes when [`scenario`](super::scenario) is set.
pub fn report(toolkit: &str) {
    // Latency differs more between two processes than within one, so it gets many short rounds.
    compare::<9>(
        toolkit,
        "socket to UI thread in µs, microtick / tokio",
        [LATENCY, TOKIO],
    );
    compare::<3>(
        toolkit,
        "paints a second, flooded / unloaded",
        [FLOODED, UNLOADED],
    );
    compare::<3>(
        toolkit,
        "1,000 blocking jobs in a row in ms, animating / at rest",
        [JOBS_ANIMATING, JOBS_AT_REST],
    );
    if Manager::chosen() != Manager::Absent {
        compare::<3>(
            toolkit,
            "1,000 blocking jobs in a row in ms, minimised / at rest",
            [JOBS_MINIMISED, JOBS_AT_REST],
        );
    }
}

/// Each round runs both scenarios, so that a drift in the machine touches both.
fn compare<const ROUNDS: usize>(toolkit: &str, what: &str, scenarios: [&str; 2]) {
    let run = |scenario| {
        let mut app = Session::start(scenario);
        if scenario == JOBS_MINIMISED {
            app.expect("ready");
            app.minimise(TITLE);
            app.let_go_on();
        }
        app.expect(RESULT).parse::<f64>().unwrap()
    };
    let rounds = [(); ROUNDS].map(|()| scenarios.map(run));
    let [ours, other] = [0, 1].map(|side| median(rounds.map(|round| round[side])));
    let mut ratios = rounds.map(|[ours, other]| ours / other);
    ratios.sort_by(f64::total_cmp);
    let (ratio, lowest, highest) = (ours / other, ratios[0], ratios[ROUNDS - 1]);
    println!(
        "{toolkit}: {what}: {ours:.1} / {other:.1} = {ratio:.2} ({lowest:.2} to {highest:.2})"
    );
}

fn median<const N: usize>(mut values: [f64; N]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[N / 2]
}

/// One byte that was read from the socket.
#[derive(Debug)]
pub struct Arrival(mpsc::Sender<Instant>);

impl Arrival {
    /// Call on the UI thread, to stop the clock.
    pub fn record(self) {
        self.0.send(Instant::now()).unwrap();
    }
}

/// Starts a thread that sends bytes one at a time, and prints the median time to their arrival.
fn start_sender() -> (TcpStream, mpsc::Sender<Instant>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let receiver = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let (mut sender, _) = listener.accept().unwrap();
    sender.set_nodelay(true).unwrap();
    let (arrived, arrivals) = mpsc::channel::<Instant>();
    thread::spawn(move || {
        // The window has to finish opening.
        thread::sleep(Duration::from_millis(500));
        let micros = [(); SAMPLES].map(|()| {
            thread::sleep(GAP);
            let sent = Instant::now();
            sender.write_all(&[1]).unwrap();
            (arrivals.recv().unwrap() - sent).as_secs_f64() * 1e6
        });
        println!("{RESULT}{}", median(micros));
    });
    (receiver, arrived)
}

pub(super) async fn read_in_a_task() {
    let (stream, arrived) = start_sender();
    let mut stream = microtick::net::TcpStream::from_std(stream).unwrap();
    while stream.read_exact(&mut [0]).await.is_ok() {
        Arrival(arrived.clone()).record();
    }
}

/// Reads on a tokio thread. `forward` must pass each arrival to the UI thread.
pub fn read_on_tokio(forward: impl Fn(Arrival) + Send + 'static) {
    let (stream, arrived) = start_sender();
    stream.set_nonblocking(true).unwrap();
    thread::spawn(move || -> io::Result<()> {
        tokio::runtime::Builder::new_current_thread()
            .enable_io()
            .build()?
            .block_on(async {
                let mut stream = tokio::net::TcpStream::from_std(stream)?;
                loop {
                    tokio::io::AsyncReadExt::read_exact(&mut stream, &mut [0]).await?;
                    forward(Arrival(arrived.clone()));
                }
            })
    });
}
