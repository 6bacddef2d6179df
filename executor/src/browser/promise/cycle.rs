//! Finding promises that wait for each other.
//!
//! Only an adoption can close a cycle, since every other edge leads to a promise that is new.

use std::collections::HashSet;
use std::rc::{Rc, Weak};

/// A promise of any type.
pub(super) trait Vertex {
    /// The promises that it waits for. One that has settled waits for none.
    fn sources(&self) -> Vec<Edge>;
    /// The promises that wait for it.
    fn dependents(&self) -> Vec<Edge>;
}

pub(super) type Edge = Weak<dyn Vertex>;

/// Whether `from` waits for `to`, however indirectly.
///
/// It searches from both ends and gives up when either runs out, so a long queue of promises on one
/// side costs nothing.
pub(super) fn waits_for(from: Edge, to: Edge) -> bool {
    let mut up = Search::new(from.clone(), to.clone(), |vertex| vertex.sources());
    let mut down = Search::new(to, from, |vertex| vertex.dependents());
    loop {
        let search = if up.work <= down.work {
            &mut up
        } else {
            &mut down
        };
        if let Some(is_found) = search.step() {
            return is_found;
        }
    }
}

/// Whether a chain with no fork leads from `from` to `to`, so that only `to` could settle it.
pub(super) fn waits_only_for(from: Edge, to: &Edge) -> bool {
    let (mut edge, mut seen) = (from, HashSet::new());
    while !edge.ptr_eq(to) {
        match edge.upgrade().map(|vertex| vertex.sources()).as_deref() {
            Some([source]) if seen.insert(address(&edge)) => edge = source.clone(),
            _ => return false,
        }
    }
    true
}

fn address(edge: &Edge) -> *const () {
    edge.as_ptr().cast()
}

struct Search {
    pending: Vec<Edge>,
    seen: HashSet<*const ()>,
    goal: Edge,
    neighbours: fn(Rc<dyn Vertex>) -> Vec<Edge>,
    work: usize,
}

impl Search {
    fn new(start: Edge, goal: Edge, neighbours: fn(Rc<dyn Vertex>) -> Vec<Edge>) -> Self {
        Self {
            pending: vec![start],
            seen: HashSet::new(),
            goal,
            neighbours,
            work: 0,
        }
    }

    /// Visits one promise, and gives the answer once it is known.
    fn step(&mut self) -> Option<bool> {
        let Some(edge) = self.pending.pop() else {
            return Some(false);
        };
        if edge.ptr_eq(&self.goal) {
            return Some(true);
        }
        let vertex = edge.upgrade().filter(|_| self.seen.insert(address(&edge)));
        let neighbours = vertex.map_or_else(Vec::new, self.neighbours);
        self.work += 1 + neighbours.len();
        self.pending.extend(neighbours);
        None
    }
}
