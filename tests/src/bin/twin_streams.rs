//! A seeded random program on the standard streams, through microtick or through std. Both should
//! print the same. On microtick, calls are cancelled at random points and made again.
//!
//! ```text
//! twin_streams (microtick | std) SEED
//! twin_streams child (print | copy)
//! ```

#[cfg(loom)]
fn main() {}

#[cfg(not(loom))]
fn main() -> std::io::Result<()> {
    use std::io::{copy, stdin, stdout};

    let arguments: Vec<String> = std::env::args().collect();
    match (&*arguments[1], &*arguments[2]) {
        ("child", "print") => println!("a child"),
        ("child", _) => _ = copy(&mut stdin(), &mut stdout())?,
        (side, seed) => microtick::block_on(program::run(side == "std", seed.parse().unwrap()))?,
    }
    Ok(())
}

#[cfg(not(loom))]
mod program {
    use std::io::{self, BufRead, Read, Write};
    use std::process::Command;

    use fastrand::Rng;
    use futures::{AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};
    use microtick::io::{stderr, stdin, stdout};
    use microtick_tests::cancel_at;

    struct Streams {
        is_std: bool,
        /// Apart from the program's own numbers, which both sides must draw alike.
        points: Rng,
    }

    pub(crate) async fn run(is_std: bool, seed: u64) -> io::Result<()> {
        let (mut random, points) = (Rng::with_seed(seed), Rng::with_seed(!seed));
        let mut streams = Streams { is_std, points };
        // Lines are read through a buffer, after which a child would miss input, as with std.
        let reads_lines = cfg!(windows) || random.bool();
        for step in 0..60 {
            let (length, is_error) = (1 << random.usize(..18), random.bool());
            let bytes = match random.u8(..12) {
                0..=2 => Vec::from_iter((0..length).map(|_| random.alphabetic() as u8)),
                3..=5 if reads_lines && step > 20 => streams.read_line().await?,
                3..=8 => streams.read_up_to(length % 700, reads_lines).await?,
                9 => {
                    print!("no newline");
                    continue;
                }
                10 => {
                    println!("a line");
                    continue;
                }
                _ => {
                    child("print")?;
                    continue;
                }
            };
            streams.write(&bytes, is_error).await?;
        }
        if !reads_lines {
            return child("copy");
        }
        let rest = streams.read_up_to(1 << 20, true).await?;
        streams.write(&rest, false).await
    }

    fn child(step: &str) -> io::Result<()> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["child", step]).status().map(drop)
    }

    /// std's own handle reads ahead.
    fn unbuffered_stdin() -> io::Result<std::fs::File> {
        #[cfg(unix)]
        let owned = std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned();
        #[cfg(windows)]
        let owned = std::os::windows::io::AsHandle::as_handle(&io::stdin()).try_clone_to_owned();
        owned.map(Into::into)
    }

    impl Streams {
        /// Makes a call again and again, until it is not cancelled.
        async fn persist<T>(&mut self, mut call: impl AsyncFnMut() -> T) -> T {
            loop {
                if let Some(output) = cancel_at(self.points.usize(..7), call()).await {
                    return output;
                }
            }
        }

        async fn write(&mut self, mut bytes: &[u8], is_error: bool) -> io::Result<()> {
            if self.is_std && !bytes.is_empty() {
                let to: &mut dyn Write = if is_error {
                    &mut io::stderr()
                } else {
                    &mut io::stdout()
                };
                return to.write_all(bytes).and_then(|()| to.flush());
            }
            let to: &mut (dyn AsyncWrite + Unpin) = if is_error {
                &mut stderr()
            } else {
                &mut stdout()
            };
            while !bytes.is_empty() {
                bytes = &bytes[self.persist(async || to.write(bytes).await).await?..];
            }
            Ok(())
        }

        async fn read_up_to(&mut self, length: usize, is_buffered: bool) -> io::Result<Vec<u8>> {
            let (mut bytes, mut filled) = (vec![0; length], 0);
            while filled < length {
                let rest = &mut bytes[filled..];
                match match (self.is_std, is_buffered) {
                    (true, true) => io::stdin().read(rest)?,
                    (true, false) => unbuffered_stdin()?.read(rest)?,
                    (false, true) if self.points.bool() => {
                        let mut input = stdin();
                        let count = Read::read(&mut input.fill_buf().await?, rest)?;
                        input.consume_unpin(count);
                        count
                    }
                    (false, _) => self.persist(async || stdin().read(rest).await).await?,
                } {
                    0 => break,
                    count => filled += count,
                }
            }
            bytes.truncate(filled);
            Ok(bytes)
        }

        async fn read_line(&mut self) -> io::Result<Vec<u8>> {
            let mut line = String::new();
            if self.is_std {
                BufRead::read_line(&mut io::stdin().lock(), &mut line)?
            } else {
                self.persist(async || stdin().read_line(&mut line).await)
                    .await?
            };
            Ok(line.into())
        }
    }
}
