//! The temporary file that takes the old one's place.
//!
//! Drafts have numbered names, and the system shows which are in use. So one that a killed process has
//! left is removed by the next save of that file, and they never pile up.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::names;
use super::original::Original;
use crate::system::fs::call::Watch;

/// Of the file's own name. At four bytes each, the draft's still fits in 255.
const MOST_CHARACTERS: usize = 48;

/// How many drafts of one file each save looks for, since saves that overlapped may have been killed.
const MOST_AT_ONCE: u64 = 8;

pub(super) fn path_for(target: &Path, number: u64) -> PathBuf {
    let name = target.file_name().unwrap_or_default().to_string_lossy();
    let name = String::from_iter(name.chars().take(MOST_CHARACTERS));
    super::directory_of(target).join(format!(".{name}.{number}.microtick.tmp"))
}

/// Dropping it removes the file, unless that has been renamed.
pub(super) struct Draft {
    path: PathBuf,
    file: File,
    is_renamed: bool,
}

impl Draft {
    /// Makes one beside `target`, has `fill` write it, and gives it the access that `old` had.
    pub(super) fn create(
        target: &Path,
        old: Option<&Original>,
        watch: &mut Watch,
        fill: impl Fn(&File) -> io::Result<()>,
    ) -> io::Result<Self> {
        let mut number = 0;
        (1..MOST_AT_ONCE).for_each(|it| names::remove_if_abandoned(&path_for(target, it)));
        loop {
            let (path, mut draft) = (path_for(target, number), None);
            names::remove_if_abandoned(&path);
            watch.aim(&[&path]);
            let result = watch.perform(|| {
                let file = names::create(&path, old.is_some())?;
                let draft = draft.insert(Self {
                    path,
                    file,
                    is_renamed: false,
                });
                old.map_or(Ok(()), |old| old.pass_on_before_writing(draft))?;
                fill(&draft.file)?;
                old.map_or(Ok(()), |old| old.pass_on_after_writing(&draft.file))
            });
            match result {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
                result => return result.map(|()| draft.expect("it has been written")),
            }
        }
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn file(&self) -> &File {
        &self.file
    }

    pub(super) fn rename(&mut self, target: &Path) -> io::Result<()> {
        // Another host that does not see the lock may have put its own draft there, half written.
        if !names::is_at(&self.file, &self.path) {
            let why = format!("something else has removed {:?} during the save", self.path);
            return Err(io::Error::new(ErrorKind::NotFound, why));
        }
        fs::rename(&self.path, target).inspect(|()| self.is_renamed = true)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if !self.is_renamed {
            names::remove(&self.file, &self.path);
        }
    }
}
