//! async-fs and async-process, which wake the loop from threads of their own.

use std::path::Path;

use futures::{AsyncWriteExt, StreamExt};

use crate::{payload, run_with_threads};

#[test]
fn async_fs_writes_lists_and_reads() {
    run_with_threads(&["blocking"], async || {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(std::process::id().to_string());
        async_fs::create_dir_all(&folder).await.unwrap();
        let mut file = async_fs::File::create(folder.join("data")).await.unwrap();
        file.write_all(&payload()).await.unwrap();
        file.close().await.unwrap();
        drop(file);
        let mut entries = async_fs::read_dir(&folder).await.unwrap();
        let path = entries.next().await.unwrap().unwrap().path();
        assert!(async_fs::read(path).await.unwrap() == payload());
        // This closes the listing. Whatever is open would keep Windows from removing the folder.
        assert!(entries.next().await.is_none());
        async_fs::remove_dir_all(folder).await.unwrap();
    });
}

#[cfg(unix)]
#[test]
fn async_process_pipes_through_a_child_and_reaps_it() {
    use async_process::{Command, Stdio};

    run_with_threads(&["async-io", "async-process"], async || {
        let mut command = Command::new("sh");
        command.args(["-c", "cat; exit 3"]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        microtick::spawn(async move { stdin.write_all(&payload()).await.unwrap() });
        let output = child.output().await.unwrap();
        assert_eq!(output.status.code(), Some(3));
        assert!(output.stdout == payload());
    });
}
