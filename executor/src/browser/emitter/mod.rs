//! Events and their listeners, as a DOM `EventTarget` has them.

mod delivery;
mod events;

use std::cell::{Cell, RefCell};
use std::fmt;
use std::panic::Location;
use std::rc::Rc;

use delivery::Delivery;
pub use events::Events;
use microtick_common::{AsyncContext, Membership, Serial};

use crate::support::{Callback, List};
use crate::work::{IterativeDrop, join_scope, require_loop, set_immediate};

/// Calls listeners with events of one type, such as a button's clicks.
///
/// Listeners are called in the order they were added. During a delivery they may add and remove
/// listeners, and emit: one that is added then does not get that event, and one that is removed is
/// not called again. A listener's panic is reported, and does not stop the others.
///
/// Clones share the listeners. A listener that owns a clone keeps them all alive, until it is
/// removed.
///
/// ```
/// use microtick::{Emitter, queue_microtask};
///
/// microtick::block_on(async {
///     let click = Emitter::new();
///     for name in ["first", "second"] {
///         click.on(move |(x, y): &(u32, u32)| {
///             println!("{name} listener, at {x}, {y}");
///             queue_microtask(move || println!("{name} microtask"));
///         });
///     }
///     let mut clicks = click.events();
///     click.post((3, 4)); // listener, microtask, listener, microtask
///     assert_eq!(clicks.recv().await, Some((3, 4)));
///     click.emit((5, 6)); // listener, listener, microtask, microtask
/// });
/// ```
pub struct Emitter<E>(Rc<Listeners<E>>);

type Listeners<E> = RefCell<List<Listener<E>>>;

struct Listener<E> {
    /// A call holds a clone, so a listener may remove itself.
    callback: Rc<dyn Fn(&E)>,
    location: &'static Location<'static>,
    context: AsyncContext,
    membership: Option<Membership>,
    is_once: bool,
}

/// Names a listener of an [`Emitter`], or a watcher of an [`Observable`](crate::Observable).
///
/// Dropping it removes nothing. Once the listener has gone, or with another emitter, it is harmless.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ListenerId(Serial);

impl<E: 'static> Emitter<E> {
    /// An emitter with no listeners.
    pub fn new() -> Self {
        Self(Rc::default())
    }

    /// Calls `f` with each event from now on.
    ///
    /// It is `Fn` because a listener that emits is called again before it has returned.
    #[track_caller]
    pub fn on(&self, f: impl Fn(&E) + 'static) -> ListenerId {
        self.add(f, false)
    }

    /// Calls `f` with the next event only. It is removed just before that call.
    #[track_caller]
    pub fn once(&self, f: impl FnOnce(&E) + 'static) -> ListenerId {
        let f = Cell::new(Some(f));
        self.add(move |event| f.take().map_or((), |f| f(event)), true)
    }

    #[track_caller]
    fn add(&self, f: impl Fn(&E) + 'static, is_once: bool) -> ListenerId {
        let location = Location::caller();
        let f = IterativeDrop::new(location, f);
        let place = self.0.borrow_mut().push(Listener {
            callback: Rc::new(move |event| f.get()(event)),
            location,
            context: AsyncContext::current(),
            membership: None,
            is_once,
        });
        let listeners = Rc::downgrade(&self.0);
        let membership = join_scope(move || {
            let it = listeners.upgrade()?.borrow_mut().remove(place)?;
            Some(Callback::holding(it.location, it.context, it.callback))
        });
        if let Some(listener) = self.0.borrow_mut().get_mut(place) {
            listener.membership = membership;
        }
        ListenerId(place)
    }

    /// Removes a listener.
    pub fn off(&self, id: ListenerId) {
        let _dropped_outside_the_borrow = self.0.borrow_mut().remove(id.0);
    }

    /// Removes every listener, and ends every stream.
    pub fn clear(&self) {
        self.0.take();
    }

    /// How many listeners there are. Each stream counts as one.
    pub fn listener_count(&self) -> usize {
        self.0.borrow().len()
    }

    /// Calls the listeners now, with no checkpoint between them, as `dispatchEvent` does.
    ///
    /// It needs no event loop.
    pub fn emit(&self, event: E) {
        Delivery::begin(self.clone(), event).run_at_once();
    }

    /// Delivers `event` in a macrotask, with a checkpoint after each listener, as a browser does a
    /// real click.
    ///
    /// It goes to the listeners that there are when that macrotask starts, and no other macrotask
    /// comes between them.
    ///
    /// # Panics
    ///
    /// If this thread has no event loop.
    #[track_caller]
    pub fn post(&self, event: E) {
        require_loop("`Emitter::post`");
        let emitter = self.clone();
        // The event has happened, even if the scope that posts it ends first.
        let _entered = AsyncContext::current().outside_scope().enter();
        set_immediate(|| Delivery::begin(emitter, event).run_in_turns());
    }

    /// A stream of every event from now on.
    ///
    /// It loses none, so it grows while it is not read. For one that may be left unread, use
    /// [`latest_events`](Self::latest_events).
    #[track_caller]
    pub fn events(&self) -> Events<E>
    where
        E: Clone,
    {
        self.latest_events(usize::MAX)
    }

    /// As [`events`](Self::events), but past `limit` unread events, each drops the oldest.
    ///
    /// # Panics
    ///
    /// If `limit` is zero.
    #[track_caller]
    pub fn latest_events(&self, limit: usize) -> Events<E>
    where
        E: Clone,
    {
        assert!(
            limit > 0,
            "`latest_events(0)` would drop every event: give it a limit of at least 1"
        );
        Events::new(limit, self, |feed| move |event| feed.push(event.clone()))
    }
}

impl<E: 'static> Default for Emitter<E> {
    fn default() -> Self {
        Self::new()
    }
}

impl<E> Clone for Emitter<E> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<E> fmt::Debug for Emitter<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let listeners = self.0.borrow().len();
        f.debug_struct("Emitter")
            .field("listeners", &listeners)
            .finish()
    }
}
