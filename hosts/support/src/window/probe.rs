//! The app's side of the window tests, without the toolkit.
//!
//! An adapter's probe opens a window titled [`TITLE`], and tells a [`Probe`] of clicks and paints.

use std::cell::Cell;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;
use std::{env, future, thread};

use futures_lite::AsyncReadExt;
use microtick::net::TcpStream;
use microtick::time::{self, Instant};
use microtick::{Builder, EventLoop, Handle, Priority, host, spawn};

use super::measure;
use super::session::{SERVER_VARIABLE, microtick_threads, poll_until};

/// The title of the probe's window.
pub const TITLE: &str = "probe";

/// The title of its dialog.
pub const DIALOG_TITLE: &str = "dialog";

/// Long enough for the toolkit to fall asleep, so that only a wake can end the wait.
const NAP: Duration = Duration::from_millis(200);

/// A loop that prints its diagnostics among the probe's lines.
pub fn builder() -> Builder {
    EventLoop::builder()
        .on_diagnostic(|diagnostic| println!("diagnostic {:?}", diagnostic.to_string()))
}

/// Call once the toolkit's loop has returned, and the adapter has been dropped.
pub fn finish() {
    println!("returned");
    poll_until("microtick's threads to end", || {
        microtick_threads("self").is_empty().then_some(())
    });
    println!("threads ended");
}

/// Plays the scenario that the test asked for.
#[derive(Debug)]
pub struct Probe {
    scenario: String,
    dialog: fn(),
    clicks: Cell<u32>,
    chains: Cell<u32>,
    paints: Cell<u32>,
    turns: Cell<u64>,
}

impl Probe {
    /// `dialog` shows a modal window titled [`DIALOG_TITLE`], and returns when that is closed.
    pub fn new(scenario: &str, dialog: fn()) -> Rc<Self> {
        Rc::new(Self {
            scenario: scenario.to_owned(),
            dialog,
            clicks: Cell::new(0),
            chains: Cell::new(0),
            paints: Cell::new(0),
            turns: Cell::new(0),
        })
    }

    /// What the window shows: how many clicks have had all their microtasks run.
    pub fn shown(&self) -> u32 {
        self.chains.get()
    }

    /// Call for each paint, with what [`shown`](Self::shown) gave as it was drawn.
    pub fn painted(self: &Rc<Self>, shown: u32) {
        self.paints.set(self.paints.get() + 1);
        if !self.scenario.starts_with("measure") {
            println!("paint {shown}");
        }
        if self.paints.get() == 1 {
            // From outside any task, so the adapter must wake its toolkit for this.
            spawn(Rc::clone(self).play());
        }
    }

    /// Call from the click handler.
    pub fn clicked(self: &Rc<Self>) {
        let click = self.clicks.get() + 1;
        self.clicks.set(click);
        println!("click {click}");
        microtick::request_render();
        spawn(Rc::clone(self).chain(click));
        match (self.scenario.as_str(), click) {
            // The clicks that follow pile up meanwhile, and arrive together.
            ("clicks", 1) => thread::sleep(NAP),
            ("panic", 1) => panic_everywhere(),
            ("dialog in a task", 1) => {
                let this = Rc::clone(self);
                spawn(async move { this.show_dialog() });
            }
            ("dialog in a handler", 1) => self.show_dialog(),
            ("dialog in modal", 1) => {
                let this = Rc::clone(self);
                spawn(host::modal(move || this.show_dialog()));
            }
            _ => {}
        }
    }

    async fn chain(self: Rc<Self>, click: u32) {
        for _ in 0..50 {
            spawn(microtick::yield_microtask()).await.unwrap();
        }
        microtick::queue_microtask(move || {
            self.chains.set(self.chains.get() + 1);
            println!("chain {click}");
        });
    }

    async fn play(self: Rc<Self>) {
        println!("ready");
        match self.scenario.as_str() {
            "arrivals" => arrivals().await,
            "flood" => {
                self.flood();
                loop {
                    microtick::next_frame().await;
                    println!("turns {}", self.turns.get());
                }
            }
            "idle" => {
                time::set_timeout(Duration::from_secs(3600), || println!("far timer"));
                receive_byte().await;
            }
            "close" => leave_work_behind().await,
            "pace" => println!("frames a second: {}", self.frame_rate().await),
            measure::LATENCY => measure::read_in_a_task().await,
            measure::UNLOADED | measure::FLOODED => {
                if self.scenario == measure::FLOODED {
                    self.flood();
                }
                println!("{}{}", measure::RESULT, self.frame_rate().await);
            }
            _ => {}
        }
    }

    /// Keeps several macrotasks of the highest priority queued for ever.
    fn flood(self: &Rc<Self>) {
        for _ in 0..8 {
            let this = Rc::clone(self);
            spawn(async move {
                loop {
                    microtick::yield_at(Priority::UserBlocking).await;
                    this.turns.set(this.turns.get() + 1);
                }
            });
        }
    }

    /// Paints a second during an animation.
    async fn frame_rate(&self) -> f64 {
        let animate = async |duration| {
            let start = Instant::now();
            while microtick::next_frame().await < start + duration {}
        };
        animate(NAP).await;
        let (start, before) = (Instant::now(), self.paints.get());
        animate(Duration::from_secs(2)).await;
        f64::from(self.paints.get() - before) / start.elapsed().as_secs_f64()
    }

    fn show_dialog(&self) {
        // A timer and a frame are both due behind the dialog: either could make the adapter spin.
        time::set_interval(Duration::from_millis(50), |_| println!("tick"));
        microtick::request_animation_frame(|_| println!("frame"));
        println!("dialog opened");
        (self.dialog)();
        println!("dialog closed");
    }
}

/// Waits for one thing at a time, so that each has to wake the toolkit by itself.
async fn arrivals() {
    time::sleep(NAP).await;
    println!("timer");
    receive_byte().await;
    microtick::spawn_blocking(|| thread::sleep(NAP))
        .await
        .unwrap();
    println!("blocking job");
    let (handle, ui_thread) = (Handle::current(), thread::current().id());
    thread::spawn(move || {
        thread::sleep(NAP);
        let posted = handle.post(move || {
            println!(
                "post on the UI thread: {}",
                thread::current().id() == ui_thread
            );
        });
        assert!(posted.is_ok());
    });
}

async fn receive_byte() {
    let server: SocketAddr = env::var(SERVER_VARIABLE).unwrap().parse().unwrap();
    let mut stream = TcpStream::connect(server).await.unwrap();
    println!("connected");
    stream.read_exact(&mut [0]).await.unwrap();
    println!("socket");
}

/// Panics under each of the adapter's ways into the loop: dispatch, pump and frame.
fn panic_everywhere() {
    // Skips the panic hook, whose message would only be noise in the test's output.
    fn fail(place: &'static str) {
        std::panic::resume_unwind(Box::new(place));
    }
    spawn(async { fail("failed after a click") });
    spawn(async {
        time::sleep(NAP).await;
        fail("failed after a timer");
    });
    spawn(async {
        microtick::next_frame().await;
        fail("failed in a frame");
    });
}

async fn leave_work_behind() {
    struct Announce(&'static str);
    impl Drop for Announce {
        fn drop(&mut self) {
            println!("dropped {}", self.0);
        }
    }
    fn hold(name: &'static str, work: impl Future + 'static) {
        let guard = Announce(name);
        spawn(async move {
            let _guard = guard;
            work.await;
        });
    }
    hold("animator", async {
        loop {
            microtick::next_frame().await;
        }
    });
    hold("reader", receive_byte());
    hold("sleeper", time::sleep(Duration::from_secs(3600)));
    hold("waiter", future::pending::<()>());
    let helper_runs = || {
        microtick_threads("self")
            .iter()
            .any(|(_, name)| name == "microtick-host")
    };
    time::sleep(NAP).await;
    while !helper_runs() {
        time::sleep(NAP).await;
    }
    println!("helper runs");
}
