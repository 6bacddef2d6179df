//! TCP echo over loopback.

use std::convert::Infallible;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::Duration;

use futures_lite::future;
use rustix::net::sockopt::set_socket_linger;

use super::partner;
use crate::meter::{self, Length, Reading};
use crate::runtimes::Runtime;

/// No two bytes are alike, so that a reply that is shifted or out of order shows.
pub(super) const MESSAGE: [u8; 64] =
    *b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/// Enough round trips in a batch that reading the clock after it does not show.
pub(super) const TRIPS_IN_A_BATCH: u64 = 200;

/// Makes connections with `std`, so that every runtime gets sockets with the same options.
pub(super) struct Connector(TcpListener);

impl Connector {
    pub(super) fn new() -> io::Result<Self> {
        TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map(Self)
    }

    pub(super) fn pair(&self) -> io::Result<(TcpStream, TcpStream)> {
        let near = TcpStream::connect(self.0.local_addr()?)?;
        let (far, _) = self.0.accept()?;
        for stream in [&near, &far] {
            stream.set_nodelay(true)?;
            // Connections left in TIME_WAIT would crowd the kernel's tables for later measurements.
            set_socket_linger(stream, Some(Duration::ZERO))?;
        }
        Ok((near, far))
    }

    /// The near ends of `count` connections, and the far ends.
    pub(super) fn pairs(&self, count: u64) -> io::Result<(Vec<TcpStream>, Vec<TcpStream>)> {
        (0..count).map(|_| self.pair()).collect()
    }
}

/// Starts an echo task for each of `connections`, and returns their other ends.
fn connect_to_echo<R: Runtime>(connections: u64) -> io::Result<Vec<TcpStream>> {
    let (clients, servers) = Connector::new()?.pairs(connections)?;
    for server in servers {
        let server = R::adopt_stream(server)?;
        // An error closes the connection, which fails the client if it is still measuring.
        R::spawn_detached(async move { _ = echo::<R>(server).await });
    }
    Ok(clients)
}

async fn echo<R: Runtime>(mut stream: R::Stream) -> io::Result<Infallible> {
    let mut buffer = vec![0; MESSAGE.len()];
    loop {
        buffer = R::read_exact(&mut stream, buffer).await?;
        buffer = R::write_all(&mut stream, buffer).await?;
    }
}

/// The client is a plain thread.
pub(super) async fn echo_to_thread<R: Runtime>(
    connections: u64,
    length: Length,
) -> io::Result<Reading> {
    let clients = connect_to_echo::<R>(connections)?;
    partner::run(move || keep_busy(clients, length)).await
}

/// Keeps one message in flight on every connection, and then closes them.
pub(super) fn keep_busy(clients: Vec<TcpStream>, length: Length) -> io::Result<Reading> {
    let connections = clients.len() as u64;
    for mut client in &clients {
        client.write_all(&MESSAGE)?;
    }
    future::block_on(meter::repeat(length, async || {
        let sweeps = TRIPS_IN_A_BATCH.div_ceil(connections);
        for _ in 0..sweeps {
            for mut client in &clients {
                let mut reply = [0; MESSAGE.len()];
                client.read_exact(&mut reply)?;
                assert_eq!(reply, MESSAGE);
                client.write_all(&MESSAGE)?;
            }
        }
        Ok(sweeps * connections)
    }))
}

/// The client is a task on the same loop, and uses one connection. The others stay idle.
pub(super) async fn echo_to_task<R: Runtime>(
    connections: u64,
    length: Length,
) -> io::Result<Reading> {
    let mut idle = connect_to_echo::<R>(connections)?;
    let mut client = R::adopt_stream(idle.swap_remove(0))?;
    meter::repeat(length, async || {
        let (mut message, mut reply) = (MESSAGE.to_vec(), vec![0; MESSAGE.len()]);
        for trip in 0..TRIPS_IN_A_BATCH {
            // The last reply, still in its buffer, must not pass for this one.
            message[0] = trip as u8;
            message = R::write_all(&mut client, message).await?;
            reply = R::read_exact(&mut client, reply).await?;
            assert_eq!(reply, message);
        }
        Ok(TRIPS_IN_A_BATCH)
    })
    .await
}
