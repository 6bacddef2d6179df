//! Writes the pages that `measure.mjs` opens, each with a full recorder's 100,000 events.

use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, io, thread};

use microtick::channel::bounded;
use microtick::inspect::{Recorder, mark};
use microtick::time::sleep;
use microtick::{EventLoop, spawn_named, yield_now};

/// Many quick turns and one slow one, with timers, a channel and marks.
fn server() {
    let (results, mut collected) = bounded(16);
    for job in 0..1000 {
        let results = results.clone();
        spawn_named(format!("job-{job}"), async move {
            for round in 0..30 {
                sleep(Duration::from_millis(20 + job % 50)).await;
                if (job, round) == (417, 20) {
                    thread::sleep(Duration::from_millis(80));
                }
                results.send(job).await.unwrap();
            }
        });
    }
    spawn_named("collector", async move {
        while let Some(job) = collected.recv().await {
            mark(format_args!("got {job}"));
        }
    });
}

/// The most tasks, names and queued entries that fit.
fn crowd() {
    for job in 0..33_334 {
        spawn_named(format!("job-{job}"), yield_now());
    }
}

fn main() -> io::Result<()> {
    let folder = PathBuf::from(env::args_os().nth(1).expect("a folder for the pages"));
    for (name, program) in [("server.html", server as fn()), ("crowd.html", crowd)] {
        let event_loop = EventLoop::new()?;
        let recorder = Recorder::start();
        program();
        event_loop.run();
        let recording = recorder.finish();
        assert_eq!(recording.runs().len() + recording.marks().len(), 100_000);
        recording.write_page(File::create(folder.join(name))?)?;
    }
    Ok(())
}
