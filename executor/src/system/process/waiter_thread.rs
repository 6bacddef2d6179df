//! Waiting for a child on a thread, where its exit cannot be a source.
//!
//! That is so on Windows, on Linux before 5.3 or in a sandbox that forbids `pidfd_open`, and in a
//! process that is out of descriptors. The thread is not the pool's, which children could fill.

#![allow(unsafe_code)]

use std::process::Child;
use std::{io, thread};

use crate::support::oneshot;

/// The thread makes one system call.
const STACK_SIZE: usize = 64 << 10;

/// Closes the result when `child` has exited. It does not reap it, so its id stays its own.
pub(super) fn start(child: &Child) -> io::Result<oneshot::Receiver<()>> {
    let wait = blocking_wait(child)?;
    let (sender, exited) = oneshot::channel();
    let builder = thread::Builder::new().name("microtick-child".into());
    let started = builder.stack_size(STACK_SIZE).spawn(move || {
        wait();
        drop(sender);
    });
    match started {
        Ok(_) => Ok(exited),
        Err(error) => Err(io::Error::other(format!(
            "no thread could be started to wait for a child: {error}. Raise the process's limit \
             on threads or on descriptors"
        ))),
    }
}

/// An error ends the wait, and `try_wait` then gives it.
#[cfg(unix)]
fn blocking_wait(child: &Child) -> io::Result<impl FnOnce() + Send + use<>> {
    let id = child.id();
    Ok(move || {
        let mut info = std::mem::MaybeUninit::uninit();
        let options = libc::WEXITED | libc::WNOWAIT;
        // SAFETY: `info` has room for what `waitid` writes, and is never read.
        while unsafe { libc::waitid(libc::P_PID, id as _, info.as_mut_ptr(), options) } != 0
            && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
        {}
    })
}

#[cfg(windows)]
fn blocking_wait(child: &Child) -> io::Result<impl FnOnce() + Send + use<>> {
    use std::os::windows::io::{AsHandle, AsRawHandle};

    use windows_sys::Win32::System::Threading::{INFINITE, WaitForSingleObject};

    let process = child.as_handle().try_clone_to_owned()?;
    // SAFETY: the closure owns the handle, which so stays open during the wait.
    Ok(move || _ = unsafe { WaitForSingleObject(process.as_raw_handle(), INFINITE) })
}
