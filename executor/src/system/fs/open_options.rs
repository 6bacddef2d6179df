//! Opening a file.

#[cfg(unix)]
use std::os::unix::fs::OpenOptionsExt;
#[cfg(windows)]
use std::os::windows::fs::OpenOptionsExt;
use std::panic::Location;
use std::path::Path;
use std::{fs, io};

use super::File;
use super::call::Call;
use super::functions::on_paths;

/// How to open a [`File`]. See [`std::fs::OpenOptions`].
#[derive(Clone, Debug)]
pub struct OpenOptions(fs::OpenOptions, Call);

/// Defines methods that call std's. With `changes if`, opening may then create or empty the file.
macro_rules! setters {
    ($($(#[$attribute:meta])* $name:ident($value:ident: $type:ty) $(changes if $changes:expr)?;)*) => {$(
        $(#[$attribute])*
        pub fn $name(&mut self, $value: $type) -> &mut Self {
            self.0.$name($value);
            $(if $changes {
                self.1 = Call::OpenToChange;
            })?
            self
        }
    )*};
}

impl OpenOptions {
    /// Options that are all off.
    pub fn new() -> Self {
        Self(fs::OpenOptions::new(), Call::Open)
    }

    setters! {
        /// Whether the file can be read.
        read(read: bool);
        /// Whether the file can be written.
        write(write: bool);
        /// Whether each write goes to the end of the file.
        append(append: bool);
        /// Whether a file that exists is emptied.
        truncate(truncate: bool) changes if truncate;
        /// Whether a file that is missing is created.
        create(create: bool) changes if create;
        /// Whether the file is created, and must not exist yet.
        create_new(create_new: bool) changes if create_new;
        /// The permission bits of a file that is created, before the umask.
        #[cfg(unix)]
        mode(mode: u32);
        /// More flags for `open`.
        #[cfg(unix)]
        custom_flags(flags: i32) changes if flags & (libc::O_CREAT | libc::O_TRUNC) != 0;
        /// The access rights to ask for, in place of those of `read`, `write` and `append`.
        #[cfg(windows)]
        access_mode(access: u32);
        /// What others may do with the file while it is open.
        #[cfg(windows)]
        share_mode(share: u32);
        /// More flags for `CreateFile`.
        #[cfg(windows)]
        custom_flags(flags: u32);
        /// The attributes of a file that is created.
        #[cfg(windows)]
        attributes(attributes: u32);
        /// How far a named pipe's server may act as this process.
        #[cfg(windows)]
        security_qos_flags(flags: u32);
    }

    /// Opens the file at `path`.
    #[track_caller]
    pub fn open<P: AsRef<Path>>(&self, path: P) -> impl Future<Output = io::Result<File>> + use<P> {
        let (options, location) = (self.0.clone(), Location::caller());
        let paths = ([path.as_ref().to_owned()], path);
        on_paths(paths, self.1, move |[path], change, mut watch| {
            let std = watch.perform(|| change.open(&path, || options.open(&path)))?;
            Ok(File::new(std, Some(&path), watch.opened(), location))
        })
    }
}

impl Default for OpenOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl From<fs::OpenOptions> for OpenOptions {
    fn from(std: fs::OpenOptions) -> Self {
        // std does not tell which options are set.
        Self(std, Call::OpenToChange)
    }
}
