//! What the public types promise about threads and pinning.

use microtick::{Cancelled, fs, io, process};
use static_assertions::{assert_impl_all, assert_not_impl_any};

assert_impl_all!(Cancelled: Clone, Send, Sync, Unpin);
assert_impl_all!(fs::File: Send, Sync, Unpin);
assert_impl_all!(fs::OpenOptions: Clone, Send, Sync, Unpin);
assert_impl_all!(fs::DirBuilder: Clone, Send, Sync, Unpin);
assert_impl_all!(fs::DirEntry: Clone, Send, Sync, Unpin);
assert_impl_all!(fs::ReadDir: Send, Sync, Unpin);
assert_impl_all!(io::Stdin: Send, Sync, Unpin);
assert_impl_all!(io::Lines: Send, Sync, Unpin);
assert_impl_all!(io::Stdout: Send, Sync, Unpin);
assert_impl_all!(io::Stderr: Send, Sync, Unpin);
assert_impl_all!(process::Command: Send, Sync, Unpin);
assert_impl_all!(process::Child: Unpin);
assert_impl_all!(process::ChildStdin: Unpin);
assert_impl_all!(process::ChildStdout: Unpin);
assert_impl_all!(process::ChildStderr: Unpin);
assert_not_impl_any!(process::Child: Send, Sync);

/// Frameworks such as axum want a handler's future to be `Send`.
const _: fn() = || {
    fn is_send(_: impl Send) {}
    is_send(async {
        fs::write("a", fs::read("b").await?).await?;
        fs::read_dir("c").await?.next_entry().await?;
        let file = fs::File::open("d").await?;
        file.sync_all().await?;
        file.into_std().await
    });
};
