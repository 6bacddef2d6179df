//! What every socket has. Each is a tuple struct whose first field is a `Socket`.

/// Methods that only call one of `self.sys()`: that after the `=`, or else that of the same name.
macro_rules! forward {
    ($($(#[$doc:meta])* fn $name:ident(&self $(, $arg:ident: $type:ty)*) -> $output:ty $(= $theirs:ident)?;)*) => {$(
        $(#[$doc])*
        pub fn $name(&self $(, $arg: $type)*) -> std::io::Result<$output> {
            forward!(@call self.sys(), $($theirs)? $name ($($arg),*))
        }
    )*};
    (@call $sys:expr, $name:ident $($_public:ident)? ($($arg:ident),*)) => {
        $sys.$name($($arg),*)
    };
}

/// The last argument is the type of a second field, if there is one.
macro_rules! impl_socket {
    ($socket:ident, $std:ty, $address:ty $(, $second:ty)?) => {
        impl $socket {
            pub(super) fn wrap(socket: $crate::net::socket::Socket) -> Self {
                Self(socket $(, <$second>::default())?)
            }

            fn sys(&self) -> &$crate::net::sys::Socket {
                &self.0.sys
            }

            /// Puts one of std's sockets under this thread's loop, and makes it non-blocking.
            ///
            /// # Errors
            ///
            /// If the thread has no loop.
            pub fn from_std(socket: $std) -> std::io::Result<Self> {
                Self::from_sys($crate::net::sys::Socket::from_std(socket))
            }

            pub(super) fn from_sys(socket: $crate::net::sys::Socket) -> std::io::Result<Self> {
                $crate::net::socket::Socket::new(socket).map(Self::wrap)
            }

            /// Takes the socket back from the loop. It stays non-blocking.
            pub fn into_std(self) -> std::io::Result<$std> {
                self.0.into_sys().into_std()
            }

            /// A second handle to the same socket, with a descriptor of its own.
            pub fn try_clone(&self) -> std::io::Result<Self> {
                Self::from_sys(self.sys().try_clone()?)
            }

            /// The address that this socket is bound to.
            pub fn local_addr(&self) -> std::io::Result<$address> {
                $crate::net::address::FromRaw::from_raw(self.sys().local_addr()?)
            }

            forward! {
                /// Returns and clears the socket's pending error, `SO_ERROR`.
                fn take_error(&self) -> Option<std::io::Error>;
            }
        }

        impl TryFrom<$std> for $socket {
            type Error = std::io::Error;

            fn try_from(socket: $std) -> std::io::Result<Self> {
                Self::from_std(socket)
            }
        }

        $crate::poller::impl_descriptor!($socket, |socket| socket.sys());

        impl std::fmt::Debug for $socket {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                use $crate::net::address::FromRaw;

                let mut fields = f.debug_struct(stringify!($socket));
                if let Ok(address) = self.local_addr() {
                    fields.field("addr", &address);
                }
                if let Ok(peer) = self.sys().peer_addr().and_then(<$address>::from_raw) {
                    fields.field("peer", &peer);
                }
                let descriptor = self.sys().descriptor();
                fields.field("fd", &descriptor.number()).finish()
            }
        }
    };
}

/// Methods of the sockets that carry data. The arguments name the two that poll for readiness.
macro_rules! data_methods {
    ($address:ty, $poll_readable:ident, $poll_writable:ident) => {
        /// The address of the other end.
        pub fn peer_addr(&self) -> std::io::Result<$address> {
            $crate::net::address::FromRaw::from_raw(self.sys().peer_addr()?)
        }

        /// Waits for a macrotask in which the socket is readable, closed or in error. The next read
        /// may still fail with `WouldBlock`. Cancelling loses nothing.
        pub async fn readable(&self) -> std::io::Result<()> {
            self.0.source.ready($crate::Interest::READABLE).await?;
            Ok(())
        }

        /// Waits for a macrotask in which a write is worth trying: the last one went through whole,
        /// or the socket is writable, closed or in error. The next write may still fail with
        /// `WouldBlock`. Cancelling loses nothing.
        pub async fn writable(&self) -> std::io::Result<()> {
            self.0.source.ready($crate::Interest::WRITABLE).await?;
            Ok(())
        }

        /// As [`readable`](Self::readable), [`writable`](Self::writable) or whichever comes first.
        /// It makes one more system call, to tell whether the socket is closed or in error.
        pub async fn ready(&self, interest: $crate::Interest) -> std::io::Result<$crate::Ready> {
            self.0.ready(interest).await
        }

        /// Ready from a macrotask in which the socket is readable, until an operation of this
        /// socket's, such as [`try_io`](Self::try_io), finds it empty.
        pub fn $poll_readable(&self, cx: &mut Context<'_>) -> Poll<std::io::Result<()>> {
            self.0
                .source
                .poll_ready($crate::direction::Direction::Read, cx)
        }

        /// Ready from a macrotask in which the socket is writable, until an operation of this
        /// socket's, such as [`try_io`](Self::try_io), finds it full.
        pub fn $poll_writable(&self, cx: &mut Context<'_>) -> Poll<std::io::Result<()>> {
            self.0
                .source
                .poll_ready($crate::direction::Direction::Write, cx)
        }

        /// Makes a system call of your own on this socket, once, and notes its outcome for the
        /// methods that wait for readiness.
        ///
        /// `operation` must give `WouldBlock` only if the system did. Otherwise a later wait may
        /// sleep through data that is there already.
        pub fn try_io<R>(
            &self,
            interest: $crate::Interest,
            operation: impl FnOnce() -> std::io::Result<R>,
        ) -> std::io::Result<R> {
            self.0.source.try_with(interest, operation)
        }

        /// As [`try_io`](Self::try_io), but waits and calls `operation` again for as long as it
        /// gives `WouldBlock` or `Interrupted`.
        pub async fn async_io<R>(
            &self,
            interest: $crate::Interest,
            operation: impl FnMut() -> std::io::Result<R>,
        ) -> std::io::Result<R> {
            self.0.async_io(interest, operation).await
        }
    };
}
