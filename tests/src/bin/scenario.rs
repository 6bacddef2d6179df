//! Small programs for the tests in `tests/system`, which need a `main` and standard streams that
//! the test harness does not share.
//!
//! ```text
//! scenario NAME [PATH]
//! scenario tool [STEP...]
//! ```

#[cfg(loom)]
fn main() {}

#[cfg(not(loom))]
fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    match &*arguments[1] {
        "tool" => tool(&arguments[2..]).unwrap(),
        name => scenarios::run(name, arguments.get(2).cloned().unwrap_or_default()),
    }
}

/// Takes each step in turn, with no loop. It stands in for the shell and tools that Windows lacks.
#[cfg(not(loom))]
fn tool(steps: &[String]) -> std::io::Result<()> {
    use std::io::{Read, Write, copy, repeat, sink, stderr, stdin, stdout};

    let mut output: Box<dyn Write> = Box::new(stdout());
    for step in steps {
        match step.split_once(' ').unwrap_or((step, "")) {
            ("to", "stdout") => output = Box::new(stdout()),
            ("to", "stderr") => output = Box::new(stderr()),
            ("to", "nowhere") => output = Box::new(sink()),
            ("print", text) => write!(output, "{text}")?,
            ("variable", name) => write!(output, "{}", std::env::var(name).unwrap_or_default())?,
            ("file", path) => output.write_all(&std::fs::read(path)?)?,
            ("flood", "") => _ = copy(&mut repeat(0), &mut output)?,
            ("flood", bytes) => _ = copy(&mut repeat(0).take(bytes.parse().unwrap()), &mut output)?,
            ("copy", "") => {
                let mut buffer = [0; 8192];
                while let length @ 1.. = stdin().read(&mut buffer)? {
                    output.write_all(&buffer[..length])?;
                    output.flush()?;
                }
            }
            ("exit", code) => std::process::exit(code.parse().unwrap()),
            _ => panic!("there is no step {step}"),
        }
        output.flush()?;
    }
    Ok(())
}

#[cfg(not(loom))]
mod scenarios {
    use std::cell::Cell;
    use std::future::pending;
    use std::io::Write;
    use std::sync::mpsc;
    use std::time::Duration;
    use std::{process, thread};

    use futures::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, FutureExt};
    use microtick::fs::{self, File};
    use microtick::io::{stderr, stdin, stdout};
    use microtick::time::{sleep, timeout};
    use microtick::{
        EventLoop, OnPanic, spawn, spawn_blocking, spawn_blocking_daemon, spawn_blocking_with,
        spawn_keepalive,
    };
    use microtick_tests::ms;

    /// Longer than the tests' watchdog waits.
    const FOR_EVER: Duration = Duration::from_secs(1000);
    /// Longer than an exit waits in silence.
    const SLOW: Duration = Duration::from_millis(5500);
    const POOL_THREADS: usize = 512;

    pub(crate) fn run(name: &str, path: String) {
        let builder = EventLoop::builder().on_panic(OnPanic::Propagate);
        if name == "loop-left-behind" {
            return leave_behind(builder.host(|| {}).build().unwrap());
        }
        let builder = match name {
            "stuck-job" | "stuck-output" | "stuck-task" => builder.grace_period(ms(50)),
            "one-limit" => builder.grace_period(ms(1000)),
            "virtual-input" => builder.virtual_time(),
            _ => builder,
        };
        builder.build().unwrap().block_on(async {
            match name {
                "save-and-return" => begin_save(path),
                "save-and-std-exit" => {
                    begin_save(path);
                    process::exit(0);
                }
                "save-and-exit" => {
                    begin_save(path);
                    microtick::process::exit(0);
                }
                "exit-in-job" => _ = spawn_blocking(|| process::exit(0)).await,
                "stuck-job" => begin(|_| thread::sleep(FOR_EVER)),
                "late-panic" => begin(|cancelled| {
                    until_cancelled(cancelled);
                    panic!("too late");
                }),
                "queued-writes" => queue_writes(path).await,
                "lost-write" | "lost-write-and-exit" => {
                    let mut file = File::open(std::env::current_exe().unwrap()).await.unwrap();
                    assert!(file.write(b"lost").now_or_never().is_none());
                    if name.ends_with("exit") {
                        microtick::process::exit(0);
                    }
                }
                "full-output" => _ = stdout().write_all(b"a").await.unwrap_err(),
                "save-at-once" => _ = spawn_blocking(|| std::fs::write(path, "saved")),
                "slow-task" => {
                    _ = spawn_keepalive(async {
                        sleep(SLOW).await;
                        fs::write(path, "saved").await
                    })
                }
                "slow-job" => {
                    _ = spawn_blocking(|| {
                        thread::sleep(SLOW);
                        std::fs::write(path, "saved")
                    })
                }
                "slow-reader" => assert!(stdout().write(&[b'x'; 200_000]).now_or_never().is_none()),
                "stuck-task" => _ = spawn_keepalive(pending::<()>()),
                "stuck-task-and-exit" => {
                    spawn_keepalive(pending::<()>());
                    microtick::process::exit(path.parse().unwrap());
                }
                "stuck-task-and-std-exit" => {
                    spawn_keepalive(pending::<()>());
                    process::exit(path.parse().unwrap());
                }
                "one-limit" => {
                    // It would end within a grace period of its own.
                    spawn_keepalive(pending::<()>());
                    spawn_blocking(|| thread::sleep(ms(1800)));
                }
                "nested-job" => begin(|cancelled| {
                    until_cancelled(cancelled);
                    let save = || (thread::sleep(ms(50)), std::fs::write(path, "saved"));
                    microtick::block_on(async { _ = spawn_blocking(save) });
                }),
                "two-exits" => (0..2).for_each(|_| {
                    begin(|cancelled| {
                        until_cancelled(cancelled);
                        microtick::process::exit(0);
                    })
                }),
                "print-beside-write" => {
                    spawn(async { stdout().write_all(&vec![b'x'; 200_000]).await });
                    spawn(async { stderr().write_all(b"y").await });
                    spawn(async { println!() }).await.unwrap();
                }
                "daemon" => _ = spawn_blocking_daemon(|| thread::sleep(FOR_EVER)),
                "pending-create" => {
                    assert!(timeout(ms(20), File::create(&path)).await.is_err());
                    let program = std::env::current_exe().unwrap();
                    assert!(timeout(ms(20), fs::copy(program, &path)).await.is_err());
                    assert!(timeout(ms(20), fs::write(&path, "unheard")).await.is_err());
                }
                "two-writers" => {
                    let write = async |byte| {
                        for _ in 0..10 {
                            stdout().write_all(&vec![byte; 100_000]).await.unwrap();
                        }
                    };
                    let other = spawn(write(b'a'));
                    write(b'b').await;
                    other.await.unwrap();
                }
                "std-first" => {
                    let mut text = String::new();
                    std::io::stdin().read_line(&mut text).unwrap();
                    stdin().read_line(&mut text).await.unwrap();
                    print!("{text}");
                }
                "shared-input" => {
                    let copy_lines = async || {
                        let mut lines = stdin().lines();
                        while let Some(line) = lines.next_line().await.unwrap() {
                            println!("{line}");
                        }
                    };
                    let other_loop = spawn_blocking(move || microtick::block_on(copy_lines()));
                    let other_task = spawn(copy_lines());
                    copy_lines().await;
                    other_task.await.and(other_loop.await).unwrap();
                }
                "pending-open" => assert!(timeout(ms(20), File::open(path)).await.is_err()),
                "no-thread" => without_threads().await,
                "cat" => {
                    let mut input = stdin();
                    while let bytes @ [_, ..] = input.fill_buf().await.unwrap() {
                        let count = stdout().write(bytes).await.unwrap();
                        input.consume_unpin(count);
                    }
                }
                "lines" => number_lines().await,
                "pending-input" | "virtual-input" => {
                    assert!(timeout(ms(20), stdin().read(&mut [0])).await.is_err());
                }
                "cancelled-input" => cancel_input().await,
                "handles" => change_handles().await,
                "back-to-std" => {
                    let mut input = stdin();
                    let line = &mut String::new();
                    assert!(timeout(ms(20), input.read_line(line)).await.is_err());
                    println!("ready");
                    // The loop runs on with the input there, so a read left behind would take it.
                    while !std::fs::exists(&path).unwrap() {
                        sleep(ms(1)).await;
                    }
                    sleep(ms(50)).await;
                    print!("{}", std::io::read_to_string(std::io::stdin()).unwrap());
                }
                "endless-input" => {
                    let endless = async { while stdin().read(&mut [0]).await.is_ok() {} };
                    assert!(timeout(ms(20), endless).await.is_err());
                }
                "stuck-output" => assert!(
                    timeout(ms(20), stdout().write(&vec![0; 1 << 20]))
                        .await
                        .is_err()
                ),
                "endless-output" => {
                    let endless = async { while stdout().write_all(&[0; 999]).await.is_ok() {} };
                    assert!(timeout(ms(200), endless).await.is_err());
                }
                "broken-pipe" => {
                    stdin().read_to_end(&mut Vec::new()).await.unwrap();
                    let errors = (stdout().write(b"a").await, stdout().write(b"b").await);
                    eprint!(
                        "{:?} {:?}",
                        errors.0.unwrap_err().kind(),
                        errors.1.unwrap_err().kind()
                    );
                }
                "interleave" => {
                    for number in 0..20_000 {
                        let line = format!("{number}\n");
                        match number % 3 {
                            0 => stderr().write_all(line.as_bytes()).await.unwrap(),
                            _ => stdout().write_all(line.as_bytes()).await.unwrap(),
                        }
                    }
                }
                "error-beside-stuck-output" => {
                    spawn(async { stdout().write_all(&vec![0; 1 << 20]).await });
                    sleep(ms(20)).await;
                    stderr().write_all(b"alive\n").await.unwrap();
                }
                _ => panic!("there is no scenario {name}"),
            }
        });
    }

    /// Leaves a hosted loop to be dropped as the process exits, with its helper in the poller.
    fn leave_behind(event_loop: EventLoop) {
        thread_local!(static LOOP: Cell<Option<EventLoop>> = const { Cell::new(None) });
        event_loop.block_on(async { _ = microtick::spawn_keepalive(sleep(ms(100))) });
        LOOP.set(Some(event_loop));
        thread::sleep(ms(20));
    }

    /// Returns once `job` has begun.
    fn begin(job: impl FnOnce(&microtick::Cancelled) + Send + 'static) {
        let (begun, wait) = mpsc::channel();
        spawn_blocking_with(move |cancelled| {
            begun.send(()).unwrap();
            job(cancelled);
        });
        wait.recv().unwrap();
    }

    fn until_cancelled(cancelled: &microtick::Cancelled) {
        while !cancelled.is_cancelled() {
            thread::sleep(ms(10));
        }
        thread::sleep(ms(100));
    }

    fn begin_save(path: String) {
        begin(|cancelled| {
            let mut file = std::fs::File::create(path).unwrap();
            file.write_all(b"first half, ").unwrap();
            until_cancelled(cancelled);
            file.write_all(b"second half").unwrap();
        });
    }

    /// Leaves two writes and two jobs in the queue of a pool that is full.
    async fn queue_writes(directory: String) {
        let mut file = File::create(format!("{directory}/file")).await.unwrap();
        (0..POOL_THREADS).for_each(|_| begin(until_cancelled));
        assert!(file.write(b"begun").now_or_never().is_none());
        assert!(
            fs::write(format!("{directory}/whole"), "polled")
                .now_or_never()
                .is_none()
        );
        let save = |name| {
            let path = format!("{directory}/{name}");
            spawn_blocking(|| std::fs::write(path, "saved"))
        };
        save("job");
        save("aborted").abort();
    }

    async fn without_threads() {
        println!("{}", spawn_blocking(|| ()).await.unwrap_err());
        println!("{}", fs::metadata(".").await.unwrap_err());
        println!("{}", fs::write("never", "").await.unwrap_err());
        let mut file = File::from(std::fs::File::open(".").unwrap());
        println!("{}", file.write(b"x").await.unwrap_err());
        let endless = async { while fs::metadata(".").await.is_err() {} };
        assert!(timeout(ms(5), endless).await.is_err());
    }

    async fn number_lines() {
        let (mut lines, mut number) = (stdin().lines(), 0);
        while let Some(line) = lines.next_line().await.transpose() {
            number += 1;
            let line = format!("{number} {:?}\n", line.map_err(|error| error.kind()));
            stdout().write_all(line.as_bytes()).await.unwrap();
        }
    }

    /// Gives up on each line as soon as it has to wait, and then prints a dot on standard error.
    async fn cancel_input() {
        let mut text = String::new();
        loop {
            match timeout(ms(1), stdin().read_line(&mut text)).await {
                Ok(length) if *length.as_ref().unwrap() == 0 => break,
                Ok(_) => {}
                Err(_) => eprint!("."),
            }
        }
        print!("{text}");
    }

    async fn change_handles() {
        let (mut first, mut second, mut text) = (stdin(), stdin(), String::new());
        assert_eq!(first.fill_buf().await.unwrap()[0], b'a');
        first.consume_unpin(1);
        second.read_line(&mut text).await.unwrap();
        AsyncBufReadExt::read_line(&mut first, &mut text)
            .await
            .unwrap();
        drop(first);
        stdin().read_to_string(&mut text).await.unwrap();
        print!("{text}");
    }
}
