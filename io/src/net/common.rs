//! What every socket has. Each is a tuple struct round an `Async` of std's socket.

/// Methods that only call the method of the same name on std's socket.
macro_rules! forward {
    ($($(#[$doc:meta])* fn $name:ident(&self $(, $arg:ident: $type:ty)*) -> $output:ty;)*) => {$(
        $(#[$doc])*
        pub fn $name(&self $(, $arg: $type)*) -> std::io::Result<$output> {
            self.0.get_ref().$name($($arg),*)
        }
    )*};
}

macro_rules! impl_socket {
    ($socket:ident, $std:ty, $address:ty) => {
        impl $socket {
            /// Puts one of std's sockets under this thread's loop, and makes it non-blocking.
            ///
            /// # Errors
            ///
            /// If the thread has no loop.
            pub fn from_std(socket: $std) -> std::io::Result<Self> {
                let socket = $crate::Async::from_nonblocking(socket)?;
                socket.get_ref().set_nonblocking(true)?;
                Ok(Self(socket))
            }

            /// Takes the socket back from the loop. It stays non-blocking.
            pub fn into_std(self) -> std::io::Result<$std> {
                Ok(self.0.into_inner())
            }

            /// A second handle to the same socket, with a descriptor of its own.
            pub fn try_clone(&self) -> std::io::Result<Self> {
                Self::from_std(self.0.get_ref().try_clone()?)
            }

            forward! {
                /// The address that this socket is bound to.
                fn local_addr(&self) -> $address;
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

        impl_descriptor!($socket);

        impl std::fmt::Debug for $socket {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.get_ref().fmt(f)
            }
        }
    };
}

macro_rules! impl_descriptor {
    ($socket:ident) => {
        #[cfg(unix)]
        impl std::os::fd::AsFd for $socket {
            fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
                self.0.as_fd()
            }
        }

        #[cfg(unix)]
        impl std::os::fd::AsRawFd for $socket {
            fn as_raw_fd(&self) -> std::os::fd::RawFd {
                self.0.as_raw_fd()
            }
        }

        #[cfg(windows)]
        impl std::os::windows::io::AsSocket for $socket {
            fn as_socket(&self) -> std::os::windows::io::BorrowedSocket<'_> {
                self.0.as_socket()
            }
        }

        #[cfg(windows)]
        impl std::os::windows::io::AsRawSocket for $socket {
            fn as_raw_socket(&self) -> std::os::windows::io::RawSocket {
                self.0.as_raw_socket()
            }
        }
    };
}

/// Methods of the sockets that carry data.
macro_rules! readiness_methods {
    () => {
        /// Waits for a macrotask in which the socket is readable, closed or in error. The next read
        /// may still fail with `WouldBlock`. Cancelling loses nothing.
        pub async fn readable(&self) -> std::io::Result<()> {
            self.0.readable().await
        }

        /// Waits for a macrotask in which the socket is writable, closed or in error. The next write
        /// may still fail with `WouldBlock`. Cancelling loses nothing.
        pub async fn writable(&self) -> std::io::Result<()> {
            self.0.writable().await
        }
    };
}
