//! A task's one allocation, which holds its future and later its outcome.
//!
//! ```text
//!        claim_future         end                  take_outcome, drop_outcome
//! Future <-----------> Busy --+--> Returned  --+-----------------------------> Empty
//!        poll                 +--> Panicked  --+
//!                             |       | take_panic
//!                             |       v        |
//!                             +--> Cancelled --+
//! ```
//!
//! Its soundness rests on three things, which only this file can touch:
//!
//! - **The count.** Each [`TaskRef`] is counted, and the cell is freed when the last has gone and
//!   the task has ended. None is `Send` or `Sync`, so one thread does everything to a cell.
//! - **The stage** says which field of `contents` is initialised. Whoever uses `contents` first
//!   moves the stage on, which keeps out any user code that runs meanwhile.
//! - **The vtable** is made together with the cell, for that cell's types. Only [`scoped`] replaces it.

#![allow(unsafe_code)]

use std::cell::{Cell, UnsafeCell};
use std::future::Pending;
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop};
use std::num::NonZeroU64;
use std::panic::Location;
use std::pin::Pin;
use std::ptr::NonNull;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use super::identity::Identity;
use super::{Joiner, TaskKey};
use crate::platform::{Payload, allocator, catch};
use crate::report::{Origin, Reporter, TaskInfo, next_id};
use crate::support::out_of_line;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Future,
    Busy,
    Returned,
    Panicked,
    Cancelled,
    Empty,
}

/// Four words on a 64-bit target. One more would take an idle task from 64 bytes to 80.
struct Header {
    vtable: Cell<&'static Vtable>,
    identity: Identity,
    joiner: Cell<TaskKey>,
    index: Cell<u32>,
    /// One each for the table, the join handle and any recorder, and a few for the loop itself.
    references: Cell<u16>,
    stage: Cell<Stage>,
    is_aborted: Cell<bool>,
}

#[repr(C)]
struct TaskCell<F: Future, const NAMES: usize> {
    header: Header,
    /// One or none, so that only a named task pays for a name.
    name: [Arc<str>; NAMES],
    contents: UnsafeCell<Contents<F>>,
}

/// What [`scoped`] leaves of a task that has not ended. Its future and output take no room, so any
/// cell with no name, as those of `scoped` are, is also valid as one of these.
type Abandoned = TaskCell<Pending<()>, 0>;

#[repr(C)]
union Contents<F: Future> {
    future: ManuallyDrop<F>,
    output: ManuallyDrop<F::Output>,
    panic: ManuallyDrop<Box<Payload>>,
}

/// Each function takes the header of a cell of its own types.
struct Vtable {
    /// The stage must have just moved from `Future` to `Busy`.
    poll: unsafe fn(NonNull<Header>, ManuallyDrop<Waker>) -> Poll<Uncollected>,
    /// As `poll`.
    cancel: unsafe fn(NonNull<Header>) -> Uncollected,
    /// The stage must have just moved on from `Returned`.
    drop_output: unsafe fn(NonNull<Header>) -> Uncollected,
    info: unsafe fn(NonNull<Header>) -> TaskInfo,
    free: unsafe fn(NonNull<Header>),
    contents_offset: usize,
}

/// A panic that no join handle will get. It is boxed again so that it takes one word of the cell.
pub(crate) type Uncollected = Option<Box<Payload>>;

/// A counted reference to a task of any type.
pub(crate) struct TaskRef(NonNull<Header>);

/// The sole right to use a task's future. It is not counted: a `Busy` task has not ended, so its
/// cell is not freed.
#[must_use]
pub(crate) struct Claim(NonNull<Header>);

/// The reference through which a task's outcome is taken.
pub(crate) struct OutcomeRef<T> {
    task: TaskRef,
    output: PhantomData<fn(T) -> T>,
}

/// How a task ended.
pub(crate) enum Outcome<T> {
    Returned(T),
    Panicked(Payload),
    Cancelled,
}

#[inline]
pub(crate) fn new<F: Future + 'static, const NAMES: usize>(
    future: F,
    location: &'static Location<'static>,
    name: [Arc<str>; NAMES],
) -> OutcomeRef<F::Output> {
    // SAFETY: the future is written before the reference gets out, and `F: 'static` borrows nothing
    // that the cell could outlive.
    unsafe {
        let (outcome, place) = allocate::<F, NAMES>(location, name);
        place.write(future);
        outcome
    }
}

/// Makes a task of a future that may borrow, and lends it to `f`.
///
/// `f` should end the task. What it leaves in the cell is leaked.
pub(crate) fn scoped<F: Future, R>(
    future: F,
    location: &'static Location<'static>,
    f: impl FnOnce(&OutcomeRef<F::Output>) -> R,
) -> R {
    struct Scope<T>(OutcomeRef<T>);
    impl<T> Drop for Scope<T> {
        fn drop(&mut self) {
            let header = self.0.task.header();
            if !self.0.task.has_ended() {
                // A pinned future that is never dropped keeps its memory.
                header.references.update(|count| count + 1);
                // A claim may outlive the scope, and must then find a future that borrows nothing.
                header.vtable.set(&Abandoned::VTABLE);
            }
            header.stage.set(Stage::Empty);
        }
    }
    // SAFETY: the future is written before the reference gets out. However `f` ends, `Scope` then
    // empties the cell and disarms any claim, so nothing borrowed is used after this returns. Any
    // poll is made inside `f`, so none is under way then.
    let scope = unsafe {
        let (outcome, place) = allocate::<F, 0>(location, []);
        place.write(future);
        Scope(outcome)
    };
    f(&scope.0)
}

/// Makes a cell, and gives the place for its future.
///
/// In a debug build each call that takes a future by value takes its size from the stack. So this
/// does not, and the public functions call [`new`] and [`scoped`] directly.
///
/// # Safety
///
/// The caller writes the future before it uses the reference. If `F` borrows, the caller also
/// empties the cell before that borrow ends.
#[inline]
unsafe fn allocate<F: Future, const NAMES: usize>(
    location: &'static Location<'static>,
    name: [Arc<str>; NAMES],
) -> (OutcomeRef<F::Output>, *mut F) {
    let header = Header {
        vtable: Cell::new(&TaskCell::<F, NAMES>::VTABLE),
        identity: Identity::new(location),
        joiner: Cell::new(Joiner::Absent.to_key()),
        index: Cell::new(0),
        references: Cell::new(1),
        stage: Cell::new(Stage::Future),
        is_aborted: Cell::new(false),
    };
    let cell = allocator::allocate::<TaskCell<F, NAMES>>();
    // SAFETY: the allocation is new and has this type's layout, and no reference into it is made.
    let place = unsafe {
        (&raw mut (*cell.as_ptr()).header).write(header);
        (&raw mut (*cell.as_ptr()).name).write(name);
        (&raw mut (*cell.as_ptr()).contents).cast()
    };
    let outcome = OutcomeRef {
        task: TaskRef(cell.cast()),
        output: PhantomData,
    };
    (outcome, place)
}

impl<F: Future, const NAMES: usize> TaskCell<F, NAMES> {
    const VTABLE: Vtable = Vtable {
        poll: Self::poll,
        cancel: Self::cancel,
        drop_output: Self::drop_output,
        info: Self::info,
        free: Self::free,
        contents_offset: mem::offset_of!(Self, contents),
    };

    /// # Safety
    ///
    /// `header` is that of a `Self`, and a reference or claim is held for `'a`.
    #[inline]
    unsafe fn of<'a>(header: NonNull<Header>) -> &'a Self {
        // SAFETY: the cell is `repr(C)`, so it starts at its header, and the caller keeps it alive.
        unsafe { header.cast().as_ref() }
    }

    /// The waker comes in registers, where it stays if the future is inlined.
    unsafe fn poll(header: NonNull<Header>, waker: ManuallyDrop<Waker>) -> Poll<Uncollected> {
        // SAFETY: this came from the cell's own vtable, and the caller holds its claim.
        let cell = unsafe { Self::of(header) };
        // SAFETY: the claim makes this the only reference to the future, which never leaves the
        // cell and is dropped in place.
        let future = unsafe { Pin::new_unchecked(&mut *cell.contents.get().cast::<F>()) };
        let outcome = match catch(|| future.poll(&mut Context::from_waker(&waker))) {
            Ok(Poll::Pending) => {
                cell.header.stage.set(Stage::Future);
                return Poll::Pending;
            }
            Ok(Poll::Ready(output)) => Ok(output),
            Err(payload) => Err(payload),
        };
        // SAFETY: the stage is still `Busy`, and the poll's borrow of the future has ended.
        Poll::Ready(unsafe { cell.end(Some(outcome)) })
    }

    unsafe fn cancel(header: NonNull<Header>) -> Uncollected {
        // SAFETY: this came from the cell's own vtable, and the caller holds its claim.
        unsafe { Self::of(header).end(None) }
    }

    /// Drops the future and stores the outcome. The destructor's panic is the outcome of a task
    /// that has no other.
    ///
    /// # Safety
    ///
    /// The caller moved the stage from `Future` to `Busy`.
    #[inline]
    unsafe fn end(&self, outcome: Option<Result<F::Output, Payload>>) -> Uncollected {
        // SAFETY: the future is there and is ours alone. Each way on from here leaves a stage that
        // has no future, so it is dropped once, even if this panics.
        let dropped = catch(|| unsafe { self.contents.get().cast::<F>().drop_in_place() });
        let (outcome, stray) = match (outcome, dropped) {
            (Some(outcome), dropped) => (outcome, dropped.err().map(Box::new)),
            (None, Err(payload)) => (Err(payload), None),
            (None, Ok(())) => {
                self.header.stage.set(Stage::Cancelled);
                return None;
            }
        };
        let contents = self.contents.get();
        // SAFETY: the stage is still `Busy`, so nothing else uses the contents, which are empty.
        let stage = unsafe {
            match outcome {
                Ok(output) => {
                    (*contents).output = ManuallyDrop::new(output);
                    Stage::Returned
                }
                Err(payload) => {
                    (*contents).panic = ManuallyDrop::new(Box::new(payload));
                    Stage::Panicked
                }
            }
        };
        self.header.stage.set(stage);
        stray
    }

    unsafe fn drop_output(header: NonNull<Header>) -> Uncollected {
        // SAFETY: this came from the cell's own vtable. The caller has just moved the stage on from
        // `Returned`, so the output is there, and nothing will read it again.
        let output = unsafe { ManuallyDrop::take(&mut (*Self::of(header).contents.get()).output) };
        catch(|| drop(output)).err().map(Box::new)
    }

    unsafe fn info(header: NonNull<Header>) -> TaskInfo {
        // SAFETY: this came from the cell's own vtable, and the caller holds a reference.
        let cell = unsafe { Self::of(header) };
        TaskInfo::new(cell.name.first().cloned(), cell.header.identity.location())
    }

    unsafe fn free(header: NonNull<Header>) {
        let cell = header.cast::<Self>();
        // SAFETY: the last reference has gone, and the cell was allocated for this type.
        // Only the identity and the name have destructors.
        unsafe {
            cell.drop_in_place();
            allocator::deallocate(cell);
        }
    }
}

impl TaskRef {
    #[inline]
    fn header(&self) -> &Header {
        // SAFETY: this reference is counted, so the cell is alive, and the header is only changed
        // through `Cell`s, on this thread.
        unsafe { self.0.as_ref() }
    }

    /// Takes sole use of the contents, if they are at stage `from`.
    #[inline]
    fn claim(&self, from: Stage, to: Stage) -> bool {
        let stage = &self.header().stage;
        let is_there = stage.get() == from;
        if is_there {
            stage.set(to);
        }
        is_there
    }

    /// Moves the contents out.
    ///
    /// # Safety
    ///
    /// The caller has just moved the stage on from one at which they are a `T`.
    #[inline]
    unsafe fn read_contents<T>(&self) -> T {
        // SAFETY: the caller vouches that a `T` is there and is not read again.
        unsafe { self.contents().read() }
    }

    /// Where each field of the contents starts, since the union is `repr(C)`.
    #[inline]
    fn contents<T>(&self) -> NonNull<T> {
        let offset = self.header().vtable.get().contents_offset;
        // SAFETY: the offset is this cell's own, so the result is inside its allocation.
        unsafe { self.0.byte_add(offset).cast() }
    }

    /// `None` if the task has ended, or is being polled.
    #[inline]
    pub(crate) fn claim_future(&self) -> Option<Claim> {
        self.claim(Stage::Future, Stage::Busy)
            .then_some(Claim(self.0))
    }

    /// Drops the outcome, and gives the task's own panic or one from its output's destructor.
    #[inline]
    pub(crate) fn drop_outcome(&self) -> Uncollected {
        if !self.claim(Stage::Returned, Stage::Empty) {
            return self.take_panic();
        }
        // SAFETY: it is this cell's vtable, and the stage has just moved on from `Returned`.
        unsafe { (self.header().vtable.get().drop_output)(self.0) }
    }

    /// Takes the outcome if it is a panic, and leaves the task cancelled.
    #[inline]
    pub(crate) fn take_panic(&self) -> Uncollected {
        let has_panicked = self.claim(Stage::Panicked, Stage::Cancelled);
        // SAFETY: at `Panicked` the contents are a boxed payload, and the stage has just moved on.
        has_panicked.then(|| unsafe { self.read_contents() })
    }

    /// Hands over a panic of this task's that no join handle will get.
    #[inline]
    pub(crate) fn report(&self, reporter: &Reporter, panic: Uncollected) {
        if let Some(payload) = panic {
            out_of_line(|| reporter.handle_panic(Origin::Task(self.info()), *payload));
        }
    }

    /// Shows the reporter the outcome if it is a panic, which stays for the join handle.
    #[cold]
    pub(crate) fn report_held_panic(&self, reporter: &Reporter) {
        let Some(payload) = self.take_panic() else {
            return;
        };
        let (payload, report) = reporter.mark_held_panic(Origin::Task(self.info()), *payload);
        // SAFETY: `take_panic` has emptied the contents, and no user code has run since.
        unsafe { self.contents().write(Box::new(payload)) };
        self.header().stage.set(Stage::Panicked);
        report.into_iter().for_each(|it| reporter.report(it));
    }

    pub(crate) fn info(&self) -> TaskInfo {
        // SAFETY: it is this cell's vtable, and `self` keeps the cell alive.
        unsafe { (self.header().vtable.get().info)(self.0) }
    }

    #[inline]
    pub(crate) fn has_ended(&self) -> bool {
        !matches!(self.header().stage.get(), Stage::Future | Stage::Busy)
    }

    #[inline]
    pub(crate) fn has_output(&self) -> bool {
        self.header().stage.get() == Stage::Returned
    }

    /// Whether it has panicked or been cancelled, and its handle has not been told yet.
    pub(crate) fn has_failed(&self) -> bool {
        matches!(
            self.header().stage.get(),
            Stage::Panicked | Stage::Cancelled
        )
    }

    /// Its slot in the table, until it has ended.
    #[inline]
    pub(crate) fn index(&self) -> u32 {
        self.header().index.get()
    }

    #[inline]
    pub(crate) fn set_index(&self, index: u32) {
        self.header().index.set(index);
    }

    /// A task gets one on the first request.
    pub(crate) fn id(&self) -> NonZeroU64 {
        let id = self.header().identity.id().unwrap_or_else(next_id);
        self.set_id(id);
        id
    }

    pub(crate) fn set_id(&self, id: NonZeroU64) {
        self.header().identity.set_id(id);
    }

    /// Has the processor fetch the header, and the start of the future, into its cache.
    #[inline]
    pub(crate) fn prefetch(&self) {
        #[cfg(target_arch = "x86_64")]
        for offset in [0, 64, 128] {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            // SAFETY: every x86-64 processor has the instruction, and it takes any address.
            unsafe {
                _mm_prefetch(
                    self.0.as_ptr().cast::<i8>().wrapping_add(offset),
                    _MM_HINT_T0,
                )
            };
        }
        #[cfg(not(target_arch = "x86_64"))]
        std::hint::black_box(self.is_busy());
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.header().stage.get() == Stage::Busy
    }

    pub(crate) fn is_aborted(&self) -> bool {
        self.header().is_aborted.get()
    }

    pub(crate) fn mark_aborted(&self) {
        self.header().is_aborted.set(true);
    }

    #[inline]
    pub(crate) fn joiner(&self) -> Joiner {
        Joiner::from_key(self.header().joiner.get())
    }

    #[inline]
    pub(crate) fn set_joiner(&self, joiner: Joiner) {
        self.header().joiner.set(joiner.to_key());
    }
}

impl Claim {
    /// Polls the future, or drops it if the task was aborted. Ready when this ends the task.
    #[inline]
    pub(crate) fn poll(self, waker: ManuallyDrop<Waker>) -> Poll<Uncollected> {
        // SAFETY: a claim is made only by moving the stage from `Future` to `Busy`, which keeps the
        // cell alive, and this call uses it up.
        unsafe {
            let header = self.0.as_ref();
            if header.is_aborted.get() {
                return Poll::Ready((header.vtable.get().cancel)(self.0));
            }
            (header.vtable.get().poll)(self.0, waker)
        }
    }

    /// Drops the future. Its destructor's panic becomes the outcome.
    pub(crate) fn cancel(self) {
        // SAFETY: the claim keeps the cell alive at stage `Busy`, and this call uses it up.
        unsafe { (self.0.as_ref().vtable.get().cancel)(self.0) };
    }
}

impl Clone for TaskRef {
    #[inline]
    fn clone(&self) -> Self {
        let references = &self.header().references;
        let more = references.get().checked_add(1);
        references.set(more.expect("a loop has under 65,000 recorders"));
        Self(self.0)
    }
}

impl Drop for TaskRef {
    #[inline]
    fn drop(&mut self) {
        let header = self.header();
        header.references.update(|count| count - 1);
        // A pinned future that is still here, which only a full task table can cause, keeps its memory.
        if header.references.get() == 0 && self.has_ended() {
            let free = header.vtable.get().free;
            // SAFETY: no reference is left, and a task that has ended has no claim.
            unsafe { free(self.0) }
        }
    }
}

impl<T> OutcomeRef<T> {
    #[inline]
    pub(crate) fn task(&self) -> &TaskRef {
        &self.task
    }

    /// `None` if the task has not ended, or its outcome was taken before.
    #[inline]
    pub(crate) fn take_outcome(&self) -> Option<Outcome<T>> {
        if self.task.claim(Stage::Returned, Stage::Empty) {
            // SAFETY: only `allocate` makes an `OutcomeRef<T>`, for a future whose output is `T`, and
            // it is invariant in `T`. The stage has just moved on from `Returned`.
            return Some(Outcome::Returned(unsafe { self.task.read_contents() }));
        }
        let panic = self.task.take_panic();
        let failure = panic.map_or(Outcome::Cancelled, |payload| Outcome::Panicked(*payload));
        self.task
            .claim(Stage::Cancelled, Stage::Empty)
            .then_some(failure)
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::future::poll_fn;
    use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

    use super::*;
    use crate::support::OnDrop;

    #[test]
    fn a_claim_that_outlives_its_scope_neither_polls_nor_drops_what_borrows() {
        /// Tells a leak checker that the cells are left on purpose.
        static LEFT: [AtomicPtr<Header>; 2] = [const { AtomicPtr::new(std::ptr::null_mut()) }; 2];
        let uses = Cell::new(0);
        let [polled, cancelled] = LEFT.each_ref().map(|left| {
            let guard = OnDrop(|| uses.update(|uses| uses + 1));
            let uses = &uses;
            let future = poll_fn(move |_| {
                let _held = &guard;
                uses.update(|uses| uses + 1);
                Poll::<()>::Pending
            });
            let claim = scoped(future, Location::caller(), |root| {
                root.task().claim_future()
            });
            claim
                .inspect(|claim| left.store(claim.0.as_ptr(), Relaxed))
                .unwrap()
        });
        assert!(
            polled
                .poll(ManuallyDrop::new(Waker::noop().clone()))
                .is_pending()
        );
        cancelled.cancel();
        assert_eq!(uses.get(), 0);
    }
}
