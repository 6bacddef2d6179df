//! The downloads, without their widgets.
//!
//! All of it runs on the UI thread, so its state is in plain cells, and there is no channel.

use std::cell::{Cell, RefCell};
use std::error::Error;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use futures_lite::{AsyncWriteExt, FutureExt};
use microtick::channel::{self, OneshotSender};
use microtick::{JoinHandle, fs, request_render, spawn};
use reqwest::header::RANGE;
use reqwest::{Client, StatusCode, Url};

/// A line for each download: its state, a space and its address.
const LIST: &str = "downloads.txt";

/// How long a server may be silent.
const PATIENCE: Duration = Duration::from_secs(30);

type BoxError = Box<dyn Error>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum State {
    Running,
    Done,
    Cancelled,
    Failed(String),
}

pub(crate) struct Download {
    /// As it was typed. A bare name is a file of the example's server.
    address: String,
    url: Url,
    pub(crate) name: String,
    pub(crate) state: RefCell<State>,
    pub(crate) received: Cell<u64>,
    pub(crate) size: Cell<Option<u64>>,
    /// Dropping the sender stops the task at a point where no write is under way.
    task: Cell<Option<(OneshotSender<()>, JoinHandle<()>)>>,
}

impl Download {
    fn set_state(&self, state: State) {
        self.state.replace(state);
        request_render();
    }

    /// Returns once its file is closed.
    async fn stop(&self) {
        if let Some((stop, task)) = self.task.take() {
            drop(stop);
            _ = task.await;
        }
    }
}

pub(crate) struct Manager {
    pub(crate) folder: PathBuf,
    pub(crate) downloads: RefCell<Vec<Rc<Download>>>,
    /// The latest failure that is no one download's.
    pub(crate) problem: RefCell<Option<String>>,
    /// Until it is, saving would overwrite the list with less than it holds.
    pub(crate) is_loaded: Cell<bool>,
    has_failed_to_save: Cell<bool>,
    server: Url,
    client: Client,
}

impl Manager {
    pub(crate) fn new(folder: PathBuf, server: Url) -> reqwest::Result<Rc<Self>> {
        let client = Client::builder().no_proxy().connect_timeout(PATIENCE);
        Ok(Rc::new(Self {
            folder,
            downloads: RefCell::default(),
            problem: RefCell::default(),
            is_loaded: Cell::new(false),
            has_failed_to_save: Cell::new(false),
            server,
            client: client.read_timeout(PATIENCE).build()?,
        }))
    }

    /// Goes on with the saved list, or on a first run starts `samples`.
    pub(crate) async fn load(self: Rc<Self>, samples: impl IntoIterator<Item = &str>) {
        let read = async {
            fs::create_dir_all(&self.folder).await?;
            fs::read_to_string(self.folder.join(LIST)).await
        };
        let list = match read.await {
            Ok(list) => list,
            Err(error) if error.kind() == ErrorKind::NotFound => (samples
                .into_iter()
                .flat_map(|name| ["running ", name, "\n"]))
            .collect(),
            Err(error) => return self.complain(format!("The list could not be read: {error}")),
        };
        for (state, address) in list.lines().filter_map(|line| line.split_once(' ')) {
            match (self.insert(address), state) {
                (Err(error), _) => self.complain(format!("{address}: {error}")),
                (Ok(download), "done") => download.set_state(State::Done),
                (Ok(download), "cancelled") => download.set_state(State::Cancelled),
                (Ok(download), _) => self.start(&download),
            }
        }
        self.is_loaded.set(true);
        request_render();
    }

    /// Tells whether the address was accepted.
    pub(crate) fn add(self: &Rc<Self>, address: &str) -> bool {
        self.problem.take();
        let added = self
            .insert(address.trim())
            .map(|download| self.start(&download));
        if let Err(error) = &added {
            self.complain(error.to_string());
        }
        added.is_ok()
    }

    fn insert(&self, address: &str) -> Result<Rc<Download>, BoxError> {
        let url = self.server.join(address)?;
        let name = url.path_segments().and_then(Iterator::last).unwrap_or("");
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-%+".contains(c);
        if name.is_empty() || !name.chars().all(is_plain) || address.contains('\n') {
            return Err("The address must end in a plain file name".into());
        }
        let mut downloads = self.downloads.borrow_mut();
        let is_ours = name.starts_with(LIST) || name.ends_with(".part");
        if is_ours || downloads.iter().any(|other| other.name == name) {
            return Err(format!("The name {name} is taken").into());
        }
        let download = Rc::new(Download {
            address: address.to_owned(),
            name: name.to_owned(),
            url,
            state: RefCell::new(State::Cancelled),
            received: Cell::new(0),
            size: Cell::new(None),
            task: Cell::new(None),
        });
        downloads.push(Rc::clone(&download));
        Ok(download)
    }

    /// Starts from wherever an earlier attempt stopped.
    pub(crate) fn start(self: &Rc<Self>, download: &Rc<Download>) {
        download.set_state(State::Running);
        let (this, running) = (Rc::clone(self), Rc::clone(download));
        let (stop, stopped) = channel::oneshot();
        let task = spawn(async move {
            match this.fetch(&running, async { _ = stopped.await }).await {
                Ok(true) => running.set_state(State::Done),
                Ok(false) => {}
                Err(error) => running.set_state(State::Failed(error.to_string())),
            }
        });
        download.task.set(Some((stop, task)));
    }

    /// Stops a download, and deletes what it had fetched.
    pub(crate) async fn cancel(self: Rc<Self>, download: Rc<Download>) {
        download.stop().await;
        if *download.state.borrow() == State::Running {
            download.received.set(0);
            download.set_state(match fs::remove_file(self.part_of(&download)).await {
                Err(error) if error.kind() != ErrorKind::NotFound => {
                    State::Failed(error.to_string())
                }
                _ => State::Cancelled,
            });
        }
    }

    /// Tells whether the file is whole, or else `stopped` came first.
    async fn fetch(
        &self,
        download: &Download,
        stopped: impl Future<Output = ()>,
    ) -> Result<bool, BoxError> {
        let mut stopped = std::pin::pin!(stopped);
        let part = self.part_of(download);
        let mut file = fs::File::options()
            .create(true)
            .append(true)
            .open(&part)
            .await?;
        let mut received = file.metadata().await?.len();

        let mut request = self.client.get(download.url.clone());
        if received > 0 {
            request = request.header(RANGE, format!("bytes={received}-"));
        }
        let Some(response) = unless(&mut stopped, request.send()).await else {
            return Ok(false);
        };
        let response = response?;
        if response.status() == StatusCode::RANGE_NOT_SATISFIABLE {
            // So that a retry starts from nothing.
            file.set_len(0).await?;
        }
        let response = response.error_for_status();
        let mut response = response.map_err(reqwest::Error::without_url)?;
        if response.status() != StatusCode::PARTIAL_CONTENT {
            file.set_len(0).await?;
            received = 0;
        }
        download.size.set(
            response
                .content_length()
                .map(|rest| received.saturating_add(rest)),
        );

        loop {
            download.received.set(received);
            request_render();
            let Some(chunk) = unless(&mut stopped, response.chunk()).await else {
                return Ok(false);
            };
            let Some(chunk) = chunk? else { break };
            file.write_all(&chunk).await?;
            file.flush().await?;
            received += chunk.len() as u64;
        }
        drop(file);
        fs::rename(part, self.folder.join(&download.name)).await?;
        Ok(true)
    }

    /// Stops every download and saves the list. If that fails, it refuses to close, once.
    pub(crate) async fn prepare_to_close(self: &Rc<Self>) -> bool {
        let downloads = self.downloads.borrow().clone();
        for download in &downloads {
            download.stop().await;
        }
        let Err(error) = self.save().await else {
            return true;
        };
        self.complain(format!(
            "The list could not be saved: {error}. Close again to quit anyway"
        ));
        let is_stopped = |download: &&Rc<Download>| *download.state.borrow() == State::Running;
        downloads
            .iter()
            .filter(is_stopped)
            .for_each(|download| self.start(download));
        self.has_failed_to_save.replace(true)
    }

    async fn save(&self) -> io::Result<()> {
        if !self.is_loaded.get() {
            return Ok(());
        }
        let line = |download: &Rc<Download>| match *download.state.borrow() {
            State::Done => format!("done {}\n", download.address),
            State::Cancelled => format!("cancelled {}\n", download.address),
            State::Running | State::Failed(_) => format!("running {}\n", download.address),
        };
        let list: String = self.downloads.borrow().iter().map(line).collect();
        // A crash leaves the old list or the new one, and never half of either.
        let draft = self.folder.join(format!("{LIST}.new"));
        fs::write(&draft, list).await?;
        fs::rename(draft, self.folder.join(LIST)).await
    }

    fn part_of(&self, download: &Download) -> PathBuf {
        self.folder.join(format!("{}.part", download.name))
    }

    fn complain(&self, problem: String) {
        self.problem.replace(Some(problem));
        request_render();
    }
}

/// The output of `work`, unless `stopped` comes first.
async fn unless<T>(stopped: impl Future<Output = ()>, work: impl Future<Output = T>) -> Option<T> {
    let stopped = async {
        stopped.await;
        None
    };
    stopped.or(async { Some(work.await) }).await
}
