//! macOS's access control list, which is no extended attribute and is independent of the mode.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int, c_uint, c_void};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::NonNull;

const ACL_TYPE_EXTENDED: c_uint = 0x100;

// From `<sys/acl.h>`, which the `libc` crate leaves out.
unsafe extern "C" {
    safe fn acl_init(count: c_int) -> Option<NonNull<c_void>>;
    fn acl_get_file(path: *const c_char, kind: c_uint) -> Option<NonNull<c_void>>;
    fn acl_set_fd_np(file: c_int, list: NonNull<c_void>, kind: c_uint) -> c_int;
    fn acl_free(list: NonNull<c_void>) -> c_int;
}

pub(in super::super) struct AccessList(NonNull<c_void>);

impl AccessList {
    /// `None` if the file has no list.
    pub(super) fn at(path: &Path) -> io::Result<Option<Self>> {
        let path = CString::new(path.as_os_str().as_bytes())?;
        // SAFETY: the string ends with a zero, and outlives the call.
        match Self::own(unsafe { acl_get_file(path.as_ptr(), ACL_TYPE_EXTENDED) }) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            list => list.map(Some),
        }
    }

    /// Takes the place of all the entries that `file` has, inherited ones too.
    pub(super) fn set_on(&self, file: &File) -> io::Result<()> {
        // SAFETY: the file is open, and the list has not been freed. The call only copies it.
        match unsafe { acl_set_fd_np(file.as_raw_fd(), self.0, ACL_TYPE_EXTENDED) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// A file's owner may do this whatever its list says.
    pub(in super::super) fn clear(file: &File) -> io::Result<()> {
        Self::own(acl_init(1))?.set_on(file)
    }

    fn own(list: Option<NonNull<c_void>>) -> io::Result<Self> {
        list.map(Self).ok_or_else(io::Error::last_os_error)
    }
}

impl Drop for AccessList {
    fn drop(&mut self) {
        // SAFETY: the system allocated the list for this value alone.
        unsafe { acl_free(self.0) };
    }
}
