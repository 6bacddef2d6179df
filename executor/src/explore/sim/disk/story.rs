//! Putting calls of `fs` into words. No name of a temporary directory gets into them.

use std::collections::VecDeque;
use std::path::{Component, Path};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{env, io};

use super::Shelf;
use crate::system::fs::call::{Call, Operand, Tag};

/// How many calls a line of a story names.
const MOST_NAMED: usize = 8;

pub(super) fn name_of(call: Call) -> &'static str {
    match call {
        Call::Query(name) | Call::SetMetadata(name) | Call::Sync(name) => name,
        Call::Open | Call::OpenToChange => "open",
        Call::Replace => "fs::write",
        Call::Copy => "copy",
        Call::CreateDir => "create_dir",
        Call::CreateDirAll => "create_dir_all",
        Call::RemoveFile => "remove_file",
        Call::RemoveDir => "remove_dir",
        Call::RemoveDirAll => "remove_dir_all",
        Call::Rename => "rename",
        Call::HardLink => "hard_link",
        Call::Symlink => "symlink",
        Call::Write => "write",
        Call::SetLen(_) => "set_len",
    }
}

/// A relative path, with the same separator on every system.
pub(super) fn quoted(path: &Path) -> String {
    let parts = Vec::from_iter(path.iter().map(|part| part.to_string_lossy()));
    if parts.is_empty() {
        return "\".\"".to_owned();
    }
    format!("{:?}", parts.join("/"))
}

/// A path that is on no disk.
fn outside(path: &Path) -> String {
    let Ok(inside) = path.strip_prefix(env::temp_dir()) else {
        return format!("{path:?}");
    };
    let mut parts = inside.components();
    match (parts.next(), parts.as_path()) {
        (_, rest) if rest.iter().next().is_some() => {
            format!("{} in a temporary directory", quoted(rest))
        }
        (Some(Component::Normal(_)), _) if path.is_file() || path.extension().is_some() => {
            format!("{} in the temporary directory", quoted(inside))
        }
        _ => "a temporary path".to_owned(),
    }
}

/// Names a call and what it is made on, and says whether that is on a disk.
pub(super) fn describe(shelf: &Shelf, call: Call, operand: Operand<'_>) -> (String, bool) {
    // Each path in words, and the name of its disk.
    let place = |path: &Path| {
        let mut disks = shelf.disks.values();
        let found = disks.find_map(|disk| Some((quoted(disk.inside(path)?), Some(&*disk.name))));
        found.unwrap_or_else(|| (outside(path), None))
    };
    let (first, (last, disk)) = match operand {
        Operand::Paths([first, last]) => (Some(place(first)), place(last)),
        Operand::Paths([.., path]) => (None, place(path)),
        Operand::File(Tag(Some((disk, node))), opened_by) if shelf.disks.contains_key(&disk) => {
            let disk = &shelf.disks[&disk];
            let path = disk.tree.path_of(node).unwrap_or_default();
            let text = match (disk.inside(&path), opened_by) {
                (Some(inside), _) => quoted(inside),
                (None, Some(path)) => format!("the removed {}", place(path).0),
                (None, None) => "a removed file".to_owned(),
            };
            (None, (text, Some(&*disk.name)))
        }
        Operand::File(_, Some(path)) => (None, (place(path).0, None)),
        Operand::File(..) | Operand::Paths([]) => (None, ("a file".to_owned(), None)),
        Operand::Stream => (None, ("a stream".to_owned(), None)),
    };
    let on = |disk: Option<&str>| disk.map_or(String::new(), |name| format!(" on {name}"));
    let first = first.map_or(String::new(), |(text, its_disk)| {
        format!("{text}{} to ", on(its_disk.filter(|_| its_disk != disk)))
    });
    let text = format!("`{}` of {first}{last}{}", name_of(call), on(disk));
    (text, disk.is_some())
}

/// The failure of a run whose log could not be kept or undone.
pub(super) fn broken(machine: &str, error: &io::Error) -> String {
    format!(
        "the disk of {machine} cannot be simulated, since a call on its real files failed: {error}. \
         The temporary directory needs room and hard links, and no thread of the test's may change \
         the disk meanwhile"
    )
}

/// A machine's latest calls in this life, each with whether it has been made yet.
#[derive(Default)]
pub(super) struct RecentCalls {
    calls: VecDeque<(String, Arc<AtomicBool>)>,
    forgotten: usize,
}

impl RecentCalls {
    /// Gives the flag to set when the call is made.
    pub(super) fn add(&mut self, text: &str) -> Arc<AtomicBool> {
        while self.calls.len() > MOST_NAMED && self.calls[0].1.load(Relaxed) {
            self.calls.pop_front();
            self.forgotten += 1;
        }
        let is_made = Arc::<AtomicBool>::default();
        self.calls.push_back((text.to_owned(), is_made.clone()));
        is_made
    }

    /// What to say of the machine as it stops.
    pub(super) fn lines(&self, machine: &str) -> impl Iterator<Item = String> {
        let on_its_disk = format!(" on {machine}");
        let list = |is_made: bool| {
            let calls = self.calls.iter().filter(|it| it.1.load(Relaxed) == is_made);
            Vec::from_iter(calls.map(|(text, _)| text.strip_suffix(&on_its_disk).unwrap_or(text)))
        };
        let (made, pending) = (list(true), list(false));
        let (earlier, made) = made.split_at(made.len().saturating_sub(MOST_NAMED));
        let (pending, later) = pending.split_at(pending.len().min(MOST_NAMED));
        let earlier = match self.forgotten + earlier.len() {
            0 => String::new(),
            count => format!("[{count} earlier], "),
        };
        let later = match later.len() {
            0 => String::new(),
            count => format!(", [{count} later]"),
        };
        let made =
            (!made.is_empty()).then(|| format!("{machine} had done {earlier}{}", made.join(", ")));
        let pending = (!pending.is_empty())
            .then(|| format!("{machine} never did {}{later}", pending.join(", ")));
        made.into_iter().chain(pending)
    }
}
