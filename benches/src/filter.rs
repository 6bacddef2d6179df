//! The program of the `filter` workloads, which copies its input's lines in upper case.

use std::io::{self, BufRead, Write};
use std::time::{Duration, Instant};

use futures_lite::{AsyncWrite, AsyncWriteExt};
use rustix::process::{Signal, set_parent_process_death_signal};

use crate::meter::Memory;
use crate::runtimes::{Microtick, Name, Needs, Runtime};

#[derive(Clone, Copy, Debug, clap::Args)]
pub(crate) struct Filter {
    pub(crate) runtime: Name,
    /// Write through a `BufWriter`
    #[arg(long)]
    pub(crate) buffered: bool,
}

impl Filter {
    /// Filters the standard streams, and prints the time and memory that took on standard error.
    pub(crate) fn run_here(self) -> io::Result<()> {
        // A measurement that hangs is killed, and must not leave its filter behind.
        set_parent_process_death_signal(Some(Signal::KILL))?;
        let before = Memory::read()?.now;
        let elapsed = match self.runtime {
            Name::Microtick => {
                let task = async move {
                    let output = microtick::io::stdout();
                    if self.buffered {
                        on_microtick(futures_lite::io::BufWriter::new(output)).await
                    } else {
                        on_microtick(output).await
                    }
                };
                Microtick::block_on(Needs::Io, async { Microtick::spawn(task).await })?
            }
            Name::Std if self.buffered => on_std(io::BufWriter::new(io::stdout().lock())),
            Name::Std => on_std(io::stdout().lock()),
            other => Err(io::Error::other(format!("{other} has no filter"))),
        }?;
        let peak_bytes = Memory::read()?.peak.saturating_sub(before);
        eprintln!("elapsed: {} ns\npeak: {peak_bytes} B", elapsed.as_nanos());
        Ok(())
    }
}

async fn on_microtick(mut output: impl AsyncWrite + Unpin) -> io::Result<Duration> {
    let start = Instant::now();
    let mut lines = microtick::io::stdin().lines();
    while let Some(line) = lines.next_line().await? {
        output.write_all(upper_case(line).as_bytes()).await?;
    }
    output.flush().await?;
    Ok(start.elapsed())
}

fn on_std(mut output: impl Write) -> io::Result<Duration> {
    let start = Instant::now();
    for line in io::stdin().lock().lines() {
        output.write_all(upper_case(line?).as_bytes())?;
    }
    output.flush()?;
    Ok(start.elapsed())
}

fn upper_case(mut line: String) -> String {
    line.make_ascii_uppercase();
    line + "\n"
}
