//! The real files behind a disk.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{self, Component, Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::{env, process};

use crate::platform::descriptor;

/// As Linux, which then gives up with `ELOOP`.
const MOST_LINKS_FOLLOWED: usize = 40;

/// A temporary directory, which is removed when this is dropped.
pub(in crate::explore) struct Scratch(PathBuf);

impl Scratch {
    pub(in crate::explore) fn new() -> io::Result<Self> {
        Self::with_prefix(&format!("microtick-{:08x}-", process::id()))
    }

    /// A Unix socket's path is short, and one of these may lie inside another.
    pub(in crate::explore) fn with_prefix(prefix: &str) -> io::Result<Self> {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let builder = &mut fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(builder, 0o700);
        loop {
            // Its length is fixed, since a program may send or store the path.
            let name = format!("{prefix}{:08x}", NEXT.fetch_add(1, Relaxed));
            let path = path::absolute(env::temp_dir().join(name))?;
            match builder.create(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                result => return result.map(|()| Self(path)),
            }
        }
    }

    pub(in crate::explore) fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        fn unlock_all(directory: &Path) {
            for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
                if entry.file_type().is_ok_and(|it| it.is_dir()) {
                    _ = unlock(&entry.path());
                    unlock_all(&entry.path());
                }
            }
        }
        if fs::remove_dir_all(&self.0).is_err() {
            unlock_all(&self.0);
            _ = fs::remove_dir_all(&self.0);
        }
    }
}

/// Gives the owner every permission, and returns those that there were.
fn unlock(path: &Path) -> io::Result<fs::Permissions> {
    let before = fs::metadata(path)?.permissions();
    let mut all = before.clone();
    #[cfg(unix)]
    std::os::unix::fs::PermissionsExt::set_mode(&mut all, 0o700);
    #[cfg(not(unix))]
    #[expect(clippy::permissions_set_readonly_false, reason = "it is not Unix")]
    all.set_readonly(false);
    fs::set_permissions(path, all).map(|()| before)
}

/// Calls `f`, and if that is denied, calls it again while each of `paths` has every permission.
pub(super) fn despite_permissions<T>(
    paths: &[&Path],
    f: impl Fn() -> io::Result<T>,
) -> io::Result<T> {
    match f() {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {}
        result => return result,
    }
    let unlocked = Vec::from_iter(paths.iter().flat_map(|it| unlock(it).map(|old| (it, old))));
    let result = f();
    for (path, permissions) in unlocked.into_iter().rev() {
        fs::set_permissions(path, permissions)?;
    }
    result
}

/// Opens a file to read and write, whatever its permissions.
pub(super) fn open(path: &Path) -> io::Result<File> {
    let open = || File::options().read(true).write(true).open(path);
    despite_permissions(&[path], open)
}

/// Up to `length` bytes from `offset` on.
pub(super) fn read_at(path: &Path, offset: u64, length: u64) -> io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (
        despite_permissions(&[path], || File::open(path))?,
        Vec::new(),
    );
    file.seek(SeekFrom::Start(offset))?;
    file.take(length).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub(super) fn write_at(mut file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    file.write_all(bytes)
}

/// All that is inside a directory, in order of name, and each directory ahead of what it holds.
pub(super) fn walk(directory: &Path) -> io::Result<Vec<(PathBuf, Metadata)>> {
    let (mut found, mut unread) = (Vec::new(), vec![directory.to_owned()]);
    while let Some(directory) = unread.pop() {
        let entries = match fs::read_dir(directory) {
            // The program can do nothing in it either.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => continue,
            entries => entries?,
        };
        for entry in entries {
            let path = entry?.path();
            let metadata = fs::symlink_metadata(&path)?;
            unread.extend(metadata.is_dir().then(|| path.clone()));
            found.push((path, metadata));
        }
    }
    found.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(found)
}

/// A path to an open file, if it is `root` or inside. std cannot tell on Windows.
pub(super) fn find(root: &Path, file: &File) -> Option<PathBuf> {
    let wanted = descriptor::identity(file, None)?;
    let inside = walk(root).ok()?.into_iter();
    let inside = inside.filter_map(|(path, it)| (it.is_file() || it.is_dir()).then_some(path));
    inside.chain([root.to_owned()]).find(|path| {
        let file = despite_permissions(&[path], || File::open(path));
        file.is_ok_and(|file| descriptor::identity(&file, None).as_ref() == Some(&wanted))
    })
}

/// The canonical path of a name, which need not exist, and may be that of a symbolic link.
pub(super) fn locate(path: &Path) -> Option<PathBuf> {
    let path = path::absolute(path).ok()?;
    match path.parent().zip(path.file_name()) {
        Some((parent, name)) => Some(fs::canonicalize(parent).ok()?.join(name)),
        None => fs::canonicalize(path).ok(),
    }
}

/// The canonical path of what opening `path` opens or creates.
pub(super) fn follow(path: &Path) -> Option<PathBuf> {
    let mut path = locate(path)?;
    for _ in 0..=MOST_LINKS_FOLLOWED {
        let Ok(target) = fs::read_link(&path) else {
            return Some(path);
        };
        path = locate(&path.parent()?.join(target))?;
    }
    None
}

/// The canonical paths of the directories that `create_dir_all` would make, outermost first.
pub(super) fn missing_directories(path: &Path) -> Vec<PathBuf> {
    let (mut reached, mut missing) = (PathBuf::new(), Vec::new());
    for component in path::absolute(path).unwrap_or_default().components() {
        match component {
            Component::ParentDir => _ = reached.pop(),
            Component::Normal(name) => {
                reached.push(name);
                match fs::canonicalize(&reached) {
                    Ok(canonical) => reached = canonical,
                    Err(_) if reached.is_symlink() || missing.contains(&reached) => {}
                    Err(_) => missing.push(reached.clone()),
                }
            }
            other => reached.push(other),
        }
    }
    missing
}

/// Whether it was opened so that each write is synced before it returns.
#[cfg(unix)]
pub(super) fn syncs_each_write(file: &File) -> bool {
    let wanted = (libc::O_SYNC | libc::O_DSYNC) as u64;
    rustix::fs::fcntl_getfl(file).is_ok_and(|flags| u64::from(flags.bits()) & wanted != 0)
}

/// std cannot ask for a handle's flags.
#[cfg(not(unix))]
pub(super) fn syncs_each_write(_: &File) -> bool {
    false
}
