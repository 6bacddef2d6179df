//! Small structures that know nothing of the loop. The slab is in `microtick-common`.

mod list;
pub(crate) mod oneshot;
pub(crate) mod trampoline;

pub(crate) use list::List;
