//! Sockets' options. The simulated network has those that have an effect, and the rest are remembered.

use std::ffi::c_int;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use libc::*;

use super::descriptors::{Descriptor, with};
use super::errno_of;

/// Linux has options of other levels, such as UDP's segmenting, that would change what is sent.
const LEVELS: [c_int; 4] = [SOL_SOCKET, IPPROTO_TCP, IPPROTO_IP, IPPROTO_IPV6];

fn bytes(ints: &[c_int]) -> Vec<u8> {
    ints.iter().flat_map(|it| it.to_ne_bytes()).collect()
}

fn get(
    Descriptor { socket, shared, .. }: &Descriptor,
    option: (c_int, c_int),
) -> io::Result<Vec<u8>> {
    let value = match option {
        (SOL_SOCKET, SO_ERROR) => socket.take_error()?.map_or(0, |it| errno_of(&it)),
        (SOL_SOCKET, SO_TYPE) => shared.kind,
        (SOL_SOCKET, SO_DOMAIN) => shared.domain,
        (SOL_SOCKET, SO_SNDBUF) => socket.send_buffer_size()? as c_int,
        (SOL_SOCKET, SO_RCVBUF) => socket.recv_buffer_size()? as c_int,
        (SOL_SOCKET, SO_PEERCRED) => {
            use rustix::process::{getegid, geteuid, getpid};
            return Ok(bytes(&[
                getpid().as_raw_pid(),
                geteuid().as_raw() as _,
                getegid().as_raw() as _,
            ]));
        }
        _ if shared.options.borrow().contains_key(&option) => {
            return Ok(shared.options.borrow()[&option].clone());
        }
        (SOL_SOCKET, SO_LINGER) => return Ok(bytes(&[0; 2])),
        (SOL_SOCKET, SO_RCVTIMEO | SO_SNDTIMEO) => return Ok(bytes(&[0; 4])),
        (IPPROTO_IP, IP_TTL) | (IPPROTO_IPV6, IPV6_UNICAST_HOPS) => 64,
        (IPPROTO_IP, IP_MULTICAST_LOOP | IP_MULTICAST_TTL)
        | (IPPROTO_IPV6, IPV6_MULTICAST_LOOP | IPV6_MULTICAST_HOPS) => 1,
        (level, _) if LEVELS.contains(&level) => 0,
        _ => return Err(io::Error::from_raw_os_error(ENOPROTOOPT)),
    };
    Ok(bytes(&[value]))
}

fn set(
    Descriptor { socket, shared, .. }: &Descriptor,
    option: (c_int, c_int),
    value: &[u8],
) -> io::Result<()> {
    // Some flags may be given as one byte.
    let mut padded = [0; 16];
    io::Read::read(&mut &*value, &mut padded)?;
    let int = |place: usize| {
        c_int::from_ne_bytes(*padded[4 * place..].first_chunk().expect("it has four"))
    };
    let (is_on, v4, v6) = (
        int(0) != 0,
        Ipv4Addr::from(int(0).to_ne_bytes()),
        Ipv6Addr::from(padded),
    );
    match option {
        (SOL_SOCKET, SO_REUSEADDR) => socket.set_reuse_address(is_on),
        (SOL_SOCKET, SO_REUSEPORT) => socket.set_reuse_port(is_on),
        (SOL_SOCKET, SO_BROADCAST) => socket.set_broadcast(is_on),
        (SOL_SOCKET, SO_SNDBUF) => socket.set_send_buffer_size(int(0) as usize),
        (SOL_SOCKET, SO_RCVBUF) => socket.set_recv_buffer_size(int(0) as usize),
        (SOL_SOCKET, SO_LINGER) => {
            socket.set_linger(is_on.then(|| Duration::from_secs(int(1) as u64)))
        }
        (IPPROTO_IP, IP_MULTICAST_LOOP) => socket.set_multicast_loop_v4(is_on),
        (IPPROTO_IP, IP_ADD_MEMBERSHIP) => socket.join_multicast_v4(&v4, &Ipv4Addr::UNSPECIFIED),
        (IPPROTO_IP, IP_DROP_MEMBERSHIP) => socket.leave_multicast_v4(&v4, &Ipv4Addr::UNSPECIFIED),
        (IPPROTO_IPV6, IPV6_V6ONLY) => socket.set_only_v6(is_on),
        (IPPROTO_IPV6, IPV6_MULTICAST_LOOP) => socket.set_multicast_loop_v6(is_on),
        (IPPROTO_IPV6, IPV6_ADD_MEMBERSHIP) => socket.join_multicast_v6(&v6, 0),
        (IPPROTO_IPV6, IPV6_DROP_MEMBERSHIP) => socket.leave_multicast_v6(&v6, 0),
        (level, _) if LEVELS.contains(&level) => Ok(()),
        _ => Err(io::Error::from_raw_os_error(ENOPROTOOPT)),
    }?;
    let kept = padded[..value.len().clamp(4, 16)].to_vec();
    shared.options.borrow_mut().insert(option, kept);
    Ok(())
}

pub unsafe fn getsockopt(
    fd: c_int,
    level: c_int,
    name: c_int,
    value: *mut u8,
    length: *mut u32,
) -> Option<c_int> {
    with(fd, |it| {
        let bytes = get(it, (level, name))?;
        // SAFETY: the caller has room for `length` bytes, and is told how many it got.
        unsafe {
            *length = (*length).min(bytes.len() as u32);
            value.copy_from(bytes.as_ptr(), *length as usize);
        }
        Ok(0)
    })
}

pub unsafe fn setsockopt(
    fd: c_int,
    level: c_int,
    name: c_int,
    value: *const u8,
    length: u32,
) -> Option<c_int> {
    // SAFETY: the caller gives that many bytes. For none, the pointer may be null.
    let read = || unsafe { std::slice::from_raw_parts(value, length as usize) };
    with(fd, |it| {
        set(it, (level, name), if length == 0 { &[] } else { read() }).map(|()| 0)
    })
}
