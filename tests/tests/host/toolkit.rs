//! The least that a toolkit does: sleep until it is woken, then pump.

use std::io::Write;
use std::net;
use std::rc::Rc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::{self, Thread, ThreadId};
use std::time::Duration;

use futures::AsyncReadExt;
use microtick::host::{self, Pumped};
use microtick::net::TcpStream;
use microtick::{Builder, EventLoop, JoinHandle, spawn, yield_now};
use microtick_tests::{Log, ms, watchdog};

pub(crate) const AMPLE: Duration = Duration::MAX;
pub(crate) const HOUR: Duration = Duration::from_secs(3600);

/// How long a test watches for a wake that must not come. Load can hide one, but not invent one.
const WATCH: Duration = ms(100);

#[derive(Clone)]
pub(crate) struct Toolkit {
    /// The thread on which each wake was called.
    wakes: Rc<Receiver<Thread>>,
}

/// Runs `test` under a watchdog, with a hosted loop.
pub(crate) fn hosted(test: impl FnOnce(Toolkit) + Send + 'static) {
    watchdog(|| {
        let (_event_loop, toolkit) = Toolkit::host(EventLoop::builder());
        test(toolkit);
    });
}

impl Toolkit {
    pub(crate) fn host(builder: Builder) -> (EventLoop, Self) {
        let (wake, wakes) = mpsc::channel();
        let builder = builder.host(move || _ = wake.send(thread::current()));
        let wakes = Rc::new(wakes);
        (builder.build().unwrap(), Self { wakes })
    }

    /// Sleeps until a wake, and says which thread called it.
    pub(crate) fn sleep(&self) -> Thread {
        self.wakes.recv().unwrap()
    }

    /// Pumps only in answer to wakes, so a lost wake hangs.
    pub(crate) fn run_until(&self, is_done: impl Fn() -> bool) {
        while !is_done() {
            self.sleep();
            host::pump(ms(2));
        }
    }

    pub(crate) fn finish<T>(&self, task: &JoinHandle<T>) {
        self.run_until(|| task.is_finished());
    }

    /// Answers one wake, which must be for all the work that there is.
    #[track_caller]
    pub(crate) fn answer(&self) {
        self.sleep();
        assert_eq!(host::pump(AMPLE), Pumped::Idle);
    }

    #[track_caller]
    pub(crate) fn assert_not_woken(&self) {
        let wake = self.wakes.recv_timeout(WATCH);
        assert_eq!(wake.err(), Some(RecvTimeoutError::Timeout));
    }

    /// Whether the loop has dropped its `wake`, with no call of it left unread.
    pub(crate) fn is_dismissed(&self) -> bool {
        self.wakes.try_recv().err() == Some(mpsc::TryRecvError::Disconnected)
    }
}

/// A builder whose diagnostics go to the log.
pub(crate) fn with_diagnostics() -> (Builder, Log<String>) {
    let log = Log::new();
    let sink = log.clone();
    let builder = EventLoop::builder().on_diagnostic(move |report| sink.push(report.to_string()));
    (builder, log)
}

/// The far end of a loopback connection.
pub(crate) struct Peer {
    pub(crate) stream: net::TcpStream,
    pub(crate) near_end: net::TcpStream,
    reading_thread: ThreadId,
}

impl Peer {
    /// Returns the near end too, which does not block.
    pub(crate) fn connect() -> (net::TcpStream, Self) {
        let listener = net::TcpListener::bind("127.0.0.1:0").unwrap();
        let stream = net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (near_end, _) = listener.accept().unwrap();
        near_end.set_nonblocking(true).unwrap();
        let peer = Self {
            stream,
            near_end: near_end.try_clone().unwrap(),
            reading_thread: thread::current().id(),
        };
        (near_end, peer)
    }

    /// On the thread that connected, it returns once the byte is there to be read. Any other could
    /// miss that moment, and would wait for ever.
    pub(crate) fn send(&mut self) {
        self.stream.write_all(&[1]).unwrap();
        while thread::current().id() == self.reading_thread && self.near_end.peek(&mut [0]).is_err()
        {
            thread::yield_now();
        }
    }
}

/// Spawns a task that ends when it has read a byte from the peer.
pub(crate) fn spawn_reader() -> (JoinHandle<()>, Peer) {
    let (near_end, peer) = Peer::connect();
    let mut reader = TcpStream::from_std(near_end).unwrap();
    let task = spawn(async move { reader.read_exact(&mut [0]).await.unwrap() });
    (task, peer)
}

/// Keeps a macrotask queued for ever.
pub(crate) fn flood() {
    spawn(async {
        loop {
            yield_now().await;
        }
    });
}
