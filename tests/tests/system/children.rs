//! `process`.

use std::io::ErrorKind;

use futures::{AsyncReadExt, AsyncWriteExt, FutureExt};
use microtick::block_on;
use microtick::process::{Child, Command, Stdio};
use microtick::time::timeout;
use microtick_tests::{ms, virtual_loop, watchdog};

use crate::support::{after_a_macrotask, assert_times_out, printed, run, scenario, wait_until};

/// A child that takes these steps: see `src/bin/scenario.rs`.
pub(crate) fn tool(steps: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_scenario"));
    command.arg("tool").args(steps);
    command
}

#[cfg(unix)]
pub(crate) fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    command
}

/// A child that runs until its input is closed.
pub(crate) fn cat() -> Child {
    tool(&["copy"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap()
}

#[test]
fn a_command_has_its_arguments_environment_and_directory() {
    run(async || {
        let directory = tempfile::tempdir().unwrap();
        std::fs::write(directory.path().join("note"), " here").unwrap();
        let mut command = tool(&["variable A", "variable B", "variable C", "file note"]);
        command
            .args(["copy", "to stderr", r#"print "oops" \"#])
            .envs([("A", "a"), ("B", "b")])
            .env("C", "c")
            .env_remove("B");
        let output = command.current_dir(&directory).output().await.unwrap();
        assert_eq!(printed(output), ("ac here".into(), r#""oops" \"#.into()));
        assert_eq!(tool(&["exit 3"]).status().await.unwrap().code(), Some(3));
    });
}

#[cfg(unix)]
#[test]
fn a_command_has_its_name() {
    run(async || {
        let output = shell("echo $0").arg0("name").output().await.unwrap();
        assert_eq!(printed(output).0, "name\n");
    });
}

#[test]
fn output_leaves_the_streams_that_were_set_and_the_defaults_of_spawn() {
    run(async || {
        let mut command = tool(&["variable TEXT", "to stderr", "variable TEXT"]);
        command.stderr(Stdio::null()).env("TEXT", "text");
        assert_eq!(
            printed(command.output().await.unwrap()),
            ("text".into(), String::new())
        );
        assert!(command.env("TEXT", "").spawn().unwrap().stdout.is_none());
    });
}

#[test]
fn output_can_be_made_before_its_loop_but_spawn_cannot() {
    watchdog(|| {
        assert_eq!(block_on(tool(&["print a"]).output()).unwrap().stdout, b"a");
        let error = tool(&[]).spawn().unwrap_err();
        assert!(error.to_string().contains("needs an event loop"));
    });
}

#[test]
fn output_reads_two_full_pipes() {
    run(async || {
        let flood = "flood 1000000";
        let output = tool(&["to stderr", flood, "to stdout", flood, "to stderr", flood])
            .output()
            .await
            .unwrap();
        assert_eq!(
            (output.stdout.len(), output.stderr.len()),
            (1_000_000, 2_000_000)
        );
    });
}

#[test]
fn status_ends_well_however_much_the_child_writes_to_pipes() {
    run(async || {
        let mut command = tool(&["copy", "flood 1000000", "to stderr", "flood 1000000"]);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        assert!(command.status().await.unwrap().success());
    });
}

/// `yes` ends when the pipe is closed.
#[cfg(unix)]
#[test]
fn status_ends_with_the_child_while_a_grandchild_floods_its_pipe() {
    run(async || {
        let mut command = shell("yes & head -c 1000000 /dev/zero >&2");
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        assert!(command.status().await.unwrap().success());
    });
}

#[test]
fn output_gives_the_child_the_input_of_std_s_command() {
    run(async || {
        let input = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&input, "input").unwrap();
        let mut std = scenario("tool");
        // An argument must not pass for a stream that is set.
        std.args(["copy", "to nowhere", "print \n    stdout: Some(\n    ),"]);
        std.stdin(input.reopen().unwrap());
        assert_eq!(
            printed(Command::from(std).output().await.unwrap()).0,
            "input"
        );

        let mut command = tool(&["copy"]);
        assert_eq!(printed(command.output().await.unwrap()).0, "");
        command.as_std_mut().stdin(input.reopen().unwrap());
        assert_eq!(printed(command.output().await.unwrap()).0, "input");
    });
}

/// `Command::output` has no other way to know.
#[cfg(unix)]
#[test]
fn the_alternate_debug_form_of_std_s_command_shows_the_streams_that_are_set() {
    let shows = |command: &std::process::Command| {
        let text = format!("{command:#?}");
        ["stdin", "stdout", "stderr"].map(|name| text.contains(&format!("\n    {name}: Some(\n")))
    };
    let mut command = scenario("tool");
    assert_eq!(shows(&command), [false; 3]);
    assert_eq!(shows(command.stdin(Stdio::inherit())), [true, false, false]);
    assert_eq!(shows(command.stdout(Stdio::null())), [true, true, false]);
    assert_eq!(shows(command.stderr(Stdio::piped())), [true; 3]);
}

#[test]
fn closing_stdin_ends_the_childs_input() {
    run(async || {
        let (mut child, mut echoed) = (cat(), Vec::new());
        let (mut input, mut output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        let write = async {
            input.write_all(&vec![7; 1_000_000]).await?;
            input.close().await
        };
        futures::try_join!(write, output.read_to_end(&mut echoed)).unwrap();
        assert!(echoed == vec![7; 1_000_000]);
        assert_eq!(
            input.write(b"x").await.unwrap_err().kind(),
            ErrorKind::BrokenPipe
        );
        assert!(child.wait().await.unwrap().success());
    });
}

#[test]
fn one_child_is_piped_into_another() {
    run(async || {
        let mut first = cat();
        let between: Stdio = first.stdout.take().unwrap().try_into().unwrap();
        let second = tool(&["copy", "print b"]).stdin(between).output();
        // If the pipe were still non-blocking, the second would fail on finding it empty.
        microtick::time::sleep(ms(50)).await;
        let into_first: Stdio = first.stdin.take().unwrap().try_into().unwrap();
        (tool(&["print aaa"]).stdout(into_first).status().await).unwrap();
        assert_eq!(printed(second.await.unwrap()).0, "aaab");
    });
}

#[test]
fn a_wait_can_be_cancelled_and_repeated_and_is_always_a_macrotask() {
    run(async || {
        let mut child = cat();
        let _input = child.stdin.take();
        assert!(timeout(ms(5), child.wait()).await.is_err());
        assert_eq!(child.try_wait().unwrap(), None);
        child.kill().unwrap();
        for _ in 0..2 {
            let status = after_a_macrotask(child.wait()).await.unwrap();
            #[cfg(unix)]
            assert_eq!(
                std::os::unix::process::ExitStatusExt::signal(&status),
                Some(9)
            );
            #[cfg(windows)]
            assert_eq!(status.code(), Some(1));
        }
        child.kill().unwrap();

        let mut child = tool(&[]).spawn().unwrap();
        wait_until(|| child.try_wait().unwrap().is_some());
        assert!(after_a_macrotask(child.wait()).await.unwrap().success());
    });
}

#[test]
fn only_kill_on_drop_ends_a_dropped_child() {
    run(async || {
        for (kills, expected) in [(true, ""), (false, "alive")] {
            let mut command = tool(&["copy"]);
            command
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .kill_on_drop(kills);
            let (mut child, mut echoed) = (command.spawn().unwrap(), String::new());
            let (mut input, mut output) =
                (child.stdin.take().unwrap(), child.stdout.take().unwrap());
            drop(child);
            if !kills {
                input.write_all(b"alive").await.unwrap();
                input.close().await.unwrap();
            }
            output.read_to_string(&mut echoed).await.unwrap();
            assert_eq!(echoed, expected);
        }
    });
}

#[test]
fn a_timeout_ends_a_flood_and_an_endless_loop_on_any_operation() {
    run(async || {
        let flood = tool(&["flood"]).kill_on_drop(true).output();
        assert!(timeout(ms(20), flood).await.is_err());
        assert_times_out(async || Command::new("/no/such/program").output().await).await;
        assert_times_out(async || Command::new("/no/such/program").status().await).await;
        let mut child = cat();
        let (mut input, mut output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        assert_times_out(async || input.flush().await).await;
        assert_times_out(async || input.close().await).await;
        assert_times_out(async || input.write(b"x").await).await;
        assert_times_out(async || output.read(&mut [0]).await).await;
        assert_times_out(async || child.wait().await).await;
    });
}

#[test]
fn the_virtual_clock_does_not_wait_for_a_child() {
    watchdog(|| {
        virtual_loop().block_on(async {
            let mut child = cat();
            let input = child.stdin.take();
            assert!(timeout(ms(3_600_000), child.wait()).await.is_err());
            drop(input);
            assert!(child.wait().await.unwrap().success());
        });
    });
}

#[test]
fn a_child_outlives_its_loop() {
    watchdog(|| {
        let (mut child, input) = block_on(async {
            let mut child = cat();
            let input = child.stdin.take();
            assert!(child.wait().now_or_never().is_none());
            (child, input)
        });
        drop(input);
        assert!(block_on(child.wait()).unwrap().success());
    });
}
