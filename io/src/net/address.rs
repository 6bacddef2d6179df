//! From what users write to socket addresses, without blocking the loop.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};

use socket2::SockAddr;

use crate::reactor;
use sealed::{Sealed, Target};

/// One or more socket addresses, or a name for them: whatever [`std::net::ToSocketAddrs`] takes.
///
/// A name is looked up as a blocking job, off the loop's thread. A literal address needs no thread.
/// The trait is sealed.
pub trait ToSocketAddrs: Sealed {}

mod sealed {
    use std::net::SocketAddr;

    #[derive(Debug)]
    pub enum Target {
        One(SocketAddr),
        Many(Vec<SocketAddr>),
        /// The port is `None` if it is still part of the name.
        Name(String, Option<u16>),
    }

    pub trait Sealed {
        fn target(&self) -> Target;
    }
}

macro_rules! impl_to_socket_addrs {
    ($($type:ty),+ => |$this:ident| $target:expr) => {$(
        impl ToSocketAddrs for $type {}

        impl Sealed for $type {
            fn target(&self) -> Target {
                let $this = self;
                $target
            }
        }
    )+};
}

impl_to_socket_addrs!(SocketAddr => |address| Target::One(*address));
impl_to_socket_addrs!(
    SocketAddrV4, SocketAddrV6, (IpAddr, u16), (Ipv4Addr, u16), (Ipv6Addr, u16)
        => |address| Target::One(SocketAddr::from(*address))
);
impl_to_socket_addrs!([SocketAddr], Vec<SocketAddr> => |all| Target::Many(all.to_vec()));
impl_to_socket_addrs!(str, String => |text| match text.parse() {
    Ok(address) => Target::One(address),
    Err(_) => Target::Name(text.to_string(), None),
});
impl_to_socket_addrs!((&str, u16), (String, u16) => |pair| match pair.0.parse() {
    Ok(ip) => Target::One(SocketAddr::new(ip, pair.1)),
    Err(_) => Target::Name(pair.0.to_string(), Some(pair.1)),
});

impl<T: ToSocketAddrs + ?Sized> ToSocketAddrs for &T {}

impl<T: ToSocketAddrs + ?Sized> Sealed for &T {
    fn target(&self) -> Target {
        (**self).target()
    }
}

/// The addresses of `host`, such as `"localhost:80"`, in the system's order of preference.
///
/// If this is cancelled, the look-up runs to its end on its own thread and is discarded.
///
/// # Errors
///
/// If the name is malformed or unknown. The message has the name, and the resolver's reason.
pub async fn lookup_host<A: ToSocketAddrs>(
    host: A,
) -> io::Result<impl Iterator<Item = SocketAddr> + use<A>> {
    let (one, many) = match host.target() {
        Target::One(address) => (Some(address), Vec::new()),
        Target::Many(addresses) => (None, addresses),
        #[cfg(feature = "sim")]
        Target::Name(name, port) if crate::sim::is_on() => {
            crate::source::take_turn_alone().await?;
            (Some(crate::sim::resolve(&name, port)?), Vec::new())
        }
        Target::Name(name, port) => {
            let scheduler = reactor::with(|reactor| reactor.require_scheduler())?;
            let lookup = scheduler.look_up(Box::new(move || resolve(&name, port)));
            (None, lookup.await?)
        }
    };
    Ok(one.into_iter().chain(many))
}

fn resolve(name: &str, port: Option<u16>) -> io::Result<Vec<SocketAddr>> {
    let addresses = match port {
        Some(port) => std::net::ToSocketAddrs::to_socket_addrs(&(name, port)),
        None => std::net::ToSocketAddrs::to_socket_addrs(name),
    };
    addresses.map(Vec::from_iter).map_err(|error| {
        let remedy = match (error.kind(), port) {
            (io::ErrorKind::InvalidInput, None) => "; write it as `host:port`",
            _ => "",
        };
        let message = format!("could not resolve {name:?}: {error}{remedy}");
        io::Error::new(error.kind(), message)
    })
}

/// Returns the first success of `attempt` on each address in turn, or else the last error.
pub(super) async fn try_each<T>(
    addresses: impl ToSocketAddrs,
    mut attempt: impl AsyncFnMut(SocketAddr) -> io::Result<T>,
) -> io::Result<T> {
    let mut last_error = None;
    for address in lookup_host(addresses).await? {
        match attempt(address).await {
            Ok(value) => return Ok(value),
            Err(error) => last_error = Some(error),
        }
    }
    match last_error {
        Some(error) => Err(error),
        None => super::connect::fail(no_address()).await,
    }
}

pub(super) fn no_address() -> io::Error {
    io::Error::new(
        io::ErrorKind::InvalidInput,
        "the list of addresses is empty: give at least one",
    )
}

/// An address of std's that can be made from the system's.
pub(super) trait FromRaw: Sized {
    fn from_raw(address: SockAddr) -> io::Result<Self>;

    /// What std gives as the sender once receiving has been shut down.
    fn of_nobody() -> io::Result<Self>;
}

impl FromRaw for SocketAddr {
    fn from_raw(address: SockAddr) -> io::Result<Self> {
        address.as_socket().ok_or_else(|| {
            let message = "the socket has no IP address: give `from_std` only a socket of its type";
            io::Error::new(io::ErrorKind::InvalidInput, message)
        })
    }

    fn of_nobody() -> io::Result<Self> {
        let message = "there is no sender, because receiving has been shut down";
        Err(io::Error::new(io::ErrorKind::InvalidInput, message))
    }
}
