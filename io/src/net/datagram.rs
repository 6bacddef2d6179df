//! What UDP and Unix datagram sockets share.

macro_rules! impl_datagram {
    ($socket:ident, $address:ty) => {
        impl $socket {
            readiness_methods!();

            forward! {
                /// The address that this socket is connected to.
                fn peer_addr(&self) -> $address;
            }

            /// Sends one datagram to the connected peer. If cancelled, it has sent nothing.
            pub async fn send(&self, buf: &[u8]) -> io::Result<usize> {
                self.0.write_with(|socket| socket.send(buf)).await
            }

            /// Receives one datagram, and returns its length. Cancelling loses nothing.
            ///
            /// What does not fit in `buf` is discarded.
            pub async fn recv(&self, buf: &mut [u8]) -> io::Result<usize> {
                self.0.read_with(|socket| socket.recv(buf)).await
            }

            /// As [`recv`](Self::recv), and also returns the sender. Cancelling loses nothing.
            pub async fn recv_from(&self, buf: &mut [u8]) -> io::Result<(usize, $address)> {
                self.0.read_with(|socket| socket.recv_from(buf)).await
            }

            /// Sends to the connected peer, or fails with `WouldBlock`. It never waits.
            pub fn try_send(&self, buf: &[u8]) -> io::Result<usize> {
                self.0.get_ref().send(buf)
            }

            /// Receives a datagram that has arrived, or fails with `WouldBlock`. It never waits.
            pub fn try_recv(&self, buf: &mut [u8]) -> io::Result<usize> {
                self.0.get_ref().recv(buf)
            }

            /// As [`try_recv`](Self::try_recv), and also returns the sender.
            pub fn try_recv_from(&self, buf: &mut [u8]) -> io::Result<(usize, $address)> {
                self.0.get_ref().recv_from(buf)
            }

            /// One step of [`send`](Self::send), for implementing futures and sinks.
            pub fn poll_send(&self, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
                self.0.poll_write_with(cx, |socket| socket.send(buf))
            }

            /// One step of [`recv_from`](Self::recv_from), for implementing futures and streams.
            pub fn poll_recv_from(
                &self,
                cx: &mut Context<'_>,
                buf: &mut [u8],
            ) -> Poll<io::Result<(usize, $address)>> {
                self.0.poll_read_with(cx, |socket| socket.recv_from(buf))
            }
        }
    };
}
