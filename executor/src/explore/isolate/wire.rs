//! A run's record and a search's outcome as bytes, for another process of the same binary.

use std::rc::Rc;

use microtick_io::sim::Packet;

use crate::explore::run::{
    Answer, Choice, Entry, History, Line, Moment, Position, Record, Step, Story,
};
use crate::explore::sim::Sent;
use crate::explore::{Failure, Report};

pub(super) trait Wire: Sized {
    fn write(&self, out: &mut Vec<u8>);

    /// `None` if `input` ends too soon, as it may if its writer was killed.
    ///
    /// # Safety
    ///
    /// `input` must be from `write` of this type, in a process of this binary. If the value refers to
    /// statics, that must be this process or a fork of it.
    unsafe fn read(input: &mut &[u8]) -> Option<Self>;

    fn to_bytes(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.write(&mut out);
        out
    }
}

/// For `Copy` types that refer to nothing but statics.
macro_rules! as_it_lies {
    ($($type:ty),*) => {$(
        impl Wire for $type {
            fn write(&self, out: &mut Vec<u8>) {
                out.reserve(size_of::<Self>());
                // SAFETY: there is room. libc's copy, unlike Rust's, leaves no padding undefined.
                unsafe {
                    let end = std::hint::black_box(out.as_mut_ptr().add(out.len()));
                    libc::memcpy(end.cast(), (&raw const *self).cast(), size_of::<Self>());
                    out.set_len(out.len() + size_of::<Self>());
                }
            }

            unsafe fn read(input: &mut &[u8]) -> Option<Self> {
                let bytes = input.split_off(..size_of::<Self>())?;
                // SAFETY: the caller vouches that these are the bytes of one.
                Some(unsafe { bytes.as_ptr().cast::<Self>().read_unaligned() })
            }
        }
    )*};
}

as_it_lies!(
    bool,
    u32,
    u64,
    usize,
    std::time::Duration,
    Position,
    (Choice, Answer),
    Entry,
    Step,
    Moment,
    Packet<'static>
);

/// Lists all the fields of each struct. Those after `..` are left behind.
macro_rules! by_fields {
    ($($type:ident { $($(#[$cfg:meta])* $field:ident,)* $(.. $(#[$lost_cfg:meta])* $lost:ident)? })*) => {$(
        impl Wire for $type {
            fn write(&self, out: &mut Vec<u8>) {
                $($(#[$cfg])* self.$field.write(out);)*
            }

            unsafe fn read(input: &mut &[u8]) -> Option<Self> {
                Some(Self {
                    // SAFETY: `write` put this field next.
                    $($(#[$cfg])* $field: unsafe { Wire::read(input)? },)*
                    $($(#[$lost_cfg])* $lost: None)?
                })
            }
        }
    )*};
}

by_fields! {
    Line { is_deviation, is_request, text, }
    Story { lines, ending, panic_location, ..running }
    Sent { machines, packets, }
    History { position, end, steps, sent, calls, moments, was_busy, expected, }
    Record {
        failure, taken, date, timeline, is_cut_off, history, story,
        #[cfg(feature = "trace")] page,
        ..#[cfg(feature = "trace")] recording
    }
    Report { runs, covered, is_complete, moments, odd_time, }
    Failure {
        story, deviations, token,
        #[cfg(feature = "trace")] page,
        ..#[cfg(feature = "trace")] recording
    }
}

macro_rules! as_text {
    ($($type:ty),*) => {$(
        impl Wire for $type {
            fn write(&self, out: &mut Vec<u8>) {
                self.len().write(out);
                out.extend(self.as_bytes());
            }

            unsafe fn read(input: &mut &[u8]) -> Option<Self> {
                // SAFETY: `write` put the length first.
                let length = unsafe { usize::read(input)? };
                Some(str::from_utf8(input.split_off(..length)?).ok()?.into())
            }
        }
    )*};
}

as_text!(String, Rc<str>);

impl<T: Wire> Wire for Vec<T> {
    fn write(&self, out: &mut Vec<u8>) {
        self.len().write(out);
        self.iter().for_each(|it| it.write(out));
    }

    unsafe fn read(input: &mut &[u8]) -> Option<Self> {
        // SAFETY: `write` put the count first, and then that many.
        unsafe { (0..usize::read(input)?).map(|_| T::read(input)).collect() }
    }
}

impl<T: Wire> Wire for Option<T> {
    fn write(&self, out: &mut Vec<u8>) {
        self.is_some().write(out);
        self.iter().for_each(|it| it.write(out));
    }

    unsafe fn read(input: &mut &[u8]) -> Option<Self> {
        // SAFETY: `write` said first whether one follows.
        unsafe {
            Some(if bool::read(input)? {
                Some(T::read(input)?)
            } else {
                None
            })
        }
    }
}

impl<T: Wire, E: Wire> Wire for Result<T, E> {
    fn write(&self, out: &mut Vec<u8>) {
        self.is_ok().write(out);
        match self {
            Ok(value) => value.write(out),
            Err(error) => error.write(out),
        }
    }

    unsafe fn read(input: &mut &[u8]) -> Option<Self> {
        // SAFETY: `write` said first which follows.
        unsafe {
            Some(if bool::read(input)? {
                Ok(T::read(input)?)
            } else {
                Err(E::read(input)?)
            })
        }
    }
}
