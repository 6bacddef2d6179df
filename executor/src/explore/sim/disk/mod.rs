//! Each machine's disk: a real directory, and a log from which to undo what was not synced.
//!
//! [`operation`] watches each call of `fs`, and logs its changes to names in [`tree`], and to bytes
//! in [`contents`]. A power cut asks of each change whether it survives.

mod contents;
mod image;
mod operation;
mod real;
mod story;
mod tree;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::panic::Location;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fs, io};

use microtick_common::{AsyncContext, mix};

use self::image::Image;
use self::operation::{Fault, FileOperation};
pub(in crate::explore) use self::real::Scratch;
use self::story::RecentCalls;
use self::tree::Tree;
use crate::explore::run::{Options, Run};
use crate::scheduler::Loop;
use crate::system::fs::call::{self, Call, Operand, Operation, Tag};

/// Keeps the ids of calls apart from those of their jobs' delays.
const CALL: u64 = u64::from_le_bytes(*b"filecall");

/// The directory that is the running machine's disk.
///
/// It is empty and durable as a run begins, is kept across restarts, and is removed as the run ends.
/// What [`fs`](crate::fs) changes in it is at risk in a [power cut](super::Machine::power_cut) until
/// it is synced. A change that is made with `std::fs` counts as synced.
///
/// ```
/// use std::time::Duration;
/// use microtick::{Explorer, fs, sim};
///
/// let outcome = Explorer::new().simulate().exhaustive(1).check(|| async {
///     let store = sim::machine("store", || async {});
///     let path = store.spawn(async { sim::disk().join("balance") }).await.unwrap();
///     store.spawn(fs::write(path.clone(), "100")).await.unwrap().unwrap();
///     store.power_cut();
///     assert!(fs::exists(path).await.unwrap(), "the file has gone");
/// });
/// assert!(outcome.unwrap_err().to_string().contains("the creation of \"balance\" on store"));
/// ```
///
/// # Panics
///
/// Outside a simulation, or if no directory can be made in [`std::env::temp_dir`].
#[track_caller]
pub fn disk() -> PathBuf {
    let run = super::current("`sim::disk`");
    let machine = run.simulation.machines.borrow().current();
    let mut shelf = run.simulation.disks.shelf.lock();
    if let Some(disk) = shelf.disks.get(&machine) {
        return disk.path.clone();
    }
    match Disk::new(&run.name_of(machine)) {
        Ok(disk) => shelf.disks.entry(machine).or_insert(disk).path.clone(),
        Err(error) => panic!(
            "`sim::disk` could not make a directory in {:?}: {error}. Set TMPDIR, or on Windows \
             TMP, to a directory that can be written",
            std::env::temp_dir()
        ),
    }
}

struct Disk {
    /// Its machine's name.
    name: String,
    /// As the program was given it. The tree's root is canonical.
    path: PathBuf,
    tree: Tree,
    /// How it was before the destructors that are running now.
    image: Option<Image>,
    /// What has left a gap in the log.
    error: Option<io::Error>,
    _scratch: Scratch,
}

impl Disk {
    fn new(name: &str) -> io::Result<Self> {
        let scratch = Scratch::new()?;
        let (path, attic) = (scratch.path().join("disk"), scratch.path().join("removed"));
        fs::create_dir(&path)?;
        Ok(Self {
            name: name.to_owned(),
            tree: Tree::new(fs::canonicalize(&path)?, attic),
            path,
            image: None,
            error: None,
            _scratch: scratch,
        })
    }

    /// The part of `path` that is inside the disk, going by its text.
    fn inside<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let inside = path.strip_prefix(&self.path);
        inside.or_else(|_| path.strip_prefix(self.tree.root())).ok()
    }

    fn cut_power(&mut self, cut: &Cut<'_>) -> io::Result<()> {
        if let Some(error) = self.error.take() {
            return Err(error);
        }
        // A destructor may be what cuts the power. Its caller must not put back what is lost here.
        let was_frozen = self.image.take().map(Image::restore).transpose()?;
        self.tree.cut_power(cut)?;
        self.image = was_frozen.map(|()| Image::of(&self.path)).transpose()?;
        Ok(())
    }
}

/// What the loop shares with the pool. Each map is by the number of a machine.
#[derive(Default)]
struct Shelf {
    disks: BTreeMap<u32, Disk>,
    /// The first call by which each machine changed something that is not on its own disk.
    strays: BTreeMap<u32, (String, &'static Location<'static>)>,
}

#[derive(Clone, Default)]
struct SharedShelf(Arc<Mutex<Shelf>>);

impl SharedShelf {
    fn lock(&self) -> MutexGuard<'_, Shelf> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What a run knows of files.
#[derive(Default)]
pub(super) struct RunDisks {
    shelf: SharedShelf,
    recent: RefCell<BTreeMap<u32, RecentCalls>>,
    /// The call whose job is about to be held, in words.
    starting: Cell<Option<String>>,
}

/// The questions of one power cut.
struct Cut<'a> {
    run: &'a Run,
    machine: &'a str,
}

impl Cut<'_> {
    /// One of `count` ways to deviate, counting from 0, or `None` if all survives.
    fn choose(&self, id: u64, count: u64) -> Option<u64> {
        let options = match count {
            _ if self.run.simulation.is_over.get() => return None,
            0 => return None,
            1 => Options::Fault,
            _ => Options::Number(u32::try_from(count + 1).unwrap_or(u32::MAX)),
        };
        Some(self.run.choose(id, options, true)? as u64 - 1)
    }

    fn tell(&self, text: impl FnOnce() -> String) {
        self.run.tell_deviation("", text);
    }
}

impl Run {
    pub(super) fn start_disks(self: &Rc<Self>) {
        call::set_disks(Some(self.clone()));
    }

    pub(super) fn remove_disks(&self) {
        call::set_disks(None);
        self.simulation.disks.shelf.lock().disks.clear();
    }

    /// Names the job that is being started, if it is a call of `fs`.
    pub(super) fn take_starting_call(&self) -> Option<String> {
        self.simulation.disks.starting.take()
    }

    /// Tells where among its calls of `fs` a machine has stopped.
    pub(super) fn tell_last_calls(&self, machine: u32) {
        let recent = self.simulation.disks.recent.borrow_mut().remove(&machine);
        let name = self.name_of(machine);
        for line in recent.iter().flat_map(|recent| recent.lines(&name)) {
            self.tell(|| line);
        }
    }

    /// Lets a power cut take what it may of a machine's disk. The rest is then durable.
    #[track_caller]
    pub(super) fn lose_unsynced(&self, number: u32) {
        let (machine, shelf) = (&*self.name_of(number), &self.simulation.disks.shelf);
        let stray = shelf.lock().strays.remove(&number);
        if let Some((call, location)) = stray {
            panic!(
                "{machine} lost power after a change outside `sim::disk()`, which is never undone, \
                 so a search would prove nothing of it: {call} from {location}. Call `sim::disk()` \
                 on {machine} itself and keep its files there, or write those that do not matter \
                 with `std::fs`"
            );
        }
        let cut = Cut { run: self, machine };
        let result = shelf
            .lock()
            .disks
            .get_mut(&number)
            .map(|it| it.cut_power(&cut));
        if let Some(Err(error)) = result {
            panic!("{}", story::broken(machine, &error));
        }
    }

    /// Calls `destroy`, and then puts back what it has changed on any disk. A killed process runs no
    /// destructor, so a `std::io::BufWriter` must lose what it holds.
    pub(super) fn with_disks_frozen(&self, state: &Loop, destroy: impl FnOnce()) {
        let shelf = &self.simulation.disks.shelf;
        let (mut frozen, mut failure) = (Vec::new(), None);
        for (&machine, disk) in &mut shelf.lock().disks {
            // Otherwise a destructor has called this, and the outer call puts all back.
            if disk.image.is_none() {
                match Image::of(&disk.path) {
                    Ok(image) => disk.image = Some(image),
                    Err(error) => failure = Some(story::broken(&disk.name, &error)),
                }
                frozen.push(machine);
            }
        }
        destroy();
        for (machine, disk) in &mut shelf.lock().disks {
            let image = disk.image.take_if(|_| frozen.contains(machine));
            if let Some(Err(error)) = image.map(Image::restore) {
                failure = Some(story::broken(&disk.name, &error));
            }
        }
        if let Some(failure) = failure {
            state.reporter().halt(failure);
        }
    }

    fn choose_fault(&self, id: u64, call: Call, text: &str) -> Option<Fault> {
        let options = match call {
            Call::Query(_) | Call::Open => return None,
            Call::Write | Call::Replace | Call::Copy => Options::Number(3),
            _ => Options::Fault,
        };
        let (fault, how) = match self.choose(id, options, self.limits.disk_errors)? {
            1 => (Fault::Outright, "failed"),
            _ => (Fault::Halfway, "failed halfway"),
        };
        let error = operation::error_of(call);
        self.tell_deviation("started by", || format!("{text} {how}: {error}"));
        Some(fault)
    }
}

impl call::Disks for Run {
    fn begin(
        &self,
        call: Call,
        operand: Operand<'_>,
        location: &'static Location<'static>,
    ) -> Box<dyn Operation> {
        let disks = &self.simulation.disks;
        let machine = self.simulation.machines.borrow().current();
        let (text, is_on_disk) = story::describe(&disks.shelf.lock(), call, operand);
        let id = self.next_id(mix(self.subject_at(location), CALL));
        let mut operation =
            FileOperation::new(disks.shelf.clone(), machine, id, call, operand, location);
        if !self.simulation.is_over.get() && !AsyncContext::current().is_cancelled() {
            if is_on_disk {
                operation.fault = self.choose_fault(id, call, &text);
            }
            let mut recent = disks.recent.borrow_mut();
            operation.is_made = recent.entry(machine).or_default().add(&text);
        }
        operation.text.clone_from(&text);
        disks.starting.set(Some(text));
        Box::new(operation)
    }

    fn identify(&self, file: &fs::File) -> Tag {
        let mut shelf = self.simulation.disks.shelf.lock();
        Tag(shelf.disks.iter_mut().find_map(|(&machine, disk)| {
            let path = real::find(disk.tree.root(), file)?;
            Some((machine, disk.tree.node_at(&path)?))
        }))
    }
}
