//! A tour of the event loop: five scenes, and for each step the queue that it came from.
//!
//! ```text
//! cargo run --example tour
//! cargo run --example tour -- --trace t.json --page t.html
//! ```
//!
//! The scenes only make marks. The rest of each line is what the loop's recorder saw.

mod scenes;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use microtick::inspect::{Cause, Kind, Recorder, Recording, Run, mark};
use microtick::{EventLoop, OnStarvation, Origin};

use scenes::{SCENES, Scene};

const USAGE: &str = "\
usage: tour [--trace FILE] [--page FILE]
  --trace FILE  also write Trace Event JSON, for Perfetto
  --page FILE   also write an HTML page that steps through the tour";

#[derive(Default)]
struct Options {
    trace: Option<PathBuf>,
    page: Option<PathBuf>,
    wants_help: bool,
}

fn main() -> ExitCode {
    let outcome = match parse_options() {
        Ok(options) if options.wants_help => writeln!(io::stdout(), "{USAGE}"),
        Ok(options) => tour(&options),
        Err(complaint) => {
            eprintln!("tour: {complaint}\n{USAGE}");
            return ExitCode::from(2);
        }
    };
    match outcome {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            eprintln!("tour: {error}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn parse_options() -> Result<Options, String> {
    let (mut options, mut arguments) = (Options::default(), std::env::args_os().skip(1));
    while let Some(flag) = arguments.next() {
        let mut file = || {
            let file = arguments.next();
            let file = file.filter(|file| !file.as_encoded_bytes().starts_with(b"--"));
            file.ok_or_else(|| format!("{} needs a file name", flag.display()))
        };
        match flag.to_str() {
            Some("--trace") => options.trace = Some(file()?.into()),
            Some("--page") => options.page = Some(file()?.into()),
            Some("--help" | "-h") => options.wants_help = true,
            _ => return Err(format!("unknown argument {flag:?}")),
        }
    }
    if options.trace.is_some() && options.trace == options.page {
        return Err("--trace and --page need different files".into());
    }
    Ok(options)
}

fn tour(options: &Options) -> io::Result<()> {
    let event_loop = EventLoop::builder()
        .virtual_time()
        .starvation(scenes::STARVATION_LIMIT, OnStarvation::Report)
        .on_diagnostic(scenes::on_diagnostic)
        .build()?;
    let whole_tour = Recorder::start();
    let mut text = String::new();
    for scene in SCENES {
        mark(scene.title);
        let recorder = Recorder::start();
        event_loop.block_on(async { (scene.script)() });
        event_loop.run();
        text += &describe(scene, &recorder.finish());
    }

    let recording = whole_tour.finish();
    if let Some(path) = &options.trace {
        save(path, |file| recording.write_trace(file))?;
        text += &format!("Open {} at https://ui.perfetto.dev\n", path.display());
    }
    if let Some(path) = &options.page {
        save(path, |file| recording.write_page(file))?;
        text += &format!("Open {} in a browser to step through it\n", path.display());
    } else {
        text += "To step through it in a browser: cargo run --example tour -- --page tour.html\n";
    }
    io::stdout().write_all(text.as_bytes())
}

fn save(path: &Path, write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> io::Result<()> {
    let mut bytes = Vec::new();
    write(&mut bytes)?;
    microtick::block_on(microtick::fs::replace(path, bytes))
        .map_err(|error| io::Error::other(format!("cannot write {}: {error}", path.display())))
}

/// A line for each mark, with the run that made it.
fn describe(scene: &Scene, recording: &Recording) -> String {
    let mut text = format!("{}\n{}\n\n", scene.title, scene.lesson);
    let mut line = |time: &str, queue: &str, what: &str, step: &str| {
        text += &format!("  {time:>7}  {queue:<9}  {what:<32}  {step}\n");
    };
    line("time", "queue", "what ran", "step");
    for mark in recording.marks() {
        let time = format!("{} ms", mark.at().as_millis());
        match mark.run().and_then(|id| recording.run(id)) {
            Some(run) => line(
                &time,
                &run.queue().to_string(),
                &name(run, recording),
                mark.text(),
            ),
            None => line(&time, "", "diagnostic", &wrap(mark.text())),
        }
    }
    text + "\n"
}

fn name(run: &Run, recording: &Recording) -> String {
    let cause = match run.cause() {
        Cause::Run(id) => recording.run(id).map(Run::kind),
        _ => None,
    };
    match (run.kind(), run.origin(), cause) {
        (Kind::BlockOn, ..) => "the script".into(),
        (_, Origin::Task(task), cause) => {
            let task = task
                .name()
                .map_or("a task".into(), |name| format!("task {name}"));
            match cause {
                Some(waker @ (Kind::Timer | Kind::Source)) => format!("{task}, after its {waker}"),
                Some(Kind::Wake) => format!("{task}, after a macrotask"),
                _ => task,
            }
        }
        (kind, ..) => format!("{kind} callback"),
    }
}

/// Puts a long text on lines of its own.
fn wrap(text: &str) -> String {
    const WIDTH: usize = 68;
    let (mut wrapped, mut used) = (String::from("says:"), WIDTH);
    for word in text.split(' ') {
        if used + word.len() > WIDTH {
            wrapped += "\n           |";
            used = 0;
        }
        wrapped.extend([" ", word]);
        used += word.len() + 1;
    }
    wrapped
}
