//! A single-threaded async executor with the browser's event loop.
