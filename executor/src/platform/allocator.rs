//! The memory of tasks that have ended, kept for the next ones of their size.
//!
//! The system's allocator would take two fifths of a spawn and its join.

#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ptr::NonNull;

use microtick_common::per_thread;

/// The most bytes that a loop keeps. A checker finds the use of a freed task only if it is really freed.
const LIMIT: usize = if cfg!(any(miri, address_sanitizer)) {
    0
} else {
    128 * 1024
};
/// Making a larger task costs much more than allocating it. A page would sooner have less code.
const LARGEST: usize = if cfg!(target_family = "wasm") {
    0
} else {
    1024
};
/// The alignment of most tasks.
const WORD: usize = align_of::<Link>();
const LIST_COUNT: usize = LARGEST / WORD + 1;

/// The first word of a block that is kept leads to the next of its size.
type Link = Option<NonNull<u8>>;

struct FreeLists {
    /// By size in words. Each block came from the global allocator, aligned to a word.
    heads: [Cell<Link>; LIST_COUNT],
    /// How many more bytes may be kept. With no loop it is 0, since nothing would free them.
    room: Cell<usize>,
}

per_thread! {
    static LISTS: FreeLists = FreeLists {
        heads: [const { Cell::new(None) }; LIST_COUNT],
        room: Cell::new(0),
    };
}

/// Which list takes blocks for a `T`, if any does.
const fn list_of<T>() -> Option<usize> {
    assert!(size_of::<T>() >= size_of::<Link>());
    if align_of::<T>() == WORD && size_of::<T>() / WORD < LIST_COUNT {
        Some(size_of::<T>() / WORD)
    } else {
        None
    }
}

/// Room for a `T`, not initialised.
#[inline]
pub(crate) fn allocate<T>() -> NonNull<T> {
    let layout = Layout::new::<T>();
    let kept = const { list_of::<T>() }.and_then(take);
    // SAFETY: `list_of` has asserted that the size is not 0.
    let block = kept.or_else(|| NonNull::new(unsafe { alloc::alloc(layout) }));
    block
        .unwrap_or_else(|| alloc::handle_alloc_error(layout))
        .cast()
}

#[inline]
fn take(words: usize) -> Link {
    LISTS.with(|lists| {
        let block = lists.heads[words].get()?;
        // SAFETY: the list owns the block, and `deallocate` wrote its link.
        lists.heads[words].set(unsafe { block.cast::<Link>().read() });
        lists.room.update(|room| room + words * WORD);
        Some(block)
    })
}

/// # Safety
///
/// `block` came from [`allocate`] for a `T`, and is not used again.
#[inline]
pub(crate) unsafe fn deallocate<T>(block: NonNull<T>) {
    LISTS.with(|lists| {
        let room = lists.room.get().checked_sub(size_of::<T>());
        match const { list_of::<T>() }.zip(room) {
            Some((words, room)) => {
                lists.room.set(room);
                let next = lists.heads[words].replace(Some(block.cast()));
                // SAFETY: the caller has given the block up. It has a link's alignment, and room for one.
                unsafe { block.cast::<Link>().write(next) };
            }
            // SAFETY: the block came from the global allocator, with this layout.
            None => unsafe { alloc::dealloc(block.as_ptr().cast(), Layout::new::<T>()) },
        }
    });
}

/// Has this thread keep blocks, until [`stop`].
pub(crate) fn start() {
    LISTS.with(|lists| lists.room.set(LIMIT));
}

pub(crate) fn stop() {
    shrink();
    LISTS.with(|lists| lists.room.set(0));
}

/// Frees every block that is kept.
pub(crate) fn shrink() {
    for words in (0..LIST_COUNT).skip(1) {
        while let Some(block) = take(words) {
            let layout = Layout::from_size_align(words * WORD, WORD).expect("it is small");
            // SAFETY: the block has left its list, and has the layout of all that are in that.
            unsafe { alloc::dealloc(block.as_ptr(), layout) };
        }
    }
}
