//! A listener in the form of a stream.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use futures_core::{FusedStream, Stream};
use microtick_common::AsyncContext;

use super::Emitter;

/// How much room an emptied queue keeps, so that a burst does not hold its memory for good.
const SPARE_CAPACITY: usize = 32;

/// A stream from [`Emitter::events`], [`Emitter::latest_events`] or
/// [`Observable::changes`](crate::Observable::changes).
///
/// It listens from when it is made until it is dropped. Once its source has gone, it gives what is
/// unread and then ends.
#[must_use = "dropping the stream stops it listening"]
pub struct Events<E> {
    unread: Rc<Unread<E>>,
    stop_listening: Box<dyn Fn()>,
    /// It has given `None`.
    has_ended: bool,
}

struct Unread<E> {
    events: RefCell<VecDeque<E>>,
    limit: usize,
    reader: Cell<Option<Waker>>,
    is_closed: Cell<bool>,
}

/// The listener's end. Dropping it ends the stream.
pub(crate) struct Feed<E>(Rc<Unread<E>>);

impl<E> Feed<E> {
    pub(crate) fn push(&self, event: E) {
        let mut events = self.0.events.borrow_mut();
        let _oldest = (events.len() == self.0.limit).then(|| events.pop_front());
        events.push_back(event);
        drop(events);
        self.wake_reader();
    }

    fn wake_reader(&self) {
        if let Some(reader) = self.0.reader.take() {
            reader.wake();
        }
    }
}

impl<E> Drop for Feed<E> {
    fn drop(&mut self) {
        self.0.is_closed.set(true);
        self.wake_reader();
    }
}

impl<E> Events<E> {
    /// Adds the listener that `listener` makes to `source`.
    #[track_caller]
    pub(crate) fn new<S: 'static, L: Fn(&S) + 'static>(
        limit: usize,
        source: &Emitter<S>,
        listener: impl FnOnce(Feed<E>) -> L,
    ) -> Self {
        let unread = Rc::new(Unread {
            events: RefCell::default(),
            limit,
            reader: Cell::new(None),
            is_closed: Cell::new(false),
        });
        // A stream is its holder's to drop, as a future is.
        let _entered = AsyncContext::current().outside_scope().enter();
        let id = source.on(listener(Feed(unread.clone())));
        let source = Rc::downgrade(&source.0);
        let stop_listening = move || {
            if let Some(listeners) = source.upgrade() {
                Emitter(listeners).off(id);
            }
        };
        Self {
            unread,
            stop_listening: Box::new(stop_listening),
            has_ended: false,
        }
    }

    /// The next event, or `None` at the end. Dropping the future loses no event.
    pub async fn recv(&mut self) -> Option<E> {
        poll_fn(|cx| Pin::new(&mut *self).poll_next(cx)).await
    }
}

impl<E> Stream for Events<E> {
    type Item = E;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<E>> {
        let mut events = self.unread.events.borrow_mut();
        let event = events.pop_front();
        if events.is_empty() {
            events.shrink_to(SPARE_CAPACITY);
        }
        drop(events);
        if event.is_some() || self.unread.is_closed.get() {
            self.has_ended = event.is_none();
            return Poll::Ready(event);
        }
        self.unread.reader.set(Some(cx.waker().clone()));
        Poll::Pending
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let unread = self.unread.events.borrow().len();
        (unread, self.unread.is_closed.get().then_some(unread))
    }
}

impl<E> FusedStream for Events<E> {
    fn is_terminated(&self) -> bool {
        self.has_ended
    }
}

impl<E> Drop for Events<E> {
    fn drop(&mut self) {
        self.unread.reader.take();
        (self.stop_listening)();
    }
}

impl<E> fmt::Debug for Events<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events")
            .field("unread", &self.size_hint().0)
            .field("is_closed", &self.unread.is_closed.get())
            .finish()
    }
}
