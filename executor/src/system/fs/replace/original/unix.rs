//! Giving a draft the owner, permissions and extended attributes of the file that it replaces.

#[cfg(target_os = "macos")]
#[path = "macos.rs"]
pub(super) mod macos;

use std::ffi::OsString;
use std::fs::{self, File, Metadata, Permissions};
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
    mode: u32,
    owner: Option<u32>,
    group: Option<u32>,
    attributes: Vec<(OsString, Vec<u8>)>,
    list: Option<Vec<u8>>,
    #[cfg(target_os = "macos")]
    macos_list: Option<macos::AccessList>,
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
            mode: metadata.mode(),
            owner: if_named(metadata.uid(), "uid"),
            group: if_named(metadata.gid(), "gid"),
            attributes,
            list,
            #[cfg(target_os = "macos")]
            macos_list: if_allowed(macos::AccessList::at(path))?,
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
        for (name, value) in &self.attributes {
            if_allowed(draft.set_xattr(name, value))?;
        }
        // macOS's list overrides the mode, so the one that the draft has inherited goes before the write.
        #[cfg(target_os = "macos")]
        match &self.macos_list {
            Some(list) => if_allowed(list.set_on(draft))?,
            None => _ = macos::AccessList::clear(draft),
        }
        Ok(())
    }

    /// Sets the owner and then the mode, since a write and a change of owner each clear the set-user-ID bit.
    pub(super) fn pass_on_after_writing(&self, draft: &File) -> io::Result<()> {
        let (owner, group) = (self.owner, self.group);
        // Only root may give a file away, but a member of its group may keep that.
        _ = fchown(draft, owner, group).or_else(|_| fchown(draft, None, group));
        let new = draft.metadata()?;
        let has_same_group = Some(new.gid()) == group;
        let mut mode = mode_after(self.mode, Some(new.uid()) == owner, has_same_group);
        if let Some(list) = &self.list {
            draft.set_xattr(ACCESS_LIST, &list_after(list, has_same_group)?)?;
            // The list has set these bits, and other ones would change it.
            mode = mode & !0o077 | draft.metadata()?.mode() & 0o077;
        }
        // A file system with no permissions of its own shows the same for all, and refuses to set them.
        if draft.metadata()?.mode() == mode {
            return Ok(());
        }
        draft.set_permissions(Permissions::from_mode(mode))
    }
}

/// A user namespace of Linux shows one id for all that it cannot name, and may also have given that
/// to someone else. `kind` is `uid` or `gid`.
fn if_named(id: u32, kind: &str) -> Option<u32> {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    let is_in_doubt = cfg!(target_os = "linux")
        && read(format!("/proc/sys/kernel/overflow{kind}")).trim() == id.to_string()
        && !names_all(&read(format!("/proc/self/{kind}_map")));
    (!is_in_doubt).then_some(id)
}

/// Each line of a namespace's `map` ends with a count of ids. A kernel without namespaces has no map.
fn names_all(map: &str) -> bool {
    let count = |line: &str| line.split_whitespace().last()?.parse::<u64>().ok();
    map.is_empty() || map.lines().filter_map(count).sum::<u64>() >= u32::MAX.into()
}

/// As [`mode_after`], for a list. Whom a user namespace cannot name is left out, unless that would give
/// them more. After four bytes of version, each entry of a list has a tag and permissions of 16 bits,
/// little-endian, and an id of 32.
fn list_after(list: &[u8], has_same_group: bool) -> io::Result<Vec<u8>> {
    const USER: u8 = 2;
    const OWN_GROUP: u8 = 4;
    const GROUP: u8 = 8;
    const LIMIT: u8 = 16;
    const EVERYONE: u8 = 32;
    let (mut new, (entries, _)) = (list[..4].to_vec(), list[4..].as_chunks::<8>());
    // What every entry with a tag allows.
    let of = |tag| (entries.iter().filter(|it| it[0] == tag)).fold(0o7, |all, it| all & it[2]);
    let is_unnamed = |it: &[u8; 8]| matches!(it, [USER | GROUP, _, _, _, 255, 255, 255, 255]);
    let groups =
        (entries.iter()).filter(|it| matches!(it[0], OWN_GROUP | GROUP) && !is_unnamed(it));
    let of_any_group = groups.fold(0, |any, it| any | it[2]) & of(LIMIT);
    for mut entry in entries.iter().copied() {
        match entry {
            [tag, _, permissions, ..] if is_unnamed(&entry) => {
                // A user's entry overrides those of their groups. A group's only adds to them.
                let without = of(EVERYONE) | if tag == USER { of_any_group } else { 0 };
                if without & !(permissions & of(LIMIT)) == 0 {
                    continue;
                }
                let why = "the file's access control list restricts a user or group that this \
                           user namespace cannot name: save it from outside, or with `fs::write`";
                return Err(io::Error::new(ErrorKind::PermissionDenied, why));
            }
            [OWN_GROUP, ..] if !has_same_group => entry[2] &= of(GROUP) & of(EVERYONE),
            [EVERYONE, ..] if !has_same_group => entry[2] &= of(OWN_GROUP) & of(LIMIT),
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

/// With another group, people move between the group and everyone else, so each gets only what both had.
/// No other user or group is lent to a program. An old owner can gain only what `chmod` would have given.
fn mode_after(mode: u32, has_same_owner: bool, has_same_group: bool) -> u32 {
    let of_owner = if has_same_owner { 0 } else { 0o4000 };
    let of_group = if has_same_group {
        0
    } else {
        0o2000 | (!mode & 0o007) << 3 | (!mode & 0o070) >> 3
    };
    mode & !(of_owner | of_group)
}

#[cfg(test)]
mod tests {
    use super::{list_after, mode_after, names_all};

    #[test]
    fn only_a_map_of_every_id_leaves_none_without_a_name() {
        assert!(names_all("         0          0 4294967295\n") && names_all(""));
        assert!(!names_all("0 1000 1\n1 100000 65536\n"));
    }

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
        let (reader, writers) = (entry(2, 4, 255), entry(8, 6, 7));
        assert!(list_after(&list(&[reader], 4), true).is_ok());
        assert!(list_after(&list(&[reader, writers], 4), true).is_err());
        let limited = [
            unnamed,
            entry(4, 4, 255),
            entry(16, 4, 255),
            entry(32, 6, 255),
        ];
        assert!(list_after(&[&[2, 0, 0, 0], limited.as_flattened()].concat(), true).is_err());
        let without_group = list_after(&list(&[named], 0), false).unwrap();
        assert_eq!(without_group.last_chunk(), Some(&entry(32, 0, 255)));
    }

    #[test]
    fn an_owner_or_group_that_cannot_be_kept_gives_nobody_more_access() {
        assert_eq!(mode_after(0o6750, true, true), 0o6750);
        assert_eq!(mode_after(0o6750, false, true), 0o2750);
        assert_eq!(mode_after(0o6750, true, false), 0o4700);
        assert_eq!(mode_after(0o664, true, false), 0o644);
        assert_eq!(mode_after(0o604, true, false), 0o600);
    }
}
