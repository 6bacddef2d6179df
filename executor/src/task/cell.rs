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
//! # Safety rules
//!
//! - **T1.** A [`TaskRef`] points to the header at the start of a live `TaskCell`, whose vtable was
//!   made for that cell's types. References are counted, and the last one frees the cell if its
//!   task has ended. A [`Claim`] is not counted: its task is `Busy`, so has not ended.
//! - **T2.** Neither is `Send` or `Sync`, so one thread does everything to a cell.
//! - **T3.** `stage` says which field of `contents` is initialised. Whoever uses `contents` first
//!   moves `stage` on, which keeps out any user code that runs meanwhile.
//! - **T4.** The future is pinned: it is written once and dropped in place.
//! - **T5.** An `OutcomeRef<T>` is made only for a cell whose future's output is `T`.
//! - **T6.** The future and its output are `'static`, unless [`scoped`] made the cell. That empties
//!   it before returning, so nothing borrowed is used afterwards.

#![allow(unsafe_code)]

use std::cell::{Cell, UnsafeCell};
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop, MaybeUninit};
use std::panic::Location;
use std::pin::Pin;
use std::ptr::NonNull;
use std::task::{Context, Poll};

use super::info::Label;
use super::{TaskInfo, Word};
use crate::panics::{Payload, catch};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Future,
    Busy,
    Returned,
    Panicked,
    Cancelled,
    Empty,
}

/// Who gets a task's outcome.
#[derive(Clone, Copy)]
pub(super) enum Joiner {
    /// The join handle, which is not waiting.
    Absent,
    /// Nobody: the join handle has been dropped.
    Detached,
    /// The join handle, which was last polled with this task's waker.
    Task(Word),
    /// The join handle, which was last polled with the waker that the loop keeps under this key.
    Foreign(usize),
    BlockOn,
}

/// A [`Joiner`] without its number. Kept apart, they make the header a word shorter.
#[derive(Clone, Copy)]
enum JoinerKind {
    Absent,
    Detached,
    Task,
    Foreign,
    BlockOn,
}

struct Header {
    vtable: &'static Vtable,
    joiner_number: Cell<usize>,
    index: Cell<u32>,
    /// At most the table, the join handle and a few frames of the loop's own stack.
    references: Cell<u8>,
    stage: Cell<Stage>,
    is_aborted: Cell<bool>,
    joiner_kind: Cell<JoinerKind>,
}

#[repr(C)]
struct TaskCell<F: Future, L> {
    header: Header,
    label: L,
    contents: UnsafeCell<Contents<F>>,
}

#[repr(C)]
union Contents<F: Future> {
    future: ManuallyDrop<F>,
    output: ManuallyDrop<F::Output>,
    panic: ManuallyDrop<Box<Payload>>,
}

/// Each function takes the header of a cell of its own types (T1).
struct Vtable {
    /// The stage must have just moved from `Future` to `Busy`.
    poll: unsafe fn(NonNull<Header>, &mut Context<'_>) -> Poll<Stray>,
    /// As `poll`.
    cancel: unsafe fn(NonNull<Header>) -> Stray,
    /// The stage must have just moved on from `Returned`.
    drop_output: unsafe fn(NonNull<Header>) -> Stray,
    info: unsafe fn(NonNull<Header>) -> TaskInfo,
    free: unsafe fn(NonNull<Header>),
    contents_offset: usize,
}

/// A panic that no join handle will get. Boxed again so that it is returned in a register.
pub(super) type Stray = Option<Box<Payload>>;

/// A counted reference to a task of any type.
pub(crate) struct TaskRef(NonNull<Header>);

/// The sole right to use a task's future (T3).
#[must_use]
pub(super) struct Claim(NonNull<Header>);

/// The reference through which a task's outcome is taken.
pub(crate) struct OutcomeRef<T> {
    pub(super) task: TaskRef,
    output: PhantomData<fn(T) -> T>,
}

/// How a task ended.
pub(super) enum Outcome<T> {
    Returned(T),
    Panicked(Payload),
    Cancelled,
}

#[inline]
pub(super) fn new<F: Future + 'static>(future: F, label: impl Label) -> OutcomeRef<F::Output> {
    // SAFETY: T3 and T4 by the write, and T6 by the bound on `F`.
    unsafe {
        let (outcome, place) = allocate::<F, _>(label);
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
            if header.stage.replace(Stage::Empty) == Stage::Future {
                // T4: a pinned future that is never dropped keeps its memory.
                header.references.update(|count| count + 1);
            }
        }
    }
    // SAFETY: T3 and T4 by the write, and T6 by the drop of `Scope`. Any poll is made inside `f`,
    // so none is under way then.
    let scope = unsafe {
        let (outcome, place) = allocate::<F, _>(location);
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
/// The caller writes the future before it uses the reference, and upholds T6.
#[inline]
unsafe fn allocate<F: Future, L: Label>(label: L) -> (OutcomeRef<F::Output>, *mut F) {
    let header = Header {
        vtable: &TaskCell::<F, L>::VTABLE,
        joiner_number: Cell::new(0),
        index: Cell::new(0),
        references: Cell::new(1),
        stage: Cell::new(Stage::Future),
        is_aborted: Cell::new(false),
        joiner_kind: Cell::new(JoinerKind::Absent),
    };
    let cell = Box::<TaskCell<F, L>>::new_uninit();
    let cell = NonNull::from(Box::leak(cell)).cast::<TaskCell<F, L>>();
    // SAFETY: the allocation is new. These writes establish T1.
    let place = unsafe {
        (&raw mut (*cell.as_ptr()).header).write(header);
        (&raw mut (*cell.as_ptr()).label).write(label);
        (&raw mut (*cell.as_ptr()).contents).cast()
    };
    let outcome = OutcomeRef {
        task: TaskRef(cell.cast()),
        output: PhantomData,
    };
    (outcome, place)
}

impl<F: Future, L: Label> TaskCell<F, L> {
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
    /// `header` is that of a `Self` (T1), and a reference or claim is held for `'a`.
    #[inline]
    unsafe fn of<'a>(header: NonNull<Header>) -> &'a Self {
        // SAFETY: T1.
        unsafe { header.cast().as_ref() }
    }

    unsafe fn poll(header: NonNull<Header>, cx: &mut Context<'_>) -> Poll<Stray> {
        // SAFETY: T1.
        let cell = unsafe { Self::of(header) };
        // SAFETY: T3 and T4.
        let future = unsafe { Pin::new_unchecked(&mut *cell.contents.get().cast::<F>()) };
        let outcome = match catch(|| future.poll(cx)) {
            Ok(Poll::Pending) => {
                cell.header.stage.set(Stage::Future);
                return Poll::Pending;
            }
            Ok(Poll::Ready(output)) => Ok(output),
            Err(payload) => Err(payload),
        };
        // SAFETY: T3, as for this function.
        Poll::Ready(unsafe { cell.end(Some(outcome)) })
    }

    unsafe fn cancel(header: NonNull<Header>) -> Stray {
        // SAFETY: T1, and T3 as for this function.
        unsafe { Self::of(header).end(None) }
    }

    /// Drops the future and stores the outcome. The destructor's panic is the outcome of a task
    /// that has no other.
    ///
    /// # Safety
    ///
    /// The caller moved the stage from `Future` to `Busy`.
    #[inline]
    unsafe fn end(&self, outcome: Option<Result<F::Output, Payload>>) -> Stray {
        // SAFETY: T3 and T4.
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
        // SAFETY: T3.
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

    unsafe fn drop_output(header: NonNull<Header>) -> Stray {
        // SAFETY: T1 and T3.
        let output = unsafe { ManuallyDrop::take(&mut (*Self::of(header).contents.get()).output) };
        catch(|| drop(output)).err().map(Box::new)
    }

    unsafe fn info(header: NonNull<Header>) -> TaskInfo {
        // SAFETY: T1.
        unsafe { Self::of(header) }.label.info()
    }

    unsafe fn free(header: NonNull<Header>) {
        let cell = header.cast::<Self>().as_ptr();
        // SAFETY: T1: this was the last reference. `contents` is empty, and has no destructor.
        unsafe {
            cell.drop_in_place();
            drop(Box::from_raw(cell.cast::<MaybeUninit<Self>>()));
        }
    }
}

impl TaskRef {
    #[inline]
    fn header(&self) -> &Header {
        // SAFETY: T1 and T2.
        unsafe { self.0.as_ref() }
    }

    /// Takes sole use of the contents, if they are at stage `from` (T3).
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
    /// The caller has just moved the stage on from one at which they are a `T` (T3).
    #[inline]
    unsafe fn read_contents<T>(&self) -> T {
        let offset = self.header().vtable.contents_offset;
        // SAFETY: T1 and T3. The union is `repr(C)`, so its fields start where it does.
        unsafe { self.0.byte_add(offset).cast().read() }
    }

    /// `None` if the task has ended, or is being polled.
    #[inline]
    pub(super) fn claim_future(&self) -> Option<Claim> {
        self.claim(Stage::Future, Stage::Busy)
            .then_some(Claim(self.0))
    }

    /// Drops the outcome, and gives the task's own panic or one from its output's destructor.
    #[inline]
    pub(super) fn drop_outcome(&self) -> Stray {
        if !self.claim(Stage::Returned, Stage::Empty) {
            return self.take_panic();
        }
        // SAFETY: T1 and T3.
        unsafe { (self.header().vtable.drop_output)(self.0) }
    }

    /// Takes the outcome if it is a panic, and leaves the task cancelled.
    #[inline]
    pub(super) fn take_panic(&self) -> Stray {
        let has_panicked = self.claim(Stage::Panicked, Stage::Cancelled);
        // SAFETY: T3.
        has_panicked.then(|| unsafe { self.read_contents() })
    }

    pub(crate) fn info(&self) -> TaskInfo {
        // SAFETY: T1.
        unsafe { (self.header().vtable.info)(self.0) }
    }

    #[inline]
    pub(crate) fn has_ended(&self) -> bool {
        !matches!(self.header().stage.get(), Stage::Future | Stage::Busy)
    }

    #[inline]
    pub(super) fn has_output(&self) -> bool {
        self.header().stage.get() == Stage::Returned
    }

    /// Its slot in the table, until it has ended.
    #[inline]
    pub(super) fn index(&self) -> u32 {
        self.header().index.get()
    }

    #[inline]
    pub(super) fn set_index(&self, index: u32) {
        self.header().index.set(index);
    }

    pub(super) fn is_busy(&self) -> bool {
        self.header().stage.get() == Stage::Busy
    }

    pub(super) fn mark_aborted(&self) {
        self.header().is_aborted.set(true);
    }

    #[inline]
    pub(super) fn joiner(&self) -> Joiner {
        let number = self.header().joiner_number.get();
        match self.header().joiner_kind.get() {
            JoinerKind::Absent => Joiner::Absent,
            JoinerKind::Detached => Joiner::Detached,
            JoinerKind::Task => Joiner::Task(Word(number)),
            JoinerKind::Foreign => Joiner::Foreign(number),
            JoinerKind::BlockOn => Joiner::BlockOn,
        }
    }

    #[inline]
    pub(super) fn set_joiner(&self, joiner: Joiner) {
        let (kind, number) = match joiner {
            Joiner::Absent => (JoinerKind::Absent, 0),
            Joiner::Detached => (JoinerKind::Detached, 0),
            Joiner::Task(word) => (JoinerKind::Task, word.0),
            Joiner::Foreign(key) => (JoinerKind::Foreign, key),
            Joiner::BlockOn => (JoinerKind::BlockOn, 0),
        };
        self.header().joiner_kind.set(kind);
        self.header().joiner_number.set(number);
    }
}

impl Claim {
    /// Polls the future, or drops it if the task was aborted. Ready when this ends the task.
    #[inline]
    pub(super) fn poll(self, cx: &mut Context<'_>) -> Poll<Stray> {
        // SAFETY: T1 and T3.
        unsafe {
            let header = self.0.as_ref();
            match header.is_aborted.get() {
                false => (header.vtable.poll)(self.0, cx),
                true => Poll::Ready((header.vtable.cancel)(self.0)),
            }
        }
    }

    /// Drops the future. Its destructor's panic becomes the outcome.
    pub(super) fn cancel(self) {
        // SAFETY: T1 and T3.
        unsafe { (self.0.as_ref().vtable.cancel)(self.0) };
    }
}

impl Clone for TaskRef {
    #[inline]
    fn clone(&self) -> Self {
        let references = &self.header().references;
        references.set(references.get().checked_add(1).expect("a few references"));
        Self(self.0)
    }
}

impl Drop for TaskRef {
    #[inline]
    fn drop(&mut self) {
        let header = self.header();
        header.references.update(|count| count - 1);
        // T4: a future still here, which only a full task table can cause, keeps its memory.
        if header.references.get() == 0 && self.has_ended() {
            let free = header.vtable.free;
            // SAFETY: T1.
            unsafe { free(self.0) }
        }
    }
}

impl<T> OutcomeRef<T> {
    /// `None` if the task has not ended, or its outcome was taken before.
    #[inline]
    pub(super) fn take_outcome(&self) -> Option<Outcome<T>> {
        if self.task.claim(Stage::Returned, Stage::Empty) {
            // SAFETY: T3 and T5.
            return Some(Outcome::Returned(unsafe { self.task.read_contents() }));
        }
        let panic = self.task.take_panic();
        let failure = panic.map_or(Outcome::Cancelled, |payload| Outcome::Panicked(*payload));
        self.task
            .claim(Stage::Cancelled, Stage::Empty)
            .then_some(failure)
    }
}
