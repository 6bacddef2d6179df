//! tokio's I/O traits on microtick's own streams. They need no guest.

use futures::{SinkExt, StreamExt};
use microtick::io::{Stderr, Stdin, Stdout};
use microtick::net::{TcpListener, TcpStream};
use microtick::process::{ChildStderr, ChildStdin, ChildStdout};
use microtick::{fs, spawn};
use static_assertions::assert_impl_all;
use tokio::io::{AsyncBufRead, AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio_util::codec::{Framed, FramedRead, FramedWrite, LengthDelimitedCodec};

assert_impl_all!(&TcpStream: AsyncRead, AsyncWrite);
assert_impl_all!(Stdin: AsyncRead, AsyncBufRead);
assert_impl_all!(Stdout: AsyncWrite);
assert_impl_all!(Stderr: AsyncWrite);
assert_impl_all!(ChildStdin: AsyncWrite);
assert_impl_all!(ChildStdout: AsyncRead);
assert_impl_all!(ChildStderr: AsyncRead);
#[cfg(unix)]
assert_impl_all!(microtick::net::UnixStream: AsyncRead, AsyncWrite);

/// More than any buffer on the way holds, with a period that none of them shares.
fn payload() -> Vec<u8> {
    (0..=250).cycle().take(1 << 20).collect()
}

#[microtick::test]
async fn a_codec_takes_a_socket_or_its_halves_and_shutting_down_ends_the_stream() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).await;
    let (reader, writer) = listener.accept().await.unwrap().0.into_split();
    let frames = FramedRead::new(reader, LengthDelimitedCodec::new());
    let frames = frames.map(|frame| frame.map(|bytes| bytes.freeze()));
    spawn(frames.forward(FramedWrite::new(writer, LengthDelimitedCodec::new())));

    let mut client = Framed::new(client.unwrap(), LengthDelimitedCodec::new());
    for frame in [payload(), vec![], vec![1]] {
        client.send(&frame[..]).await.unwrap();
        assert!(client.next().await.unwrap().unwrap() == frame);
    }
    client.get_mut().shutdown().await.unwrap();
    assert!(client.next().await.is_none());
}

#[microtick::test]
async fn a_file_is_written_and_read() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("data");
    let mut file = fs::File::create(&path).await.unwrap();
    file.write_all(&payload()).await.unwrap();
    file.shutdown().await.unwrap();
    assert!(std::fs::read(&path).unwrap() == payload());

    let (mut file, mut read) = (fs::File::open(&path).await.unwrap(), vec![]);
    file.read_to_end(&mut read).await.unwrap();
    assert!(read == payload());
}

#[cfg(unix)]
#[microtick::test]
async fn a_pipe_is_copied_through_a_child() {
    use microtick::io::Async;
    use microtick::process::{Command, Stdio};
    use tokio::io::AsyncReadExt;

    let mut command = Command::new("cat");
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut child = child.unwrap();
    let (mut input, mut output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let (reader, writer) = std::io::pipe().unwrap();
    let (mut reader, mut writer) = (Async::new(reader).unwrap(), Async::new(writer).unwrap());
    spawn(async move { writer.write_all(&payload()).await.unwrap() });
    spawn(async move { tokio::io::copy(&mut reader, &mut input).await.unwrap() });
    let mut read = vec![];
    output.read_to_end(&mut read).await.unwrap();
    assert!(read == payload() && child.wait().await.unwrap().success());
}

#[microtick::test]
async fn a_file_seeks_and_a_cancelled_seek_has_not_moved() {
    use std::io::SeekFrom;

    use microtick_tests::cancel_at;
    use tokio::io::{AsyncReadExt, AsyncSeekExt, BufReader};

    let mut file = fs::File::from(tempfile::tempfile().unwrap());
    file.write_all(b"0123456789").await.unwrap();
    for point in 0..6 {
        file.rewind().await.unwrap();
        let moved = cancel_at(point, file.seek(SeekFrom::End(-2))).await;
        let position = moved.map_or(0, Result::unwrap);
        assert_eq!(file.stream_position().await.unwrap(), position);
    }
    // A `BufReader` calls `start_seek` with no wait before it.
    assert!(cancel_at(0, file.write(b"abcd")).await.is_none());
    let mut reader = BufReader::new(file);
    assert_eq!(reader.seek(SeekFrom::End(-1)).await.unwrap(), 11);
    assert_eq!(reader.read_u8().await.unwrap(), b'd');
}
