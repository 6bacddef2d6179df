//! Of two saves of one file, the later wins, by whatever paths they reach it.
//!
//! Saves of one path wait for each other. Only the file system knows which other paths lead to the file:
//! links, mounts, or names that it folds together. So on the pool the earlier save finds that it has been
//! overtaken, and gives up its draft.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use super::names::{Identity, has_other_links, identity};
use crate::platform::FreshAfterFork;

#[derive(Default)]
struct Saves {
    started: u64,
    under_way: BTreeSet<u64>,
    /// Held from the question whether a save has been overtaken until it has renamed.
    directories: BTreeMap<Identity, Arc<Mutex<()>>>,
    /// The latest save to have renamed its draft to each path.
    paths: BTreeMap<PathBuf, u64>,
    /// The save that made each file, and the path by which it did.
    files: BTreeMap<Identity, (u64, PathBuf)>,
    entries_after_sweep: usize,
}

impl Saves {
    fn entries(&self) -> usize {
        self.directories.len() + self.paths.len() + self.files.len()
    }
}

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
        let lock = Arc::clone(saves().directories.entry(directory.to_owned()).or_default());
        let _held = lock.lock().expect("nothing panics under the lock");
        let present = file_at(file);
        let maker = present
            .as_ref()
            .and_then(|it| saves().files.get(it).cloned());
        // The file may since have been moved or linked to here, or its number given to another.
        let is_same_name = |path: &Path| file_at(path) == present && !has_other_links(path);
        let latest = saves().paths.get(file).copied();
        if latest > Some(self.0) || maker.is_some_and(|it| it.0 > self.0 && is_same_name(&it.1)) {
            return Ok(());
        }
        rename()?;
        let made = file_at(file).map(|it| (it, (self.0, file.to_owned())));
        let mut saves = saves();
        saves.paths.insert(file.to_owned(), self.0);
        saves.files.extend(made);
        Ok(())
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let saves = &mut *saves();
        saves.under_way.remove(&self.0);
        let oldest = saves.under_way.first().copied();
        if oldest.is_none() || saves.entries() > 2 * saves.entries_after_sweep {
            let oldest = oldest.unwrap_or(u64::MAX);
            saves.directories.retain(|_, it| Arc::strong_count(it) > 1);
            saves.paths.retain(|_, turn| *turn > oldest);
            saves.files.retain(|_, (turn, _)| *turn > oldest);
            saves.entries_after_sweep = saves.entries();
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
        let link = |from: &Path, to: &Path| {
            fs::remove_file(to).unwrap();
            fs::hard_link(from, to).unwrap();
        };
        assert!(earlier_renames("real/a", "real/b", link));
        assert!(earlier_renames("real/a", "real/b", |a, b| link(b, a)));
        // As if the later file's inode had been freed, and used again.
        assert!(earlier_renames("real/a", "real/b", |a, b| fs::rename(b, a).unwrap()));
    }
}
