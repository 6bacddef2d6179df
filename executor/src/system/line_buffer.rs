//! Bytes that have been read, and splitting them into lines.

use std::io;

/// The room for the first read. It doubles while reads fill it.
const MIN_READ: usize = 8 << 10;
/// What a pipe holds, on Linux.
const MAX_READ: usize = 64 << 10;

/// Input that has been read and not yet consumed. It does no I/O of its own: read into
/// [`unfilled`](Self::unfilled), and then call [`advance`](Self::advance).
#[derive(Default)]
pub(super) struct LineBuffer {
    /// The part past `filled` stays initialised, so that a read need not zero it.
    bytes: Vec<u8>,
    consumed: usize,
    filled: usize,
    /// How many unread bytes are known to hold no newline, so that a long line is searched once.
    searched: usize,
}

impl LineBuffer {
    #[inline]
    pub(super) fn unread(&self) -> &[u8] {
        &self.bytes[self.consumed..self.filled]
    }

    /// Drops the first `count` unread bytes, or all if there are fewer.
    #[inline]
    pub(super) fn consume(&mut self, count: usize) {
        self.consumed += count.min(self.unread().len());
        self.searched = self.searched.saturating_sub(count);
        if self.bytes.len() > 2 * MAX_READ && self.unread().len() <= MAX_READ {
            self.shrink();
        }
    }

    /// Gives back what a very long line took.
    #[cold]
    fn shrink(&mut self) {
        self.bytes = self.unread().to_vec();
        (self.consumed, self.filled) = (0, self.bytes.len());
    }

    /// Room for one read. It is never empty.
    pub(super) fn unfilled(&mut self) -> &mut [u8] {
        let was_full = self.filled == self.bytes.len();
        if self.consumed > 0 {
            self.bytes.copy_within(self.consumed..self.filled, 0);
            (self.consumed, self.filled) = (0, self.unread().len());
        }
        if was_full {
            let wanted = self.filled + (2 * self.bytes.len()).clamp(MIN_READ, MAX_READ);
            self.bytes.resize(wanted.max(self.bytes.len()), 0);
        }
        &mut self.bytes[self.filled..]
    }

    /// Appends the `count` bytes that a read has put in [`unfilled`](Self::unfilled).
    pub(super) fn advance(&mut self, count: usize) {
        self.filled += count;
    }

    /// Takes the first line, with its newline, if all of it is here. At the end of the input a line
    /// needs no newline. One that is not UTF-8 is taken too, and gives `InvalidData`.
    #[inline]
    pub(super) fn take_line(&mut self, is_at_end: bool) -> Option<io::Result<String>> {
        let unread = self.unread();
        let length = match memchr::memchr(b'\n', &unread[self.searched..]) {
            Some(newline) => self.searched + newline + 1,
            None if is_at_end && !unread.is_empty() => unread.len(),
            None => {
                self.searched = unread.len();
                return None;
            }
        };
        let line = str::from_utf8(&unread[..length]).map(String::from);
        self.consume(length);
        Some(line.map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error)))
    }
}

/// Removes a final `\n` or `\r\n`.
#[inline]
pub(super) fn strip_newline(mut line: String) -> String {
    if let Some(text) = line.strip_suffix('\n') {
        line.truncate(text.strip_suffix('\r').unwrap_or(text).len());
    }
    line
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use super::LineBuffer;

    /// Searching or moving the whole line after each read would take many minutes.
    #[test]
    fn a_line_that_comes_in_small_reads_takes_linear_time() {
        const READS: usize = 1 << 20;
        let (mut buffer, start) = (LineBuffer::default(), Instant::now());
        for _ in 0..READS {
            buffer.unfilled()[..32].fill(b'x');
            buffer.advance(32);
            assert!(buffer.take_line(false).is_none());
            assert!(start.elapsed() < Duration::from_secs(60));
        }
        assert_eq!(buffer.take_line(true).unwrap().unwrap().len(), 32 * READS);
    }
}
