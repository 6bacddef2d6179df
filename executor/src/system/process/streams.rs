//! Which streams of std's command the user has set.
//!
//! `output` has other defaults than `spawn`, and must give them only to streams that are not set.
//! std can neither say whether a stream is set nor unset one, but on Unix its `{:#?}` shows them.

use std::io;
use std::process::{Child, Command, Stdio};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stream {
    Stdin,
    Stdout,
    Stderr,
}

const STREAMS: [Stream; 3] = [Stream::Stdin, Stream::Stdout, Stream::Stderr];

#[derive(Default)]
pub(super) struct Streams([State; 3]);

#[derive(Default)]
enum State {
    #[default]
    Unset,
    Set,
    /// The user has had std's command, and has set the stream if it no longer shows as this.
    Lent(Option<String>),
}

impl Streams {
    /// The streams of a command that the user made, any of which may be set.
    pub(super) fn unknown() -> Self {
        Self(STREAMS.map(|_| State::Lent(None)))
    }

    pub(super) fn set(&mut self, command: &mut Command, stream: Stream, to: Stdio) {
        stream.set(command, to);
        self.0[stream as usize] = State::Set;
    }

    /// Notes how each unset stream shows, before the user gets `command`.
    pub(super) fn lend(&mut self, command: &mut Command) {
        for stream in self.unset(command) {
            // `output` has left `inherit` here, and the user may set the same. A duplicate of this
            // process's stream has that effect too, but shows as nothing else does.
            #[cfg(unix)]
            if stream.describe(command).is_some()
                && let Ok(duplicate) = stream.duplicate()
            {
                stream.set(command, duplicate.into());
            }
            self.0[stream as usize] = State::Lent(stream.describe(command));
        }
    }

    /// Starts `command` with the defaults of `output`, and leaves it with those of `spawn`.
    pub(super) fn spawn_for_output(&mut self, command: &mut Command) -> io::Result<Child> {
        let unset = self.unset(command);
        for &stream in &unset {
            let default = match stream {
                Stream::Stdin => Stdio::null(),
                Stream::Stdout | Stream::Stderr => Stdio::piped(),
            };
            stream.set(command, default);
        }
        let spawned = command.spawn();
        for stream in unset {
            stream.set(command, Stdio::inherit());
        }
        spawned
    }

    /// Takes `command` back from the user, and lists the streams that are still not set.
    fn unset(&mut self, command: &Command) -> Vec<Stream> {
        let mut unset = Vec::new();
        for (stream, state) in STREAMS.into_iter().zip(&mut self.0) {
            let is_set = match state {
                State::Unset => false,
                State::Set => true,
                State::Lent(before) if cfg!(unix) => {
                    let now = stream.describe(command);
                    now.is_some() && now != *before
                }
                // Nothing shows here. No input is lost if it is left alone, and no output if it is
                // captured.
                State::Lent(_) => stream == Stream::Stdin,
            };
            *state = if is_set { State::Set } else { State::Unset };
            unset.extend((!is_set).then_some(stream));
        }
        unset
    }
}

impl Stream {
    fn set(self, command: &mut Command, to: Stdio) {
        match self {
            Self::Stdin => command.stdin(to),
            Self::Stdout => command.stdout(to),
            Self::Stderr => command.stderr(to),
        };
    }

    /// How `command` shows this stream, if it has one. An argument cannot pass for a field, because
    /// its line breaks are escaped.
    fn describe(self, command: &Command) -> Option<String> {
        let field = match self {
            Self::Stdin => "\n    stdin: Some(",
            Self::Stdout => "\n    stdout: Some(",
            Self::Stderr => "\n    stderr: Some(",
        };
        let text = format!("{command:#?}");
        let (value, _) = text.split_once(field)?.1.split_once("\n    )")?;
        Some(value.into())
    }

    #[cfg(unix)]
    fn duplicate(self) -> io::Result<std::os::fd::OwnedFd> {
        let own = match self {
            Self::Stdin => rustix::stdio::stdin(),
            Self::Stdout => rustix::stdio::stdout(),
            Self::Stderr => rustix::stdio::stderr(),
        };
        own.try_clone_to_owned()
    }
}
