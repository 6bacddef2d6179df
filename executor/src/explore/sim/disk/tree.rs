//! A disk's names, the changes to them that have not been synced, and undoing those.
//!
//! A change is logged by the directory that it was made in, and not by its path. So it can be undone
//! although that directory has been moved since. What loses its last name is kept in an attic beside
//! the disk, from where it can come back.
//!
//! A name is learned when a call first meets it. If `std::fs` has changed it, it counts as synced.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, FileType};
use std::path::{Path, PathBuf};
use std::{io, iter, mem};

use microtick_common::mix;

use super::contents::{Contents, Source};
use super::{Cut, real, story};
use crate::explore::outcome::counted;

/// The number of a file, directory or symbolic link. It is never used again.
pub(super) type NodeId = usize;

const ROOT: NodeId = 0;

/// A name in a directory, whether or not anything has it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Entry {
    directory: NodeId,
    name: OsString,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    File,
    Directory,
    Other,
}

impl Kind {
    fn of(kind: FileType) -> Self {
        match kind {
            _ if kind.is_file() => Self::File,
            _ if kind.is_dir() => Self::Directory,
            _ => Self::Other,
        }
    }
}

struct Node {
    kind: Kind,
    names: Vec<Entry>,
    is_in_attic: bool,
    contents: Contents,
}

/// A creation, which has no `from`; a removal, which has no `to`; or a rename.
struct Change {
    source: Source,
    node: NodeId,
    from: Option<Entry>,
    to: Option<Entry>,
    /// What a rename found at `to`.
    replaced: Option<NodeId>,
    /// The directory of `to`, and those that were above it.
    above: Vec<NodeId>,
    /// It takes a directory from one parent to another.
    moves_directory: bool,
    /// What it did, with the paths of that time.
    text: String,
}

impl Change {
    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.from.iter().chain(&self.to)
    }

    /// Whether it cannot reach the device unless `earlier` has.
    fn needs(&self, earlier: &Self) -> bool {
        let removed = self.to.as_ref().map_or(Some(self.node), |_| self.replaced);
        let is_in_the_way = |entry: &Entry| {
            removed == Some(entry.directory) || self.entries().any(|ours| ours == entry)
        };
        // Out of order, two moves could put each directory inside the other.
        earlier.entries().any(is_in_the_way) || self.moves_directory && earlier.moves_directory
    }

    /// Whether it puts something in a directory that `earlier` created. Syncing that directory makes
    /// this change durable, but not the creation.
    fn is_inside(&self, earlier: &Self) -> bool {
        earlier.from.is_none() && self.above.contains(&earlier.node)
    }
}

pub(super) struct Tree {
    root: PathBuf,
    attic: PathBuf,
    nodes: Vec<Node>,
    entries: BTreeMap<Entry, NodeId>,
    unsynced: Vec<Change>,
}

impl Tree {
    pub(super) fn new(root: PathBuf, attic: PathBuf) -> Self {
        let mut tree = Self {
            root,
            attic,
            nodes: Vec::new(),
            entries: BTreeMap::new(),
            unsynced: Vec::new(),
        };
        tree.add_node(Kind::Directory);
        tree
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    fn add_node(&mut self, kind: Kind) -> NodeId {
        self.nodes.push(Node {
            kind,
            names: Vec::new(),
            is_in_attic: false,
            contents: Contents::default(),
        });
        self.nodes.len() - 1
    }

    pub(super) fn kind(&self, node: NodeId) -> Option<Kind> {
        Some(self.nodes.get(node)?.kind)
    }

    pub(super) fn contents(&mut self, node: NodeId) -> &mut Contents {
        &mut self.nodes[node].contents
    }

    /// Where a node is now, which may be in the attic.
    pub(super) fn path_of(&self, node: NodeId) -> Option<PathBuf> {
        if node == ROOT {
            return Some(self.root.clone());
        }
        let found = self.nodes.get(node)?;
        let paths = found.names.iter().filter_map(|it| self.path_of_entry(it));
        let paths = paths.chain(found.is_in_attic.then(|| self.place_in_attic(node)));
        paths.min_by_key(|path| !path.starts_with(&self.root))
    }

    fn path_of_entry(&self, entry: &Entry) -> Option<PathBuf> {
        Some(self.path_of(entry.directory)?.join(&entry.name))
    }

    fn place_in_attic(&self, node: NodeId) -> PathBuf {
        self.attic.join(node.to_string())
    }

    /// The entry of a canonical path inside the root.
    pub(super) fn entry_at(&mut self, path: &Path) -> Option<Entry> {
        let parent = path.parent().filter(|it| it.starts_with(&self.root))?;
        Some(Entry {
            directory: self.node_at(parent)?,
            name: path.file_name()?.to_owned(),
        })
    }

    /// What has a canonical path.
    pub(super) fn node_at(&mut self, path: &Path) -> Option<NodeId> {
        if path == self.root {
            return Some(ROOT);
        }
        let entry = self.entry_at(path)?;
        self.look_up(&entry)
    }

    /// What really has a name. If that is not what the log says, `std::fs` has changed it.
    pub(super) fn look_up(&mut self, entry: &Entry) -> Option<NodeId> {
        let (known, real) = (self.entries.get(entry).copied(), self.real_kind(entry));
        if known.map(|node| self.nodes[node].kind) == real {
            return known;
        }
        self.settle(|change| change.entries().any(|it| it == entry));
        self.unbind(entry);
        let node = self.add_node(real?);
        self.bind(entry, node);
        Some(node)
    }

    pub(super) fn real_kind(&self, entry: &Entry) -> Option<Kind> {
        let metadata = fs::symlink_metadata(self.path_of_entry(entry)?).ok()?;
        Some(Kind::of(metadata.file_type()))
    }

    fn bind(&mut self, entry: &Entry, node: NodeId) {
        self.entries.insert(entry.clone(), node);
        self.nodes[node].names.push(entry.clone());
    }

    fn unbind(&mut self, entry: &Entry) -> Option<NodeId> {
        let node = self.entries.remove(entry)?;
        self.nodes[node].names.retain(|name| name != entry);
        Some(node)
    }

    /// Puts a node in the attic too, ahead of a call that may take its last name. A directory will be
    /// empty by then, so a new one does as well.
    pub(super) fn keep(&mut self, node: NodeId) -> io::Result<()> {
        let (place, kept) = (self.place_in_attic(node), &self.nodes[node]);
        if let Some(path) = self.path_of(node).filter(|_| !kept.is_in_attic) {
            fs::create_dir_all(&self.attic)?;
            if kept.kind == Kind::Directory {
                fs::create_dir(&place)?;
                fs::set_permissions(place, fs::metadata(path)?.permissions())?;
            } else {
                fs::hard_link(path, place)?;
            }
            self.nodes[node].is_in_attic = true;
        }
        Ok(())
    }

    /// Takes a node that still has a name out of the attic, so that its count of links is right.
    pub(super) fn release(&mut self, node: NodeId) -> io::Result<()> {
        let (place, node) = (self.place_in_attic(node), &mut self.nodes[node]);
        if node.names.is_empty() || !mem::take(&mut node.is_in_attic) {
            Ok(())
        } else if node.kind == Kind::Directory {
            fs::remove_dir(place)
        } else {
            fs::remove_file(place)
        }
    }

    /// Logs that something new has the name, if anything does.
    pub(super) fn log_creation(&mut self, source: Source, entry: &Entry) -> Option<NodeId> {
        let node = self.add_node(self.real_kind(entry)?);
        self.log(source, node, None, Some(entry));
        Some(node)
    }

    /// Logs that a node has lost the name `from`, and got the name `to`.
    pub(super) fn log(
        &mut self,
        source: Source,
        node: NodeId,
        from: Option<&Entry>,
        to: Option<&Entry>,
    ) {
        let name = |entry: &Entry| {
            let path = self.path_of_entry(entry).unwrap_or_default();
            story::quoted(path.strip_prefix(&self.root).unwrap_or(entry.name.as_ref()))
        };
        let text = match (from.map(name), to.map(name)) {
            (Some(from), Some(to)) => format!("the rename of {from} to {to}"),
            (Some(from), None) => format!("the removal of {from}"),
            (None, to) => format!("the creation of {}", to.unwrap_or_default()),
        };
        let parent = |&node: &NodeId| Some(self.nodes[node].names.first()?.directory);
        let above = iter::successors(to.map(|it| it.directory), parent).collect();
        let changes_parent = from
            .zip(to)
            .is_some_and(|(a, b)| a.directory != b.directory);
        let replaced = to.and_then(|to| self.unbind(to));
        from.inspect(|from| _ = self.unbind(from));
        to.inspect(|to| self.bind(to, node));
        self.unsynced.push(Change {
            source,
            node,
            from: from.cloned(),
            to: to.cloned(),
            replaced,
            above,
            moves_directory: changes_parent && self.nodes[node].kind == Kind::Directory,
            text,
        });
    }

    /// A rename between directories is all or nothing, and belongs to the one that it leads to.
    pub(super) fn sync(&mut self, node: NodeId) {
        if self.nodes[node].kind == Kind::Directory {
            self.settle(|change| {
                change
                    .entries()
                    .last()
                    .is_some_and(|it| it.directory == node)
            });
        } else {
            self.nodes[node].contents.sync();
        }
    }

    /// Makes some changes durable, and those that they need.
    fn settle(&mut self, is_durable: impl Fn(&Change) -> bool) {
        let mut durable = Vec::<Change>::new();
        for change in mem::take(&mut self.unsynced).into_iter().rev() {
            if is_durable(&change) || durable.iter().any(|later| later.needs(&change)) {
                durable.push(change);
            } else {
                self.unsynced.push(change);
            }
        }
        self.unsynced.reverse();
    }

    pub(super) fn cut_power(&mut self, cut: &Cut<'_>) -> io::Result<()> {
        self.catch_up();
        for change in self.choose_undone(cut).iter().rev() {
            self.undo(change)?;
        }
        for node in 0..self.nodes.len() {
            let contents = mem::take(&mut self.nodes[node].contents);
            if let Some(path) = self.path_of(node).filter(|_| contents.is_at_risk())
                && let Ok(inside) = path.strip_prefix(&self.root)
            {
                let name = format!("{} on {}", story::quoted(inside), cut.machine);
                contents.cut_power(cut, &path, &name)?;
            }
        }
        Ok(())
    }

    /// Takes in what `std::fs` has done to the names that are known.
    fn catch_up(&mut self) {
        let logged = self.unsynced.iter().flat_map(Change::entries);
        let entries = Vec::from_iter(self.entries.keys().chain(logged).cloned());
        for entry in entries {
            self.look_up(&entry);
        }
        let is_gone = Vec::from_iter((0..self.nodes.len()).map(|it| self.path_of(it).is_none()));
        self.settle(|change| {
            let directories = change.entries().map(|entry| entry.directory);
            let mut nodes = directories.chain([change.node]).chain(change.replaced);
            nodes.any(|node| is_gone[node])
        });
    }

    /// Empties the log, and gives the changes that do not survive, in order.
    fn choose_undone(&mut self, cut: &Cut<'_>) -> Vec<Change> {
        let changes = mem::take(&mut self.unsynced);
        let mut is_undone = vec![false; changes.len()];
        for (place, change) in changes.iter().enumerate() {
            // One call can make several changes.
            let siblings = changes[..place].iter().rev();
            let part = siblings.take_while(|it| it.source.id == change.source.id);
            let id = mix(!change.source.id, part.count() as u64);
            if is_undone[place] || cut.choose(id, 1).is_none() {
                continue;
            }
            let mut undone = vec![change];
            for (later, is_undone) in changes.iter().zip(&mut is_undone).skip(place + 1) {
                if !*is_undone
                    && undone
                        .iter()
                        .any(|it| later.needs(it) || later.is_inside(it))
                {
                    *is_undone = true;
                    undone.push(later);
                }
            }
            is_undone[place] = true;
            cut.tell(|| {
                let others = match &undone[1..] {
                    [] => String::new(),
                    [other] => format!(". So was {}", other.text),
                    others => format!(". So were {}", counted(others.len() as u64, "later change")),
                };
                let (text, machine, call) = (&change.text, cut.machine, change.source.name);
                format!(
                    "{text} on {machine}, by `{call}`, was undone: its directory was not \
                     synced{others}"
                )
            });
        }
        let changes = changes.into_iter().zip(is_undone);
        changes
            .filter_map(|(it, is_undone)| is_undone.then_some(it))
            .collect()
    }

    fn undo(&mut self, change: &Change) -> io::Result<()> {
        if let Some(to) = &change.to {
            self.take_name(change.node, to)?;
            if let Some(replaced) = change.replaced {
                self.give_name(replaced, to)?;
            }
        }
        change
            .from
            .iter()
            .try_for_each(|it| self.give_name(change.node, it))
    }

    fn take_name(&mut self, node: NodeId, entry: &Entry) -> io::Result<()> {
        let path = self.path_of_entry(entry).ok_or(io::ErrorKind::NotFound)?;
        self.unbind(entry);
        if !self.nodes[node].names.is_empty() {
            return in_directory_of(&path, || fs::remove_file(&path));
        }
        fs::create_dir_all(&self.attic)?;
        self.nodes[node].is_in_attic = true;
        in_directory_of(&path, || fs::rename(&path, self.place_in_attic(node)))
    }

    fn give_name(&mut self, node: NodeId, entry: &Entry) -> io::Result<()> {
        let paths = self.path_of(node).zip(self.path_of_entry(entry));
        let (from, to) = paths.ok_or(io::ErrorKind::NotFound)?;
        self.bind(entry, node);
        if mem::take(&mut self.nodes[node].is_in_attic) {
            in_directory_of(&to, || fs::rename(&from, &to))
        } else {
            in_directory_of(&to, || fs::hard_link(&from, &to))
        }
    }
}

/// Changes the name `path`, even if its directory has been made read-only.
fn in_directory_of(path: &Path, change: impl Fn() -> io::Result<()>) -> io::Result<()> {
    real::despite_permissions(path.parent().as_slice(), change)
}
