//! `Command::kill_process_group`. A pipe ends only when every process that holds it has.

use futures::AsyncReadExt;
use microtick::process::{Child, Lines, Stdio};

use crate::children::shell;
use crate::support::run;

/// Starts `script`, and waits for its first line.
async fn start(script: &str, kill_on_drop: bool) -> (Child, Lines) {
    let mut command = shell(script);
    command.kill_process_group(true).kill_on_drop(kill_on_drop);
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut lines = child.stdout.take().unwrap().lines();
    assert_eq!(lines.next_line().await.unwrap().unwrap(), "ready");
    (child, lines)
}

/// It outlasts the watchdog.
const PIPELINE: &str = "(echo ready; sleep 600) | cat";

#[test]
fn a_drop_ends_the_whole_pipeline() {
    run(async || {
        let (child, mut lines) = start(PIPELINE, true).await;
        drop(child);
        assert_eq!(lines.next_line().await.unwrap(), None);
    });
}

#[test]
fn kill_ends_the_whole_pipeline_and_can_be_repeated() {
    run(async || {
        let (mut child, mut lines) = start(PIPELINE, false).await;
        child.kill().unwrap();
        assert_eq!(lines.next_line().await.unwrap(), None);
        assert!(!child.wait().await.unwrap().success());
        child.kill().unwrap();
    });
}

#[test]
fn the_group_is_ended_even_after_its_leader_was_waited_for() {
    run(async || {
        for by_drop in [true, false] {
            let (mut child, mut lines) = start("sleep 600 & echo ready", by_drop).await;
            assert!(child.wait().await.unwrap().success());
            if !by_drop {
                child.kill().unwrap();
            }
            #[cfg(target_os = "linux")]
            let process = std::path::PathBuf::from(format!("/proc/{}", child.id()));
            #[cfg(target_os = "linux")]
            assert!(process.exists(), "its id could go to another group");
            drop(child);
            #[cfg(target_os = "linux")]
            assert!(!process.exists(), "it has stayed a zombie");
            assert_eq!(lines.next_line().await.unwrap(), None);
        }
    });
}

#[test]
fn without_kill_on_drop_the_group_runs_on() {
    run(async || {
        let (mut child, mut lines) = start("(echo ready; cat; echo alive) | cat", false).await;
        let input = child.stdin.take();
        drop(child);
        drop(input);
        assert_eq!(lines.next_line().await.unwrap().unwrap(), "alive");
    });
}

#[test]
fn a_leaders_status_is_stds() {
    run(async || {
        for script in [
            "exit 0",
            "exit 3",
            "exit 255",
            "kill -TERM $$",
            "kill -KILL $$",
        ] {
            let expected = shell(script).as_std_mut().status().unwrap();
            let mut command = shell(script);
            command.kill_process_group(true).stdout(Stdio::piped());
            let mut child = command.spawn().unwrap();
            let mut output = child.stdout.take().unwrap();
            output.read_to_end(&mut Vec::new()).await.unwrap();
            for _ in 0..2 {
                assert_eq!(child.wait().await.unwrap(), expected, "{script}");
                assert_eq!(child.try_wait().unwrap(), Some(expected), "{script}");
            }
        }
    });
}
