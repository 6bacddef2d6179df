//! Between paths, std's addresses and the system's.

use std::ffi::OsStr;
use std::io;
#[cfg(target_os = "android")]
use std::os::android::net::SocketAddrExt;
#[cfg(target_os = "linux")]
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::SocketAddr;
use std::path::Path;

use socket2::SockAddr;

use crate::net::address::FromRaw;

/// On Linux, a path that starts with a zero byte is an abstract name.
pub(super) fn parse(path: impl AsRef<Path>) -> io::Result<SocketAddr> {
    #[cfg(any(target_os = "linux", target_os = "android"))]
    if let [0, name @ ..] = path.as_ref().as_os_str().as_bytes() {
        return SocketAddr::from_abstract_name(name);
    }
    SocketAddr::from_pathname(path)
}

pub(super) fn to_raw(address: &SocketAddr) -> io::Result<SockAddr> {
    #[cfg(any(target_os = "linux", target_os = "android"))]
    if let Some(name) = address.as_abstract_name() {
        return SockAddr::unix(OsStr::from_bytes(&[b"\0", name].concat()));
    }
    SockAddr::unix(address.as_pathname().unwrap_or(Path::new("")))
}

impl FromRaw for SocketAddr {
    fn from_raw(address: SockAddr) -> io::Result<Self> {
        #[cfg(any(target_os = "linux", target_os = "android"))]
        if let Some(name) = address.as_abstract_namespace() {
            return Self::from_abstract_name(name);
        }
        // Some systems pad the path with zeros.
        let padded = address
            .as_pathname()
            .map(|path| path.as_os_str().as_bytes());
        let path = padded.and_then(|bytes| bytes.split(|&byte| byte == 0).next());
        // A path that leaves no room for a final zero cannot be made into one of std's addresses,
        // which is no reason to lose the connection or datagram.
        Self::from_pathname(OsStr::from_bytes(path.unwrap_or_default()))
            .or_else(|_| Self::of_nobody())
    }

    fn of_nobody() -> io::Result<Self> {
        Self::from_pathname("")
    }
}
