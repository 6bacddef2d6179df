//! Of two saves of one file, the later wins, even if they reach it through different links, or by names
//! that differ in case.
//!
//! Saves of one path wait for each other. Which paths lead to one file is known only on the pool, so
//! there the earlier save finds that it has been overtaken, and gives up its draft.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use super::draft::is_same_file;
use crate::platform::FreshAfterFork;

#[derive(Default)]
struct Saves {
    started: u64,
    under_way: BTreeSet<u64>,
    /// For each path in lower case, the latest save to have come to its rename, and those that have made it.
    files: BTreeMap<String, (u64, Arc<Mutex<Winners>>)>,
    files_after_sweep: usize,
}

/// The latest for each spelling of a path. Only the file system knows whether two are one file.
type Winners = BTreeMap<PathBuf, u64>;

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

    /// Calls `rename`, unless a later save of the canonical path `file` has made its own.
    pub(super) fn unless_overtaken(
        &self,
        file: PathBuf,
        rename: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        let lower_case = file.to_string_lossy().to_lowercase();
        let mut all = saves();
        let (latest, winners) = all.files.entry(lower_case).or_default();
        *latest = self.0.max(*latest);
        let winners = winners.clone();
        drop(all);
        let mut winners = winners.lock().expect("nothing panics under the lock");
        let is_overtaken = (winners.iter())
            .any(|(path, &turn)| turn > self.0 && (*path == file || is_same_file(path, &file)));
        if !is_overtaken {
            rename()?;
            winners.insert(file, self.0);
        }
        Ok(())
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let saves = &mut *saves();
        saves.under_way.remove(&self.0);
        let oldest = saves.under_way.first().copied();
        if oldest.is_none() || saves.files.len() > 2 * saves.files_after_sweep {
            let oldest = oldest.unwrap_or(u64::MAX);
            saves.files.retain(|_, (latest, _)| *latest >= oldest);
            saves.files_after_sweep = saves.files.len();
        }
    }
}
