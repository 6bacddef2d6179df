//! Of two saves of one file, the later wins, by whatever paths they reach it.
//!
//! Saves of one path wait for each other. Only the file system knows which other paths lead to the file:
//! links, mounts, or names that it folds together. So on the pool the earlier save finds that it has been
//! overtaken, and gives up its draft.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use super::draft::{Identity, identity};
use crate::platform::FreshAfterFork;

#[derive(Default)]
struct Saves {
    started: u64,
    under_way: BTreeSet<u64>,
    /// For each directory, the latest save to have come to its rename, and those that have made it.
    directories: BTreeMap<Identity, (u64, Arc<Mutex<Winners>>)>,
    directories_after_sweep: usize,
}

/// By turn: the path that a save renamed its draft to, and the file that was then there.
type Winners = BTreeMap<u64, (PathBuf, Option<Identity>)>;

fn saves() -> MutexGuard<'static, Saves> {
    static SAVES: FreshAfterFork<Mutex<Saves>> = FreshAfterFork::new();
    SAVES.get().lock().expect("nothing panics under the lock")
}

/// A save's place among all those of the process.
pub(super) struct Turn(u64);

impl Turn {
    pub(super) fn take() -> Self {
        let saves = &mut *saves();
        saves.started += 1;
        saves.under_way.insert(saves.started);
        Self(saves.started)
    }

    /// Calls `rename`, unless a later save of the canonical path `file` has made its own. Other saves in
    /// its directory wait meanwhile, as they would in Linux's own rename, so `rename` must not sleep.
    pub(super) fn unless_overtaken(
        &self,
        file: &Path,
        rename: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        let directory = identity(super::directory_of(file))?;
        // A file system that has no inode numbers shows the same for all.
        let file_at = |path: &Path| identity(path).ok().filter(|it| *it != directory);
        let mut all = saves();
        let oldest = all.under_way.first().copied().unwrap_or_default();
        let (latest, winners) = all.directories.entry(directory.to_owned()).or_default();
        *latest = self.0.max(*latest);
        let winners = winners.clone();
        drop(all);
        let mut winners = winners.lock().expect("nothing panics under the lock");
        *winners = winners.split_off(&oldest);
        let present = file_at(file);
        let is_overtaken = winners.range(self.0..).any(|(_, (path, saved))| {
            // The number of a file that has gone from `path` may have been given to another.
            path == file || present.is_some() && *saved == present && file_at(path) == present
        });
        if !is_overtaken {
            rename()?;
            winners.insert(self.0, (file.to_owned(), file_at(file)));
        }
        Ok(())
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let saves = &mut *saves();
        saves.under_way.remove(&self.0);
        let oldest = saves.under_way.first().copied();
        if oldest.is_none() || saves.directories.len() > 2 * saves.directories_after_sweep {
            let oldest = oldest.unwrap_or(u64::MAX);
            saves.directories.retain(|_, (latest, _)| *latest >= oldest);
            saves.directories_after_sweep = saves.directories.len();
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs;

    use super::*;

    /// Whether the earlier of two saves still renames after the later has, and then `between`.
    fn earlier_renames(earlier: &str, later: &str, between: impl FnOnce(&Path, &Path)) -> bool {
        let top = tempfile::tempdir().unwrap();
        let [earlier, later, draft] = [earlier, later, "draft"].map(|it| top.path().join(it));
        fs::create_dir_all(top.path().join("real/below")).unwrap();
        fs::write(&earlier, "old").unwrap();
        let (first, second, mut has_renamed) = (Turn::take(), Turn::take(), false);
        fs::write(&draft, "later").unwrap();
        (second.unless_overtaken(&later, || fs::rename(&draft, &later))).unwrap();
        between(&earlier, &later);
        let rename = || {
            has_renamed = true;
            Ok(())
        };
        first.unless_overtaken(&earlier, rename).unwrap();
        has_renamed
    }

    #[test]
    fn only_a_later_save_of_the_same_file_overtakes() {
        let (nothing, removed) = (
            |_: &_, _: &_| {},
            |_: &_, it: &Path| fs::remove_file(it).unwrap(),
        );
        assert!(!earlier_renames("real/a", "real/a", removed));
        // This stands in for a second canonical path, as a bind mount gives.
        assert!(!earlier_renames("real/a", "real/below/../a", nothing));
        assert!(earlier_renames("real/a", "real/b", nothing));
        assert!(earlier_renames("real/a", "real/below/a", nothing));
        assert!(earlier_renames("real/a", "real/b", |a, b| {
            fs::remove_file(b).unwrap();
            fs::hard_link(a, b).unwrap();
        }));
        // As if the later file's inode had been freed, and used again.
        assert!(earlier_renames("real/a", "real/b", |a, b| fs::rename(b, a).unwrap()));
    }
}
