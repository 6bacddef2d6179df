//! The search app, without its widgets.
//!
//! All of it runs on the UI thread, so its state is a plain `RefCell`. No borrow is held across an
//! `await`.

mod server;

use std::cell::{Cell, Ref, RefCell};
use std::io;
use std::net::{Shutdown, SocketAddr};
use std::rc::Rc;
use std::time::Duration;

use futures_lite::{AsyncReadExt, AsyncWriteExt, FutureExt};
use microtick::net::TcpStream;
use microtick::time::{Instant, sleep, timeout};
use microtick::{AbortOnDrop, Priority};

pub use self::server::{look_up, serve};

/// The pause in typing after which the server is asked.
const DEBOUNCE: Duration = Duration::from_millis(200);

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

/// The long computation counts the primes below this.
const PRIME_LIMIT: u32 = 3_000_000;

/// Numbers tested in one macrotask: few enough to take a small part of a frame.
const CHUNK: u32 = 1_000;

/// What the window shows.
#[derive(Debug, Default)]
pub struct View {
    /// The state of the search, in a few words.
    pub status: String,
    /// The server's answer to the latest query that it has answered.
    pub matches: Vec<String>,
    /// How far the spinner has turned, from 0 to 1, while a search is under way.
    pub spinner: Option<f32>,
    /// How far the long computation has come, from 0 to 1.
    pub progress: f32,
    /// How many primes it has found.
    pub primes: u32,
}

/// A search box and a long computation.
pub struct Search {
    server: SocketAddr,
    opened: Instant,
    view: RefCell<View>,
    on_change: Box<dyn Fn(&View)>,
    cancels: Cell<bool>,
    searching: Cell<Option<AbortOnDrop<()>>>,
    counting: Cell<Option<AbortOnDrop<()>>>,
}

impl Search {
    /// Calls `on_change` now, and after each change to the view.
    pub fn new(server: SocketAddr, on_change: impl Fn(&View) + 'static) -> Rc<Self> {
        let search = Rc::new(Self {
            server,
            opened: Instant::now(),
            view: RefCell::default(),
            on_change: Box::new(on_change),
            cancels: Cell::new(true),
            searching: Cell::new(None),
            counting: Cell::new(None),
        });
        search.update(|view| view.status = "Type to search".into());
        search
    }

    /// What to show now.
    pub fn view(&self) -> Ref<'_, View> {
        self.view.borrow()
    }

    /// Call on every edit. Dropping the last search ends its wait, or closes its socket.
    pub fn set_query(self: &Rc<Self>, query: &str) {
        let task = microtick::spawn(Rc::clone(self).search(query.to_owned()));
        if self.cancels.get() {
            self.searching.set(Some(task.abort_on_drop()));
        }
    }

    /// Lets old searches run on. That is the stale-reply bug, for a test to find.
    pub fn stop_cancelling(&self) {
        self.cancels.set(false);
    }

    /// Starts the long computation, or starts it again.
    pub fn count_primes(self: &Rc<Self>) {
        let task = microtick::spawn(Rc::clone(self).count());
        self.counting.set(Some(task.abort_on_drop()));
    }

    async fn search(self: Rc<Self>, query: String) {
        self.update(|view| view.status = "Searching".into());
        let request = async {
            sleep(DEBOUNCE).await;
            timeout(REQUEST_TIMEOUT, ask(self.server, &query)).await?
        };
        let answer = request.or(self.spin()).await;
        self.update(|view| {
            view.spinner = None;
            view.status = match &answer {
                Ok(matches) => format!("{} found for \"{query}\"", matches.len()),
                Err(error) => format!("The search failed: {error}"),
            };
            view.matches = answer.unwrap_or_default();
        });
    }

    /// Turns the spinner once a second, until dropped.
    async fn spin<T>(&self) -> T {
        loop {
            let elapsed = microtick::next_frame().await - self.opened;
            self.update(|view| view.spinner = Some(elapsed.as_secs_f32().fract()));
        }
    }

    async fn count(self: Rc<Self>) {
        let mut primes = 0;
        for start in (0..PRIME_LIMIT).step_by(CHUNK as usize) {
            // Input, frames and the search all go ahead of the next chunk.
            microtick::yield_at(Priority::Background).await;
            primes += (start..start + CHUNK).filter(|&n| is_prime(n)).count() as u32;
            self.update(|view| {
                view.primes = primes;
                view.progress = (start + CHUNK) as f32 / PRIME_LIMIT as f32;
            });
        }
    }

    fn update(&self, change: impl FnOnce(&mut View)) {
        change(&mut self.view.borrow_mut());
        (self.on_change)(&self.view());
    }
}

impl std::fmt::Debug for Search {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Search")
            .field("view", &self.view)
            .finish_non_exhaustive()
    }
}

async fn ask(server: SocketAddr, query: &str) -> io::Result<Vec<String>> {
    let mut stream = TcpStream::connect(server).await?;
    stream.write_all(query.as_bytes()).await?;
    stream.shutdown(Shutdown::Write)?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer).await?;
    Ok(answer.lines().map(String::from).collect())
}

fn is_prime(n: u32) -> bool {
    n >= 2 && (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor))
}

#[cfg(test)]
mod tests {
    use microtick::EventLoop;
    use microtick::net::TcpListener;

    use super::*;

    /// Runs `test` with a search, and the listener that stands for its server.
    fn with_search(test: impl AsyncFnOnce(Rc<Search>, TcpListener)) {
        let tasks = EventLoop::new().unwrap();
        let test = async {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            test(
                Search::new(listener.local_addr().unwrap(), |_| {}),
                listener,
            )
            .await;
        };
        tasks
            .block_on(timeout(Duration::from_secs(60), test))
            .expect("the test hung");
    }

    async fn next_request(listener: &TcpListener) -> (TcpStream, String) {
        let (mut stream, _) = listener.accept().await.unwrap();
        let mut query = String::new();
        stream.read_to_string(&mut query).await.unwrap();
        (stream, query)
    }

    async fn until(condition: impl Fn() -> bool) {
        while !condition() {
            sleep(Duration::from_millis(5)).await;
        }
    }

    #[test]
    fn only_the_last_of_several_quick_edits_is_sent() {
        with_search(async |search, listener| {
            for query in ["n", "ne", "neo"] {
                search.set_query(query);
                microtick::yield_now().await;
            }
            assert_eq!(next_request(&listener).await.1, "neo");
        });
    }

    #[test]
    fn the_count_takes_one_chunk_a_turn_and_gives_way_to_other_work() {
        with_search(async |search, _| {
            search.count_primes();
            for _ in 0..10 {
                microtick::yield_now().await;
            }
            assert_eq!(search.view().primes, 0);
            for primes_so_far in [168, 303, 430] {
                microtick::yield_at(Priority::Background).await;
                assert_eq!(search.view().primes, primes_so_far);
            }
        });
    }

    #[test]
    fn a_late_answer_to_a_stale_query_is_never_shown() {
        with_search(async |search, listener| {
            search.set_query("tin");
            let (mut stale, _) = next_request(&listener).await;
            until(|| search.view().spinner.is_some()).await;
            search.set_query("neon");
            let (mut fresh, _) = next_request(&listener).await;

            // Writing fails only because the search has closed its end.
            while stale.write_all(b"Tin\n").await.is_ok() {
                sleep(Duration::from_millis(5)).await;
            }
            fresh.write_all(b"Neon\n").await.unwrap();
            drop(fresh);
            until(|| !search.view().matches.is_empty()).await;
            assert_eq!(search.view().matches, ["Neon"]);
            assert_eq!(search.view().spinner, None);
        });
    }
}
