//! The store's client. Its ids put its requests in order, so a store has only one.

use std::io;
use std::time::Duration;

use microtick::net::UdpSocket;
use microtick::time::timeout;

use super::replica::{ADDRESSES, MESSAGE_LIMIT};

const PATIENCE: Duration = Duration::from_millis(120);

pub(crate) struct Client {
    socket: UdpSocket,
    last_id: u64,
    /// The replica to ask first.
    pub(crate) leader: usize,
}

impl Client {
    pub(crate) async fn new() -> io::Result<Self> {
        let socket = UdpSocket::bind("0.0.0.0:0").await?;
        Ok(Self {
            socket,
            last_id: 0,
            leader: 0,
        })
    }

    /// The key and the value are one word each.
    pub(crate) async fn put(&mut self, key: &str, value: &str) -> io::Result<()> {
        self.request("put", &format!("{key} {value}")).await?;
        Ok(())
    }

    /// Returns an empty string for a key that was never put.
    pub(crate) async fn get(&mut self, key: &str) -> io::Result<String> {
        self.request("get", key).await
    }

    /// Asks each replica in turn until one answers.
    async fn request(&mut self, verb: &str, arguments: &str) -> io::Result<String> {
        self.last_id += 1;
        let request = format!("{verb} {} {arguments}", self.last_id);
        loop {
            self.socket
                .send_to(request.as_bytes(), ADDRESSES[self.leader])
                .await?;
            match timeout(PATIENCE, self.answer()).await {
                Ok(answer) => return answer,
                Err(_) => self.leader = (self.leader + 1) % ADDRESSES.len(),
            }
        }
    }

    /// Skips late answers to earlier requests.
    async fn answer(&self) -> io::Result<String> {
        let (prefix, mut buffer) = (format!("ok {} ", self.last_id), [0; MESSAGE_LIMIT]);
        loop {
            let (length, _) = self.socket.recv_from(&mut buffer).await?;
            if let Some(value) = buffer[..length].strip_prefix(prefix.as_bytes()) {
                return Ok(String::from_utf8_lossy(value).into_owned());
            }
        }
    }
}
