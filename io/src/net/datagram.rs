//! What UDP and Unix datagram sockets share.

use std::io;

use super::address::FromRaw;
use super::socket::Socket;

pub(super) const TAKE: bool = false;
pub(super) const PEEK: bool = true;

pub(super) fn recv(socket: &Socket, buf: &mut [u8], peek: bool) -> io::Result<usize> {
    match socket.sys.recv(buf, peek) {
        Err(error) if socket.is_shut_down(&error) => Ok(0),
        result => result,
    }
}

pub(super) fn recv_from<A: FromRaw>(
    socket: &Socket,
    buf: &mut [u8],
    peek: bool,
) -> io::Result<(usize, A)> {
    match socket.sys.recv_from(buf, peek) {
        Err(error) if socket.is_shut_down(&error) => Ok((0, A::of_nobody()?)),
        result => result.and_then(|(length, sender)| Ok((length, A::from_raw(sender)?))),
    }
}

macro_rules! impl_datagram {
    ($socket:ident, $address:ty) => {
        const _: () = {
            use $crate::Interest;
            use $crate::direction::Direction::{Read, Write};
            use $crate::net::datagram::{PEEK, TAKE, recv, recv_from};

            impl $socket {
                data_methods!($address, poll_recv_ready, poll_send_ready);

                /// Sends one datagram to the connected peer. If cancelled, it has sent nothing.
                pub async fn send(&self, buf: &[u8]) -> io::Result<usize> {
                    self.0.source.with(Write, || self.sys().send(buf)).await
                }

                /// Receives one datagram, and returns its length. Cancelling loses nothing.
                ///
                /// What does not fit in `buf` is discarded.
                pub async fn recv(&self, buf: &mut [u8]) -> io::Result<usize> {
                    self.0.source.with(Read, || recv(&self.0, buf, TAKE)).await
                }

                /// As [`recv`](Self::recv), and also returns the sender. Cancelling loses nothing.
                pub async fn recv_from(&self, buf: &mut [u8]) -> io::Result<(usize, $address)> {
                    self.0
                        .source
                        .with(Read, || recv_from(&self.0, buf, TAKE))
                        .await
                }

                /// Waits for a datagram and copies it, leaving it to be received. Cancelling loses
                /// nothing.
                pub async fn peek(&self, buf: &mut [u8]) -> io::Result<usize> {
                    self.0.source.with(Read, || recv(&self.0, buf, PEEK)).await
                }

                /// As [`peek`](Self::peek), and also returns the sender. Cancelling loses nothing.
                pub async fn peek_from(&self, buf: &mut [u8]) -> io::Result<(usize, $address)> {
                    self.0
                        .source
                        .with(Read, || recv_from(&self.0, buf, PEEK))
                        .await
                }

                /// Waits for a datagram and returns its sender, leaving it to be received.
                pub async fn peek_sender(&self) -> io::Result<$address> {
                    Ok(self.peek_from(&mut []).await?.1)
                }

                /// Sends to the connected peer, or fails with `WouldBlock`. It never waits.
                pub fn try_send(&self, buf: &[u8]) -> io::Result<usize> {
                    self.0
                        .source
                        .try_with(Interest::WRITABLE, || self.sys().send(buf))
                }

                /// Receives a datagram that has arrived, or fails with `WouldBlock`. It never waits.
                pub fn try_recv(&self, buf: &mut [u8]) -> io::Result<usize> {
                    self.0
                        .source
                        .try_with(Interest::READABLE, || recv(&self.0, buf, TAKE))
                }

                /// As [`try_recv`](Self::try_recv), and also returns the sender.
                pub fn try_recv_from(&self, buf: &mut [u8]) -> io::Result<(usize, $address)> {
                    self.0
                        .source
                        .try_with(Interest::READABLE, || recv_from(&self.0, buf, TAKE))
                }

                /// As [`try_recv`](Self::try_recv), but leaves the datagram to be received.
                pub fn try_peek(&self, buf: &mut [u8]) -> io::Result<usize> {
                    self.0
                        .source
                        .try_with(Interest::READABLE, || recv(&self.0, buf, PEEK))
                }

                /// As [`try_peek`](Self::try_peek), and also returns the sender.
                pub fn try_peek_from(&self, buf: &mut [u8]) -> io::Result<(usize, $address)> {
                    self.0
                        .source
                        .try_with(Interest::READABLE, || recv_from(&self.0, buf, PEEK))
                }

                /// One step of [`send`](Self::send), for implementing futures and sinks.
                pub fn poll_send(
                    &self,
                    cx: &mut Context<'_>,
                    buf: &[u8],
                ) -> Poll<io::Result<usize>> {
                    self.0.source.poll_with(Write, cx, || self.sys().send(buf))
                }

                /// One step of [`recv`](Self::recv), for implementing futures and streams.
                pub fn poll_recv(
                    &self,
                    cx: &mut Context<'_>,
                    buf: &mut [u8],
                ) -> Poll<io::Result<usize>> {
                    self.0
                        .source
                        .poll_with(Read, cx, || recv(&self.0, buf, TAKE))
                }

                /// One step of [`recv_from`](Self::recv_from), for implementing futures and streams.
                pub fn poll_recv_from(
                    &self,
                    cx: &mut Context<'_>,
                    buf: &mut [u8],
                ) -> Poll<io::Result<(usize, $address)>> {
                    self.0
                        .source
                        .poll_with(Read, cx, || recv_from(&self.0, buf, TAKE))
                }

                /// One step of [`peek`](Self::peek), for implementing futures and streams.
                pub fn poll_peek(
                    &self,
                    cx: &mut Context<'_>,
                    buf: &mut [u8],
                ) -> Poll<io::Result<usize>> {
                    self.0
                        .source
                        .poll_with(Read, cx, || recv(&self.0, buf, PEEK))
                }

                /// One step of [`peek_from`](Self::peek_from), for implementing futures and streams.
                pub fn poll_peek_from(
                    &self,
                    cx: &mut Context<'_>,
                    buf: &mut [u8],
                ) -> Poll<io::Result<(usize, $address)>> {
                    self.0
                        .source
                        .poll_with(Read, cx, || recv_from(&self.0, buf, PEEK))
                }
            }
        };
    };
}
