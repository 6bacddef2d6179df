//! State for each thread, where std keeps thread-locals under the system's keys.
//!
//! There std frees every thread-local as its thread ends, even one with no destructor, and in no
//! useful order. A loop or a socket in one of the user's would then find its state gone. So each
//! value has two keys, and the destructor of one passes it to the other.

use std::cell::OnceCell;
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::thread::LocalKey;

pub use crate::__per_keyed_thread as per_thread;

/// The system goes through the keys in rounds, at least four, and a value moves at most twice in
/// one. So it outlasts the thread's other thread-locals and those that their destructors make, and
/// is freed in the third round.
const MOVES: u8 = 4;

/// A value for each thread, which outlasts the thread's other thread-locals.
#[derive(Debug)]
pub struct PerThread<T: 'static> {
    /// The value is under one of these.
    pub keys: [&'static LocalKey<Slot<T>>; 2],
    /// A newer Rust may give the target native thread-locals, which are destroyed only once. The
    /// value then ends up here, and its allocation is leaked.
    pub last: &'static LocalKey<ManuallyDrop<OnceCell<Rc<T>>>>,
    /// Makes a thread's value.
    pub new: fn() -> T,
}

impl<T> PerThread<T> {
    /// Lends this thread's value.
    pub fn with<R>(&'static self, f: impl FnOnce(&T) -> R) -> R {
        let find = |key: &&'static LocalKey<Slot<T>>| key.try_with(Slot::value).ok()?;
        let value = self
            .keys
            .iter()
            .find_map(find)
            .unwrap_or_else(|| self.put(Rc::new((self.new)()), 0, MOVES));
        f(&value)
    }

    /// Returns the thread's value, which is `value` unless `last` has one.
    fn put(&'static self, value: Rc<T>, key: usize, moves_left: u8) -> Rc<T> {
        let occupant = || Occupant {
            value: value.clone(),
            owner: self,
            key,
            moves_left,
        };
        match self.keys[key].try_with(|slot| _ = slot.0.set(occupant())) {
            Ok(()) => value,
            Err(_) => self.last.with(|last| last.get_or_init(|| value).clone()),
        }
    }
}

/// What is under one key.
#[derive(Debug)]
pub struct Slot<T: 'static>(OnceCell<Occupant<T>>);

#[derive(Debug)]
struct Occupant<T: 'static> {
    value: Rc<T>,
    owner: &'static PerThread<T>,
    /// Which of the owner's keys it is under.
    key: usize,
    moves_left: u8,
}

impl<T> Slot<T> {
    /// One that holds nothing.
    pub const fn vacant() -> Self {
        Self(OnceCell::new())
    }

    fn value(&self) -> Option<Rc<T>> {
        Some(self.0.get()?.value.clone())
    }
}

impl<T> Drop for Slot<T> {
    fn drop(&mut self) {
        if let Some(occupant) = self.0.take()
            && let Some(moves_left) = occupant.moves_left.checked_sub(1)
        {
            occupant
                .owner
                .put(occupant.value, 1 - occupant.key, moves_left);
        }
    }
}

/// Declares a [`PerThread`].
#[doc(hidden)]
#[macro_export]
macro_rules! __per_keyed_thread {
    (static $name:ident: $type:ty = $value:expr;) => {
        static $name: $crate::keyed::PerThread<$type> = {
            std::thread_local! {
                static FIRST: $crate::keyed::Slot<$type> = const { $crate::keyed::Slot::vacant() };
                static SECOND: $crate::keyed::Slot<$type> = const { $crate::keyed::Slot::vacant() };
                static LAST: std::mem::ManuallyDrop<std::cell::OnceCell<std::rc::Rc<$type>>> =
                    const { std::mem::ManuallyDrop::new(std::cell::OnceCell::new()) };
            }
            $crate::keyed::PerThread {
                keys: [&FIRST, &SECOND],
                last: &LAST,
                new: || $value,
            }
        };
    };
}
