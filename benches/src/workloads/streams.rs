//! The standard streams: a [`Filter`] runs as a child, between pipes or between files.

use std::fs::{self, File};
use std::io::{self, Write};
use std::process::{Command, Output, Stdio};
use std::time::Duration;
use std::{env, thread};

use crate::filter::Filter;
use crate::meter::{Outcome, Reading, number_after};

/// Runs a command on an input, and collects what it writes.
type Redirection = fn(Command, &[u8]) -> io::Result<Output>;

pub(super) fn measure(filter: Filter, redirect: Redirection, lines: u64) -> io::Result<Outcome> {
    let line = |number| format!("line {number:07} of the input to the filter\n");
    let input: String = (0..lines).map(line).collect();
    let mut command = Command::new(env::current_exe()?);
    command.args(["filter", &filter.runtime.to_string()]);
    command.args(filter.buffered.then_some("--buffered"));
    command.stderr(Stdio::piped());

    let output = redirect(command, input.as_bytes())?;
    let (status, report) = (output.status, String::from_utf8_lossy(&output.stderr));
    if !status.success() {
        return Err(io::Error::other(format!(
            "the filter failed: {report} ({status})"
        )));
    }
    let expected = input.to_ascii_uppercase();
    assert!(output.stdout == expected.as_bytes(), "the output is wrong");
    let elapsed = Duration::from_nanos(number_after("elapsed:", &report)?);
    Ok(Outcome {
        reading: Reading::time_for_each(elapsed, lines),
        peak_bytes: number_after("peak:", &report)?,
    })
}

pub(super) fn pipes(mut command: Command, input: &[u8]) -> io::Result<Output> {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut pipe = child.stdin.take().expect("it is piped");
    thread::scope(|scope| {
        // A write fails only if the filter stops reading, which its status or output shows.
        scope.spawn(move || pipe.write_all(input));
        child.wait_with_output()
    })
}

pub(super) fn files(mut command: Command, input: &[u8]) -> io::Result<Output> {
    let directory = tempfile::tempdir()?;
    let [source, target] = ["input", "output"].map(|name| directory.path().join(name));
    fs::write(&source, input)?;
    command
        .stdin(File::open(source)?)
        .stdout(File::create(&target)?);
    let mut output = command.output()?;
    output.stdout = fs::read(target)?;
    Ok(output)
}
