//! A copy of a disk, from which to put back what a crashed machine's destructors do with `std::fs`.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io;
use std::mem::discriminant;
#[cfg(unix)]
use std::os::unix::{fs::FileTypeExt, fs::symlink, net::UnixDatagram};
#[cfg(windows)]
use std::os::windows::fs::symlink_file as symlink;
use std::path::{Path, PathBuf};

use super::real;

#[derive(PartialEq)]
enum Item {
    Directory,
    File(Vec<u8>, Permissions),
    Symlink(PathBuf),
    #[cfg(unix)]
    Socket,
}

pub(super) struct Image {
    root: PathBuf,
    items: BTreeMap<PathBuf, Item>,
}

impl Image {
    pub(super) fn of(root: &Path) -> io::Result<Self> {
        let mut items = BTreeMap::new();
        for (path, metadata) in real::walk(root)? {
            let item = if metadata.is_dir() {
                Item::Directory
            } else if metadata.is_file() {
                Item::File(real::read_at(&path, 0, u64::MAX)?, metadata.permissions())
            } else if metadata.is_symlink() {
                Item::Symlink(fs::read_link(&path)?)
            } else {
                match metadata.file_type() {
                    #[cfg(unix)]
                    kind if kind.is_socket() => Item::Socket,
                    _ => continue,
                }
            };
            items.insert(path, item);
        }
        let root = root.to_owned();
        Ok(Self { root, items })
    }

    pub(super) fn restore(&self) -> io::Result<()> {
        // A guard may have removed the disk's own directory.
        fs::create_dir_all(&self.root)?;
        let mut present = Self::of(&self.root)?.items;
        let is_wanted = |path: &PathBuf, item: &Item| match (self.items.get(path), item) {
            (Some(old), Item::Symlink(_)) => old == item,
            (old, _) => old.map(discriminant) == Some(discriminant(item)),
        };
        for (path, item) in present.iter().rev() {
            match item {
                _ if is_wanted(path, item) => {}
                Item::Directory => fs::remove_dir_all(path)?,
                _ => fs::remove_file(path)?,
            }
        }
        present.retain(|path, item| is_wanted(path, item));
        for (path, item) in &self.items {
            match item {
                _ if present.get(path) == Some(item) => {}
                Item::Directory => fs::create_dir(path)?,
                Item::Symlink(target) => symlink(target, path)?,
                #[cfg(unix)]
                Item::Socket => drop(UnixDatagram::bind(path)?),
                Item::File(bytes, permissions) => {
                    real::despite_permissions(&[path], || fs::write(path, bytes))?;
                    fs::set_permissions(path, permissions.clone())?;
                }
            }
        }
        Ok(())
    }
}
