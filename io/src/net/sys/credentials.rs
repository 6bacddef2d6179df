//! Who is at the other end of a Unix stream.

#![allow(unsafe_code)]

use std::io;
use std::os::fd::AsRawFd;

use super::system::Socket;

/// The credentials that a Unix stream's peer had when it connected, from `peer_cred`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct UCred {
    uid: u32,
    gid: u32,
    pid: Option<i32>,
}

impl UCred {
    /// Every simulated machine is part of it.
    #[cfg(feature = "sim")]
    pub(super) fn of_this_process() -> Self {
        Self {
            uid: rustix::process::geteuid().as_raw(),
            gid: rustix::process::getegid().as_raw(),
            pid: std::process::id().try_into().ok(),
        }
    }

    /// The effective user.
    pub fn uid(&self) -> u32 {
        self.uid
    }

    /// The effective group.
    pub fn gid(&self) -> u32 {
        self.gid
    }

    /// The process, on Linux and Apple's systems, unless it is in a namespace that this process
    /// cannot see. On Apple's it is the last process that used the other end, which may not be the
    /// one that connected.
    pub fn pid(&self) -> Option<i32> {
        self.pid
    }
}

impl Socket {
    /// rustix's `socket_peercred` has no way to say that there is no process id.
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub(in crate::net) fn peer_cred(&self) -> io::Result<UCred> {
        let [pid, uid, gid] = self.integer_option(libc::SOL_SOCKET, libc::SO_PEERCRED)?;
        Ok(UCred {
            uid: uid.cast_unsigned(),
            gid: gid.cast_unsigned(),
            pid: (pid != 0).then_some(pid),
        })
    }

    #[cfg(not(any(target_os = "linux", target_os = "android")))]
    pub(in crate::net) fn peer_cred(&self) -> io::Result<UCred> {
        let (mut uid, mut gid) = (0, 0);
        // SAFETY: The descriptor is open while it is borrowed, and each pointer is to a local of
        // the type that the call writes.
        if unsafe { libc::getpeereid(self.as_raw_fd(), &raw mut uid, &raw mut gid) } != 0 {
            return Err(io::Error::last_os_error());
        }
        #[cfg(target_vendor = "apple")]
        let pid = self
            .integer_option(libc::SOL_LOCAL, libc::LOCAL_PEERPID)
            .ok()
            .map(|[pid]| pid);
        #[cfg(not(target_vendor = "apple"))]
        let pid = None;
        Ok(UCred { uid, gid, pid })
    }

    /// An option whose value is `N` integers of 32 bits.
    #[cfg(any(target_os = "linux", target_os = "android", target_vendor = "apple"))]
    fn integer_option<const N: usize>(&self, level: i32, name: i32) -> io::Result<[i32; N]> {
        let mut value = [0; N];
        let mut length = size_of_val(&value) as libc::socklen_t;
        let (descriptor, place) = (self.as_raw_fd(), value.as_mut_ptr().cast());
        // SAFETY: The descriptor is open while it is borrowed. The call writes at most `length`
        // bytes, which is the size of `value`, and any bytes are valid integers.
        match unsafe { libc::getsockopt(descriptor, level, name, place, &raw mut length) } {
            0 => Ok(value),
            _ => Err(io::Error::last_os_error()),
        }
    }
}
