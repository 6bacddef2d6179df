//! The downloads, without their widgets.
//!
//! All of it runs on the UI thread, so its state is in plain cells, and there is no channel.

use std::cell::{Cell, RefCell};
use std::error::Error;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use microtick::{TaskSlot, TaskStatus, fs, request_render, spawn};
use reqwest::header::RANGE;
use reqwest::{Client, StatusCode, Url};

/// A line for each download: its state, a space and its address.
const LIST: &str = "downloads.txt";

/// How long a server may be silent.
const PATIENCE: Duration = Duration::from_secs(30);

type BoxError = Box<dyn Error>;

pub(crate) struct Download {
    /// As it was typed. A bare name is a file of the example's server.
    address: String,
    url: Url,
    pub(crate) name: String,
    /// Idle once it has been cancelled.
    pub(crate) task: RefCell<TaskSlot<()>>,
    pub(crate) received: Cell<u64>,
    pub(crate) size: Cell<Option<u64>>,
}

impl Download {
    pub(crate) fn is_done(&self) -> bool {
        matches!(self.task.borrow().status(), TaskStatus::Done(()))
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
                (Ok(download), "done") => download
                    .task
                    .borrow_mut()
                    .start(async { io::Result::Ok(()) }),
                (Ok(_), "cancelled") => {}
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
            task: RefCell::default(),
            received: Cell::new(0),
            size: Cell::new(None),
        });
        downloads.push(Rc::clone(&download));
        Ok(download)
    }

    /// Starts from wherever an earlier attempt stopped.
    pub(crate) fn start(self: &Rc<Self>, download: &Rc<Download>) {
        let fetch = Rc::clone(self).fetch(Rc::clone(download));
        download.task.borrow_mut().start(fetch);
    }

    /// Stops a download, and deletes what it had fetched.
    pub(crate) fn cancel(self: &Rc<Self>, download: &Download) {
        download.task.borrow_mut().cancel();
        let (this, part) = (Rc::clone(self), self.part_of(download));
        spawn(async move {
            // Calls on one path keep their order, so this comes after a write that is under way.
            match fs::remove_file(part).await {
                Err(error) if error.kind() != ErrorKind::NotFound => {
                    this.complain(error.to_string())
                }
                _ => {}
            }
        });
    }

    async fn fetch(self: Rc<Self>, download: Rc<Download>) -> Result<(), BoxError> {
        download.received.set(0);
        let part = self.part_of(&download);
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
        let response = request.send().await?;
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

        while let Some(chunk) = response.chunk().await? {
            file.write_all(&chunk).await?;
            received += chunk.len() as u64;
            download.received.set(received);
            request_render();
        }
        drop(file);
        Ok(fs::rename(part, self.folder.join(&download.name)).await?)
    }

    /// Saves the list. If that fails, it refuses to close, once.
    pub(crate) async fn prepare_to_close(&self) -> bool {
        let Err(error) = self.save().await else {
            return true;
        };
        self.complain(format!(
            "The list could not be saved: {error}. Close again to quit anyway"
        ));
        self.has_failed_to_save.replace(true)
    }

    pub(crate) async fn save(&self) -> io::Result<()> {
        if !self.is_loaded.get() {
            return Ok(());
        }
        let line = |download: &Rc<Download>| match download.task.borrow().status() {
            TaskStatus::Done(()) => format!("done {}\n", download.address),
            TaskStatus::Idle => format!("cancelled {}\n", download.address),
            _ => format!("running {}\n", download.address),
        };
        let list: String = self.downloads.borrow().iter().map(line).collect();
        fs::replace(self.folder.join(LIST), list).await
    }

    fn part_of(&self, download: &Download) -> PathBuf {
        self.folder.join(format!("{}.part", download.name))
    }

    fn complain(&self, problem: String) {
        self.problem.replace(Some(problem));
        request_render();
    }
}
