//! A value whose watchers hear of a batch of changes once.

use std::cell::{Cell, RefCell, RefMut};
use std::fmt;
use std::rc::Rc;

use super::{Emitter, Events, ListenerId, Observer};

/// A value that calls its watchers, in a microtask, after it has changed.
///
/// However many changes come before that microtask, each watcher gets one call, with the latest
/// value. Clones share the value and the watchers.
///
/// ```
/// use microtick::Observable;
///
/// microtick::block_on(async {
///     let count = Observable::new(0);
///     count.watch(|count| assert_eq!(*count, 1000));
///     for _ in 0..1000 {
///         count.update(|count| *count += 1);
///     }
/// });
/// ```
///
/// # Panics
///
/// Changing the value panics if it has watchers and no event loop has been made to call them.
/// Reading or changing it panics inside its own [`update`](Self::update).
pub struct Observable<T> {
    current: Rc<Current<T>>,
    watchers: Emitter<()>,
    /// Tells the watchers.
    observer: Observer<()>,
}

struct Current<T> {
    /// A reader holds a clone of the `Rc` and no borrow, so it is free to change the value.
    value: RefCell<Rc<T>>,
    changes: Cell<u64>,
}

impl<T> Current<T> {
    #[track_caller]
    fn borrow(&self) -> RefMut<'_, Rc<T>> {
        let Ok(value) = self.value.try_borrow_mut() else {
            panic!(
                "an `Observable` was used inside its own `update`: use the `&mut` that the closure \
                 is given, or wait until it has returned"
            )
        };
        value
    }
}

impl<T: 'static> Observable<T> {
    /// A value with no watchers.
    #[track_caller]
    pub fn new(value: T) -> Self {
        let watchers = Emitter::new();
        let to_tell = watchers.clone();
        // Each watcher has its own context, and none depends on that of the code which made this.
        let _entered = microtick_common::AsyncContext::default().enter();
        Self {
            current: Rc::new(Current {
                value: RefCell::new(Rc::new(value)),
                changes: Cell::new(0),
            }),
            watchers,
            observer: Observer::new(move |_| to_tell.emit(())),
        }
    }

    /// A clone of the value.
    #[track_caller]
    pub fn get(&self) -> T
    where
        T: Clone,
    {
        self.with(T::clone)
    }

    /// Lends the value to `f`, which keeps seeing that value even if it sets another.
    #[track_caller]
    pub fn with<R>(&self, f: impl FnOnce(&T) -> R) -> R {
        let value = self.current.borrow().clone();
        f(&value)
    }

    /// Replaces the value. It counts as a change even if the two are equal.
    #[track_caller]
    pub fn set(&self, value: T) {
        let _replaced = std::mem::replace(&mut *self.begin_change(), Rc::new(value));
    }

    /// Lets `f` change the value in place. It is cloned first only if it is lent out just then, to
    /// a watcher or by [`with`](Self::with).
    #[track_caller]
    pub fn update<R>(&self, f: impl FnOnce(&mut T) -> R) -> R
    where
        T: Clone,
    {
        f(Rc::make_mut(&mut self.begin_change()))
    }

    #[track_caller]
    fn begin_change(&self) -> RefMut<'_, Rc<T>> {
        if self.watchers.listener_count() > 0 {
            self.observer.record(());
        }
        let value = self.current.borrow();
        self.current.changes.update(|changes| changes + 1);
        value
    }

    /// Calls `f` after each batch of changes from now on, in the order the watchers were added.
    ///
    /// If `f` changes the value, it is called again in a later microtask. Its panic is reported,
    /// and does not stop the other watchers.
    #[track_caller]
    pub fn watch(&self, f: impl FnMut(&T) + 'static) -> ListenerId {
        self.watchers.on(self.listener(f))
    }

    /// Removes a watcher, which is not called again. A stale id does nothing.
    pub fn unwatch(&self, id: ListenerId) {
        self.watchers.off(id);
    }

    /// A stream of the value after each batch of changes from now on.
    ///
    /// It keeps only the latest unread value, and ends when the last clone of `self` is dropped.
    #[track_caller]
    pub fn changes(&self) -> Events<T>
    where
        T: Clone,
    {
        Events::new(1, &self.watchers, |feed| {
            self.listener(move |value| feed.push(value.clone()))
        })
    }

    /// Calls `f` if the value has changed since it was last called, or else since now.
    fn listener<F: FnMut(&T) + 'static>(&self, f: F) -> impl Fn(&()) + use<T, F> {
        let current = self.current.clone();
        let seen = Cell::new(current.changes.get());
        // Only microtasks call it, and they never nest.
        let f = RefCell::new(f);
        move |()| {
            let changes = current.changes.get();
            if seen.replace(changes) != changes {
                let value = current.borrow().clone();
                f.borrow_mut()(&value);
            }
        }
    }
}

impl<T: Default + 'static> Default for Observable<T> {
    #[track_caller]
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> Clone for Observable<T> {
    fn clone(&self) -> Self {
        Self {
            current: self.current.clone(),
            watchers: self.watchers.clone(),
            observer: self.observer.clone(),
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for Observable<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = self.current.value.try_borrow().map(|value| value.clone());
        match value {
            Ok(value) => f.debug_tuple("Observable").field(&value).finish(),
            Err(_) => f.write_str("Observable(<being updated>)"),
        }
    }
}
