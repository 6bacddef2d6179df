//! A copy of a write's bytes, for another thread.

use std::io::IoSlice;

/// It is aligned if the original was, as `O_DIRECT` demands.
pub(crate) struct AlignedCopy {
    buffer: Vec<u8>,
    start: usize,
}

impl AlignedCopy {
    /// Of the first `length` bytes.
    pub(crate) fn new(parts: &[IoSlice<'_>], length: usize) -> Self {
        const SECTOR: usize = 512;
        const PAGE: usize = 4096;
        let is_aligned = parts[0].as_ptr().addr().is_multiple_of(SECTOR);
        let alignment = if is_aligned { PAGE } else { 1 };
        let mut buffer = Vec::<u8>::with_capacity(length + alignment - 1);
        let start = buffer.as_ptr().align_offset(alignment);
        buffer.resize(start, 0);
        for part in parts {
            buffer.extend_from_slice(&part[..part.len().min(start + length - buffer.len())]);
        }
        Self { buffer, start }
    }

    pub(crate) fn get(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    pub(crate) fn is_start_of(&self, parts: &[IoSlice<'_>]) -> bool {
        let rest = parts.iter().try_fold(self.get(), |rest, part| {
            rest.strip_prefix(&part[..part.len().min(rest.len())])
        });
        rest.is_some_and(<[u8]>::is_empty)
    }
}
