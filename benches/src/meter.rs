//! Takes the readings inside a measuring process.

use std::hint::black_box;
use std::time::{Duration, Instant};
use std::{fs, io};

use rustix::time::{ClockId, clock_gettime};

/// How long a workload repeats its batch.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Length {
    Time(Duration),
    Batches(u64),
}

/// What a workload measured.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reading {
    /// In the workload's unit. Less is better.
    pub(crate) figure: f64,
    pub(crate) operations: u64,
}

impl Reading {
    pub(crate) fn time_for_each(elapsed: Duration, operations: u64) -> Self {
        let figure = elapsed.as_nanos() as f64 / operations as f64;
        Self { figure, operations }
    }
}

/// A reading, and the memory that it took.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Outcome {
    pub(crate) reading: Reading,
    /// How far resident memory rose above where it stood once the runtime had started.
    pub(crate) peak_bytes: u64,
}

/// Runs `workload`, and notes how far it raises resident memory.
pub(crate) async fn with_peak_memory(
    workload: impl Future<Output = io::Result<Reading>>,
) -> io::Result<Outcome> {
    let before = Memory::read()?.now;
    let reading = workload.await?;
    let peak_bytes = Memory::read()?.peak.saturating_sub(before);
    Ok(Outcome {
        reading,
        peak_bytes,
    })
}

/// Runs `batch` once to warm up, then for `length`. Each batch returns how many operations it did.
pub(crate) async fn repeat(
    length: Length,
    mut batch: impl AsyncFnMut() -> io::Result<u64>,
) -> io::Result<Reading> {
    batch().await?;
    measurement_begins();
    let start = Instant::now();
    let (mut batches, mut operations) = (0, 0);
    loop {
        operations += batch().await?;
        batches += 1;
        let elapsed = start.elapsed();
        let done = match length {
            Length::Time(limit) => elapsed >= limit,
            Length::Batches(limit) => batches >= limit,
        };
        if done {
            measurement_ends();
            return Ok(Reading::time_for_each(elapsed, operations));
        }
    }
}

/// Callgrind finds this function by name, and zeroes its counts here.
#[inline(never)]
pub(crate) fn measurement_begins() {
    // The two markers need different bodies, or the compiler would merge them.
    black_box("begins");
}

/// Callgrind finds this function by name, and writes its counts here.
#[inline(never)]
pub(crate) fn measurement_ends() {
    black_box("ends");
}

/// User and system time of the whole process, so that helper threads count.
pub(crate) fn cpu_time() -> Duration {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// The process's resident memory in bytes, without pages of files such as its own code.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Memory {
    pub(crate) now: u64,
    pub(crate) peak: u64,
}

impl Memory {
    pub(crate) fn read() -> io::Result<Self> {
        let status = fs::read_to_string("/proc/self/status")?;
        let bytes = |label| number_after(label, &status).map(|kibibytes: u64| kibibytes * 1024);
        let files = bytes("RssFile:")?;
        Ok(Self {
            now: bytes("VmRSS:")? - files,
            peak: bytes("VmHWM:")? - files,
        })
    }
}

/// Parses the first word after `label`, on the first line of `text` that starts with it.
pub(crate) fn number_after<T: std::str::FromStr>(label: &str, text: &str) -> io::Result<T> {
    text.lines()
        .find_map(|line| line.strip_prefix(label))
        .and_then(|rest| rest.split_whitespace().next()?.parse().ok())
        .ok_or_else(|| io::Error::other(format!("found no number after `{label}`")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_warm_up_batch_is_not_counted() {
        let mut sizes = [1000, 1, 2, 3].into_iter();
        let batches = repeat(Length::Batches(3), async || Ok(sizes.next().unwrap()));
        let reading = futures_lite::future::block_on(batches).unwrap();
        assert_eq!(reading.operations, 6);
    }

    #[test]
    fn a_missing_or_garbled_number_is_an_error() {
        let text = "VmHWM:\t  12 kB\nVmRSS: none\n";
        assert_eq!(number_after::<u64>("VmHWM:", text).unwrap(), 12);
        assert!(number_after::<u64>("VmRSS:", text).is_err());
        assert!(number_after::<u64>("VmSwap:", text).is_err());
    }
}
