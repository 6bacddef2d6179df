//! Giving a draft the owner, permissions and extended attributes of the file that it replaces.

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

/// Copies the attributes, which takes the right to write that the old permissions may not give.
pub(super) fn before_writing(draft: &Draft, old: &Path) -> io::Result<()> {
    for name in if_allowed(xattr::list(old).map(Vec::from_iter))? {
        let is_copied = name != ACCESS_LIST && OF_CONTENTS.iter().all(|it| name != *it);
        if is_copied && let Some(value) = if_allowed(xattr::get(old, &name))? {
            if_allowed(draft.file().set_xattr(name, &value))?;
        }
    }
    Ok(())
}

/// Sets the owner and then the mode, since a write and a change of owner each clear the set-user-ID bit.
pub(super) fn after_writing(draft: &File, path: &Path, old: &Metadata) -> io::Result<()> {
    // Only root may give a file away, but a member of its group may keep that.
    let keep = |owner| fchown(draft, owner, Some(old.gid()));
    _ = keep(Some(old.uid())).or_else(|_| keep(None));
    let new = draft.metadata()?;
    let has_same_group = new.gid() == old.gid();
    let mut mode = mode_after(old.mode(), new.uid() == old.uid(), has_same_group);
    if cfg!(target_os = "linux") {
        // The draft may have inherited a list from its directory.
        _ = draft.remove_xattr(ACCESS_LIST);
        if let Some(mut list) = if_allowed(xattr::get(path, ACCESS_LIST))? {
            if !has_same_group {
                limit_group(&mut list, old.mode());
            }
            draft.set_xattr(ACCESS_LIST, &list)?;
            mode |= old.mode() & 0o070;
        }
    }
    // A file system with no permissions of its own shows the same for all, and refuses to set them.
    if draft.metadata()?.mode() == mode {
        return Ok(());
    }
    draft.set_permissions(Permissions::from_mode(mode))
}

/// Gives the file's own group only what everyone has in `mode`. After four bytes of version, each entry
/// of a list has a tag and permissions of 16 bits, little-endian, and an id of 32.
fn limit_group(list: &mut [u8], mode: u32) {
    const OWN_GROUP: [u8; 2] = [4, 0];
    for entry in list[4..].chunks_exact_mut(8) {
        if entry.starts_with(&OWN_GROUP) {
            entry[2] &= mode as u8 & 0o7;
        }
    }
}

/// A save goes on without what the process or the file system cannot have, or another has removed.
fn if_allowed<T: Default>(result: io::Result<T>) -> io::Result<T> {
    use ErrorKind::{NotFound, PermissionDenied, Unsupported};
    result.or_else(|error| match error.kind() {
        NotFound | PermissionDenied | Unsupported => Ok(T::default()),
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
    use super::{limit_group, mode_after};

    #[test]
    fn a_group_that_cannot_be_kept_gets_only_what_everyone_had_from_a_list() {
        let entry = |tag, permissions| [tag, 0, permissions, 0, 7, 7, 7, 7];
        let list = |group| {
            [
                &[2, 0, 0, 0],
                &entry(2, 6)[..],
                &entry(4, group),
                &entry(16, 6),
            ]
            .concat()
        };
        let mut limited = list(6);
        limit_group(&mut limited, 0o664);
        assert_eq!(limited, list(4));
    }

    #[test]
    fn an_owner_or_group_that_cannot_be_kept_gives_nobody_more_access() {
        assert_eq!(mode_after(0o6750, true, true), 0o6750);
        assert_eq!(mode_after(0o6750, false, true), 0o2750);
        assert_eq!(mode_after(0o6750, true, false), 0o4700);
        assert_eq!(mode_after(0o664, true, false), 0o644);
    }
}
