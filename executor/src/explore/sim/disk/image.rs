//! A copy of a disk, from which to put back what a crashed machine's destructors do with `std::fs`.
//!
//! It holds a link to each file. So what comes back is the file itself, which its other names and its
//! open handles still lead to.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use super::real;

/// Anything but a directory.
struct Kept {
    link: PathBuf,
    /// Those of a regular file.
    bytes: Option<Vec<u8>>,
    permissions: fs::Permissions,
}

pub(super) struct Image {
    root: PathBuf,
    /// A directory has none.
    items: BTreeMap<PathBuf, Option<Kept>>,
}

impl Image {
    /// Its links go beside `root`, which can have one image at a time.
    pub(super) fn of(root: &Path) -> io::Result<Self> {
        let mut items = BTreeMap::new();
        for (number, (path, metadata)) in real::walk(root)?.into_iter().enumerate() {
            let link = root.with_file_name(format!("kept-{number}"));
            let kept = (!metadata.is_dir()).then(|| Kept::new(&path, &metadata, link));
            items.insert(path, kept.transpose()?);
        }
        let root = root.to_owned();
        Ok(Self { root, items })
    }

    pub(super) fn restore(self) -> io::Result<()> {
        // A guard may have removed the disk's own directory.
        fs::create_dir_all(&self.root)?;
        for (path, metadata) in real::walk(&self.root)?.iter().rev() {
            match self.items.get(path) {
                Some(None) if metadata.is_dir() => {}
                Some(Some(kept)) if is_same(metadata, &fs::symlink_metadata(&kept.link)?) => {}
                _ if metadata.is_dir() => fs::remove_dir_all(path)?,
                _ => fs::remove_file(path)?,
            }
        }
        for (path, item) in &self.items {
            if fs::symlink_metadata(path).is_err() {
                match item {
                    Some(kept) => fs::hard_link(&kept.link, path)?,
                    None => fs::create_dir(path)?,
                }
            }
            item.iter().try_for_each(Kept::restore_contents)?;
        }
        Ok(())
    }
}

impl Kept {
    fn new(path: &Path, metadata: &Metadata, link: PathBuf) -> io::Result<Self> {
        let bytes = metadata.is_file().then(|| real::read_at(path, 0, u64::MAX));
        let bytes = bytes.transpose()?;
        fs::hard_link(path, &link)?;
        Ok(Self {
            link,
            bytes,
            permissions: metadata.permissions(),
        })
    }

    fn restore_contents(&self) -> io::Result<()> {
        let Self {
            link,
            bytes: Some(bytes),
            permissions,
        } = self
        else {
            return Ok(());
        };
        if real::read_at(link, 0, u64::MAX)? != *bytes {
            real::despite_permissions(&[link], || fs::write(link, bytes))?;
        }
        if fs::metadata(link)?.permissions() != *permissions {
            fs::set_permissions(link, permissions.clone())?;
        }
        Ok(())
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.link);
    }
}

#[cfg(unix)]
fn is_same(one: &Metadata, other: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    one.ino() == other.ino()
}

/// std gives no file's number here.
#[cfg(not(unix))]
fn is_same(one: &Metadata, other: &Metadata) -> bool {
    let marks = |it: &Metadata| {
        (
            it.file_type(),
            it.len(),
            it.created().ok(),
            it.modified().ok(),
        )
    };
    marks(one) == marks(other)
}
