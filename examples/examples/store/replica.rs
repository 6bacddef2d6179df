//! One of the store's three replicas. Nothing here knows that it is simulated.
//!
//! It is Raft without the log: the leader sends all of its data each time. Of three replicas, one
//! and any other are a majority. Each message is a datagram of words.
//!
//! | Message | Meaning | Answer |
//! |---|---|---|
//! | `elect TERM VERSION` | Make me the leader of this term. My data has this version | `vote TERM` |
//! | `copy TERM INDEX ENTRY...` | I lead, and this is the data | `copied TERM INDEX` |
//! | `put ID KEY VALUE`, `get ID KEY` | A client's request, which only the leader answers | `ok ID VALUE` |

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use microtick::net::UdpSocket;
use microtick::time::{Instant, timeout_at};

pub(crate) const ADDRESSES: [&str; 3] = ["a:7000", "b:7000", "c:7000"];
/// The longest message, and so the most that the store can hold.
pub(crate) const MESSAGE_LIMIT: usize = 1024;
const HEARTBEAT: Duration = Duration::from_millis(100);
/// Each replica has its own, so that two seldom stand at once.
pub(crate) const ELECTION_TIMEOUTS: [Duration; 3] = [
    Duration::from_millis(150),
    Duration::from_millis(250),
    Duration::from_millis(350),
];

/// A mistake to make on purpose, for the search to find.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Bug {
    /// The leader answers a `put` before another replica has it.
    EarlyAnswer,
    /// The leader answers a `get` without checking that it still leads.
    StaleRead,
    /// A replica votes for a candidate with older data than its own.
    CarelessVote,
}

/// What outlives a crash.
#[derive(Default)]
pub(crate) struct Disk {
    /// The latest term that this replica has heard of.
    term: u64,
    /// The term of the leader that wrote `entries`, and its count of requests.
    version: (u64, u64),
    /// Each key's value, after the id of the request that put it.
    entries: BTreeMap<String, (u64, String)>,
}

enum Role {
    Follower,
    Candidate,
    Leader { waiting: Vec<Answer> },
}

/// An answer that may be sent once another replica has copied `index`.
struct Answer {
    index: u64,
    client: SocketAddr,
    text: String,
}

struct Replica {
    number: usize,
    disk: Rc<RefCell<Disk>>,
    bug: Option<Bug>,
    role: Role,
    /// When a leader sends its next heartbeat, or any other replica stands for election.
    deadline: Instant,
    outbox: Vec<Outgoing>,
}

enum Outgoing {
    To(SocketAddr, String),
    ToPeers(String),
}

/// Runs the replica whose address is `ADDRESSES[number]`.
pub(crate) async fn serve(
    number: usize,
    disk: Rc<RefCell<Disk>>,
    bug: Option<Bug>,
) -> io::Result<()> {
    let socket = UdpSocket::bind("0.0.0.0:7000").await?;
    let mut replica = Replica {
        number,
        disk,
        bug,
        role: Role::Follower,
        deadline: Instant::now() + ELECTION_TIMEOUTS[number],
        outbox: Vec::new(),
    };
    let mut buffer = [0; MESSAGE_LIMIT];
    loop {
        match timeout_at(replica.deadline, socket.recv_from(&mut buffer)).await {
            Ok(received) => {
                let (length, sender) = received?;
                replica.receive(&String::from_utf8_lossy(&buffer[..length]), sender);
            }
            Err(_) => replica.time_out(),
        }
        for message in replica.outbox.drain(..) {
            match message {
                Outgoing::To(address, text) => {
                    socket.send_to(text.as_bytes(), address).await?;
                }
                Outgoing::ToPeers(text) => {
                    for peer in [(number + 1) % 3, (number + 2) % 3] {
                        socket.send_to(text.as_bytes(), ADDRESSES[peer]).await?;
                    }
                }
            }
        }
    }
}

impl Replica {
    fn time_out(&mut self) {
        if let Role::Leader { .. } = self.role {
            return self.send_copies();
        }
        self.wait_as(Role::Candidate);
        let mut disk = self.disk.borrow_mut();
        disk.term += 1;
        let text = format!("elect {} {} {}", disk.term, disk.version.0, disk.version.1);
        self.outbox.push(Outgoing::ToPeers(text));
    }

    /// Ignores a message that makes no sense, and returns `None`.
    fn receive(&mut self, message: &str, sender: SocketAddr) -> Option<()> {
        let number = |word: &str| word.parse::<u64>().ok();
        match Vec::from_iter(message.split(' '))[..] {
            ["elect", term, written_in, index] => {
                self.on_elect(number(term)?, (number(written_in)?, number(index)?), sender);
            }
            ["vote", term] => self.on_vote(number(term)?),
            ["copy", term, index, ref words @ ..] => {
                let entries = words.chunks_exact(3).map(|entry| {
                    Some((
                        entry[0].to_owned(),
                        (number(entry[1])?, entry[2].to_owned()),
                    ))
                });
                let entries = entries.collect::<Option<_>>()?;
                self.on_copy((number(term)?, number(index)?), entries, sender);
            }
            ["copied", term, index] => self.on_copied(number(term)?, number(index)?),
            ["put", id, key, value] => self.on_request(number(id)?, key, Some(value), sender),
            ["get", id, key] => self.on_request(number(id)?, key, None, sender),
            _ => return None,
        }
        Some(())
    }

    fn on_elect(&mut self, term: u64, version: (u64, u64), candidate: SocketAddr) {
        // Only the first candidate of a term can get the vote, so a term has one leader at most.
        if term <= self.disk.borrow().term {
            return;
        }
        self.disk.borrow_mut().term = term;
        self.role = Role::Follower;
        // Two replicas have whatever was answered, so either the candidate or its voter does.
        if version >= self.disk.borrow().version || self.bug == Some(Bug::CarelessVote) {
            self.wait_as(Role::Follower);
            self.outbox
                .push(Outgoing::To(candidate, format!("vote {term}")));
        }
    }

    fn on_vote(&mut self, term: u64) {
        if matches!(self.role, Role::Candidate) && term == self.disk.borrow().term {
            self.role = Role::Leader { waiting: vec![] };
            self.disk.borrow_mut().version = (term, 0);
            self.send_copies();
        }
    }

    fn on_copy(
        &mut self,
        version: (u64, u64),
        entries: BTreeMap<String, (u64, String)>,
        leader: SocketAddr,
    ) {
        let (term, index) = version;
        if term < self.disk.borrow().term {
            return;
        }
        self.wait_as(Role::Follower);
        // Copies can overtake each other.
        if version > self.disk.borrow().version {
            self.disk.replace(Disk {
                term,
                version,
                entries,
            });
        }
        self.outbox
            .push(Outgoing::To(leader, format!("copied {term} {index}")));
    }

    fn on_copied(&mut self, term: u64, index: u64) {
        if let Role::Leader { waiting } = &mut self.role
            && term == self.disk.borrow().term
        {
            let safe = waiting.extract_if(.., |answer| answer.index <= index);
            self.outbox
                .extend(safe.map(|answer| Outgoing::To(answer.client, answer.text)));
        }
    }

    fn on_request(&mut self, id: u64, key: &str, new_value: Option<&str>, client: SocketAddr) {
        let Role::Leader { waiting } = &mut self.role else {
            return;
        };
        let mut disk = self.disk.borrow_mut();
        // A late repeat of an old `put` must not undo a newer one.
        if let Some(value) = new_value
            && disk.entries.get(key).is_none_or(|entry| entry.0 < id)
        {
            disk.entries.insert(key.to_owned(), (id, value.to_owned()));
        }
        let value = disk.entries.get(key).map_or("", |entry| &entry.1);
        let text = format!("ok {id} {value}");
        // A `get` waits for a copy too, which shows that no later leader had been elected.
        disk.version.1 += 1;
        let index = disk.version.1;
        drop(disk);
        match (self.bug, new_value) {
            (Some(Bug::EarlyAnswer), Some(_)) | (Some(Bug::StaleRead), None) => {
                self.outbox.push(Outgoing::To(client, text));
            }
            _ => waiting.push(Answer {
                index,
                client,
                text,
            }),
        }
        self.send_copies();
    }

    fn send_copies(&mut self) {
        let disk = self.disk.borrow();
        let mut text = format!("copy {} {}", disk.version.0, disk.version.1);
        for (key, (id, value)) in &disk.entries {
            text += &format!(" {key} {id} {value}");
        }
        assert!(text.len() <= MESSAGE_LIMIT, "the store is full");
        self.outbox.push(Outgoing::ToPeers(text));
        self.deadline = Instant::now() + HEARTBEAT;
    }

    fn wait_as(&mut self, role: Role) {
        self.role = role;
        self.deadline = Instant::now() + ELECTION_TIMEOUTS[self.number];
    }
}
