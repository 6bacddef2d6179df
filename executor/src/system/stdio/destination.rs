//! Whether standard output and error lead to one place.
//!
//! Only then can their order be seen. Otherwise one that is stuck must not hold up the other.

#[cfg(unix)]
pub(super) fn lead_to_one_place() -> bool {
    let identity = |fd| rustix::fs::fstat(fd).map(|stat| (stat.st_dev, stat.st_ino));
    identity(rustix::stdio::stdout()) == identity(rustix::stdio::stderr())
}

/// A process has one console, and a file waits for no reader, so only pipes need telling apart.
#[cfg(windows)]
#[allow(unsafe_code)]
pub(super) fn lead_to_one_place() -> bool {
    use std::io::{stderr, stdout};
    use std::os::windows::io::AsRawHandle;

    use windows_sys::Win32::Foundation::CompareObjectHandles;
    use windows_sys::Win32::Storage::FileSystem::{FILE_TYPE_PIPE, GetFileType};

    let (output, error) = (stdout().as_raw_handle(), stderr().as_raw_handle());
    // SAFETY: These calls only ask about the handles, and fail if a stream has none.
    unsafe {
        let kind = GetFileType(output);
        kind == GetFileType(error)
            && (kind != FILE_TYPE_PIPE || CompareObjectHandles(output, error) != 0)
    }
}
