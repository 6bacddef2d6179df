//! The names of Unix sockets.
//!
//! A program frees a path by removing its file, perhaps with std. So binding one makes a real file,
//! at which nothing real listens, and the name lasts for as long as that does.

use std::collections::BTreeSet;
use std::io;
use std::path::{self, Path, PathBuf};
use std::rc::Rc;

use microtick_common::Key;
use socket2::SockAddr;

use super::network::Network;

/// The files that a run has made, which go when it ends.
#[derive(Default)]
pub(super) struct SocketFiles(BTreeSet<PathBuf>);

impl Drop for SocketFiles {
    fn drop(&mut self) {
        for file in self.0.iter().filter(|file| system::is_socket(file)) {
            _ = std::fs::remove_file(file);
        }
    }
}

impl SocketFiles {
    fn make(&mut self, file: &Path) -> io::Result<()> {
        let absolute = path::absolute(file)?;
        system::make_socket(file)?;
        self.0.insert(absolute);
        Ok(())
    }

    fn has_made(&self, file: &Path) -> bool {
        path::absolute(file).is_ok_and(|file| self.0.contains(&file))
    }
}

impl Network {
    pub(super) fn bind_name(
        &mut self,
        key: Key,
        machine: u32,
        name: &Rc<SockAddr>,
    ) -> io::Result<()> {
        let holder = self.hosts[machine as usize].paths.get(name).copied();
        let is_taken = match system::file_of(name).map(|file| (file, self.files.make(file))) {
            Some((_, Ok(()))) => {
                // Machines share the files, so any of them may have removed the last one.
                for host in &mut self.hosts {
                    let is_stale = |&old: &Key| !self.sockets.contains(old);
                    if host.paths.get(name).is_some_and(is_stale) {
                        host.paths.remove(name);
                    }
                }
                false
            }
            // Another machine's socket does not take the name on this one.
            Some((file, Err(error))) if error.kind() == io::ErrorKind::AddrInUse => {
                holder.is_some() || !self.files.has_made(file)
            }
            // An abstract name has no file, and nor has a path in a directory that only the real
            // server has. Nothing could remove those, so they last as long as their sockets.
            _ => holder.is_some_and(|holder| self.sockets.contains(holder)),
        };
        if is_taken {
            return Err(io::ErrorKind::AddrInUse.into());
        }
        self.hosts[machine as usize].paths.insert(name.clone(), key);
        Ok(())
    }

    /// The Unix socket at `name`.
    pub(super) fn socket_named(&self, machine: u32, name: &SockAddr) -> io::Result<Key> {
        let file = system::file_of(name);
        let is_removed = file.is_some_and(|it| self.files.has_made(it) && !system::is_socket(it));
        let holder = self.hosts[machine as usize].paths.get(name);
        match holder.filter(|_| !is_removed) {
            Some(&key) if self.sockets.contains(key) => Ok(key),
            None if file.is_some() => Err(io::ErrorKind::NotFound.into()),
            _ => Err(io::ErrorKind::ConnectionRefused.into()),
        }
    }
}

#[cfg(unix)]
mod system {
    use std::os::unix::fs::FileTypeExt;

    use rustix::net::{AddressFamily, SocketAddrUnix, SocketType, bind, socket};

    use super::{Path, SockAddr, io};

    pub(super) fn file_of(name: &SockAddr) -> Option<&Path> {
        name.as_pathname()
    }

    /// Not through libc, whose calls an isolated run brings back to this network.
    pub(super) fn make_socket(file: &Path) -> io::Result<()> {
        let socket = socket(AddressFamily::UNIX, SocketType::DGRAM, None)?;
        Ok(bind(socket, &SocketAddrUnix::new(file)?)?)
    }

    pub(super) fn is_socket(file: &Path) -> bool {
        file.symlink_metadata()
            .is_ok_and(|it| it.file_type().is_socket())
    }
}

/// `net` has no Unix sockets here.
#[cfg(not(unix))]
mod system {
    use super::{Path, SockAddr, io};

    pub(super) fn file_of(_: &SockAddr) -> Option<&Path> {
        None
    }

    pub(super) fn make_socket(_: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(super) fn is_socket(_: &Path) -> bool {
        false
    }
}
