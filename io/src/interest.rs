//! Asking for readiness, and the answer.

use std::ops::{BitOr, BitOrAssign};
use std::{fmt, ops};

use crate::direction::Direction;

/// The directions that a socket's `ready`, `try_io` or `async_io` is about. Join them with `|`.
///
/// An error or a hang-up needs no interest of its own: it ends a wait for either direction.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Interest(Ready);

impl Interest {
    /// Reading, receiving and peeking.
    pub const READABLE: Self = Self(Ready::READABLE);
    /// Writing and sending.
    pub const WRITABLE: Self = Self(Ready::WRITABLE);

    /// Whether it includes [`READABLE`](Self::READABLE).
    pub const fn is_readable(self) -> bool {
        self.0.is_readable()
    }

    /// Whether it includes [`WRITABLE`](Self::WRITABLE).
    pub const fn is_writable(self) -> bool {
        self.0.is_writable()
    }

    /// As `|`, but usable in a constant.
    #[must_use]
    pub const fn add(self, other: Self) -> Self {
        Self(Ready(self.0.0 | other.0.0))
    }

    /// What is left without `other`, unless that is nothing.
    #[must_use]
    pub fn remove(self, other: Self) -> Option<Self> {
        let left = self.0 - other.0;
        (!left.is_empty()).then_some(Self(left))
    }

    pub(crate) fn directions(self) -> impl Iterator<Item = Direction> {
        let both = Direction::BOTH.into_iter();
        both.filter(move |&direction| self.0.has(Ready::of(direction)))
    }
}

impl BitOr for Interest {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.add(other)
    }
}

impl BitOrAssign for Interest {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl fmt::Debug for Interest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What a socket's `ready` found. It is a hint: the next operation may still give `WouldBlock`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Ready(u8);

impl Ready {
    /// Nothing.
    pub const EMPTY: Self = Self(0);
    /// A read is worth trying.
    pub const READABLE: Self = Self(1);
    /// A write is worth trying.
    pub const WRITABLE: Self = Self(1 << 1);
    /// Nothing more will arrive, though data may be left to read.
    pub const READ_CLOSED: Self = Self(1 << 2);
    /// The connection has ended, and nothing more can be written.
    pub const WRITE_CLOSED: Self = Self(1 << 3);
    /// The socket has an error, which `take_error` or the next operation returns.
    pub const ERROR: Self = Self(1 << 4);

    pub(crate) fn of(direction: Direction) -> Self {
        match direction {
            Direction::Read => Self::READABLE,
            Direction::Write => Self::WRITABLE,
        }
    }

    const fn has(self, flag: Self) -> bool {
        self.0 & flag.0 != 0
    }

    /// Whether it is [`EMPTY`](Self::EMPTY).
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether a read is worth trying, if only to find the end of the stream.
    pub const fn is_readable(self) -> bool {
        self.has(Self::READABLE) || self.is_read_closed()
    }

    /// Whether a write is worth trying, if only to get its error.
    pub const fn is_writable(self) -> bool {
        self.has(Self::WRITABLE) || self.is_write_closed()
    }

    /// Whether it includes [`READ_CLOSED`](Self::READ_CLOSED). Only Linux is sure to tell of a peer
    /// that has merely shut down writing.
    pub const fn is_read_closed(self) -> bool {
        self.has(Self::READ_CLOSED)
    }

    /// Whether it includes [`WRITE_CLOSED`](Self::WRITE_CLOSED).
    pub const fn is_write_closed(self) -> bool {
        self.has(Self::WRITE_CLOSED)
    }

    /// Whether it includes [`ERROR`](Self::ERROR).
    pub const fn is_error(self) -> bool {
        self.has(Self::ERROR)
    }
}

impl BitOr for Ready {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Ready {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl ops::BitAnd for Ready {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl ops::Sub for Ready {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl fmt::Debug for Ready {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flags = [
            (Self::READABLE, "READABLE"),
            (Self::WRITABLE, "WRITABLE"),
            (Self::READ_CLOSED, "READ_CLOSED"),
            (Self::WRITE_CLOSED, "WRITE_CLOSED"),
            (Self::ERROR, "ERROR"),
        ];
        let names = flags.iter().filter(|flag| self.has(flag.0));
        match Vec::from_iter(names.map(|flag| flag.1)).as_slice() {
            [] => f.write_str("EMPTY"),
            names => f.write_str(&names.join(" | ")),
        }
    }
}
