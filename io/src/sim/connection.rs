//! Listening, connecting and accepting.

use std::collections::VecDeque;
use std::io;

use microtick_common::{Key, mix};

use super::address::{self, Address};
use super::network::{Content, Network, Payload, Route, arrival_of};
use super::socket::{Role, SocketState};
use super::stream::{Stage, Stream};
use super::{Kind, Packet};

/// `net.core.somaxconn`.
const LONGEST_BACKLOG: u32 = 4096;

pub(super) struct Listener {
    backlog: u32,
    pub(super) waiting: VecDeque<Key>,
}

impl Listener {
    /// Linux lets in one more than it is asked to.
    fn is_full(&self) -> bool {
        self.waiting.len() > self.backlog as usize
    }
}

impl Network {
    pub(super) fn listen(&mut self, key: Key, backlog: u32) -> io::Result<()> {
        if !self.socket(key)?.is_unix() {
            let address = self.bind_if_unbound(key)?;
            if self.is_in_use(key, address) {
                return Err(io::ErrorKind::AddrInUse.into());
            }
        }
        let backlog = backlog.min(LONGEST_BACKLOG);
        match &mut self.socket(key)?.role {
            Role::Listener(listener) => listener.backlog = backlog,
            role @ Role::Unconnected => {
                let waiting = VecDeque::new();
                *role = Role::Listener(Listener { backlog, waiting });
            }
            _ => return Err(io::ErrorKind::InvalidInput.into()),
        }
        Ok(())
    }

    pub(super) fn accept(&mut self, key: Key) -> io::Result<Key> {
        let Role::Listener(listener) = &mut self.socket(key)?.role else {
            return Err(io::ErrorKind::InvalidInput.into());
        };
        listener
            .waiting
            .pop_front()
            .ok_or_else(|| io::ErrorKind::WouldBlock.into())
    }

    /// Starts to connect a stream socket, and says whether that has to be waited for.
    pub(super) fn connect_stream(&mut self, key: Key, address: Address) -> io::Result<bool> {
        let from = self.socket(key)?.machine;
        let to = match &address {
            Address::Ip(to) => *to,
            Address::Unix(path) => {
                let listener = self.socket_named(from, path)?;
                return self.connect_unix(key, listener, address).map(|()| false);
            }
        };
        let machine = self
            .machine_at(to.ip(), from)
            .ok_or_else(|| address::unreachable(to))?;
        let (local, to) = self.endpoints(key, to)?;
        let route = Route {
            from,
            to: machine,
            port: to.port(),
        };
        let connection = self.open_stream(key, route)?;
        let socket = self.socket(key)?;
        (socket.local, socket.remote) = (Some(Address::Ip(local)), Some(Address::Ip(to)));

        let packet = Packet {
            connection,
            ..route.packet(Kind::Connect, mix(route.id(), connection.into()))
        };
        let arrives_at = arrival_of(&*self.environment, &packet, self.now, 0);
        self.launch(route, arrives_at, Payload::Connect(key));
        Ok(true)
    }

    /// Makes `client` a stream that has no peer yet, and returns the connection's number.
    fn open_stream(&mut self, client: Key, route: Route) -> io::Result<u32> {
        let connection = self.count(route, true);
        let stream = Stream::new(route.reversed(), connection, false);
        self.socket(client)?.role = Role::Stream(stream);
        Ok(connection)
    }

    /// The system does this at once, with no packet.
    fn connect_unix(&mut self, client: Key, listener: Key, address: Address) -> io::Result<()> {
        let socket = self.socket(listener)?;
        match &socket.role {
            Role::Listener(listener) if listener.is_full() => {
                return Err(io::ErrorKind::WouldBlock.into());
            }
            Role::Listener(_) => {}
            _ => return Err(io::ErrorKind::ConnectionRefused.into()),
        }
        let route = Route::within(socket.machine);
        self.open_stream(client, route)?;
        self.socket(client)?.remote = Some(address);
        self.admit(client, listener)?;
        self.receive_acceptance(client);
        Ok(())
    }

    /// Connects two new Unix stream sockets to each other.
    #[cfg(unix)]
    pub(super) fn pair_streams(&mut self, one: Key, other: Key) -> io::Result<()> {
        let route = Route::within(self.socket(one)?.machine);
        self.open_stream(one, route)?;
        self.join(one, other)?;
        self.receive_acceptance(one);
        Ok(())
    }

    /// Makes the server's end of a connection, and puts it in the listener's queue.
    fn admit(&mut self, client: Key, listener_key: Key) -> io::Result<()> {
        let listener = self.socket(listener_key)?;
        let mut server = SocketState::new(listener.machine, listener.family, Role::Unconnected);
        server.options = listener.options.clone();
        let server = self.sockets.insert(server);
        self.join(client, server)?;
        if let Role::Listener(listener) = &mut self.socket(listener_key)?.role {
            listener.waiting.push_back(server);
        }
        self.touch(listener_key);
        Ok(())
    }

    fn join(&mut self, client_key: Key, server_key: Key) -> io::Result<()> {
        let server = &self.socket(server_key)?.options;
        let (sends, receives) = (server.send_buffer_size, server.recv_buffer_size);
        let client = self.socket(client_key)?;
        // What a Unix socket writes counts against its own buffer until it is read.
        let is_tcp = !client.is_unix();
        let room = |size| if is_tcp { size } else { 0 };
        let Role::Stream(stream) = &mut client.role else {
            unreachable!("it has been opened");
        };
        let mut accepted = stream.other_end();
        stream.attach(server_key, client.options.send_buffer_size, room(receives));
        accepted.attach(client_key, sends, room(client.options.recv_buffer_size));
        let addresses = (client.remote.clone(), client.local.clone());
        let server = self.socket(server_key)?;
        (server.local, server.remote) = addresses;
        server.role = Role::Stream(accepted);
        self.receive_acceptance(server_key);
        Ok(())
    }

    pub(super) fn receive_request(&mut self, route: Route, client: Key) {
        let is_new =
            |it: &mut Stream| it.is_connecting() && it.peer.is_none() && !it.is_reset_coming;
        if !self.stream(client).is_some_and(is_new) {
            return;
        }
        // With no way back the handshake cannot finish, so the server never sees the connection.
        if self.cuts.drops(route.reversed()) {
            return self.await_answer(client);
        }
        let socket = self.sockets.get(client).expect("it is connecting");
        let (Some(local), Some(Address::Ip(to))) = (&socket.local, &socket.remote) else {
            unreachable!("a TCP socket that connects has both addresses");
        };
        let listeners = || {
            let sockets = self.sockets_at(route.to, false, *to);
            sockets.filter_map(|(key, socket)| match &socket.role {
                Role::Listener(listener) => Some((key, listener.is_full())),
                _ => None,
            })
        };
        // Those that share a port get connections by the client's port.
        let share = usize::from(local.port()) % listeners().count().max(1);
        let listener = listeners().nth(share);
        match listener {
            None => self.answer_with_reset(client),
            Some((_, true)) => self.await_answer(client),
            Some((listener, false)) => {
                self.admit(client, listener).expect("both are open");
                let stream = self.stream(client).expect("it is connecting");
                let packet = stream.packet(Kind::Accept, (0, 0));
                self.send_control(client, &packet, Content::Accept);
            }
        }
    }

    pub(super) fn receive_acceptance(&mut self, to: Key) {
        if let Some(stream) = self.stream(to).filter(|it| it.is_connecting()) {
            (stream.stage, stream.is_unanswered) = (Stage::Open, false);
            self.end_stall(to);
            self.touch(to);
        }
    }
}
