//! Cancel scopes: what was started in each, and has not ended.
//!
//! Work joins a scope as it is made and leaves as it ends. So cancelling looks at nothing else, and a
//! scope that lasts keeps nothing of what is over.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use crate::{DynMap, Serial};

/// What a scope has to cancel.
pub enum Work {
    /// The task with this index.
    Task(u32),
    /// Takes a callback from where it waits.
    Callback(Box<dyn FnOnce()>),
}

enum Member {
    Work(Work),
    Scope(Rc<Scope>),
}

/// The state of one `cancel_scope`. Its owner has to cancel it in the end.
pub struct Scope {
    /// In the order of joining.
    members: RefCell<Box<dyn DynMap<Serial, Member>>>,
    /// Set for the scopes inside it too, so that asking takes no walk outwards.
    is_cancelled: Cell<bool>,
    /// Given up when it is cancelled, so that dropping scopes never recurses.
    place_in_outer: Cell<Option<Membership>>,
}

impl Scope {
    /// A scope that is cancelled when `outer` is.
    pub fn inside(outer: Option<&Rc<Self>>) -> Rc<Self> {
        let scope = Rc::new(Self {
            members: RefCell::new(Box::new(BTreeMap::new())),
            is_cancelled: Cell::new(false),
            place_in_outer: Cell::new(None),
        });
        match outer {
            Some(outer) if outer.is_cancelled() => scope.is_cancelled.set(true),
            Some(outer) => {
                let place = outer.insert(Member::Scope(scope.clone()));
                scope.place_in_outer.set(Some(place));
            }
            None => {}
        }
        scope
    }

    /// Whether it, or a scope round it, has been cancelled.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.get()
    }

    /// Has [`cancel`](Self::cancel) give `work`, unless the result is dropped first.
    ///
    /// # Errors
    ///
    /// Hands `work` back if the scope has been cancelled already.
    pub fn join(self: &Rc<Self>, work: Work) -> Result<Membership, Work> {
        if self.is_cancelled() {
            return Err(work);
        }
        Ok(self.insert(Member::Work(work)))
    }

    fn insert(self: &Rc<Self>, member: Member) -> Membership {
        let place = Serial::next();
        self.members.borrow_mut().insert(place, member);
        Membership(self.clone(), place)
    }

    /// Cancels it and the scopes inside it, and gives their work in the order in which that was made.
    pub fn cancel(self: &Rc<Self>) -> impl Iterator<Item = Work> + use<> {
        let (mut next, mut inner, mut all) = (Some(self.clone()), Vec::new(), Vec::new());
        while let Some(scope) = next {
            scope.is_cancelled.set(true);
            scope.place_in_outer.take();
            let members = scope.members.borrow_mut().take();
            for (place, member) in members {
                match member {
                    Member::Work(work) => all.push((place, work)),
                    Member::Scope(scope) => inner.push(scope),
                }
            }
            next = inner.pop();
        }
        all.sort_by_key(|&(place, _)| place);
        all.into_iter().map(|(_, work)| work)
    }
}

/// Work's place in its scope. Dropping it gives that up, and runs no code of the user's.
#[must_use]
pub struct Membership(Rc<Scope>, Serial);

impl Drop for Membership {
    fn drop(&mut self) {
        let _dropped_outside_the_borrow = self.0.members.borrow_mut().remove(&self.1);
    }
}

impl fmt::Debug for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Work").finish_non_exhaustive()
    }
}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}

impl fmt::Debug for Membership {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Membership").finish_non_exhaustive()
    }
}
