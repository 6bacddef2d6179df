//! The echo workloads with no runtime: one wait, and a read and a write for each ready socket.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::os::fd::OwnedFd;
use std::sync::mpsc;

use futures_lite::future::block_on;
use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, CreateFlags, Event, EventData, EventFlags};

use super::net::{Connector, MESSAGE, TRIPS_IN_A_BATCH, keep_busy};
use super::partner;
use crate::meter::{self, Length, Outcome, with_peak_memory};

/// Returns whatever arrives on each of its streams.
struct Echo {
    epoll: OwnedFd,
    streams: Vec<TcpStream>,
    events: Vec<Event>,
}

impl Echo {
    fn new(streams: Vec<TcpStream>) -> io::Result<Self> {
        let epoll = epoll::create(CreateFlags::CLOEXEC)?;
        for (index, stream) in (0..).zip(&streams) {
            stream.set_nonblocking(true)?;
            epoll::add(&epoll, stream, EventData::new_u64(index), EventFlags::IN)?;
        }
        let events = Vec::with_capacity(streams.len());
        Ok(Self {
            epoll,
            streams,
            events,
        })
    }

    /// Waits once, and answers each ready stream. It fails at the end of any.
    fn turn(&mut self) -> io::Result<()> {
        self.events.clear();
        epoll::wait(&self.epoll, spare_capacity(&mut self.events), None)?;
        for event in &self.events {
            let mut stream = &self.streams[event.data.u64() as usize];
            let mut message = [0; MESSAGE.len()];
            stream.read_exact(&mut message)?;
            assert_eq!(message, MESSAGE);
            stream.write_all(&message)?;
        }
        Ok(())
    }
}

pub(super) fn echo_to_thread(connections: u64, length: Length) -> io::Result<Outcome> {
    block_on(with_peak_memory(async {
        let (clients, servers) = Connector::new()?.pairs(connections)?;
        let mut echo = Echo::new(servers)?;
        let (sender, reading) = mpsc::channel();
        partner::spawn(move || _ = sender.send(keep_busy(clients, length)))?;
        // The client ends this by closing its connections. Any other error fails it in turn.
        while echo.turn().is_ok() {}
        drop(echo);
        reading.recv().map_err(io::Error::other)?
    }))
}

/// Both ends of one connection return the same message to each other. The others stay idle.
pub(super) fn echo_locally(connections: u64, length: Length) -> io::Result<Outcome> {
    block_on(with_peak_memory(async {
        let (mut clients, mut streams) = Connector::new()?.pairs(connections)?;
        clients[0].write_all(&MESSAGE)?;
        streams.push(clients.swap_remove(0));
        let mut echo = Echo::new(streams)?;
        meter::repeat(length, async || {
            (0..2 * TRIPS_IN_A_BATCH).try_for_each(|_| echo.turn())?;
            Ok(TRIPS_IN_A_BATCH)
        })
        .await
    }))
}
