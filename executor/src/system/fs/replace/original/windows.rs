//! Giving a draft the access control list and the permissions of the file that it replaces.

use std::fs::{File, Metadata};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::path::Path;

use windows_sys::Win32::Security::{
    DACL_SECURITY_INFORMATION, GetKernelObjectSecurity, SetKernelObjectSecurity,
};
use windows_sys::Win32::Storage::FileSystem::{READ_CONTROL, WRITE_DAC};

use super::draft::Draft;

/// A security descriptor's header, and a list, whose size has 16 bits.
const LARGEST_DESCRIPTOR: u32 = 64 + (1 << 16);

/// The old file. Its list cannot be had from a file system that has none, or a share that forbids it.
pub(super) struct Original {
    metadata: Metadata,
    file: Option<File>,
}

impl Original {
    pub(super) fn at(path: &Path, metadata: Metadata) -> io::Result<Self> {
        let file = open(path, READ_CONTROL);
        Ok(Self { metadata, file })
    }

    /// Copies the list as it is, inherited entries and all. Where it may not, the draft keeps its directory's.
    #[allow(unsafe_code)]
    pub(super) fn pass_on_before_writing(&self, draft: &Draft) -> io::Result<()> {
        let (Some(old), Some(new)) = (&self.file, &open(draft.path(), WRITE_DAC)) else {
            return Ok(());
        };
        let mut buffer = vec![0_u64; LARGEST_DESCRIPTOR as usize / 8];
        let (descriptor, list) = (buffer.as_mut_ptr().cast(), DACL_SECURITY_INFORMATION);
        let (old, new) = (old.as_raw_handle(), new.as_raw_handle());
        // SAFETY: both files are open until this returns. The buffer is aligned, has the size that is
        // given, and is read only once the first call has filled it.
        unsafe {
            if GetKernelObjectSecurity(old, list, descriptor, LARGEST_DESCRIPTOR, &mut 0) != 0 {
                SetKernelObjectSecurity(new, list, descriptor);
            }
        }
        Ok(())
    }

    pub(super) fn pass_on_after_writing(&self, draft: &File) -> io::Result<()> {
        if draft.metadata()?.permissions() == self.metadata.permissions() {
            return Ok(());
        }
        draft.set_permissions(self.metadata.permissions())
    }
}

fn open(path: &Path, access: u32) -> Option<File> {
    File::options().access_mode(access).open(path).ok()
}
