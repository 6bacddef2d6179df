//! Seeing what the loop does: why did that run first, and what froze my window?
//!
//! | To | Use |
//! |---|---|
//! | Keep what ran, why, and for how long | [`Recorder`], [`mark`] |
//! | Step through that in a browser, or open it in Perfetto | `Recording::write_page` and `Recording::write_trace`, with the feature `trace` |
//! | List the live tasks | [`tasks`] |
//! | Count turns, polls, tasks, timers and sources | [`counters`] |
//! | Hear of slow turns, or of one that never ends | [`Builder::long_turn`](crate::Builder::long_turn), [`Builder::watchdog`](crate::Builder::watchdog) |
//! | Get a `tracing` span for each turn and task | the feature `tracing` |
//!
//! ```
//! use microtick::inspect::{Queue, Recorder, mark};
//!
//! let event_loop = microtick::EventLoop::new()?;
//! let recorder = Recorder::start();
//! microtick::set_immediate(|| mark("second"));
//! microtick::queue_microtask(|| mark("first"));
//! event_loop.run();
//!
//! let recording = recorder.finish();
//! let queues: Vec<Queue> = recording.runs().iter().map(|run| run.queue()).collect();
//! assert_eq!(queues, [Queue::Microtask, Queue::Macrotask]);
//! assert_eq!(recording.marks()[0].text(), "first");
//! # std::io::Result::Ok(())
//! ```

mod counters;
mod describe;
mod dump;
#[cfg(feature = "trace")]
mod export;
mod journal;
mod recorder;
mod recording;
mod run;
#[cfg(feature = "tracing")]
mod spans;
mod tasks;
mod text;
#[cfg(all(
    feature = "sim",
    feature = "trace",
    not(any(loom, target_family = "wasm"))
))]
mod traffic;
#[cfg(not(target_family = "wasm"))]
mod watchdog;

/// For a recorder's maps. Taking random keys would change the order of the program's own maps, in the one
/// run of a search that is recorded.
type FixedKeys = std::hash::BuildHasherDefault<std::hash::DefaultHasher>;

pub use counters::{Counters, counters};
pub use dump::{LiveTask, TaskDump, TaskState, tasks};
pub use recorder::{Recorder, mark};
pub use recording::{Mark, Recording};
pub use run::{Cause, Kind, Queue, Run, RunId};
