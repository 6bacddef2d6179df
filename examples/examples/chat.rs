//! A chat server: each line that a client sends goes to all the others.
//!
//! ```text
//! cargo run --example chat -- [ADDRESS]    # then, in other terminals: nc 127.0.0.1 4000
//! ```
//!
//! Nobody ever waits for a slow client. Its lines gather in a bounded outbox, and when that is full
//! it is disconnected. With one thread, the room needs no lock.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::net::Shutdown;
use std::rc::Rc;
use std::time::Duration;
use std::{env, io};

use async_channel::{Receiver, Sender};
use futures_lite::io::BufReader;
use futures_lite::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, FutureExt};
use microtick::net::{TcpListener, TcpStream};

/// The longest line in bytes, with its line break.
const LINE_LIMIT: usize = 1024;
/// How many lines a client may fall behind, beyond those that its socket holds.
const OUTBOX_LINES: usize = 256;

#[derive(Default)]
struct Room(RefCell<BTreeMap<u64, Member>>);

struct Member {
    outbox: Sender<Rc<str>>,
    stream: Rc<TcpStream>,
}

impl Room {
    /// Sends a line to everyone but its author.
    fn broadcast(&self, author: u64, line: String) {
        let line = Rc::<str>::from(line + "\n");
        self.0.borrow_mut().retain(|&id, member| {
            let keeps_up = id == author || member.outbox.try_send(line.clone()).is_ok();
            if !keeps_up {
                // That ends its task. It fails only if the client has gone already.
                let _ = member.stream.shutdown(Shutdown::Both);
            }
            keeps_up
        });
    }
}

#[microtick::main]
async fn main() -> io::Result<()> {
    let address = env::args().nth(1).unwrap_or("127.0.0.1:4000".into());
    let listener = TcpListener::bind(address).await?;
    println!("listening on {}", listener.local_addr()?);
    let room = Rc::new(Room::default());
    for id in 1.. {
        match listener.accept().await {
            Ok((stream, _)) => drop(microtick::spawn(attend(room.clone(), id, Rc::new(stream)))),
            Err(error) => {
                // Most likely out of descriptors, until a client leaves.
                eprintln!("could not accept: {error}");
                microtick::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
    Ok(())
}

async fn attend(room: Rc<Room>, id: u64, stream: Rc<TcpStream>) {
    let (outbox, lines) = async_channel::bounded(OUTBOX_LINES);
    let member = Member {
        outbox,
        stream: stream.clone(),
    };
    room.0.borrow_mut().insert(id, member);
    room.broadcast(id, format!("* guest {id} joined"));
    let result = deliver(id, &stream, lines)
        .or(listen(&room, id, &stream))
        .await;
    let was_dropped = room.0.borrow_mut().remove(&id).is_none();
    let farewell = match result {
        _ if was_dropped => format!("* guest {id} left: too slow"),
        Err(error) => format!("* guest {id} left: {error}"),
        Ok(()) => format!("* guest {id} left"),
    };
    room.broadcast(id, farewell);
}

async fn deliver(id: u64, mut stream: &TcpStream, lines: Receiver<Rc<str>>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let welcome = format!("* you are guest {id}\n");
    stream.write_all(welcome.as_bytes()).await?;
    while let Ok(line) = lines.recv().await {
        stream.write_all(line.as_bytes()).await?;
    }
    Ok(())
}

async fn listen(room: &Room, id: u64, stream: &TcpStream) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    loop {
        let mut line = Vec::new();
        let mut limited = (&mut reader).take(LINE_LIMIT as u64);
        match limited.read_until(b'\n', &mut line).await? {
            0 => return Ok(()),
            LINE_LIMIT if !line.ends_with(b"\n") => {
                return Err(io::Error::other(format!(
                    "a line was over {LINE_LIMIT} bytes"
                )));
            }
            _ => {}
        }
        // Control characters would let one guest drive the others' terminals.
        let text = String::from_utf8_lossy(&line).replace(char::is_control, "");
        room.broadcast(id, format!("guest {id}: {text}"));
        // One line a turn, so that a burst from one guest does not fill outboxes that could drain.
        microtick::yield_now().await;
    }
}
