//! The app's side of the window tests, without the toolkit.
//!
//! An adapter's probe opens a window titled [`TITLE`], and tells a [`Probe`] of clicks and paints.

use std::cell::Cell;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;
use std::{env, future, thread};

use futures_lite::{AsyncReadExt, AsyncWriteExt};
use microtick::net::TcpStream;
use microtick::time::{self, Instant};
use microtick::{Builder, Diagnostic, EventLoop, Handle, Priority, host, spawn, spawn_keepalive};

use super::measure;
use super::process::{WATCHDOG, poll_until};
use super::session::{SERVER_VARIABLE, microtick_threads};

/// The title of the probe's window.
pub const TITLE: &str = "probe";

/// The title of its dialog.
pub const DIALOG_TITLE: &str = "dialog";

/// Long enough for the toolkit to fall asleep, so that only a wake can end the wait.
const NAP: Duration = Duration::from_millis(200);

/// The scenario in which a task refuses one request to close, and saves before the next.
pub(super) const CONFIRM: &str = "confirm";

/// The scenario in which a save is under way, and a request to close is never answered.
pub(super) const REFUSE: &str = "refuse";

/// A whole save is [`LINES`] of these.
pub(super) const LINE: &str = "saved\n";
pub(super) const LINES: usize = 20;

/// The length of a file that is saved again and again, so that a save is nearly always under way.
pub(super) const LARGE_SAVE: usize = 4 << 20;

/// How many blocking jobs are awaited in a row.
pub(super) const JOBS: u32 = 1000;

/// A loop that prints its tasks' panics among the probe's lines.
pub fn builder() -> Builder {
    EventLoop::builder()
        .grace_period(WATCHDOG)
        .on_diagnostic(|diagnostic| match diagnostic {
            Diagnostic::Panic { .. } => println!("diagnostic {:?}", diagnostic.to_string()),
            // Each blocking dialog causes one, and so may a busy machine.
            Diagnostic::LongTurn { .. } => {}
            _ => eprintln!("{diagnostic}"),
        })
}

/// Call once the toolkit's loop has returned, and the adapter has been dropped.
pub fn finish() {
    println!("returned");
    poll_until("microtick's threads to end", || {
        // The pool is the process's, and its threads end by themselves later.
        let threads = microtick_threads("self");
        let is_pool = |(_, name): &(_, String)| name.starts_with("microtick-pool");
        threads.iter().all(is_pool).then_some(())
    });
    println!("threads ended");
}

/// Plays the scenario that the test asked for.
#[derive(Debug)]
pub struct Probe {
    scenario: String,
    dialog: fn(),
    times_asked: Cell<u32>,
    is_exiting: Cell<bool>,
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
            times_asked: Cell::new(0),
            is_exiting: Cell::new(false),
            clicks: Cell::new(0),
            chains: Cell::new(0),
            paints: Cell::new(0),
            turns: Cell::new(0),
        })
    }

    /// What to give the adapter's `confirm_close`, if the scenario has anything.
    pub fn confirmation(self: &Rc<Self>) -> Option<impl AsyncFn() -> bool + use<>> {
        let this = Rc::clone(self);
        let confirm = async move || {
            this.times_asked.update(|times| times + 1);
            println!("asked {}", this.times_asked.get());
            match (this.scenario.as_str(), this.times_asked.get()) {
                (CONFIRM, 1) => return false,
                (REFUSE, _) => future::pending().await,
                (CONFIRM, _) => save_slowly("confirmed").await,
                _ => time::sleep(NAP).await,
            }
            true
        };
        matches!(self.scenario.as_str(), CONFIRM | REFUSE | "jobs").then_some(confirm)
    }

    /// Call from the last callback that the toolkit makes. Only the first call counts.
    pub fn exiting(&self) {
        if matches!(self.scenario.as_str(), "save" | REFUSE) && !self.is_exiting.replace(true) {
            println!("last callback");
            spawn_keepalive(save_slowly("begun last"));
        }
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
            "close" => leave_work_behind(),
            "save" | REFUSE => drop(spawn_keepalive(save_slowly("begun before"))),
            "replace" => {
                for byte in (0..=u8::MAX).cycle() {
                    let contents = vec![byte; LARGE_SAVE];
                    microtick::fs::replace("only copy", contents).await.unwrap();
                    println!("replaced");
                }
            }
            "frames" => {
                receive_byte().await;
                for _ in 0..20 {
                    microtick::next_frame().await;
                }
                println!("frames came");
            }
            "jobs" => {
                receive_byte().await;
                let paints = self.paints.get();
                jobs_in_a_row(JOBS).await;
                println!("paints during the jobs: {}", self.paints.get() - paints);
            }
            measure::JOBS_AT_REST | measure::JOBS_ANIMATING | measure::JOBS_MINIMISED => {
                match self.scenario.as_str() {
                    measure::JOBS_ANIMATING => drop(spawn(animate())),
                    measure::JOBS_MINIMISED => receive_byte().await,
                    _ => {}
                }
                time::sleep(3 * NAP).await;
                let start = Instant::now();
                jobs_in_a_row(JOBS).await;
                println!("{}{}", measure::RESULT, start.elapsed().as_secs_f64() * 1e3);
            }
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

async fn jobs_in_a_row(jobs: u32) {
    for _ in 0..jobs {
        microtick::spawn_blocking(|| {}).await.unwrap();
    }
}

/// Stops halfway until the test lets it go on.
async fn save_slowly(name: &str) {
    let mut file = microtick::fs::File::create(name).await.unwrap();
    for line in 0..LINES {
        if line == LINES / 2 {
            receive_byte().await;
        }
        time::sleep(Duration::from_millis(5)).await;
        file.write_all(LINE.as_bytes()).await.unwrap();
        file.flush().await.unwrap();
    }
}

async fn animate() {
    loop {
        microtick::next_frame().await;
    }
}

/// Waits for the test's [`let_go_on`](super::Session::let_go_on).
pub async fn receive_byte() {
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

fn leave_work_behind() {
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
    hold("animator", animate());
    hold("reader", receive_byte());
    hold("sleeper", time::sleep(Duration::from_secs(3600)));
    hold("waiter", future::pending::<()>());
}
