//! The standard streams, as pipes, files and terminals.

use std::io::{self, BufRead, BufReader, PipeReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::{fs, thread};

use microtick_tests::{ThreadWatch, watchdog};
use tempfile::tempdir;

use crate::support::{failed, printed, scenario, wait_until};

fn piped(name: &str) -> Child {
    let mut command = scenario(name);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command.spawn().unwrap()
}

/// How many bytes wait in a pipe.
#[cfg(unix)]
fn unread(pipe: &PipeReader) -> usize {
    rustix::io::ioctl_fionread(pipe).unwrap() as usize
}

/// std cannot ask on Windows, so there the pipe's reader gets a pause in which to take them.
#[cfg(windows)]
fn unread(_: &PipeReader) -> usize {
    thread::sleep(microtick_tests::ms(20));
    0
}

/// What a scenario prints when it is given `parts`, each once it has read the one before.
fn answer(name: &str, parts: &[&[u8]]) -> String {
    answer_in_steps(scenario(name).stderr(Stdio::piped()), parts, || {})
}

/// As [`answer`], and calls `after_part` whenever the child has read a part.
fn answer_in_steps(
    command: &mut Command,
    parts: &[&[u8]],
    mut after_part: impl FnMut() + Send + 'static,
) -> String {
    let (pipe, mut input) = io::pipe().unwrap();
    command.stdin(pipe.try_clone().unwrap());
    let child = command.stdout(Stdio::piped()).spawn().unwrap();
    // Not scoped, so that a child which fails with its input unread is reported at once.
    let parts = Vec::from_iter(parts.iter().map(|part| part.to_vec()));
    thread::spawn(move || {
        for part in parts {
            input.write_all(&part).unwrap();
            wait_until(|| unread(&pipe) == 0);
            after_part();
        }
    });
    printed(child.wait_with_output().unwrap()).0
}

fn numbers(count: u32) -> String {
    (0..count).map(|number| format!("{number}\n")).collect()
}

fn succeed(command: &mut Command) {
    assert!(command.status().unwrap().success());
}

#[test]
fn pipes_and_files_are_copied_whole_with_no_flush() {
    watchdog(|| {
        let text = numbers(300_000);
        assert!(answer("cat", &[text.as_bytes()]) == text);
        let directory = tempdir().unwrap();
        let (from, to) = (directory.path().join("from"), directory.path().join("to"));
        fs::write(&from, &text).unwrap();
        let (input, output) = (
            fs::File::open(from).unwrap(),
            fs::File::create(&to).unwrap(),
        );
        succeed(scenario("cat").stdin(input).stdout(output));
        assert!(fs::read_to_string(to).unwrap() == text);
    });
}

#[test]
fn lines_that_are_empty_split_long_invalid_or_unfinished_are_read() {
    watchdog(|| {
        let long = "x".repeat(200_000);
        let parts: [&[u8]; 5] = [
            b"a\r\n\nb",
            b"\xc3",
            b"\xa9\n\xff\n",
            long.as_bytes(),
            b"\nlast",
        ];
        let expected = format!(
            "1 Ok(\"a\")\n2 Ok(\"\")\n3 Ok(\"bé\")\n4 Err(InvalidData)\n5 Ok(\"{long}\")\n\
             6 Ok(\"last\")\n"
        );
        assert!(answer("lines", &parts) == expected);
    });
}

#[test]
fn cancelling_and_changing_handles_lose_no_input() {
    watchdog(|| {
        let parts: [&[u8]; 4] = [b"a", b"b\nc", b"d\ne\n", b"f"];
        let (dots, errors) = io::pipe().unwrap();
        // `dots` keeps the pipe open for those that come after the last part.
        let mut reader = dots.try_clone().unwrap();
        let until_next_cancel = move || {
            let earlier = unread(&reader);
            reader.read_exact(&mut vec![0; earlier + 1]).unwrap();
        };
        let mut command = scenario("cancelled-input");
        let output = answer_in_steps(command.stderr(errors), &parts, until_next_cancel);
        assert_eq!(output, "ab\ncd\ne\nf");
        assert_eq!(answer("handles", &[&parts.concat()]), "b\ncd\ne\nf");
    });
}

/// On Windows a read that has begun cannot be cancelled, and keeps its input for the next handle.
#[cfg(unix)]
#[test]
fn input_that_comes_after_a_read_was_cancelled_is_left_to_std() {
    watchdog(|| {
        let directory = tempdir().unwrap();
        let has_input = directory.path().join("has-input");
        let mut command = scenario("back-to-std");
        command.arg(&has_input).stdin(Stdio::piped());
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let output = child.stdout.as_mut().unwrap();
        output.read_exact(&mut [0; "ready\n".len()]).unwrap();
        child.stdin.take().unwrap().write_all(b"for std").unwrap();
        fs::write(has_input, "").unwrap();
        assert_eq!(printed(child.wait_with_output().unwrap()).0, "for std");
    });
}

#[test]
fn a_pending_read_holds_up_neither_the_exit_nor_the_virtual_clock() {
    watchdog(|| {
        for name in ["pending-input", "virtual-input"] {
            let mut child = piped(name);
            let _kept_open = child.stdin.take();
            assert_eq!(printed(child.wait_with_output().unwrap()).1, "");
        }
    });
}

#[test]
fn a_timeout_ends_an_endless_loop() {
    watchdog(|| {
        succeed(scenario("endless-input").stdin(Stdio::null()));
        #[cfg(unix)]
        succeed(scenario("endless-input").stdin(fs::File::open("/dev/zero").unwrap()));
        succeed(scenario("endless-output").stdout(Stdio::null()));
    });
}

#[test]
fn the_exit_waits_for_a_slow_reader_and_both_streams_keep_their_order() {
    watchdog(|| {
        let (reader, writer) = io::pipe().unwrap();
        let mut command = scenario("interleave");
        let mut child = command
            .stdout(writer.try_clone().unwrap())
            .stderr(writer)
            .spawn()
            .unwrap();
        drop(command);
        // Only the full pipe can keep it asleep.
        ThreadWatch::of_process(child.id()).until_asleep_for(300);
        assert!(io::read_to_string(reader).unwrap() == numbers(20_000));
        assert!(child.wait().unwrap().success());
    });
}

#[test]
fn a_stuck_output_does_not_hold_up_standard_error() {
    watchdog(|| {
        let mut child = piped("error-beside-stuck-output");
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
        assert_eq!(lines.next().unwrap().unwrap(), "alive");
        printed(child.wait_with_output().unwrap());
    });
}

#[test]
fn a_reader_that_never_reads_holds_up_the_exit_only_for_the_grace() {
    watchdog(|| {
        let (_never_read, writer) = io::pipe().unwrap();
        let mut command = scenario("stuck-output");
        command.stdout(writer.try_clone().unwrap());
        let errors = failed(command.output().unwrap());
        assert!(
            errors.contains("the write from") && errors.contains("scenario.rs:"),
            "{errors}"
        );
        // The report has nowhere to go either.
        let (_never_read, writer) = io::pipe().unwrap();
        command.stdout(writer.try_clone().unwrap());
        assert_eq!(command.stderr(writer).status().unwrap().code(), Some(1));
    });
}

#[cfg(unix)]
#[test]
fn a_write_that_found_no_room_has_not_begun_and_does_not_hold_up_the_exit() {
    watchdog(|| {
        let (_never_read, writer) = io::pipe().unwrap();
        succeed(scenario("endless-output").stdout(writer));
    });
}

#[test]
fn large_writes_of_two_tasks_are_not_mixed() {
    watchdog(|| {
        let output = answer("two-writers", &[]);
        let is_whole = |block: &[u8]| block == [block[0]; 100_000];
        assert!(output.len() == 2_000_000 && output.as_bytes().chunks(100_000).all(is_whole));
    });
}

#[cfg(unix)]
#[test]
fn neither_standard_error_nor_println_gets_inside_a_large_write() {
    watchdog(|| {
        for _ in 0..10 {
            let ((reader, writer), mut command) =
                (io::pipe().unwrap(), scenario("print-beside-write"));
            let mut child = command
                .stdout(writer.try_clone().unwrap())
                .stderr(writer)
                .spawn()
                .unwrap();
            drop(command);
            let output = io::read_to_string(reader).unwrap();
            assert!(output.len() == 200_002 && output.starts_with(&"x".repeat(200_000)));
            assert!(child.wait().unwrap().success());
        }
    });
}

#[test]
fn what_std_has_read_ahead_is_not_skipped() {
    watchdog(|| {
        let mut child = piped("std-first");
        // It stays open, so that only std's buffer has anything to give.
        let mut input = child.stdin.take().unwrap();
        input.write_all(b"first\nsecond\n").unwrap();
        assert_eq!(
            printed(child.wait_with_output().unwrap()).0,
            "first\nsecond\n"
        );
    });
}

#[test]
fn tasks_and_threads_that_share_the_input_get_each_line_once() {
    watchdog(|| {
        let text = numbers(20_000);
        let output = answer(
            "shared-input",
            &Vec::from_iter(text.as_bytes().chunks(30_001)),
        );
        let mut lines = Vec::from_iter(output.lines().map(|line| line.parse::<u32>().unwrap()));
        lines.sort_unstable();
        assert!(lines.into_iter().eq(0..20_000));
    });
}

#[test]
fn each_handle_hears_of_a_broken_pipe() {
    watchdog(|| {
        let mut child = piped("broken-pipe");
        child.stdout = None;
        assert_eq!(
            printed(child.wait_with_output().unwrap()).1,
            "BrokenPipe BrokenPipe"
        );
    });
}

#[cfg(unix)]
#[test]
fn streams_that_were_left_non_blocking_work() {
    watchdog(|| {
        let ((input, mut to_child), (from_child, output)) =
            (io::pipe().unwrap(), io::pipe().unwrap());
        rustix::io::ioctl_fionbio(&input, true).unwrap();
        rustix::io::ioctl_fionbio(&output, true).unwrap();
        let mut child = scenario("cat").stdin(input).stdout(output).spawn().unwrap();
        // It sleeps first for want of input, and then for want of room.
        let main_thread = ThreadWatch::of_process(child.id());
        main_thread.until_asleep_for(50);
        thread::spawn(move || to_child.write_all(numbers(100_000).as_bytes()));
        wait_until(|| unread(&from_child) > 0);
        main_thread.until_asleep_for(50);
        assert!(io::read_to_string(from_child).unwrap() == numbers(100_000));
        assert!(child.wait().unwrap().success());
    });
}

#[cfg(unix)]
#[test]
fn a_terminal_is_served_line_by_line_and_keeps_its_flags() {
    use rustix::fs::fcntl_getfl;

    watchdog(|| {
        let (user, terminal) = crate::support::terminal();
        let (before, share) = (fcntl_getfl(&terminal), || terminal.try_clone().unwrap());
        let mut child = scenario("lines")
            .stdin(share())
            .stdout(share())
            .spawn()
            .unwrap();
        let mut screen = BufReader::new(&user).lines().map(Result::unwrap);
        for (number, word) in [(1, "one"), (2, "two")] {
            writeln!(&user, "{word}").unwrap();
            assert_eq!(screen.next().unwrap(), word);
            assert_eq!(screen.next().unwrap(), format!("{number} Ok({word:?})"));
            assert_eq!(fcntl_getfl(&terminal), before);
        }
        let control_d = [4];
        (&user).write_all(&control_d).unwrap();
        assert!(child.wait().unwrap().success());
    });
}
