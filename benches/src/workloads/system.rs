//! Files and child processes, on the runtimes that have their own.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitStatus;

use tempfile::NamedTempFile;

use crate::meter::{self, Length, Reading};
use crate::runtimes::{Microtick, Runtime, Tokio};

/// What one read asks for, and one operation.
const BLOCK: usize = 64 << 10;

pub(super) trait System: Runtime {
    type File;

    async fn read_whole(path: &Path) -> io::Result<Vec<u8>>;

    async fn open(path: &Path) -> io::Result<Self::File>;

    async fn read(file: &mut Self::File, buffer: &mut [u8]) -> io::Result<usize>;

    /// Starts `program` at once, and returns the future that waits for it.
    fn start(
        program: &'static str,
    ) -> io::Result<impl Future<Output = io::Result<ExitStatus>> + 'static>;
}

impl System for Microtick {
    type File = microtick::fs::File;

    async fn read_whole(path: &Path) -> io::Result<Vec<u8>> {
        microtick::fs::read(path).await
    }

    async fn open(path: &Path) -> io::Result<Self::File> {
        Self::File::open(path).await
    }

    async fn read(file: &mut Self::File, buffer: &mut [u8]) -> io::Result<usize> {
        futures_lite::AsyncReadExt::read(file, buffer).await
    }

    fn start(
        program: &'static str,
    ) -> io::Result<impl Future<Output = io::Result<ExitStatus>> + 'static> {
        let mut child = microtick::process::Command::new(program).spawn()?;
        Ok(async move { child.wait().await })
    }
}

impl System for Tokio {
    type File = tokio::fs::File;

    async fn read_whole(path: &Path) -> io::Result<Vec<u8>> {
        tokio::fs::read(path).await
    }

    async fn open(path: &Path) -> io::Result<Self::File> {
        Self::File::open(path).await
    }

    async fn read(file: &mut Self::File, buffer: &mut [u8]) -> io::Result<usize> {
        tokio::io::AsyncReadExt::read(file, buffer).await
    }

    fn start(
        program: &'static str,
    ) -> io::Result<impl Future<Output = io::Result<ExitStatus>> + 'static> {
        let mut child = tokio::process::Command::new(program).spawn()?;
        Ok(async move { child.wait().await })
    }
}

/// A file in the page cache, in which every byte is 7.
fn file_of(blocks: u64) -> io::Result<NamedTempFile> {
    let (mut file, block) = (NamedTempFile::new()?, vec![7; BLOCK]);
    (0..blocks).try_for_each(|_| file.write_all(&block))?;
    Ok(file)
}

pub(super) async fn read_in_blocks<R: System>(blocks: u64, length: Length) -> io::Result<Reading> {
    let (source, mut buffer) = (file_of(blocks)?, vec![0; BLOCK]);
    meter::repeat(length, async || {
        let (mut file, mut total) = (R::open(source.path()).await?, 0);
        while let read @ 1.. = R::read(&mut file, &mut buffer).await? {
            assert_eq!(std::mem::take(&mut buffer[read - 1]), 7);
            total += read;
        }
        assert_eq!(total, blocks as usize * BLOCK);
        Ok(blocks)
    })
    .await
}

pub(super) async fn read_whole<R: System>(blocks: u64, length: Length) -> io::Result<Reading> {
    let source = file_of(blocks)?;
    meter::repeat(length, async || {
        let bytes = R::read_whole(source.path()).await?;
        assert_eq!(
            (bytes.len(), bytes.last()),
            (blocks as usize * BLOCK, Some(&7))
        );
        Ok(blocks)
    })
    .await
}

pub(super) async fn start_children<R: System>(
    children: u64,
    length: Length,
) -> io::Result<Reading> {
    meter::repeat(length, async || {
        let start = |_| Ok(R::spawn(R::start("/bin/true")?));
        for child in (0..children).map(start).collect::<io::Result<Vec<_>>>()? {
            assert!(child.await?.success());
        }
        Ok(children)
    })
    .await
}
