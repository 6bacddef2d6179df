//! A child that leads a process group, which is killed with it.
//!
//! The group's id is the child's, and may go to another process once the child has been reaped. So
//! such a child stays a zombie until it is dropped.

#![allow(unsafe_code)]

use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitStatus};
use std::{io, mem};

use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process_group};

/// The bit of a wait status that tells of a core dump.
const CORE_DUMPED: i32 = 0x80;

/// As `try_wait`, but it does not reap the child. rustix lacks this call on two of the BSDs.
pub(super) fn peek_status(leader: &Child) -> io::Result<Option<ExitStatus>> {
    let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: all zeros is a valid `siginfo_t`, and `waitid` leaves it so or writes a child's.
    let (process, cause, status) = unsafe {
        let mut info: libc::siginfo_t = mem::zeroed();
        if libc::waitid(libc::P_PID, leader.id() as _, &mut info, options) != 0 {
            return Err(io::Error::last_os_error());
        }
        (info.si_pid(), info.si_code, info.si_status())
    };
    let wait_status = match cause {
        libc::CLD_KILLED => status,
        libc::CLD_DUMPED => status | CORE_DUMPED,
        libc::CLD_EXITED => (status & 0xff) << 8,
        _ => return Ok(None),
    };
    Ok((process != 0).then(|| ExitStatus::from_raw(wait_status)))
}

pub(super) fn kill(leader: &Child) -> io::Result<()> {
    // This fails if something else has reaped the child, whose id then means nothing.
    let has_exited = peek_status(leader)?.is_some();
    match kill_process_group(Pid::from_child(leader), Signal::KILL) {
        // The child has left the group, and nothing else is in it.
        Err(Errno::SRCH) => Ok(()),
        // macOS refuses to signal a group of zombies.
        Err(Errno::PERM) if has_exited => Ok(()),
        result => Ok(result?),
    }
}
