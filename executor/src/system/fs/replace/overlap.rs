//! Of two saves of one file, the later wins, even if they reach it through different links.
//!
//! Saves of one path wait for each other. Which paths lead to one file is known only on the pool, so
//! there the earlier save finds that it has been overtaken, and gives up its draft.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use crate::platform::FreshAfterFork;

#[derive(Default)]
struct Saves {
    started: u64,
    under_way: BTreeSet<u64>,
    /// For each file, the latest save to have come to its rename, and under a lock, to have made it.
    files: BTreeMap<PathBuf, (u64, Arc<Mutex<u64>>)>,
    files_after_sweep: usize,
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

    /// Calls `rename`, unless a later save of the canonical path `file` has made its own.
    pub(super) fn unless_overtaken(
        &self,
        file: PathBuf,
        rename: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        let mut all = saves();
        let (latest, winner) = all.files.entry(file).or_default();
        *latest = self.0.max(*latest);
        let winner = winner.clone();
        drop(all);
        let mut winner = winner.lock().expect("nothing panics under the lock");
        if *winner < self.0 {
            rename()?;
            *winner = self.0;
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
