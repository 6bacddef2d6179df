//! The changes to one file's bytes that have not been synced, and undoing them.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::path::Path;

use microtick_common::mix;

use super::{Cut, real};
use crate::explore::outcome::counted;

/// A write reaches the disk in pieces of this size, each whole or not at all.
const SECTOR: u64 = 512;
/// How many of the last write's bytes are kept, to tell whether `std::fs` has changed the file since.
const WITNESS: usize = 64;

// What is asked about a file, for the choices' ids.
const LOSS: u64 = 1;
const TEAR: u64 = 2;
const HOLES: u64 = 3;

/// The call that made a change.
#[derive(Clone, Copy)]
pub(super) struct Source {
    pub(super) id: u64,
    pub(super) name: &'static str,
}

/// A write, or a new length.
struct Change {
    source: Source,
    /// Where the write began, or the new length.
    offset: u64,
    /// `None` for a new length.
    written: Option<u64>,
    /// What it overwrote or cut off, from `offset` on.
    old_bytes: Vec<u8>,
    old_length: u64,
    has_failed_to_sync: bool,
}

impl Change {
    /// The bytes that it has replaced.
    fn range(&self) -> Range<u64> {
        self.offset..self.written.map_or(u64::MAX, |count| self.offset + count)
    }

    /// The numbers of the sectors that begin inside the write.
    fn tears(&self) -> Range<u64> {
        let end = self.offset + self.written.unwrap_or(0);
        self.offset / SECTOR + 1..end.div_ceil(SECTOR).max(self.offset / SECTOR + 1)
    }

    /// Undoes all but its first `kept` bytes. Every later change has been undone.
    fn undo(&self, file: &File, kept: u64) -> io::Result<()> {
        let start = self.offset + kept;
        if let Some(rest @ [_, ..]) = self.old_bytes.get(kept as usize..) {
            real::write_at(file, start, rest)?;
        }
        file.set_len(self.old_length.max(if kept > 0 { start } else { 0 }))
    }

    fn describe(&self, file: &str) -> String {
        let (name, offset) = (self.source.name, self.offset);
        match self.written.map(|count| counted(count, "byte")) {
            Some(bytes) => format!("the `{name}` of {bytes} at offset {offset} of {file}"),
            None if offset == 0 => format!("the emptying of {file} by `{name}`"),
            None => format!("the `{name}` of {file} to {}", counted(offset, "byte")),
        }
    }
}

/// What the device still has, where a write failed to sync. Linux then takes the write for clean, so
/// reads give it and a later sync succeeds, and yet it never reaches the device.
struct Hole {
    id: u64,
    offset: u64,
    bytes: Vec<u8>,
}

impl Hole {
    /// Its parts before and after `range`.
    fn without(&self, range: &Range<u64>) -> impl Iterator<Item = Self> {
        let length = self.bytes.len() as u64;
        let within = |at: u64| at.saturating_sub(self.offset).min(length) as usize;
        let parts = [0..within(range.start), within(range.end)..self.bytes.len()];
        let parts = parts.into_iter().filter(|part| !part.is_empty());
        parts.map(|part| Self {
            id: self.id,
            offset: self.offset + part.start as u64,
            bytes: self.bytes[part].to_vec(),
        })
    }
}

#[derive(Default)]
pub(super) struct Contents {
    unsynced: Vec<Change>,
    /// Where they overlap, the earliest is right.
    holes: Vec<Hole>,
    /// The length that the last change left, and some of its bytes with their offset.
    witness: (u64, u64, Vec<u8>),
    /// A write was short for want of room, so the next one fails.
    pub(super) is_full: bool,
}

impl Contents {
    pub(super) fn is_at_risk(&self) -> bool {
        !self.unsynced.is_empty() || !self.holes.is_empty()
    }

    /// Drops the log if `std::fs` has changed the file, since it then undoes to nothing that ever was.
    pub(super) fn check(&mut self, path: &Path) -> io::Result<()> {
        let (length, offset, bytes) = &self.witness;
        if self.is_at_risk()
            && (fs::metadata(path)?.len() != *length
                || real::read_at(path, *offset, bytes.len() as u64)? != *bytes)
        {
            *self = Self::default();
        }
        Ok(())
    }

    /// `old` is the file's length before, and the bytes that were overwritten.
    pub(super) fn log_write(
        &mut self,
        source: Source,
        offset: u64,
        bytes: &[u8],
        old: (u64, Vec<u8>),
    ) {
        if !bytes.is_empty() {
            let (count, witness) = (bytes.len() as u64, &bytes[..bytes.len().min(WITNESS)]);
            self.witness = (old.0.max(offset + count), offset, witness.to_vec());
            self.log(source, offset, Some(count), old);
        }
    }

    /// `old` is the file's length before, and the bytes that were cut off.
    pub(super) fn log_length(&mut self, source: Source, length: u64, old: (u64, Vec<u8>)) {
        if length != old.0 {
            self.witness = (length, 0, Vec::new());
            self.log(source, length, None, old);
        }
    }

    fn log(&mut self, source: Source, offset: u64, written: Option<u64>, old: (u64, Vec<u8>)) {
        self.unsynced.push(Change {
            source,
            offset,
            written,
            old_length: old.0,
            old_bytes: old.1,
            has_failed_to_sync: false,
        });
    }

    pub(super) fn fail_to_sync(&mut self) {
        for change in &mut self.unsynced {
            change.has_failed_to_sync = true;
        }
    }

    pub(super) fn sync(&mut self) {
        for change in self.unsynced.drain(..) {
            match change.written {
                Some(count) if change.has_failed_to_sync => {
                    let (id, offset, mut bytes) =
                        (change.source.id, change.offset, change.old_bytes);
                    bytes.resize(count as usize, 0);
                    self.holes.push(Hole { id, offset, bytes });
                }
                _ => {
                    let range = change.range();
                    let rest = self.holes.iter().flat_map(|hole| hole.without(&range));
                    self.holes = rest.collect();
                }
            }
        }
    }

    /// `name` is the file's in a story.
    pub(super) fn cut_power(mut self, cut: &Cut<'_>, path: &Path, name: &str) -> io::Result<()> {
        self.check(path)?;
        if let Some((place, kept)) = self.choose_loss(cut, name) {
            let (file, later) = (real::open(path)?, self.unsynced.split_off(place + 1));
            later.iter().rev().try_for_each(|it| it.undo(&file, 0))?;
            self.unsynced[place].undo(&file, kept)?;
            self.unsynced[place].written = Some(kept);
            self.unsynced.truncate(place + usize::from(kept > 0));
        }
        self.sync();
        if let Some(first) = self.holes.first()
            && cut.choose(mix(first.id, HOLES), 1).is_some()
        {
            cut.tell(|| format!("the writes to {name} whose sync had failed were lost"));
            let file = real::open(path)?;
            for hole in self.holes.iter().rev() {
                real::write_at(&file, hole.offset, &hole.bytes)?;
            }
        }
        Ok(())
    }

    /// The first change that does not survive whole, and how many of its bytes do.
    fn choose_loss(&self, cut: &Cut<'_>, name: &str) -> Option<(usize, u64)> {
        let (id, count) = (self.unsynced.first()?.source.id, self.unsynced.len());
        let (place, kept) = match cut.choose(mix(id, LOSS), count as u64) {
            Some(place) => (place as usize, 0),
            None => self.choose_tear(cut, mix(id, TEAR))?,
        };
        cut.tell(|| {
            let change = self.unsynced[place].describe(name);
            let fate = match kept {
                0 => "lost".to_owned(),
                _ => format!("torn after {}", counted(kept, "byte")),
            };
            let later = match count - place - 1 {
                0 => String::new(),
                later => format!(
                    ". The file lost {} too",
                    counted(later as u64, "later change")
                ),
            };
            format!("{change} was not synced, and was {fate}{later}")
        });
        Some((place, kept))
    }

    fn choose_tear(&self, cut: &Cut<'_>, id: u64) -> Option<(usize, u64)> {
        let changes = self.unsynced.iter().enumerate();
        let mut tears = changes.flat_map(|(place, change)| {
            let tear = move |sector| (place, sector * SECTOR - change.offset);
            change.tears().map(tear)
        });
        let chosen = cut.choose(id, tears.clone().count() as u64)?;
        tears.nth(chosen as usize)
    }
}
