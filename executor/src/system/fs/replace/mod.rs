//! Replacing a file whole: write a draft beside it, sync that, rename it, and sync the directory.
//!
//! Each step is a job, so that a simulation can cut the power between any two. All start at once,
//! and each waits for the one before as any change to the path would. So none needs the future.

mod draft;
#[cfg_attr(unix, path = "names/unix.rs")]
#[cfg_attr(windows, path = "names/windows.rs")]
mod names;
#[cfg_attr(unix, path = "original/unix.rs")]
#[cfg_attr(windows, path = "original/windows.rs")]
mod original;
mod overlap;

use std::io::{self, ErrorKind, Write};
use std::panic::Location;
use std::path::{self, Path, PathBuf};
use std::{fs, slice};

use self::draft::Draft;
use self::original::Original;
use self::overlap::Turn;
use super::call::{Call, Operand, Watch};
use super::lost_write::WriteError;
use super::order::{Access, Subject};
use crate::support::oneshot;

/// As Linux, which then gives up with `ELOOP`.
const MOST_LINKS_FOLLOWED: usize = 40;

/// Gives a file new contents, or creates it, so that it is never seen or left in part.
///
/// Whatever ends the process or the power, the path has the old file or the new one, whole. Once
/// this has returned `Ok`, it has the new one. Of two calls that overlap, the one that is first
/// polled later wins.
///
/// It follows a symbolic link, and keeps the file's permissions. As far as this process may, it keeps
/// the access control list of Linux, macOS or Windows, and on Unix the owner, group and extended
/// attributes. The file is a new one all the same: open handles and other hard links keep the old contents.
///
/// If the future is dropped, the save goes on, and its error is a
/// [`LostWrite`](crate::Diagnostic::LostWrite).
///
/// ```no_run
/// microtick::block_on(microtick::fs::replace("notes.txt", "all of them"))?;
/// # std::io::Result::Ok(())
/// ```
///
/// # Errors
///
/// If the path leads to anything but a regular file, or its directory cannot be written. No
/// temporary file is left. The old file stays, unless only the last step fails, which is to sync the
/// directory: then the new one is in place, but a power cut may bring the old one back.
#[track_caller]
pub fn replace(
    path: impl AsRef<Path>,
    contents: impl AsRef<[u8]>,
) -> impl Future<Output = io::Result<()>> {
    let (contents, location) = (contents.as_ref().to_owned(), Location::caller());
    async move {
        let given = path.as_ref().to_owned();
        let steps = Steps {
            subject: Subject::paths(slice::from_ref(&given), Access::Change),
            location,
        };
        // A simulation's story names these. The real ones are known once links have been followed.
        let names = [draft::path_for(&given, 0), given.clone()];
        let (draft, directory) = (&names[..1], [directory_of(&given).to_owned()]);

        // The steps have to agree on the file, even if the working directory changes between them.
        let (absolute, turn) = (ready(absolute(&given)), Turn::take());
        let write = move |path: PathBuf, watch: &mut _| Save::write(&path, &contents, turn, watch);
        let written = steps.start(absolute, Call::Replace, draft, write);
        let synced = steps.start(written, SYNC, draft, Save::sync);
        let renamed = steps.start(synced, Call::Rename, &names, Save::rename);
        let last = steps.job(renamed, SYNC, &directory, Save::sync_directory);
        let last =
            move |_: &mut _| Ok(last().map_err(|it| WriteError::new(it, Some(&given), location)));
        let saved = steps.subject.run(location, Access::Change, last).await?;
        saved.map_err(WriteError::claim)
    }
}

const SYNC: Call = Call::Sync("sync_all");

/// What a step leaves for the next, which never has to wait for it.
type Handover<T> = oneshot::Receiver<io::Result<T>>;

fn ready<T>(result: io::Result<T>) -> Handover<T> {
    let (sender, handover) = oneshot::channel();
    _ = sender.send(result);
    handover
}

struct Steps {
    subject: Subject,
    location: &'static Location<'static>,
}

impl Steps {
    fn start<T: Send + 'static>(
        &self,
        input: Handover<T>,
        call: Call,
        paths: &[PathBuf],
        step: impl FnOnce(T, &mut Watch) -> io::Result<Save> + Send + 'static,
    ) -> Handover<Save> {
        let (job, (sender, output)) = (self.job(input, call, paths, step), oneshot::channel());
        let job = move |_: &mut _| _ = sender.send(job());
        match self.subject.start(self.location, Access::Change, job) {
            Ok(_) => output,
            Err(error) => ready(Err(error)),
        }
    }

    /// It passes on the error of an earlier step.
    fn job<T, U, F: FnOnce(T, &mut Watch) -> io::Result<U>>(
        &self,
        input: Handover<T>,
        call: Call,
        paths: &[PathBuf],
        step: F,
    ) -> impl FnOnce() -> io::Result<U> + use<T, U, F> {
        let mut watch = Watch::begin(call, Operand::Paths(paths), self.location);
        move || {
            step(
                input.close().expect("the step before has ended")?,
                &mut watch,
            )
        }
    }
}

/// A save that has had no error so far. Dropping it before the rename removes its draft.
struct Save {
    /// It is no symbolic link.
    target: PathBuf,
    draft: Draft,
    turn: Turn,
}

impl Save {
    fn write(path: &Path, contents: &[u8], turn: Turn, watch: &mut Watch) -> io::Result<Self> {
        let target = follow_links(path);
        let old = fs::metadata(path).and_then(|old| match old.is_file() {
            true => Original::at(&target, old),
            false => Err(not_a_file(old.is_dir())),
        });
        let old = match old {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            old => Some(old?),
        };
        let draft = Draft::create(&target, old.as_ref(), watch, |mut it| {
            it.write_all(contents)
        })?;
        Ok(Self {
            target,
            draft,
            turn,
        })
    }

    fn sync(self, watch: &mut Watch) -> io::Result<Self> {
        sync(self.draft.path(), watch, || self.draft.file().sync_all())?;
        Ok(self)
    }

    fn rename(mut self, watch: &mut Watch) -> io::Result<Self> {
        let directory = fs::canonicalize(directory_of(&self.target))?;
        let file = directory.join(self.target.file_name().unwrap_or_default());
        names::retry_while_in_use(|| {
            watch.aim(&[self.draft.path(), &self.target]);
            let rename = || watch.perform(|| self.draft.rename(&self.target));
            self.turn.unless_overtaken(&file, rename)
        })?;
        Ok(self)
    }

    fn sync_directory(self, watch: &mut Watch) -> io::Result<()> {
        let directory = directory_of(&self.target);
        sync(directory, watch, || {
            if cfg!(windows) {
                return sync_without_directory(self.draft.file());
            }
            use ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
            let opened = match fs::File::open(directory) {
                // Some directories may be written but not read.
                Err(it) if it.kind() == PermissionDenied => {
                    return sync_without_directory(self.draft.file());
                }
                opened => opened?,
            };
            // Linux can do without the draft now. If each thread held both, 1,024 descriptors would not do.
            let draft = (!cfg!(target_os = "linux")).then_some(self.draft);
            match opened.sync_all() {
                // Some file systems cannot sync a directory.
                Err(it) if [InvalidInput, PermissionDenied, Unsupported].contains(&it.kind()) => {
                    sync_without_directory(draft.as_ref().map_or(&opened, Draft::file))
                }
                result => result,
            }
        })
    }
}

#[cfg(target_os = "linux")]
fn sync_without_directory(on_same_disk: &fs::File) -> io::Result<()> {
    Ok(rustix::fs::syncfs(on_same_disk)?)
}

/// Windows syncs a file's name with the file. Elsewhere nothing better can be done.
#[cfg(not(target_os = "linux"))]
fn sync_without_directory(renamed: &fs::File) -> io::Result<()> {
    renamed.sync_all()
}

fn sync(path: &Path, watch: &mut Watch, real: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    watch.aim(&[path]);
    // A simulated disk only takes note, which is far quicker.
    let is_real = !watch.opened().is_simulated();
    watch.perform(|| if is_real { real() } else { Ok(()) })
}

/// Unlike `canonicalize`, it follows a link to a file that does not exist yet.
fn follow_links(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS_FOLLOWED {
        let Ok(link) = fs::read_link(&path) else {
            break;
        };
        path = directory_of(&path).join(link);
    }
    path
}

/// std's drops a last `/.`, and would so make a file of what names a directory.
fn absolute(path: &Path) -> io::Result<PathBuf> {
    let is_directory = path.as_os_str().as_encoded_bytes().ends_with(b"/.");
    path::absolute(path).map(|it| if is_directory { it.join("") } else { it })
}

fn directory_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn not_a_file(is_directory: bool) -> io::Error {
    if is_directory {
        return ErrorKind::IsADirectory.into();
    }
    let why = "`fs::replace` takes only a regular file: use `fs::write` for a pipe or a device";
    io::Error::new(ErrorKind::InvalidInput, why)
}
