//! Seeded random programs that do the same to `microtick::fs` and to `std::fs`, and compare.
//!
//! Any call may be cancelled at any point, and nothing is flushed. A change that was polled counts as
//! made, and a read or seek that has not returned counts as never begun.

use std::fmt::Debug;
use std::future::poll_fn;
use std::io::{self, IoSlice, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::task::Poll;

use fastrand::Rng;
use futures::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};
use microtick::fs::{self, File};

const NAMES: [&str; 5] = ["a", "b", "d/a", "d/b", "e/a"];
const DIRECTORIES: [&str; 2] = ["d", "e"];
const MOST_HANDLES: usize = 5;

/// Polls `future` when it is woken, and drops it at `point`: 0 is after its first poll, 1 is at the
/// wake that follows, 2 is after its second poll, and so on.
pub async fn cancel_at<F: Future>(point: usize, future: F) -> Option<F::Output> {
    let (mut future, mut polls) = (pin!(future), 0);
    poll_fn(|cx| {
        if polls * 2 > point {
            return Poll::Ready(None);
        }
        polls += 1;
        match future.as_mut().poll(cx) {
            Poll::Pending if polls * 2 - 2 < point => Poll::Pending,
            Poll::Pending => Poll::Ready(None),
            Poll::Ready(output) => Poll::Ready(Some(output)),
        }
    })
    .await
}

/// One program's state: each of our handles beside std's, on files that should be alike.
#[derive(Debug)]
pub struct TwinFiles {
    random: Rng,
    handles: Vec<(File, std::fs::File)>,
    /// Ours and std's. Without them it uses only the handles that it is given.
    directories: Option<[PathBuf; 2]>,
    /// Called with our file before a read.
    before_read: fn(&File),
    /// What has been done, for a failure to show.
    steps: Vec<String>,
}

impl TwinFiles {
    /// A program on two empty files, which are open for reading and writing.
    pub fn on_files(seed: u64, ours: std::fs::File, stds: std::fs::File) -> Self {
        Self {
            handles: vec![(ours.into(), stds)],
            ..Self::new(seed)
        }
    }

    fn new(seed: u64) -> Self {
        Self {
            random: Rng::with_seed(seed),
            handles: Vec::new(),
            directories: None,
            before_read: |_| {},
            steps: vec![format!("seed {seed}")],
        }
    }

    /// A program in two empty directories, which also uses paths.
    pub fn in_directories(seed: u64, directories: [&Path; 2], before_read: fn(&File)) -> Self {
        Self {
            directories: Some(directories.map(Path::to_owned)),
            before_read,
            ..Self::new(seed)
        }
    }

    /// Takes some steps, and then compares all that can be seen.
    pub async fn run(mut self, steps: usize) {
        for _ in 0..steps {
            let on_path = self.handles.is_empty() || self.random.u8(..3) == 0;
            match self.directories.clone().filter(|_| on_path) {
                Some(directories) => self.step_on_path(directories).await,
                None => self.step_on_handle().await,
            }
        }
        while let Some((ours, mut stds)) = self.handles.pop() {
            let mut ours = ours.into_std().await.unwrap();
            self.compare(Some(ours.stream_position()), stds.stream_position());
            self.compare(Some(whole(&mut ours)), whole(&mut stds));
        }
        if let Some([ours, stds]) = self.directories.clone() {
            for name in NAMES {
                let read = fs::read(ours.join(name)).await;
                self.compare(Some(read), std::fs::read(stds.join(name)));
            }
        }
    }

    fn choose_point(&mut self) -> usize {
        if self.random.bool() {
            self.random.usize(..6)
        } else {
            usize::MAX
        }
    }

    /// No two are likely to start alike, which would make them the same write.
    fn choose_bytes(&mut self) -> Vec<u8> {
        let length = 4 + (1 << self.random.usize(..16)) + self.random.usize(..9);
        let pattern = self.random.u64(..).to_le_bytes();
        pattern.into_iter().cycle().take(length).collect()
    }

    async fn step_on_handle(&mut self) {
        let (index, point) = (self.random.usize(..self.handles.len()), self.choose_point());
        let (step, mut bytes) = (self.random.u8(..16), self.choose_bytes());
        let (mut ours, mut stds) = self.handles.swap_remove(index);
        self.steps.push(format!(
            "handle {index}: step {step}, {} bytes, point {point}",
            bytes.len()
        ));
        match step {
            0..=3 => {
                (self.before_read)(&ours);
                if let Some(count) = cancel_at(point, ours.read(&mut bytes)).await {
                    let mut expected = vec![0; bytes.len()];
                    let wanted = stds.read(&mut expected).map(|count| &expected[..count]);
                    self.compare(Some(count.map(|count| &bytes[..count])), wanted);
                }
            }
            4..=6 => {
                let count = cancel_at(point, ours.write(&bytes)).await;
                self.compare(count, stds.write(&bytes));
            }
            7 => {
                // It is made again, in two parts and with more behind.
                let (first, second) = bytes.split_at(bytes.len() / 2);
                let parts = [first, second, b"more"].map(IoSlice::new);
                let count = match cancel_at(point, ours.write(&bytes)).await {
                    None => ours.write_vectored(&parts).await,
                    Some(count) => count,
                };
                self.compare(Some(count), stds.write(&bytes));
            }
            8..=10 => {
                let target = match self.random.u8(..4) {
                    0 => SeekFrom::Start(self.random.u64(..60_000)),
                    1 => SeekFrom::Current(self.random.i64(-9_000..9_000)),
                    2 => SeekFrom::End(self.random.i64(-30_000..100)),
                    _ => SeekFrom::End(0),
                };
                if let Some(position) = cancel_at(point, ours.seek(target)).await {
                    self.compare(Some(position), stds.seek(target));
                }
            }
            11 => {
                let size = self.random.u64(..60_000);
                self.compare(
                    cancel_at(point, ours.set_len(size)).await,
                    stds.set_len(size),
                );
            }
            12 => {
                let metadata = cancel_at(point, ours.metadata()).await;
                self.compare(metadata.map(length_of), length_of(stds.metadata()));
            }
            13 => {
                let (mut text, mut expected) = (String::new(), String::new());
                if let Some(count) = cancel_at(point, ours.read_to_string(&mut text)).await {
                    let wanted = stds.read_to_string(&mut expected);
                    self.compare(Some(count.map(|_| text)), wanted.map(|_| expected));
                }
            }
            14 if self.handles.len() < MOST_HANDLES => {
                if let Some(clone) = cancel_at(point, ours.try_clone()).await {
                    let twin = stds.try_clone().unwrap();
                    self.handles.push((clone.unwrap(), twin));
                }
            }
            _ if self.directories.is_some() || !self.handles.is_empty() => return,
            _ => {}
        }
        self.handles.push((ours, stds));
    }

    async fn step_on_path(&mut self, [ours, stds]: [PathBuf; 2]) {
        let (step, point, bytes) = (
            self.random.u8(..16),
            self.choose_point(),
            self.choose_bytes(),
        );
        let names = if step < 13 { &NAMES[..] } else { &DIRECTORIES };
        let [one, other] = [(); 2].map(|()| names[self.random.usize(..names.len())]);
        self.steps
            .push(format!("{one} and {other}: step {step}, point {point}"));
        let (path, std_path) = (ours.join(one), stds.join(one));
        let (to, std_to) = (ours.join(other), stds.join(other));
        macro_rules! both {
            ($function:ident($($ours:expr),*), ($($stds:expr),*)) => {
                self.compare(
                    cancel_at(point, fs::$function($($ours),*)).await,
                    std::fs::$function($($stds),*),
                )
            };
        }
        match step {
            0..=4 => {
                let [appends, empties, creates] = [3, 4, 2].map(|odds| self.random.u8(..odds) == 0);
                let (mut options, mut std_options) = (File::options(), std::fs::File::options());
                options
                    .read(true)
                    .write(true)
                    .append(appends)
                    .truncate(empties)
                    .create(creates);
                (std_options
                    .read(true)
                    .write(true)
                    .append(appends)
                    .truncate(empties))
                .create(creates);
                match (
                    cancel_at(point, options.open(path)).await,
                    std_options.open(std_path),
                ) {
                    (Some(Ok(ours)), Ok(stds)) => {
                        self.handles.insert(0, (ours, stds));
                        self.handles.truncate(MOST_HANDLES);
                    }
                    (ours, stds) => self.compare(ours.map(|file| file.map(drop)), stds.map(drop)),
                }
            }
            5 | 6 => both!(write(path, &bytes), (std_path, &bytes)),
            7 | 8 => both!(read(path), (std_path)),
            9 => {
                let metadata = cancel_at(point, fs::metadata(path)).await;
                self.compare(
                    metadata.map(length_of),
                    length_of(std::fs::metadata(std_path)),
                );
            }
            // Windows can refuse these for a file that a cancelled read still has open.
            10 | 11 | 14 | 15 if cfg!(windows) => {}
            10 | 14 => both!(rename(path, to), (std_path, std_to)),
            11 => both!(remove_file(path), (std_path)),
            12 if cfg!(windows) => {}
            12 => both!(copy(path, to), (std_path, std_to)),
            13 => both!(create_dir(path), (std_path)),
            _ => both!(remove_dir_all(path), (std_path)),
        }
    }

    /// `ours` is `None` if the call was cancelled.
    #[track_caller]
    fn compare<T: Debug + PartialEq>(&self, ours: Option<io::Result<T>>, stds: io::Result<T>) {
        let kind = |result: io::Result<T>| result.map_err(|error| error.kind());
        if let (Some(ours), stds) = (ours.map(kind), kind(stds))
            && ours != stds
        {
            let [ours, stds] = [ours, stds].map(|result| format!("{result:?}"));
            panic!(
                "{}\nours: {ours:.200}\nstd's: {stds:.200}",
                self.steps.join("\n")
            );
        }
    }
}

fn length_of(metadata: io::Result<std::fs::Metadata>) -> io::Result<u64> {
    Ok(metadata?.len())
}

fn whole(file: &mut std::fs::File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes).map(|_| bytes)
}
