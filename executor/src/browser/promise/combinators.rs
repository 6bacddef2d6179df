//! One promise from many: `all`, `race`, `any` and `all_settled`.

use std::cell::RefCell;
use std::ops::ControlFlow::{self, Break, Continue};
use std::rc::{Rc, Weak};

use microtick_common::Serial;

use super::Promise;
use super::node::{Node, Settler};

impl<T: Clone + 'static, E: Clone + 'static> Promise<T, E> {
    /// Resolves with every value, in the order given, or rejects with the first error to come.
    ///
    /// With no promises it is resolved already.
    #[track_caller]
    pub fn all(promises: impl IntoIterator<Item = Self>) -> Promise<Vec<T>, E> {
        let sort = |outcome: Result<T, E>| outcome.map_or_else(|error| Break(Err(error)), Continue);
        gather(promises, sort, |values| Some(Ok(values)))
    }

    /// Settles as the first of `promises` to settle does.
    ///
    /// The others keep nothing of the race, so one long-lived promise can be in any number of them.
    /// With no promises it can never settle.
    #[track_caller]
    pub fn race(promises: impl IntoIterator<Item = Self>) -> Self {
        gather(promises, Break, |_: Vec<()>| None)
    }

    /// Resolves with the first value to come, or rejects with every error, in the order given.
    ///
    /// With no promises it is rejected already.
    #[track_caller]
    pub fn any(promises: impl IntoIterator<Item = Self>) -> Promise<T, Vec<E>> {
        let sort = |outcome: Result<T, E>| outcome.map_or_else(Continue, |value| Break(Ok(value)));
        gather(promises, sort, |errors| Some(Err(errors)))
    }

    /// Resolves with every outcome, in the order given. It never rejects.
    ///
    /// With no promises it is resolved already.
    #[track_caller]
    pub fn all_settled(promises: impl IntoIterator<Item = Self>) -> Promise<Vec<Result<T, E>>, E> {
        gather(promises, Continue, |outcomes| Some(Ok(outcomes)))
    }
}

/// Says whether an input's outcome decides the combined one, or is a part to keep.
type Sort<T, E, Part, U, G> = fn(Result<T, E>) -> ControlFlow<Result<U, G>, Part>;

/// Owned by the inputs' handlers, and empty once the combined promise has settled.
type Undecided<T, E, Part, U, G> = RefCell<Option<Gathering<T, E, Part, U, G>>>;

/// A combined promise, and what its inputs have given so far.
struct Gathering<T, E, Part, U, G> {
    settler: Settler<U, G>,
    parts: Vec<Option<Part>>,
    missing: usize,
    /// The handlers that had to wait.
    waiting: Vec<(Weak<Node<T, E>>, Serial)>,
    /// Makes the outcome from all the parts.
    assemble: fn(Vec<Part>) -> Option<Result<U, G>>,
}

impl<T, E, Part, U: 'static, G: 'static> Gathering<T, E, Part, U, G> {
    fn complete(self) {
        if let Some(outcome) = (self.assemble)(self.parts.into_iter().flatten().collect()) {
            self.settler.settle(outcome);
        }
    }

    /// The handlers that are withdrawn would have done nothing, so no order changes.
    fn decide(self, outcome: Result<U, G>) {
        self.settler.settle(outcome);
        for (input, place) in self.waiting {
            input.upgrade().inspect(|input| input.withdraw(place));
        }
    }
}

#[track_caller]
fn gather<T: Clone + 'static, E: Clone + 'static, Part: 'static, U: 'static, G: 'static>(
    promises: impl IntoIterator<Item = Promise<T, E>>,
    sort: Sort<T, E, Part, U, G>,
    assemble: fn(Vec<Part>) -> Option<Result<U, G>>,
) -> Promise<U, G> {
    let inputs: Vec<_> = promises.into_iter().collect();
    let (combined, settler) = Promise::pending();
    let gathering = Gathering {
        settler,
        parts: inputs.iter().map(|_| None).collect(),
        missing: inputs.len(),
        waiting: Vec::new(),
        assemble,
    };
    if inputs.is_empty() {
        gathering.complete();
        return combined;
    }
    let sources = inputs.iter().map(|input| input.0.edge());
    combined.0.sources.replace(sources.collect());
    let shared = Rc::new(RefCell::new(Some(gathering)));
    for (index, Promise(input)) in inputs.into_iter().enumerate() {
        let gathering = shared.clone();
        let place = input.react(combined.0.edge(), move |outcome| {
            receive(&gathering, index, sort(outcome))
        });
        if let (Some(place), Some(gathering)) = (place, &mut *shared.borrow_mut()) {
            gathering.waiting.push((Rc::downgrade(&input), place));
        }
    }
    combined
}

fn receive<T, E, Part, U: 'static, G: 'static>(
    shared: &Undecided<T, E, Part, U, G>,
    index: usize,
    sorted: ControlFlow<Result<U, G>, Part>,
) {
    let Some(mut gathering) = shared.take() else {
        return;
    };
    match sorted {
        Break(outcome) => gathering.decide(outcome),
        Continue(part) => {
            gathering.parts[index] = Some(part);
            gathering.missing -= 1;
            match gathering.missing {
                0 => gathering.complete(),
                _ => *shared.borrow_mut() = Some(gathering),
            }
        }
    }
}
