//! Where a task was spawned and its id, in one word of its cell.
//!
//! Few tasks are ever asked for their id, and a word for it would take an idle one from 64 bytes to 80.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::num::NonZeroU64;
use std::panic::Location;
use std::ptr::NonNull;

use crate::support::out_of_line;

/// No address of a `Location` or a [`WithId`] has this bit.
const HAS_ID: usize = 1;
const _: () = assert!(align_of::<Location<'_>>() > HAS_ID && align_of::<WithId>() > HAS_ID);

/// A `&'static Location`, or with [`HAS_ID`] set, a `Box<WithId>` that stays until this is dropped.
pub(super) struct Identity(Cell<*const ()>);

struct WithId {
    location: &'static Location<'static>,
    id: Cell<NonZeroU64>,
}

impl Identity {
    #[inline]
    pub(super) fn new(location: &'static Location<'static>) -> Self {
        Self(Cell::new(std::ptr::from_ref(location).cast()))
    }

    #[inline]
    fn boxed(&self) -> Option<NonNull<WithId>> {
        let word = Some(self.0.get()).filter(|it| it.addr() & HAS_ID != 0)?;
        NonNull::new(word.map_addr(|it| it ^ HAS_ID).cast_mut().cast())
    }

    fn with_id(&self) -> Option<&WithId> {
        // SAFETY: `self` owns the box, and never lends it mutably.
        self.boxed().map(|it| unsafe { it.as_ref() })
    }

    pub(super) fn location(&self) -> &'static Location<'static> {
        match self.with_id() {
            Some(it) => it.location,
            // SAFETY: without the bit, the word is the reference that `new` was given.
            None => unsafe { &*self.0.get().cast() },
        }
    }

    pub(super) fn id(&self) -> Option<NonZeroU64> {
        self.with_id().map(|it| it.id.get())
    }

    pub(super) fn set_id(&self, id: NonZeroU64) {
        if let Some(it) = self.with_id() {
            return it.id.set(id);
        }
        let (location, id) = (self.location(), Cell::new(id));
        let boxed = Box::into_raw(Box::new(WithId { location, id }));
        self.0.set(boxed.map_addr(|it| it | HAS_ID).cast());
    }
}

impl Drop for Identity {
    #[inline]
    fn drop(&mut self) {
        if let Some(boxed) = self.boxed() {
            // SAFETY: `set_id` made the box, and nothing borrows from `self` any more.
            out_of_line(move || drop(unsafe { Box::from_raw(boxed.as_ptr()) }));
        }
    }
}
