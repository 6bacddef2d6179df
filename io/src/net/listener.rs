//! What TCP and Unix listeners share.

/// The endless stream of a listener's connections, from its `incoming`.
///
/// An error is an item, and the stream goes on after it. Cancelling a wait loses no connection.
#[derive(Debug)]
#[must_use = "a stream does nothing unless it is polled"]
pub struct Incoming<'a, L>(pub(super) &'a L);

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
                let (stream, address) = self.0.read_with(|listener| listener.accept()).await?;
                Ok(($stream::from_std(stream)?, address))
            }

            /// One step of [`accept`](Self::accept), for implementing futures and streams.
            pub fn poll_accept(
                &self,
                cx: &mut Context<'_>,
            ) -> Poll<io::Result<($stream, $address)>> {
                let accepted = self.0.poll_read_with(cx, |listener| listener.accept());
                let (stream, address) = std::task::ready!(accepted)?;
                Poll::Ready(Ok(($stream::from_std(stream)?, address)))
            }

            /// The connections, as a stream.
            pub fn incoming(&self) -> super::Incoming<'_, Self> {
                super::Incoming(self)
            }
        }

        impl futures_core::Stream for super::Incoming<'_, $listener> {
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
