//! What each call does to a disk. That orders it among the others, and a simulation acts on it.

use std::panic::Location;
use std::path::{Path, PathBuf};

use super::order::Access;

/// A kind of call. Where it stands for several, it has the function's name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Call {
    Query(&'static str),
    Open,
    /// An `open` that may create or empty the file.
    OpenToChange,
    /// `fs::write`.
    Replace,
    Copy,
    CreateDir,
    CreateDirAll,
    RemoveFile,
    RemoveDir,
    RemoveDirAll,
    Rename,
    HardLink,
    Symlink,
    /// It sets permissions or times.
    SetMetadata(&'static str),
    Write,
    SetLen(u64),
    Sync(&'static str),
}

impl Call {
    pub(super) fn access(self) -> Access {
        use Call::*;
        match self {
            Query(_) | Open => Access::Query,
            Sync(_) => Access::Sync,
            OpenToChange | Replace | Copy | CreateDir | CreateDirAll | RemoveFile => Access::Change,
            SetMetadata(_) | Write | SetLen(_) => Access::Change,
            RemoveDir | RemoveDirAll | Rename | HardLink | Symlink => Access::Relink,
        }
    }
}

/// What a call is made on.
#[derive(Clone, Copy)]
#[cfg_attr(
    not(feature = "sim"),
    expect(dead_code, reason = "only a simulation reads it")
)]
pub(crate) enum Operand<'a> {
    Paths(&'a [PathBuf]),
    /// With the path by which it was opened.
    File(Tag, Option<&'a Path>),
    /// A pipe or a terminal.
    Stream,
}

#[cfg(feature = "sim")]
pub(crate) use simulated::{Disks, Operation, Tag, Watch, set_disks};
#[cfg(not(feature = "sim"))]
pub(crate) use unsimulated::{Tag, Watch};

#[cfg(feature = "sim")]
mod simulated {
    use std::cell::RefCell;
    use std::rc::Rc;
    use std::{fs, io};

    use super::{Call, Location, Operand, Path};
    use crate::platform::descriptor::{self, AsDescriptor};

    thread_local! {
        static DISKS: RefCell<Option<Rc<dyn Disks>>> = const { RefCell::new(None) };
    }

    /// A simulation's disks, which hear of each call on the loop's thread.
    pub(crate) trait Disks {
        /// The call's job is the next to be started.
        fn begin(
            &self,
            call: Call,
            operand: Operand<'_>,
            location: &'static Location<'static>,
        ) -> Box<dyn Operation>;

        /// Finds a file that std has opened.
        fn identify(&self, file: &fs::File) -> Tag;
    }

    /// A call as a simulation makes it, on the pool. It calls `real` once, unless it gives an error.
    pub(crate) trait Operation: Send {
        fn perform(&mut self, real: &mut dyn FnMut() -> io::Result<()>) -> io::Result<()>;

        /// In place of `perform`, for each part of a [`Call::Write`].
        fn write(
            &mut self,
            file: &fs::File,
            bytes: &[u8],
            real: &mut dyn FnMut(&[u8]) -> io::Result<usize>,
        ) -> io::Result<usize>;

        /// Gives it other paths, for a call that learns its own only on the pool. It may then be made
        /// again. A sync is of the file or directory at its path.
        fn aim(&mut self, paths: &[&Path]);

        /// The file that `perform` has opened, or that a sync is aimed at.
        fn opened(&self) -> Tag;
    }

    pub(crate) fn set_disks(disks: Option<Rc<dyn Disks>>) {
        DISKS.set(disks);
    }

    fn disks() -> Option<Rc<dyn Disks>> {
        DISKS.try_with(|disks| disks.borrow().clone()).ok()?
    }

    /// If an open file is on a simulated disk, the number of its machine, and its own.
    #[derive(Clone, Copy, Default)]
    pub(crate) struct Tag(pub(crate) Option<(u32, usize)>);

    impl Tag {
        pub(in crate::system) fn of(file: &fs::File) -> Self {
            disks().map_or(Self(None), |disks| disks.identify(file))
        }

        pub(in crate::system) fn is_simulated(self) -> bool {
            self.0.is_some()
        }
    }

    /// Goes with a call to its job, and lets a simulation see it, or fail it.
    pub(crate) struct Watch(Option<Box<dyn Operation>>);

    impl Watch {
        pub(in crate::system) fn begin(
            call: Call,
            operand: Operand<'_>,
            location: &'static Location<'static>,
        ) -> Self {
            Self(disks().map(|disks| disks.begin(call, operand, location)))
        }

        pub(in crate::system) fn perform<T>(
            &mut self,
            real: impl FnOnce() -> io::Result<T>,
        ) -> io::Result<T> {
            let Some(operation) = &mut self.0 else {
                return real();
            };
            let (mut real, mut output) = (Some(real), None);
            operation.perform(&mut || {
                output = real.take().map(|real| real()).transpose()?;
                Ok(())
            })?;
            Ok(output.expect("an operation that succeeds has made its call"))
        }

        pub(in crate::system) fn write<W: AsDescriptor>(
            &mut self,
            to: &mut W,
            bytes: &[u8],
            real: impl Fn(&mut W, &[u8]) -> io::Result<usize>,
        ) -> io::Result<usize> {
            let Some(operation) = &mut self.0 else {
                return real(to, bytes);
            };
            let file = descriptor::duplicate(to)?;
            operation.write(&file, bytes, &mut |bytes| real(to, bytes))
        }

        pub(in crate::system) fn aim(&mut self, paths: &[&Path]) {
            if let Some(operation) = &mut self.0 {
                operation.aim(paths);
            }
        }

        pub(in crate::system) fn opened(&self) -> Tag {
            self.0.as_ref().map_or(Tag(None), |it| it.opened())
        }
    }
}

/// The same with no size and no code.
#[cfg(not(feature = "sim"))]
mod unsimulated {
    use std::{fs, io};

    use super::{Call, Location, Operand, Path};

    #[derive(Clone, Copy, Default)]
    pub(crate) struct Tag(());

    impl Tag {
        pub(in crate::system) fn of(_: &fs::File) -> Self {
            Self(())
        }

        pub(in crate::system) fn is_simulated(self) -> bool {
            false
        }
    }

    pub(crate) struct Watch;

    impl Watch {
        #[inline]
        pub(in crate::system) fn begin(_: Call, _: Operand<'_>, _: &Location<'_>) -> Self {
            Self
        }

        pub(in crate::system) fn perform<T>(
            &mut self,
            real: impl FnOnce() -> io::Result<T>,
        ) -> io::Result<T> {
            real()
        }

        pub(in crate::system) fn write<W>(
            &mut self,
            to: &mut W,
            bytes: &[u8],
            real: impl Fn(&mut W, &[u8]) -> io::Result<usize>,
        ) -> io::Result<usize> {
            real(to, bytes)
        }

        pub(in crate::system) fn aim(&mut self, _: &[&Path]) {}

        #[inline]
        pub(in crate::system) fn opened(&self) -> Tag {
            Tag(())
        }
    }
}
