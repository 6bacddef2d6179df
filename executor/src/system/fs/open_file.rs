//! What a `File` shares with its jobs: std's file, and the bytes that were read ahead.

use std::fs;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::mem;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard};

/// The system's position is past the caller's by the bytes that are unread. Methods that say so
/// block, and a file's jobs call them one at a time.
pub(super) struct OpenFile {
    pub(super) std: fs::File,
    /// It has a position and waits for no peer, unlike a pipe or a terminal.
    pub(super) is_storage: bool,
    /// Off where bytes could not be put back, or where a clone shares the position.
    reads_ahead: AtomicBool,
    buffer: Mutex<Buffer>,
}

#[derive(Default)]
struct Buffer {
    bytes: Vec<u8>,
    unread: std::ops::Range<usize>,
}

impl OpenFile {
    pub(super) fn new(std: fs::File, is_storage: bool) -> Self {
        Self {
            std,
            is_storage,
            reads_ahead: AtomicBool::new(is_storage),
            buffer: Mutex::default(),
        }
    }

    pub(super) fn reads_ahead(&self) -> bool {
        self.reads_ahead.load(Relaxed)
    }

    /// Shows `take` the unread bytes, of which it says how many it took.
    pub(super) fn take_unread(&self, take: impl FnOnce(&[u8]) -> usize) -> usize {
        let Buffer { bytes, unread } = &mut *self.lock();
        let count = take(&bytes[unread.clone()]);
        unread.start += count;
        count
    }

    /// Reads up to `length` bytes into the buffer, which has none unread. It blocks.
    pub(super) fn fill(&self, length: usize) -> io::Result<usize> {
        let mut bytes = mem::take(&mut *self.lock()).bytes;
        if bytes.len() < length {
            bytes = vec![0; length];
        }
        let count = loop {
            match (&self.std).read(&mut bytes[..length]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => break result?,
            }
        };
        *self.lock() = Buffer {
            bytes,
            unread: 0..count,
        };
        Ok(count)
    }

    /// Brings the system's position back to the caller's. A pipe's unread bytes stay in the buffer.
    pub(super) fn put_back(&self) -> io::Result<()> {
        let unread = &mut self.lock().unread;
        if self.is_storage && unread.start < unread.end {
            (&self.std).seek_relative(-(unread.len() as i64))?;
            *unread = 0..0;
        }
        Ok(())
    }

    /// It blocks.
    pub(super) fn write_all(&self, bytes: &[u8]) -> io::Result<()> {
        self.put_back()?;
        (&self.std).write_all(bytes)
    }

    /// Finds where a seek would lead, without moving. It blocks.
    pub(super) fn locate(&self, target: SeekFrom) -> io::Result<u64> {
        self.put_back()?;
        let mut file = &self.std;
        let here = file.stream_position()?;
        let there = file.seek(target)?;
        file.seek(SeekFrom::Start(here))?;
        Ok(there)
    }

    /// A second descriptor with the same position. Neither reads ahead from now on. It blocks.
    pub(super) fn try_clone(&self) -> io::Result<Self> {
        self.put_back()?;
        let clone = Self::new(self.std.try_clone()?, self.is_storage);
        self.reads_ahead.store(false, Relaxed);
        clone.reads_ahead.store(false, Relaxed);
        Ok(clone)
    }

    fn lock(&self) -> MutexGuard<'_, Buffer> {
        self.buffer.lock().expect("nothing panics under the lock")
    }
}

#[cfg(unix)]
pub(super) fn is_storage(file: &fs::File) -> bool {
    use std::os::unix::fs::FileTypeExt;

    let kind = file.metadata().map(|metadata| metadata.file_type());
    kind.is_ok_and(|kind| kind.is_file() || kind.is_block_device())
}

/// std's `is_file` holds for a pipe too.
#[cfg(windows)]
#[allow(unsafe_code)]
pub(super) fn is_storage(file: &fs::File) -> bool {
    use std::os::windows::io::AsRawHandle;

    use windows_sys::Win32::Storage::FileSystem::{FILE_TYPE_DISK, GetFileType};

    // SAFETY: `file` keeps the handle open during the call.
    unsafe { GetFileType(file.as_raw_handle()) == FILE_TYPE_DISK }
}
