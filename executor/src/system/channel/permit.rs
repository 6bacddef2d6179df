//! Room that is kept for one message.

use std::{fmt, mem};

use super::room::pass_room_on;
use super::sender::deliver;
use super::shared::Shared;
use super::{SendError, Sender};

/// Room for one message, from [`Sender::reserve`] or [`Sender::try_reserve`]. Dropping it passes the
/// room on.
#[must_use = "dropping it gives the room up"]
pub struct Permit<'a, T> {
    /// The channel in which room has been taken.
    pub(super) shared: &'a Shared<T>,
}

impl<T> Permit<'_, T> {
    /// Sends `value` at once.
    ///
    /// # Errors
    ///
    /// Hands `value` back if the receiver has been closed or dropped meanwhile.
    pub fn send(self, value: T) -> Result<(), SendError<T>> {
        let state = self.shared.lock();
        mem::forget(self);
        deliver(state, value)
    }
}

impl<T> Drop for Permit<'_, T> {
    fn drop(&mut self) {
        pass_room_on(self.shared.lock());
    }
}

impl<T> fmt::Debug for Permit<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Permit").finish_non_exhaustive()
    }
}

/// A [`Permit`] that owns its sender, and so can move to another task or thread.
///
/// It comes from [`Sender::reserve_owned`] or [`Sender::try_reserve_owned`], and keeps the channel
/// open as a sender does. Dropping it passes the room on.
#[must_use = "dropping it gives the room up"]
pub struct OwnedPermit<T> {
    /// `None` once the room has been used or given up.
    pub(super) sender: Option<Sender<T>>,
}

impl<T> OwnedPermit<T> {
    /// Sends `value` at once, and gives the sender back.
    ///
    /// # Errors
    ///
    /// Hands `value` back if the receiver has been closed or dropped meanwhile.
    pub fn send(self, value: T) -> Result<Sender<T>, SendError<T>> {
        let sender = self.into_sender();
        deliver(sender.shared.lock(), value)?;
        Ok(sender)
    }

    /// Passes the room on, and gives the sender back.
    pub fn release(self) -> Sender<T> {
        let sender = self.into_sender();
        pass_room_on(sender.shared.lock());
        sender
    }

    fn into_sender(mut self) -> Sender<T> {
        self.sender.take().expect("only this takes it")
    }
}

impl<T> Drop for OwnedPermit<T> {
    fn drop(&mut self) {
        if let Some(sender) = &self.sender {
            pass_room_on(sender.shared.lock());
        }
    }
}

impl<T> fmt::Debug for OwnedPermit<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OwnedPermit").finish_non_exhaustive()
    }
}
