//! `Send`, `Sync` and `Unpin` are part of the API, so they are pinned here, at compile time.

use std::cell::Cell;
use std::error::Error;
use std::fmt::Debug;
use std::marker::PhantomPinned;
use std::rc::Rc;

use futures::io::{AsyncBufRead, AsyncSeek, AsyncWrite, Cursor};
use futures::stream::FusedStream;
use microtick::channel::*;
use microtick::{Cooperative, YieldIfBusy};
use static_assertions::{assert_impl_all, assert_not_impl_any};

/// `Send`, and nothing else.
struct Message(Cell<()>, PhantomPinned);

assert_impl_all!(Sender<Message>: Clone, Debug, Send, Sync, Unpin);
assert_impl_all!(Receiver<Message>: Debug, FusedStream, Send, Sync, Unpin);
assert_impl_all!(Permit<'static, Message>: Debug, Send, Sync, Unpin);
assert_impl_all!(OwnedPermit<Message>: Debug, Send, Sync, Unpin);
assert_not_impl_any!(OwnedPermit<Rc<()>>: Send, Sync);
assert_impl_all!(OneshotSender<Message>: Debug, Send, Sync, Unpin);
assert_impl_all!(OneshotReceiver<Message>: Debug, Send, Sync, Unpin);
assert_not_impl_any!(OneshotSender<Rc<()>>: Send, Sync);
assert_not_impl_any!(OneshotReceiver<Rc<()>>: Send, Sync);
assert_not_impl_any!(Sender<Rc<()>>: Send, Sync);
assert_not_impl_any!(Receiver<Rc<()>>: Send, Sync);
assert_not_impl_any!(Permit<'static, Rc<()>>: Send, Sync);

assert_impl_all!(SendError<Message>: Error, Send);
assert_impl_all!(TrySendError<Message>: Error, Send);
assert_impl_all!(TryRecvError: Copy, Error, Send, Sync);
assert_impl_all!(RecvError: Copy, Error, Send, Sync);

assert_impl_all!(YieldIfBusy: Debug, Send, Sync, Unpin);
assert_impl_all!(Cooperative<Cursor<Vec<u8>>>: AsyncBufRead, AsyncSeek, AsyncWrite, Debug, Send, Sync, Unpin);
assert_not_impl_any!(Cooperative<PhantomPinned>: Unpin);

const _FUTURES_ARE_SEND: fn(Sender<Message>, Receiver<Message>) = |sender, mut receiver| {
    fn is_send(_: impl Future + Send) {}
    is_send(sender.send(Message(Cell::new(()), PhantomPinned)));
    is_send(sender.reserve());
    is_send(sender.clone().reserve_owned());
    is_send(receiver.recv_many(&mut Vec::new(), 1));
    is_send(sender.closed());
    is_send(receiver.recv());
    is_send(oneshot::<Message>().0.closed());
    is_send(microtick::Handle::current().post_async(|| {}));
};
