//! A simulated socket's options, under socket2's names.

#![expect(missing_docs, reason = "each method is socket2's of its name")]

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use super::Socket;

/// Linux's default for sockets that do not grow their buffers, as none does here.
const BUFFER_SIZE: usize = 212_992;

/// Linux doubles what was asked for, and has a floor and a ceiling.
fn buffer_size(asked: usize) -> usize {
    asked.saturating_mul(2).clamp(2304, 425_984)
}

/// Declares each option's field, default, getter and setter.
macro_rules! options {
    ($($name:ident, $setter:ident: $type:ty = $default:expr $(, through $adjust:ident)?;)*) => {
        #[derive(Clone)]
        pub(super) struct Options {
            $(pub(super) $name: $type,)*
            /// The multicast groups that it has joined.
            pub(super) groups: Vec<IpAddr>,
        }

        impl Default for Options {
            fn default() -> Self {
                Self { $($name: $default,)* groups: Vec::new() }
            }
        }

        impl Socket {$(
            pub fn $name(&self) -> io::Result<$type> {
                self.state(|socket| Ok(socket.options.$name))
            }

            pub fn $setter(&self, value: $type) -> io::Result<()> {
                self.state(|socket| {
                    socket.options.$name = $($adjust)?(value);
                    Ok(())
                })
            }
        )*}
    };
}

options! {
    reuse_address, set_reuse_address: bool = false;
    reuse_port, set_reuse_port: bool = false;
    linger, set_linger: Option<Duration> = None;
    send_buffer_size, set_send_buffer_size: usize = BUFFER_SIZE, through buffer_size;
    recv_buffer_size, set_recv_buffer_size: usize = BUFFER_SIZE, through buffer_size;
    only_v6, set_only_v6: bool = false;
    broadcast, set_broadcast: bool = false;
    multicast_loop_v4, set_multicast_loop_v4: bool = true;
    multicast_loop_v6, set_multicast_loop_v6: bool = true;
    // The options from here on can be read back, but have no effect.
    tcp_nodelay, set_tcp_nodelay: bool = false;
    keepalive, set_keepalive: bool = false;
    ttl_v4, set_ttl_v4: u32 = 64;
    multicast_ttl_v4, set_multicast_ttl_v4: u32 = 1;
}

impl Socket {
    fn set_membership(&self, group: IpAddr, joins: bool) -> io::Result<()> {
        self.state(|socket| {
            let groups = &mut socket.options.groups;
            match (joins, groups.contains(&group)) {
                _ if !group.is_multicast() => return Err(io::ErrorKind::InvalidInput.into()),
                (true, true) => return Err(io::ErrorKind::AddrInUse.into()),
                (false, false) => return Err(io::ErrorKind::AddrNotAvailable.into()),
                (true, false) => groups.push(group),
                (false, true) => groups.retain(|other| *other != group),
            }
            Ok(())
        })
    }

    pub fn join_multicast_v4(&self, group: &Ipv4Addr, _: &Ipv4Addr) -> io::Result<()> {
        self.set_membership((*group).into(), true)
    }

    pub fn leave_multicast_v4(&self, group: &Ipv4Addr, _: &Ipv4Addr) -> io::Result<()> {
        self.set_membership((*group).into(), false)
    }

    pub fn join_multicast_v6(&self, group: &Ipv6Addr, _: u32) -> io::Result<()> {
        self.set_membership((*group).into(), true)
    }

    pub fn leave_multicast_v6(&self, group: &Ipv6Addr, _: u32) -> io::Result<()> {
        self.set_membership((*group).into(), false)
    }
}
