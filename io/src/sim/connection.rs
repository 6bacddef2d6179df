//! Listening, connecting and accepting.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;

use microtick_common::{Key, mix};

use super::address::{self, Address};
use super::network::{Network, Payload, Route};
use super::socket::{Role, SocketState};
use super::stream::Stream;
use super::{Kind, Packet};

/// `net.core.somaxconn`.
const LONGEST_BACKLOG: u32 = 4096;
/// A client that meets a full backlog tries again after this long, and then after twice as long...
const FIRST_RETRY: u64 = 1_000_000_000;
/// ...this many times, before it waits once more and gives up.
const RETRIES: u32 = 6;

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

/// A request to connect, on its way.
pub(super) struct Request {
    client: Key,
    to: SocketAddr,
    tries: u32,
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
        let request = Request {
            client: key,
            to,
            tries: 0,
        };
        let arrives_at = self.arrival_of(&packet, 0);
        self.launch(route, arrives_at, Payload::Connect(Box::new(request)));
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
        let route = within(socket.machine);
        self.open_stream(client, route)?;
        self.socket(client)?.remote = Some(address);
        self.admit(client, listener)?;
        self.receive_acceptance(client);
        Ok(())
    }

    /// Connects two new Unix stream sockets to each other.
    #[cfg(unix)]
    pub(super) fn pair_streams(&mut self, one: Key, other: Key) -> io::Result<()> {
        let route = within(self.socket(one)?.machine);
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
        let Role::Stream(stream) = &mut client.role else {
            unreachable!("it has been opened");
        };
        let mut accepted = stream.other_end();
        stream.attach(server_key, client.options.send_buffer_size + receives);
        accepted.attach(client_key, sends + client.options.recv_buffer_size);
        let addresses = (client.remote.clone(), client.local.clone());
        let server = self.socket(server_key)?;
        (server.local, server.remote) = addresses;
        server.role = Role::Stream(accepted);
        self.receive_acceptance(server_key);
        Ok(())
    }

    pub(super) fn receive_request(&mut self, route: Route, mut request: Box<Request>) {
        let client = request.client;
        let Some(local) = self.sockets.get(client).and_then(|it| it.local.as_ref()) else {
            return;
        };
        if request.tries > RETRIES {
            self.receive_reset(client);
            return self.fail(client, io::ErrorKind::TimedOut);
        }
        let listeners = || {
            let sockets = self.sockets_at(route.to, false, request.to);
            sockets.filter_map(|(key, socket)| match &socket.role {
                Role::Listener(listener) => Some((key, listener.is_full())),
                _ => None,
            })
        };
        // Those that share a port get connections by the client's port.
        let share = usize::from(local.port()) % listeners().count().max(1);
        let listener = listeners().nth(share);
        match listener {
            None => self.send_reset(client),
            Some((_, true)) => {
                let again = self.environment.now() + (FIRST_RETRY << request.tries);
                request.tries += 1;
                self.launch(route, again, Payload::Connect(request));
            }
            Some((listener, false)) => {
                self.admit(client, listener).expect("both are open");
                self.send_signal(client, Kind::Accept, Payload::Accept(client));
            }
        }
    }
}

fn within(machine: u32) -> Route {
    Route {
        from: machine,
        to: machine,
        port: 0,
    }
}
