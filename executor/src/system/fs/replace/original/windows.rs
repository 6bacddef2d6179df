//! Giving a draft the access control list and the permissions of the file that it replaces.

use std::fs::{File, Metadata};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::path::Path;

use windows_sys::Win32::Security::{
    DACL_SECURITY_INFORMATION as LIST, GetKernelObjectSecurity, SetKernelObjectSecurity,
};
use windows_sys::Win32::Storage::FileSystem::{READ_CONTROL, WRITE_DAC};

use super::draft::Draft;

/// A security descriptor's header, and a list, whose size has 16 bits.
const LARGEST_DESCRIPTOR: u32 = 64 + (1 << 16);

/// What the old file had as the save began. To keep it open would hold up another save's rename.
pub(super) struct Original {
    metadata: Metadata,
    /// The list cannot be had from a file system that has none, or a share that forbids it.
    descriptor: Option<Vec<u64>>,
}

impl Original {
    #[allow(unsafe_code)]
    pub(super) fn at(path: &Path, metadata: Metadata) -> io::Result<Self> {
        let descriptor = open(path, READ_CONTROL).and_then(|file| {
            let mut buffer = vec![0_u64; LARGEST_DESCRIPTOR as usize / 8];
            let (file, place) = (file.as_raw_handle(), buffer.as_mut_ptr().cast());
            // SAFETY: the file is open until the closure returns. The buffer is aligned, and has the
            // size that is given.
            let status =
                unsafe { GetKernelObjectSecurity(file, LIST, place, LARGEST_DESCRIPTOR, &mut 0) };
            (status != 0).then_some(buffer)
        });
        Ok(Self {
            metadata,
            descriptor,
        })
    }

    /// Copies the list as it is, inherited entries and all. Where it may not, the draft keeps its directory's.
    #[allow(unsafe_code)]
    pub(super) fn pass_on_before_writing(&self, draft: &Draft) -> io::Result<()> {
        if let (Some(descriptor), Some(file)) = (&self.descriptor, &open(draft.path(), WRITE_DAC)) {
            let descriptor = descriptor.as_ptr().cast_mut().cast();
            // SAFETY: the file is open. The system has filled the descriptor in, and only reads it here.
            unsafe { SetKernelObjectSecurity(file.as_raw_handle(), LIST, descriptor) };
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
