//! What TCP and Unix listeners share.

use std::io;

use socket2::SockAddr;

use super::address::FromRaw;

/// The endless stream of a listener's connections, from its `incoming`.
///
/// An error is an item, and the stream goes on after it. Cancelling a wait loses no connection.
#[derive(Debug)]
#[must_use = "a stream does nothing unless it is polled"]
pub struct Incoming<'a, L>(pub(super) &'a L);

/// macOS gives no address for a connection that was reset before it was accepted. The error for
/// that one has the listener try the next.
pub(super) fn peer_address<A: FromRaw>(address: SockAddr) -> io::Result<A> {
    let is_missing = address.len() == 0;
    match A::from_raw(address) {
        Err(_) if is_missing => Err(io::ErrorKind::Interrupted.into()),
        result => result,
    }
}

macro_rules! impl_listener {
    ($listener:ident, $stream:ident, $address:ty) => {
        impl $listener {
            /// Waits for a connection, and returns it with its peer's address. Cancelling loses no
            /// connection.
            ///
            /// # Errors
            ///
            /// The listener stays usable after an error. If the process is out of descriptors, the
            /// connection goes on waiting and each call fails at once: sleep before the next.
            pub async fn accept(&self) -> io::Result<($stream, $address)> {
                self.0
                    .source
                    .with($crate::direction::Direction::Read, || {
                        Self::accept_now(&self.0)
                    })
                    .await
            }

            /// One step of [`accept`](Self::accept), for implementing futures and streams.
            pub fn poll_accept(
                &self,
                cx: &mut Context<'_>,
            ) -> Poll<io::Result<($stream, $address)>> {
                self.0
                    .source
                    .poll_with($crate::direction::Direction::Read, cx, || {
                        Self::accept_now(&self.0)
                    })
            }

            fn accept_now(listener: &Socket) -> io::Result<($stream, $address)> {
                let (stream, address) = match listener.sys.accept() {
                    Err(error) if listener.is_shut_down(&error) => {
                        let message = "the listener has been shut down";
                        return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
                    }
                    accepted => accepted?,
                };
                let address = $crate::net::listener::peer_address(address)?;
                Ok(($stream::from_sys(stream)?, address))
            }

            /// The connections, as a stream.
            pub fn incoming(&self) -> $crate::net::Incoming<'_, Self> {
                $crate::net::Incoming(self)
            }
        }

        impl futures_core::Stream for $crate::net::Incoming<'_, $listener> {
            type Item = io::Result<$stream>;

            fn poll_next(
                self: std::pin::Pin<&mut Self>,
                cx: &mut Context<'_>,
            ) -> Poll<Option<Self::Item>> {
                self.0
                    .poll_accept(cx)
                    .map_ok(|(stream, _)| stream)
                    .map(Some)
            }
        }
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[allow(unsafe_code)]
    fn a_connection_that_is_accepted_with_no_address_is_skipped() {
        // SAFETY: The storage is all zeros, which is an address of no family, and none of it counts.
        let missing = unsafe { SockAddr::new(socket2::SockAddrStorage::zeroed(), 0) };
        let error = peer_address::<std::net::SocketAddr>(missing).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::Interrupted);
    }
}
