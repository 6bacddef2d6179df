//! Giving a draft the owner, permissions and extended attributes of the file that it replaces.

use std::ffi::OsString;
use std::fs::{File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use xattr::FileExt;

use super::draft::Draft;

/// Linux's access control list. With one, the mode's bits for the group are only a limit on it.
const ACCESS_LIST: &str = "system.posix_acl_access";
/// These vouch for the old contents, so Linux would drop or renew them at a write too.
const OF_CONTENTS: [&str; 3] = ["security.capability", "security.evm", "security.ima"];

/// What the old file had as the save began. Its path may lead elsewhere by the end.
pub(super) struct Original {
    metadata: Metadata,
    attributes: Vec<(OsString, Vec<u8>)>,
    list: Option<Vec<u8>>,
}

impl Original {
    pub(super) fn at(path: &Path, metadata: Metadata) -> io::Result<Self> {
        let (mut attributes, mut list) = (Vec::new(), None);
        for name in if_allowed(xattr::list(path).map(Vec::from_iter))? {
            let value = if_allowed(xattr::get(path, &name))?;
            if cfg!(target_os = "linux") && name == ACCESS_LIST {
                list = value;
            } else if OF_CONTENTS.iter().all(|it| name != *it) {
                attributes.extend(value.map(|value| (name, value)));
            }
        }
        Ok(Self {
            metadata,
            attributes,
            list,
        })
    }

    /// Copies the attributes, which takes the right to write that the old permissions may not give.
    pub(super) fn pass_on_before_writing(&self, draft: &Draft) -> io::Result<()> {
        let draft = draft.file();
        // The draft may have inherited a list from its directory, and a umask may have taken that right.
        _ = draft.remove_xattr(ACCESS_LIST);
        if !self.attributes.is_empty() {
            _ = draft.set_permissions(Permissions::from_mode(0o600));
        }
        (self.attributes.iter())
            .try_for_each(|(name, value)| if_allowed(draft.set_xattr(name, value)))
    }

    /// Sets the owner and then the mode, since a write and a change of owner each clear the set-user-ID bit.
    pub(super) fn pass_on_after_writing(&self, draft: &File) -> io::Result<()> {
        let old = &self.metadata;
        // Only root may give a file away, but a member of its group may keep that.
        let keep = |owner| fchown(draft, owner, Some(old.gid()));
        _ = keep(Some(old.uid())).or_else(|_| keep(None));
        let new = draft.metadata()?;
        let has_same_group = new.gid() == old.gid();
        let mut mode = mode_after(old.mode(), new.uid() == old.uid(), has_same_group);
        if let Some(list) = &self.list {
            draft.set_xattr(ACCESS_LIST, &list_after(list, has_same_group)?)?;
            mode |= old.mode() & 0o070;
        }
        // A file system with no permissions of its own shows the same for all, and refuses to set them.
        if draft.metadata()?.mode() == mode {
            return Ok(());
        }
        draft.set_permissions(Permissions::from_mode(mode))
    }
}

/// Another group gets only what everyone had. Whom a user namespace cannot name is left out, unless that
/// would give them more. After four bytes of version, each entry of a list has a tag and permissions
/// of 16 bits, little-endian, and an id of 32.
fn list_after(list: &[u8], has_same_group: bool) -> io::Result<Vec<u8>> {
    const USER: u8 = 2;
    const OWN_GROUP: u8 = 4;
    const GROUP: u8 = 8;
    const EVERYONE: u8 = 32;
    let (mut new, (entries, _)) = (list[..4].to_vec(), list[4..].as_chunks::<8>());
    let of = |tag| entries.iter().find(|it| it[0] == tag).map_or(0, |it| it[2]);
    for mut entry in entries.iter().copied() {
        match entry {
            [USER | GROUP, _, permissions, _, 255, 255, 255, 255] => {
                if (of(OWN_GROUP) | of(EVERYONE)) & !permissions == 0 {
                    continue;
                }
                let why = "the file's access control list restricts a user or group that this \
                           user namespace cannot name: save it from outside, or with `fs::write`";
                return Err(io::Error::new(ErrorKind::PermissionDenied, why));
            }
            [OWN_GROUP, ..] if !has_same_group => entry[2] &= of(EVERYONE),
            _ => {}
        }
        new.extend(entry);
    }
    Ok(new)
}

/// A save goes on without what the process or the file system cannot have.
fn if_allowed<T: Default>(result: io::Result<T>) -> io::Result<T> {
    use ErrorKind::{PermissionDenied, Unsupported};
    result.or_else(|error| match error.kind() {
        PermissionDenied | Unsupported => Ok(T::default()),
        _ if error.raw_os_error() == Some(libc::ENOTSUP) => Ok(T::default()),
        _ => Err(error),
    })
}

/// Another group gets only what everyone had, and no other user or group is lent to a program.
fn mode_after(mode: u32, has_same_owner: bool, has_same_group: bool) -> u32 {
    let of_owner = if has_same_owner { 0 } else { 0o4000 };
    let of_group = if has_same_group {
        0
    } else {
        0o2000 | (!mode & 0o007) << 3
    };
    mode & !(of_owner | of_group)
}

#[cfg(test)]
mod tests {
    use super::{list_after, mode_after};

    #[test]
    fn a_list_that_cannot_be_kept_whole_gives_nobody_more_access() {
        let entry = |tag, permissions, id| [tag, 0, permissions, 0, id, id, id, id];
        let list = |users: &[[u8; 8]], group| {
            let rest = [entry(4, group, 255), entry(16, 6, 255), entry(32, 4, 255)];
            [&[2, 0, 0, 0], users.as_flattened(), rest.as_flattened()].concat()
        };
        let (named, unnamed, kept_out) = (entry(2, 0, 7), entry(2, 6, 255), entry(8, 0, 255));
        assert_eq!(
            list_after(&list(&[named], 6), false).unwrap(),
            list(&[named], 4)
        );
        assert_eq!(
            list_after(&list(&[named, unnamed], 6), true).unwrap(),
            list(&[named], 6)
        );
        assert!(list_after(&list(&[kept_out], 6), true).is_err());
    }

    #[test]
    fn an_owner_or_group_that_cannot_be_kept_gives_nobody_more_access() {
        assert_eq!(mode_after(0o6750, true, true), 0o6750);
        assert_eq!(mode_after(0o6750, false, true), 0o2750);
        assert_eq!(mode_after(0o6750, true, false), 0o4700);
        assert_eq!(mode_after(0o664, true, false), 0o644);
    }
}
