//! Files and child processes, on the runtimes that have their own.

use std::fs;
use std::io::{self, SeekFrom, Write};
use std::path::Path;
use std::process::ExitStatus;

use tempfile::NamedTempFile;

use crate::meter::{self, Length, Reading};
use crate::runtimes::{Microtick, Runtime, Tokio};

/// What one read or write asks for, and one operation.
const SMALL_BLOCK: usize = 4 << 10;
const BLOCK: usize = 64 << 10;
const LARGE_BLOCK: usize = 1 << 20;

pub(super) trait System: Runtime {
    type File;

    async fn read_whole(path: &Path) -> io::Result<Vec<u8>>;

    async fn open(path: &Path) -> io::Result<Self::File>;

    async fn read(file: &mut Self::File, buffer: &mut [u8]) -> io::Result<usize>;

    async fn create(path: &Path) -> io::Result<Self::File>;

    /// Without the flush, tokio would return before the bytes are in the file.
    async fn write_and_flush(file: &mut Self::File, block: &[u8]) -> io::Result<()>;

    async fn rewind(file: &mut Self::File) -> io::Result<u64>;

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

    async fn create(path: &Path) -> io::Result<Self::File> {
        Self::File::create(path).await
    }

    async fn write_and_flush(file: &mut Self::File, block: &[u8]) -> io::Result<()> {
        use futures_lite::AsyncWriteExt;

        file.write_all(block).await?;
        file.flush().await
    }

    async fn rewind(file: &mut Self::File) -> io::Result<u64> {
        futures_lite::AsyncSeekExt::seek(file, SeekFrom::Start(0)).await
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

    async fn create(path: &Path) -> io::Result<Self::File> {
        Self::File::create(path).await
    }

    async fn write_and_flush(file: &mut Self::File, block: &[u8]) -> io::Result<()> {
        tokio::io::AsyncWriteExt::write_all(file, block).await?;
        tokio::io::AsyncWriteExt::flush(file).await
    }

    async fn rewind(file: &mut Self::File) -> io::Result<u64> {
        tokio::io::AsyncSeekExt::seek(file, SeekFrom::Start(0)).await
    }

    fn start(
        program: &'static str,
    ) -> io::Result<impl Future<Output = io::Result<ExitStatus>> + 'static> {
        let mut child = tokio::process::Command::new(program).spawn()?;
        Ok(async move { child.wait().await })
    }
}

/// A file in the page cache, in which every byte is 7.
fn file_of(blocks: u64, block_size: usize) -> io::Result<NamedTempFile> {
    let (mut file, block) = (NamedTempFile::new()?, vec![7; block_size]);
    (0..blocks).try_for_each(|_| file.write_all(&block))?;
    Ok(file)
}

pub(super) async fn read_in_small_blocks<R: System>(
    blocks: u64,
    length: Length,
) -> io::Result<Reading> {
    read_file::<R>(blocks, SMALL_BLOCK, length).await
}

pub(super) async fn read_in_blocks<R: System>(blocks: u64, length: Length) -> io::Result<Reading> {
    read_file::<R>(blocks, BLOCK, length).await
}

async fn read_file<R: System>(
    blocks: u64,
    block_size: usize,
    length: Length,
) -> io::Result<Reading> {
    let (source, mut buffer) = (file_of(blocks, block_size)?, vec![0; block_size]);
    meter::repeat(length, async || {
        let (mut file, mut total) = (R::open(source.path()).await?, 0);
        while let read @ 1.. = R::read(&mut file, &mut buffer).await? {
            assert_eq!(std::mem::take(&mut buffer[read - 1]), 7);
            total += read;
        }
        assert_eq!(total, blocks as usize * block_size);
        Ok(blocks)
    })
    .await
}

pub(super) async fn read_whole<R: System>(blocks: u64, length: Length) -> io::Result<Reading> {
    let source = file_of(blocks, BLOCK)?;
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

pub(super) async fn write_small_blocks<R: System>(
    blocks: u64,
    length: Length,
) -> io::Result<Reading> {
    write_file::<R>(blocks, SMALL_BLOCK, length).await
}

pub(super) async fn write_large_blocks<R: System>(
    blocks: u64,
    length: Length,
) -> io::Result<Reading> {
    write_file::<R>(blocks, LARGE_BLOCK, length).await
}

/// Each batch overwrites the last, so that the file stays in the page cache.
async fn write_file<R: System>(
    blocks: u64,
    block_size: usize,
    length: Length,
) -> io::Result<Reading> {
    // A serial number in each block tells the last batch from those before it.
    let stamp = |block: &mut [u8], serial: u64| block[..8].copy_from_slice(&serial.to_le_bytes());
    let target = NamedTempFile::new()?;
    let mut file = R::create(target.path()).await?;
    let (mut block, mut written) = (vec![7; block_size], 0);
    let reading = meter::repeat(length, async || {
        R::rewind(&mut file).await?;
        for _ in 0..blocks {
            stamp(&mut block, written);
            R::write_and_flush(&mut file, &block).await?;
            written += 1;
        }
        Ok(blocks)
    })
    .await?;

    let contents = fs::read(target.path())?;
    assert_eq!(contents.len(), blocks as usize * block_size);
    for (found, serial) in contents.chunks(block_size).zip(written - blocks..) {
        stamp(&mut block, serial);
        assert!(found == block, "block {serial} is wrong");
    }
    Ok(reading)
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
