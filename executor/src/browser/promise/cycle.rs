//! Finding promises that wait for each other.
//!
//! Only an adoption can close a cycle, since every other edge leads to a promise that is new.

use std::collections::HashSet;
use std::iter;
use std::rc::Weak;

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
    let up = reachable(from.clone(), |vertex| vertex.sources());
    let down = reachable(to.clone(), |vertex| vertex.dependents());
    iter::zip(up, down).any(|(up, down)| up.ptr_eq(&to) || down.ptr_eq(&from))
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

/// `start`, and the end of each edge that can be reached from it.
///
/// It gives all the neighbours of one promise before it lists those of the next, so the work that it
/// has done is in step with what it has given.
fn reachable(start: Edge, neighbours: fn(&dyn Vertex) -> Vec<Edge>) -> impl Iterator<Item = Edge> {
    let (mut found, mut unvisited, mut seen) = (vec![start], Vec::new(), HashSet::new());
    iter::from_fn(move || {
        while found.is_empty() {
            let edge: Edge = unvisited.pop()?;
            if let Some(vertex) = edge.upgrade().filter(|_| seen.insert(address(&edge))) {
                found = neighbours(&*vertex);
            }
        }
        found.pop().inspect(|edge| unvisited.push(edge.clone()))
    })
}
