//! Random programs on microtick's standard streams and on std's: on pipes, files and a terminal.

use std::io::{self, Read, Write};
use std::ops::Range;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use fastrand::Rng;
use microtick_tests::watchdog;
use tempfile::tempdir;

/// Lines of random lengths, and more than any program takes in its steps.
fn input(seed: u64) -> Vec<u8> {
    let mut random = Rng::with_seed(seed);
    let line = |_| "x".repeat(random.usize(..200)) + &random.u32(..).to_string() + "\n";
    String::from_iter((0..400).map(line)).into()
}

/// Both its outputs lead to `output`, so that their order shows.
fn start(side: &str, seed: u64, input: impl Into<Stdio>, output: fs::File) -> Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_twin_streams"));
    command.args([side, &seed.to_string()]).stdin(input);
    command.stdout(output.try_clone().unwrap()).stderr(output);
    command.spawn().unwrap()
}

/// Feeds and drains a child in uneven pieces, with pauses in which it has to wait.
fn converse(
    mut child: Child,
    input: Vec<u8>,
    mut to: impl Write + Send,
    mut from: impl Read,
) -> Vec<u8> {
    let pause = |random: &mut Rng| thread::sleep(Duration::from_micros(random.u64(..300)));
    let (mut feeding, mut draining, mut output) =
        (Rng::with_seed(1), Rng::with_seed(2), Vec::new());
    thread::scope(|scope| {
        scope.spawn(move || {
            for piece in input.chunks(777) {
                to.write_all(piece).unwrap();
                pause(&mut feeding);
            }
        });
        // A terminal's end is an error.
        while let Ok(1..) = (&mut from)
            .take(draining.u64(1..30_000))
            .read_to_end(&mut output)
        {
            pause(&mut draining);
        }
    });
    assert!(child.wait().unwrap().success(), "{}", output.escape_ascii());
    output
}

fn on_pipes(side: &str, seed: u64) -> Vec<u8> {
    #[cfg(unix)]
    use std::os::fd::OwnedFd as Owned;
    #[cfg(windows)]
    use std::os::windows::io::OwnedHandle as Owned;

    let ((theirs, to), (from, output)) = (io::pipe().unwrap(), io::pipe().unwrap());
    let child = start(side, seed, theirs, Owned::from(output).into());
    converse(child, input(seed), to, from)
}

fn on_files(side: &str, seed: u64) -> Vec<u8> {
    let directory = tempdir().unwrap();
    let (from, to) = (directory.path().join("from"), directory.path().join("to"));
    fs::write(&from, input(seed)).unwrap();
    let (input, output) = (fs::File::open(from), fs::File::create(&to));
    let mut child = start(side, seed, input.unwrap(), output.unwrap());
    assert!(child.wait().unwrap().success());
    fs::read(to).unwrap()
}

#[cfg(unix)]
fn on_a_terminal(side: &str, seed: u64) -> Vec<u8> {
    use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};

    let (user, terminal) = crate::support::terminal();
    let mut modes = tcgetattr(&terminal).unwrap();
    modes.local_modes.remove(LocalModes::ECHO);
    tcsetattr(&terminal, OptionalActions::Now, &modes).unwrap();
    let child = start(side, seed, terminal.try_clone().unwrap(), terminal);
    let control_d = vec![4];
    converse(child, [input(seed), control_d].concat(), &user, &user)
}

fn compare(seeds: Range<u64>, run: fn(&str, u64) -> Vec<u8>) {
    watchdog(move || {
        for seed in seeds {
            let (ours, stds) = (run("microtick", seed), run("std", seed));
            let same = ours.iter().zip(&stds).take_while(|(a, b)| a == b).count();
            assert!(stds.len() > input(seed).len());
            assert_eq!((same, ours.len()), (stds.len(), stds.len()), "seed {seed}");
        }
    });
}

#[test]
fn pipes_agree() {
    compare(0..8, on_pipes);
}

#[test]
fn files_agree() {
    compare(8..16, on_files);
}

#[cfg(unix)]
#[test]
fn terminals_agree() {
    compare(16..22, on_a_terminal);
}

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
#[test]
fn pipes_and_files_agree_on_the_path_that_other_systems_take() {
    watchdog(|| {
        crate::support::refuse_nonblocking_calls();
        compare(22..28, on_pipes);
        compare(28..32, on_files);
    });
}
