//! A timeout and a Ctrl-C end an endless loop on each operation.
//!
//! Loops of nothing but microtasks, such as spawning and joining, are rule 11's: they are reported.

use std::cell::Cell;
use std::future::pending;
use std::io::SeekFrom;
use std::pin::pin;
use std::process::Stdio;
use std::rc::Rc;
use std::thread;
use std::time::Duration;

use futures::future::{Either, select};
use futures::{AsyncBufReadExt, AsyncReadExt, AsyncSeekExt, AsyncWriteExt, StreamExt, stream};
use microtick::channel::{bounded, oneshot, unbounded};
use microtick::net::{TcpListener, TcpStream, UdpSocket};
#[cfg(unix)]
use microtick::net::{UnixDatagram, UnixStream};
use microtick::process::Command;
use microtick::signal::ctrl_c;
#[cfg(unix)]
use microtick::signal::{SignalKind, signal};
use microtick::time::{interval, sleep, timeout};
use microtick::{
    Emitter, Handle, Observable, TaskGroup, block_on, cooperative, fs, idle, io, next_frame,
    next_tick, spawn, spawn_blocking, yield_if_busy, yield_now,
};
use microtick_tests::{in_child_process, ms};

/// A budget, and one step that had waited for something else.
const MOST_UNBROKEN_STEPS: u32 = 33;
/// Enough to spend a budget.
const STEPS_BEFORE_CTRL_C: u32 = 40;

const NULL_DEVICE: &str = if cfg!(windows) { "NUL" } else { "/dev/null" };

#[cfg(unix)]
fn raise(kind: SignalKind) {
    signal_hook::low_level::raise(kind.as_raw()).unwrap();
}

#[cfg(unix)]
fn press_ctrl_c() {
    raise(SignalKind::INTERRUPT);
}

/// Windows sends it to every process of a console, and `in_child_process` gives this one its own.
#[cfg(windows)]
#[allow(unsafe_code)]
fn press_ctrl_c() {
    use windows_sys::Win32::System::Console::{CTRL_C_EVENT, GenerateConsoleCtrlEvent};

    // SAFETY: It takes no pointer.
    assert_ne!(unsafe { GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0) }, 0);
}

/// Takes steps without end, and raises Ctrl-C after some if asked to. It fails, where it would
/// hang, if they hold one checkpoint open.
async fn repeat(name: &str, step: &mut impl AsyncFnMut(), interrupts: bool) {
    let unbroken = Rc::new(Cell::new(0));
    for steps in 0.. {
        if interrupts && steps == STEPS_BEFORE_CTRL_C {
            press_ctrl_c();
        }
        step().await;
        if unbroken.replace(unbroken.get() + 1) == 0 {
            // It runs when the microtask queue is next empty.
            let unbroken = unbroken.clone();
            next_tick(move || unbroken.set(0));
        }
        assert!(
            unbroken.get() <= MOST_UNBROKEN_STEPS,
            "{name} has no budget"
        );
    }
}

async fn check(name: &str, mut step: impl AsyncFnMut()) {
    let timed = timeout(ms(2), repeat(name, &mut step, false)).await;
    assert!(timed.is_err(), "{name}");
    let (interrupted, endless) = (pin!(ctrl_c()), pin!(repeat(name, &mut step, true)));
    let ended = select(interrupted, endless).await;
    assert!(matches!(ended, Either::Left((Ok(()), _))), "{name}");
}

/// Each row is a name, what to set up, and one step.
macro_rules! table {
    ($($(#[$cfg:meta])? $name:literal: { $($set_up:tt)* } => $step:expr,)*) => {$({
        $(#[$cfg])?
        Box::pin(async {
            $($set_up)*
            check($name, async || _ = $step).await;
        })
        .await;
    })*};
}

/// A child that takes these steps, with all three pipes. It is killed when it is dropped.
fn child(steps: &[&str]) -> microtick::process::Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_scenario"));
    command.arg("tool").args(steps).kill_on_drop(true);
    // Ctrl-C goes to the whole console there, but not to a new group.
    #[cfg(windows)]
    command.creation_flags(windows_sys::Win32::System::Threading::CREATE_NEW_PROCESS_GROUP);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command.spawn().unwrap()
}

/// Has a thread keep `stream` full, and another keep it empty, until its peer goes.
fn flood<S: Send + Sync + 'static>(stream: S)
where
    for<'a> &'a S: std::io::Read + std::io::Write,
{
    let stream = std::sync::Arc::new(stream);
    let other = stream.clone();
    thread::spawn(move || std::io::copy(&mut std::io::repeat(7), &mut &*stream));
    thread::spawn(move || std::io::copy(&mut &*other, &mut std::io::sink()));
}

async fn flooded_tcp() -> TcpStream {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let stream = TcpStream::connect(listener.local_addr().unwrap())
        .await
        .unwrap();
    flood(listener.accept().unwrap().0);
    stream
}

#[cfg(unix)]
fn flooded_unix() -> std::os::unix::net::UnixStream {
    let (near, far) = std::os::unix::net::UnixStream::pair().unwrap();
    flood(far);
    near
}

#[cfg(unix)]
fn take_stdin_from(path: &str) {
    rustix::stdio::dup2_stdin(std::fs::File::open(path).unwrap()).unwrap();
}

#[test]
fn a_timeout_and_a_ctrl_c_end_a_loop_on_each_operation() {
    in_child_process(|| block_on(every_operation()));
}

#[rustfmt::skip]
async fn every_operation() {
    let mut byte = [0];
    table! {
        "recv from a thread": {
            let (sender, mut receiver) = bounded(1000);
            thread::spawn(move || while sender.send_blocking(()).is_ok() {});
        } => receiver.recv().await.unwrap(),
        "recv of a backlog": { let (sender, mut receiver) = unbounded(); }
            => (sender.try_send(()), receiver.next().await.unwrap()),
        "recv at the end": { let mut receiver = unbounded::<()>().1; } => receiver.recv().await,
        "send": { let (sender, _receiver) = unbounded(); } => sender.send(()).await.unwrap(),
        "send to a thread": {
            let (sender, mut receiver) = bounded(1000);
            thread::spawn(move || while receiver.recv_blocking().is_some() {});
        } => sender.send(()).await.unwrap(),
        "send when closed": { let sender = bounded(1).0; } => sender.send(()).await,
        "reserve": { let (sender, _receiver) = bounded::<()>(1); } => sender.reserve().await.unwrap(),
        "closed": { let sender = bounded::<()>(1).0; } => sender.closed().await,
        "ping-pong": {
            let ((ask, mut questions), (answer, mut answers)) = (bounded(1), unbounded());
            spawn(async move { while questions.recv().await.is_some() && answer.try_send(()).is_ok() {} });
        } => (ask.send(()).await, answers.recv().await.unwrap()),
        "oneshot": {} => { let (sender, receiver) = oneshot(); (sender.send(()), receiver.await) },
        "post_async": { let handle = Handle::current(); } => handle.post_async(|| {}).await.unwrap(),

        "TCP read": { let mut stream = flooded_tcp().await; } => stream.read(&mut byte).await.unwrap(),
        "TCP peek": { let stream = flooded_tcp().await; } => stream.peek(&mut byte).await.unwrap(),
        "TCP write": { let mut stream = flooded_tcp().await; } => stream.write(&[7]).await.unwrap(),
        "TCP readable": { let stream = flooded_tcp().await; } => stream.readable().await.unwrap(),
        "TCP writable": { let stream = flooded_tcp().await; } => stream.writable().await.unwrap(),
        "TCP connect and accept": {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let address = listener.local_addr().unwrap();
        } => (TcpStream::connect(address).await.unwrap(), listener.accept().await.unwrap()),
        "UDP": {
            let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
            socket.connect(socket.local_addr().unwrap()).await.unwrap();
        } => (socket.send(&[7]).await.unwrap(), socket.recv(&mut byte).await.unwrap()),
        #[cfg(unix)]
        "Unix stream": { let mut stream = UnixStream::from_std(flooded_unix()).unwrap(); }
            => stream.read(&mut byte).await.unwrap(),
        #[cfg(unix)]
        "Unix stream at its end": { let mut stream = UnixStream::pair().unwrap().0; }
            => stream.read(&mut byte).await.unwrap(),
        #[cfg(unix)]
        "Unix stream that is broken": { let mut stream = UnixStream::pair().unwrap().0; }
            => stream.write(&[7]).await.unwrap_err(),
        #[cfg(unix)]
        "Unix datagrams": { let (near, far) = UnixDatagram::pair().unwrap(); }
            => (near.send(&[7]).await.unwrap(), far.recv(&mut byte).await.unwrap()),
        #[cfg(unix)]
        "Async": { let mut stream = io::Async::new(flooded_unix()).unwrap(); }
            => stream.read(&mut byte).await.unwrap(),

        #[cfg(unix)]
        "file read": { let mut file = fs::File::open("/dev/zero").await.unwrap(); }
            => file.read(&mut byte).await.unwrap(),
        #[cfg(windows)]
        "file read": { let mut file = fs::File::open(std::env::current_exe().unwrap()).await.unwrap(); }
            => file.read_exact(&mut byte).await.unwrap(),
        "file at its end": { let mut file = fs::File::open(NULL_DEVICE).await.unwrap(); }
            => file.read(&mut byte).await.unwrap(),
        "file write": { let mut file = fs::File::options().write(true).open(NULL_DEVICE).await.unwrap(); }
            => file.write(&[7]).await.unwrap(),
        "file flush": { let mut file = fs::File::options().write(true).open(NULL_DEVICE).await.unwrap(); }
            => file.flush().await.unwrap(),
        "file seek": { let mut file = fs::File::open(env!("CARGO_MANIFEST_PATH")).await.unwrap(); }
            => file.seek(SeekFrom::Start(0)).await.unwrap(),
        "fs::read": {} => fs::read(NULL_DEVICE).await.unwrap(),
        "read_dir": { let mut entries = fs::read_dir(env!("CARGO_MANIFEST_DIR")).await.unwrap(); }
            => entries.next_entry().await.unwrap(),

        "a child's stdout": { let mut child = child(&["flood"]); }
            => child.stdout.as_mut().unwrap().read(&mut byte).await.unwrap(),
        "a child's stderr": { let mut child = child(&["to stderr", "flood"]); }
            => child.stderr.as_mut().unwrap().read(&mut byte).await.unwrap(),
        "a child's stdin": { let mut child = child(&["to nowhere", "copy"]); }
            => child.stdin.as_mut().unwrap().write(&[7]).await.unwrap(),
        "a child that has ended": { let mut child = child(&[]); } => child.wait().await.unwrap(),
        "output": {} => Command::new(env!("CARGO_BIN_EXE_scenario")).arg("tool").output().await.unwrap(),

        #[cfg(unix)]
        "stdin": { take_stdin_from("/dev/zero"); } => io::stdin().read(&mut byte).await.unwrap(),
        "lines of stdin": {
            #[cfg(unix)]
            take_stdin_from(NULL_DEVICE);
            let mut lines = io::stdin().lines();
        } => lines.next_line().await.unwrap(),
        "stdout": {} => io::stdout().write(b" ").await.unwrap(),
        "stderr": {} => io::stderr().write(b" ").await.unwrap(),
        "flush of stdout": {} => io::stdout().flush().await.unwrap(),

        "cooperative stream": { let mut items = cooperative(stream::repeat(())); } => items.next().await,
        "cooperative reader": { let mut reader = cooperative(futures::io::repeat(7)); }
            => reader.read(&mut byte).await.unwrap(),
        "cooperative buffer": { let mut reader = cooperative(futures::io::Cursor::new([7])); }
            => reader.fill_buf().await.unwrap(),
        "cooperative writer": { let mut writer = cooperative(futures::io::sink()); }
            => writer.write(&[7]).await.unwrap(),
        "yield_if_busy": {} => yield_if_busy().await,
        "yield_now": {} => yield_now().await,
        "sleep": {} => sleep(Duration::ZERO).await,
        "timeout": {} => timeout(Duration::ZERO, pending::<()>()).await,
        "interval": { let mut ticks = interval(Duration::ZERO); } => ticks.tick().await,
        "next_frame": {} => next_frame().await,
        "idle": {} => idle().await,
        "spawn_blocking": {} => spawn_blocking(|| {}).await.unwrap(),
        #[cfg(unix)]
        "signal": { let mut hangups = signal(SignalKind::HANGUP).unwrap(); }
            => (raise(SignalKind::HANGUP), hangups.recv().await.unwrap()),
        "posted events": { let emitter = Emitter::new(); let mut events = emitter.events(); }
            => (emitter.post(()), events.recv().await.unwrap()),
        "emitted events": { let emitter = Emitter::new(); let mut events = cooperative(emitter.events()); }
            => (emitter.emit(&()), events.next().await.unwrap()),
        "changes": { let value = Observable::new(0); let mut changes = cooperative(value.changes()); }
            => (value.update(|number| *number += 1), changes.next().await.unwrap()),
        "a task group": { let mut group = cooperative(TaskGroup::new()); }
            => (group.get_mut().spawn(async {}), group.next().await.unwrap()),
    }
}
