//! What a random program does with channels, files and child processes. Each checks its own result,
//! and may be aborted at any await.

use std::process::Stdio;
use std::{env, fs, process};

use futures::AsyncWriteExt;
use microtick::channel::Receiver;
use microtick::process::Command;

use crate::TwinFiles;

/// Receives each sender's numbers, which count up from 0, until the channel ends.
pub(super) async fn receive_in_order(mut receiver: Receiver<(usize, usize)>, counts: [usize; 2]) {
    let mut next = [0; 2];
    while let Some((sender, number)) = receiver.recv().await {
        assert_eq!(number, next[sender], "a message was lost or came twice");
        next[sender] += 1;
    }
    assert_eq!(next, counts, "the channel ended early");
}

/// Does the same to a file of ours and to one of std's, with cancelled calls among the rest.
pub(super) async fn use_a_file(seed: u64) {
    TwinFiles::on_files(seed, nameless_file(), nameless_file())
        .run(12)
        .await;
}

/// However the program ends, it leaves nothing behind.
fn nameless_file() -> fs::File {
    let name = format!("microtick-{}-{}", process::id(), fastrand::u64(..));
    let path = env::temp_dir().join(name);
    let file = fs::File::create_new(&path).unwrap();
    fs::remove_file(path).unwrap();
    file
}

/// Has `cat` echo some bytes, or drops it while it runs.
pub(super) async fn use_a_child(length: usize, is_dropped_early: bool, kill_on_drop: bool) {
    let mut command = Command::new("cat");
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut child = command.kill_on_drop(kill_on_drop).spawn().unwrap();
    let (mut input, written) = (child.stdin.take().unwrap(), vec![7; length]);
    if is_dropped_early {
        return;
    }
    let write = async move { input.write_all(&vec![7; length]).await.unwrap() };
    let output = futures::join!(write, child.wait_with_output()).1.unwrap();
    assert!(output.status.success(), "{}", output.status);
    assert!(output.stdout == written, "a pipe lost bytes");
}
