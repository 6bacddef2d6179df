//! Whatever is started on a file or path comes after the changes that are under way on it.
//!
//! It cannot be only the cancelled ones: `task.abort()` drops a future after its successor has
//! started, and a `poll_write` is never told. A job that has to wait takes no thread meanwhile.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::ops::Bound::{Included, Unbounded};
use std::panic::Location;
use std::path::{self, Component, Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::{fs, io, iter};

use slab::Slab;

use crate::platform::exit_guard::unguarded;
use crate::platform::{FreshAfterFork, descriptor};
use crate::work::{Gate, Job, JobKind, require_loop_for_io, yield_if_busy};

/// An absolute path, or for an open file, a relative one that is made up.
type Name = Arc<Path>;

/// What an operation does to its subject.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Access {
    Query,
    /// It runs to its end, as a change does, but nothing later has to wait for it.
    Sync,
    Change,
    /// It removes a name, or gives a file a new one. Either may be a directory's, with all inside it.
    Relink,
}

/// The changes that have not ended, in the whole process.
#[derive(Default)]
struct Changes {
    /// For each, the gates of what waits for it.
    gates: Slab<Vec<Gate>>,
    /// The latest on each name. That one waits for the others, so it is enough to wait for it.
    latest: BTreeMap<Name, usize>,
    /// The open files that each path may lead to. Some have been closed since the last sweep.
    open: BTreeMap<PathBuf, Vec<Weak<Path>>>,
    open_after_sweep: usize,
}

impl Changes {
    /// Notes that `path` leads to an open file, and gives the name that all its handles share.
    fn note_open(&mut self, path: PathBuf, file: Name) -> Name {
        let is_open = |file: &Weak<Path>| file.strong_count() > 0;
        if self.open.len() > 2 * self.open_after_sweep {
            self.open.retain(|_, files| files.iter().any(is_open));
            self.open_after_sweep = self.open.len();
        }
        let files = self.open.entry(path).or_default();
        files.retain(is_open);
        let known = files.iter().filter_map(Weak::upgrade).find(|f| *f == file);
        files.extend(known.is_none().then(|| Arc::downgrade(&file)));
        known.unwrap_or(file)
    }
}

/// Paths sort by their components, so a directory is followed by all that is in it.
fn inside<'a, K: Borrow<Path> + Ord, V>(
    map: &'a BTreeMap<K, V>,
    top: &'a Path,
) -> impl Iterator<Item = (&'a K, &'a V)> {
    let later = map.range::<Path, _>((Included(top), Unbounded));
    later.take_while(move |(path, _)| (*path).borrow().starts_with(top))
}

fn changes() -> MutexGuard<'static, Changes> {
    static CHANGES: FreshAfterFork<Mutex<Changes>> = FreshAfterFork::new();
    CHANGES.get().lock().expect("nothing panics under the lock")
}

/// What an operation acts on.
#[derive(Clone)]
pub(in crate::system) struct Subject(Arc<[Name]>);

impl Subject {
    /// The paths, and the open files that they lead to.
    pub(super) fn paths(paths: &[PathBuf], access: Access) -> Self {
        let mut names = Vec::from_iter(paths.iter().map(|path| Name::from(normalize(path))));
        let changes = &mut *changes();
        if let ([from, to], Access::Relink) = (&names[..], access) {
            let moved = inside(&changes.open, from).flat_map(|(path, files)| {
                let path = to.join(path.strip_prefix(from).expect("it is inside"));
                iter::repeat(path).zip(files.iter().filter_map(Weak::upgrade))
            });
            for (path, file) in Vec::from_iter(moved) {
                changes.note_open(path, file);
            }
        }
        let files = names.iter().filter_map(|path| changes.open.get(&**path));
        names.extend(Vec::from_iter(files.flatten().filter_map(Weak::upgrade)));
        Self(names.into())
    }

    /// An open file. With `storage`, its other handles wait for it too, as a pipe's other end must not.
    pub(in crate::system) fn open(storage: Option<(&fs::File, Option<&Path>)>) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let identity = storage.and_then(|(file, path)| descriptor::identity(file, path));
        let name = identity.unwrap_or_else(|| NEXT.fetch_add(1, Relaxed).to_string());
        let mut name = Name::from(Path::new(&name));
        if let Some(path) = storage.and_then(|(_, path)| path).map(normalize) {
            name = changes().note_open(path, name);
        }
        Self(Arc::new([name]))
    }

    /// Whether a change is under way on this open file.
    pub(super) fn is_changing(&self) -> bool {
        let latest = &changes().latest;
        self.0.iter().any(|name| latest.contains_key(name))
    }

    /// A gate that opens when the changes that are under way have ended, if there are any.
    pub(super) fn gate(&self) -> Option<Gate> {
        self.enter(Access::Query).0
    }

    fn enter(&self, access: Access) -> (Option<Gate>, Change) {
        let (Changes { gates, latest, .. }, mut gate) = (&mut *changes(), None::<Gate>);
        for name in self.0.iter().filter(|_| !latest.is_empty()) {
            let above = name.ancestors().filter_map(|name| latest.get(name));
            let below = inside(latest, name).take_while(|_| access == Access::Relink);
            for &change in above.chain(below.map(|it| it.1)) {
                gates[change].push(gate.get_or_insert_default().clone());
            }
        }
        let change = matches!(access, Access::Change | Access::Relink).then(|| {
            let key = gates.insert(Vec::new());
            latest.extend(self.0.iter().map(|name| (name.clone(), key)));
            (key, self.0.clone())
        });
        (gate, Change(change))
    }

    pub(super) fn start<T: Send + 'static>(
        &self,
        location: &'static Location<'static>,
        access: Access,
        f: impl FnOnce(&mut Change) -> T + Send + 'static,
    ) -> io::Result<Job<T>> {
        // A change that failed to start would open its gates ahead of those that it waits for.
        require_loop_for_io()?;
        let (gate, change) = self.enter(access);
        let kind = match access {
            Access::Query => JobKind::Query,
            Access::Sync | Access::Change | Access::Relink => JobKind::Change,
        };
        // The change ends before the job, so a read that waited gets its turn ahead of the next write.
        Job::start(location, kind, gate, |_| f(&mut { change }))
    }

    pub(super) async fn run<T: Send + 'static>(
        &self,
        location: &'static Location<'static>,
        access: Access,
        f: impl FnOnce(&mut Change) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let job = self.start(location, access, f);
        if job.is_err() {
            // This takes no macrotask, so a loop that retries needs a budget.
            yield_if_busy().await;
        }
        job?.await
    }
}

/// Holds back what was started later on the same names, until it is dropped. A query's is empty.
pub(super) struct Change(Option<(usize, Arc<[Name]>)>);

impl Change {
    /// Calls `open`. A FIFO's waits for the other end, which may come later. So then this ends first,
    /// and not even an exit waits.
    pub(super) fn open<T>(&mut self, path: &Path, open: impl FnOnce() -> T) -> T {
        let Some(change) = self.0.take_if(|_| descriptor::leads_to_pipe(path)) else {
            return open();
        };
        drop(Self(Some(change)));
        unguarded(open)
    }
}

impl Drop for Change {
    fn drop(&mut self) {
        let Some((key, names)) = &self.0 else {
            return;
        };
        let mut changes = changes();
        for name in names.iter() {
            if changes.latest.get(name) == Some(key) {
                changes.latest.remove(name);
            }
        }
        let _opened_outside_the_lock = changes.gates.remove(*key);
        drop(changes);
    }
}

/// Makes the spellings of a path equal, without asking a file system that may be stalled.
fn normalize(path: &Path) -> PathBuf {
    let (mut normal, absolute) = (PathBuf::new(), path::absolute(path));
    // An empty name would be above all others.
    for component in absolute.unwrap_or_else(|_| "invalid".into()).components() {
        match component {
            Component::ParentDir => _ = normal.pop(),
            other => normal.push(other),
        }
    }
    normal
}
