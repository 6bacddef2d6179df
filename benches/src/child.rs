//! One measurement in a process of its own, so that it meets a fresh heap, and so that a runtime
//! that hangs or crashes costs only its own figure. Both ends of the exchange are here.

use std::ffi::OsString;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs};

use rustix::process::{Resource, getrlimit, setrlimit};
use wait_timeout::ChildExt;

use crate::meter::{Length, Outcome, Reading, number_after};
use crate::report;
use crate::runtimes::Name;
use crate::workloads::{Unit, Workload};

/// Far longer than any measurement takes, even on a busy machine.
const GRACE: Duration = Duration::from_secs(30);

/// Callgrind slows a program about fifty times.
const CALLGRIND_LIMIT: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Measurement {
    pub(crate) workload: &'static Workload,
    pub(crate) runtime: Name,
    pub(crate) size: u64,
    pub(crate) length: Length,
}

impl Measurement {
    /// Measures in this process, and prints the outcome.
    pub(crate) fn run_here(self) -> io::Result<()> {
        // The usual soft limit of 1,024 is too few for thousands of connections.
        let mut descriptors = getrlimit(Resource::Nofile);
        descriptors.current = descriptors.maximum;
        setrlimit(Resource::Nofile, descriptors)?;

        let run = self.workload.run_on(self.runtime).ok_or_else(|| {
            io::Error::other(format!(
                "`{}` does not run on {}",
                self.workload.name, self.runtime
            ))
        })?;
        let Outcome {
            reading,
            peak_bytes,
        } = run(self.size, self.length)?;
        let Reading { figure, operations } = reading;
        let unit = match self.workload.unit {
            Unit::Nanoseconds => "ns",
            Unit::Bytes => "B",
        };
        println!("figure: {figure:.3} {unit}\noperations: {operations}\npeak: {peak_bytes} B");
        Ok(())
    }

    pub(crate) fn run_in_child(self) -> io::Result<Outcome> {
        self.run_in(&env::current_exe()?)
    }

    /// The same in `program`, which is any build of this one.
    pub(crate) fn run_in(self, program: &Path) -> io::Result<Outcome> {
        let limit = match self.length {
            Length::Time(time) => time + GRACE,
            Length::Batches(_) => GRACE,
        };
        self.run_with(Command::new(program), limit)
    }

    /// Counts the instructions in user space for one operation, without set-up and warm-up.
    /// Callgrind's profile is kept at `profile`, if that is given.
    pub(crate) fn count_instructions(self, profile: Option<&Path>) -> io::Result<f64> {
        self.count_instructions_in(&env::current_exe()?, profile)
    }

    /// The same in `program`, which is any build of this one.
    pub(crate) fn count_instructions_in(
        self,
        program: &Path,
        profile: Option<&Path>,
    ) -> io::Result<f64> {
        let directory = tempfile::tempdir()?;
        let mut destination = OsString::from("--callgrind-out-file=");
        destination.push(directory.path().join("counts"));
        let mut valgrind = Command::new("valgrind");
        valgrind
            .args(["--tool=callgrind", "--quiet"])
            .arg("--zero-before=*measurement_begins*")
            .arg("--dump-before=*measurement_ends*")
            .arg(destination)
            .arg(program);
        let operations = self.run_with(valgrind, CALLGRIND_LIMIT)?.reading.operations;
        // Callgrind numbers the dumps that it makes before the program ends.
        let counts = fs::read_to_string(directory.path().join("counts.1"))?;
        if let Some(path) = profile {
            // A call that was under way at the first marker is counted as none, which makes
            // `callgrind_annotate` charge the caller with all that the callee did.
            report::write(path, &counts.replace("\ncalls=0 ", "\ncalls=1 "))?;
        }
        Ok(number_after::<f64>("totals:", &counts)? / operations as f64)
    }

    fn run_with(self, mut command: Command, limit: Duration) -> io::Result<Outcome> {
        command
            .args(["run", self.workload.name, &self.runtime.to_string()])
            .arg(format!("--size={}", self.size))
            .arg(match self.length {
                Length::Time(time) => format!("--millis={}", time.as_millis()),
                Length::Batches(batches) => format!("--batches={batches}"),
            });
        let output = output_within(command, limit)?;
        let reading = Reading {
            figure: number_after("figure:", &output)?,
            operations: number_after("operations:", &output)?,
        };
        let peak_bytes = number_after("peak:", &output)?;
        Ok(Outcome {
            reading,
            peak_bytes,
        })
    }
}

/// All that `command` prints, if it succeeds within `limit`.
fn output_within(mut command: Command, limit: Duration) -> io::Result<String> {
    // Unlike a pipe, a file cannot fill up and stall the child.
    let mut log = tempfile::tempfile()?;
    command.env("RUST_BACKTRACE", "0").stdin(Stdio::null());
    command.stdout(log.try_clone()?).stderr(log.try_clone()?);
    let mut child = command.spawn().map_err(|error| {
        let program = command.get_program().display();
        io::Error::other(format!("cannot run {program}, is it installed? {error}"))
    })?;
    let Some(status) = child.wait_timeout(limit)? else {
        child.kill()?;
        child.wait()?;
        return Err(io::Error::other(format!("not done after {limit:?}")));
    };
    let mut output = String::new();
    log.rewind()?;
    log.read_to_string(&mut output)?;
    if status.success() {
        return Ok(output);
    }
    let words: Vec<_> = output.split_whitespace().collect();
    Err(io::Error::other(format!("{} ({status})", words.join(" "))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str, limit: Duration) -> io::Result<String> {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        output_within(command, limit)
    }

    #[test]
    fn a_child_that_hangs_is_ended() {
        let error = shell("exec sleep 600", Duration::from_millis(10)).unwrap_err();
        assert_eq!(error.to_string(), "not done after 10ms");
    }

    #[test]
    fn a_child_that_fails_gives_its_reason() {
        let error = shell("echo no ring >&2; exit 3", Duration::from_secs(60)).unwrap_err();
        assert_eq!(error.to_string(), "no ring (exit status: 3)");
    }
}
