//! Dropping the loop drops tokio's tasks too.

use std::cell::RefCell;
use std::future::pending;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{panic, thread};

use microtick::{Builder, EventLoop, spawn, spawn_keepalive, yield_now};
use microtick_tests::{OnDrop, in_child_process, ms, reporting_loop, watchdog};
use tokio::io::AsyncReadExt;
use tokio::runtime::Handle;

use crate::toolkit::HOUR;
use crate::{builder, connected};

const WITH_AND_WITHOUT_HOST: [fn() -> Builder; 2] = [builder, || builder().host(|| {})];

/// Leaves tasks of both kinds waiting on tokio. Each holds a clone of the result.
async fn leave_tasks() -> Arc<()> {
    let alive = Arc::new(());
    let waiter = || {
        let (alive, (mut socket, peer)) = (alive.clone(), connected());
        async move {
            let _held = (alive, peer);
            _ = tokio::time::timeout(HOUR, socket.read_u8()).await;
        }
    };
    spawn(waiter());
    tokio::spawn(waiter());
    tokio::time::sleep(ms(1)).await;
    tokio::spawn(waiter());
    alive
}

#[test]
fn teardown_drops_tasks_of_both_kinds_and_leaves_the_thread_fit_for_another() {
    watchdog(|| {
        for builder in WITH_AND_WITHOUT_HOST.repeat(2) {
            let event_loop = builder().build().unwrap();
            let alive = event_loop.block_on(leave_tasks());
            assert_eq!(Arc::strong_count(&alive), 4);
            drop(event_loop);
            assert_eq!(Arc::strong_count(&alive), 1);
            assert!(Handle::try_current().is_err());
        }
        microtick::block_on(microtick::time::sleep(ms(1)));
    });
}

#[test]
fn teardown_drops_tasks_of_both_kinds_while_unwinding() {
    watchdog(|| {
        for builder in WITH_AND_WITHOUT_HOST {
            let unwound = panic::catch_unwind(|| {
                let event_loop = builder().build().unwrap();
                event_loop.block_on(async { panic::panic_any(leave_tasks().await) })
            });
            let alive = unwound.unwrap_err().downcast::<Arc<()>>().unwrap();
            assert_eq!(Arc::strong_count(&alive), 1);
            assert!(Handle::try_current().is_err());
        }
    });
}

#[test]
fn a_task_that_drops_its_own_loop_drops_tasks_of_both_kinds() {
    watchdog(|| {
        let event_loop = builder().build().unwrap();
        let alive = event_loop.block_on(leave_tasks());
        spawn(async move { drop(event_loop) });
        microtick::host::pump(Duration::MAX);
        assert_eq!(Arc::strong_count(&alive), 1);
    });
}

#[test]
fn destructors_of_either_kind_may_spawn_on_the_other() {
    watchdog(|| {
        for builder in WITH_AND_WITHOUT_HOST {
            let (event_loop, reports) = reporting_loop(builder());
            let alive = Arc::new(());
            let holder = |held| async move {
                let _held: OnDrop<Box<dyn FnOnce() + Send>> = held;
                pending::<()>().await;
            };
            let held = alive.clone();
            let last = OnDrop::new(Box::new(|| drop(tokio::spawn(async { drop(held) }))) as _);
            let second = OnDrop::new(Box::new(move || drop(spawn(holder(last)))) as _);
            let first = OnDrop::new(Box::new(move || drop(tokio::spawn(holder(second)))) as _);
            spawn(holder(first));
            event_loop.block_on(yield_now());
            drop(event_loop);
            assert_eq!((Arc::strong_count(&alive), reports.take().len()), (1, 0));
        }
    });
}

#[test]
fn a_keepalive_task_can_finish_with_tokio() {
    watchdog(|| {
        for builder in WITH_AND_WITHOUT_HOST {
            let event_loop = builder().grace_period(HOUR).build().unwrap();
            let (done, finished) = mpsc::channel();
            spawn_keepalive(async move {
                tokio::spawn(tokio::time::sleep(ms(5))).await.unwrap();
                done.send(()).unwrap();
            });
            drop(event_loop);
            finished.try_recv().unwrap();
        }
    });
}

#[test]
fn tokios_blocking_jobs_get_the_grace_period_and_no_more() {
    watchdog(|| {
        for (grace_period, is_released) in [(HOUR, true), (ms(20), false)] {
            let event_loop = builder().grace_period(grace_period).build().unwrap();
            let ((release, released), (step, steps)) = (mpsc::channel::<()>(), mpsc::channel());
            tokio::task::spawn_blocking(move || {
                step.send("begun").unwrap();
                _ = released.recv();
                thread::sleep(ms(20));
                _ = step.send("ended");
            });
            assert_eq!(steps.recv(), Ok("begun"));
            let _kept = (!is_released).then(|| release.clone());
            spawn(async move {
                let _held = release;
                pending::<()>().await;
            });
            drop(event_loop);
            assert_eq!(steps.try_recv().is_ok(), is_released);
        }
    });
}

#[test]
fn a_job_of_tokios_that_has_not_begun_runs_and_may_wait_for_its_tasks_to_go() {
    watchdog(|| {
        for builder in WITH_AND_WITHOUT_HOST.repeat(20) {
            let (event_loop, (saved, saves)) = (builder().build().unwrap(), mpsc::channel());
            // tokio drops the job of an idle thread that has not woken yet.
            event_loop
                .block_on(tokio::task::spawn_blocking(|| {}))
                .unwrap();
            let (sender, receiver) = mpsc::channel::<()>();
            tokio::spawn(async move {
                let _held = sender;
                pending::<()>().await;
            });
            tokio::task::spawn_blocking(move || saved.send(receiver.iter().count()));
            drop(event_loop);
            assert_eq!(saves.try_recv(), Ok(0));
        }
    });
}

#[cfg(unix)]
#[test]
fn exit_waits_for_a_job_of_tokios() {
    let output = in_child_process(|| {
        builder().build().unwrap().block_on(async {
            tokio::task::spawn_blocking(|| {
                thread::sleep(ms(50));
                // The harness will not get to say it.
                println!("1 passed");
            });
            std::process::exit(0);
        });
    });
    assert!(output.is_some());
}

#[test]
fn a_thread_local_may_own_the_loop_whichever_is_destroyed_first() {
    thread_local!(static LOOP: RefCell<Option<EventLoop>> = const { RefCell::new(None) });
    in_child_process(|| {
        for outlives_tokios in [false, true] {
            let thread = thread::spawn(move || {
                if outlives_tokios {
                    LOOP.take();
                }
                let event_loop = builder().build().unwrap();
                let alive = event_loop.block_on(leave_tasks());
                spawn_keepalive(microtick::time::sleep(ms(1)));
                LOOP.set(Some(event_loop));
                alive
            });
            assert_eq!(Arc::strong_count(&thread.join().unwrap()), 1);
        }
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_loop_that_outlives_tokios_thread_locals_leaves_no_descriptor_open() {
    thread_local!(static LOOP: RefCell<Option<EventLoop>> = const { RefCell::new(None) });
    in_child_process(|| {
        let open_after_a_thread = || {
            let own_a_loop = || {
                LOOP.take();
                LOOP.set(Some(builder().build().unwrap()));
            };
            thread::spawn(own_a_loop).join().unwrap();
            std::fs::read_dir("/proc/self/fd").unwrap().count()
        };
        // tokio keeps the first runtime's pipe for signals.
        assert_eq!(open_after_a_thread(), open_after_a_thread());
    });
}

#[test]
fn a_loop_in_a_thread_local_waits_for_tokios_blocking_jobs() {
    thread_local!(static LOOP: RefCell<Option<EventLoop>> = const { RefCell::new(None) });
    in_child_process(|| {
        let (step, steps) = mpsc::channel();
        let thread = thread::spawn(move || {
            let event_loop = builder().grace_period(HOUR).build().unwrap();
            tokio::task::spawn_blocking(move || {
                step.send("begun").unwrap();
                thread::sleep(ms(20));
                step.send("ended").unwrap();
            });
            assert_eq!(steps.recv(), Ok("begun"));
            LOOP.set(Some(event_loop));
            steps
        });
        assert_eq!(thread.join().unwrap().try_recv(), Ok("ended"));
    });
}

#[test]
fn run_does_not_stay_for_tokios_tasks() {
    watchdog(|| {
        let event_loop = builder().build().unwrap();
        let task = tokio::spawn(pending::<()>());
        event_loop.run();
        assert!(!task.is_finished());
    });
}

#[cfg(unix)]
#[test]
fn exit_does_not_wait_for_a_loop_that_goes_on_starting_jobs() {
    in_child_process(|| {
        let (started, has_started) = mpsc::channel();
        thread::spawn(move || {
            builder().build().unwrap().block_on(async {
                loop {
                    tokio::task::spawn_blocking(|| {}).await.unwrap();
                    _ = started.send(());
                    tokio::time::sleep(ms(5)).await;
                }
            })
        });
        has_started.recv().unwrap();
    });
}

fn spawn_with_destructor(destructor: impl FnOnce() + Send + 'static) {
    let held = OnDrop::new(destructor);
    tokio::spawn(async move {
        let _held = held;
        pending::<()>().await;
    });
}

#[test]
fn a_job_that_the_destructor_of_a_task_starts_runs() {
    watchdog(|| {
        let limited: fn() -> Builder = || builder().grace_period(HOUR);
        for (round, builder) in [builder, builder, limited, limited]
            .repeat(10)
            .iter()
            .enumerate()
        {
            let (event_loop, (saved, saves)) = (builder().build().unwrap(), mpsc::channel());
            if round % 2 == 1 {
                // tokio drops the job of an idle thread that has not woken yet.
                event_loop
                    .block_on(tokio::task::spawn_blocking(|| {}))
                    .unwrap();
                thread::sleep(ms(1));
            }
            spawn_with_destructor(|| drop(tokio::task::spawn_blocking(move || saved.send(()))));
            drop(event_loop);
            assert_eq!(saves.try_recv(), Ok(()), "{round}");
        }
    });
}

#[test]
fn a_destructors_job_gets_no_more_than_the_grace_period_and_the_destructor_any_time() {
    watchdog(|| {
        let event_loop = builder().grace_period(ms(1)).build().unwrap();
        let ((_release, released), (step, steps)) = (mpsc::channel::<()>(), mpsc::channel());
        spawn_with_destructor(move || {
            tokio::task::spawn_blocking(move || released.recv());
            thread::sleep(ms(20));
            step.send("dropped").unwrap();
        });
        drop(event_loop);
        assert_eq!(steps.try_recv(), Ok("dropped"));
    });
}

#[test]
fn with_a_grace_period_the_destructor_of_a_task_may_call_microtick() {
    watchdog(|| {
        let event_loop = builder().grace_period(HOUR).build().unwrap();
        let (saved, saves) = mpsc::channel();
        spawn_with_destructor(|| drop(microtick::spawn_blocking(move || saved.send(()))));
        drop(event_loop);
        assert_eq!(saves.recv(), Ok(()));
    });
}

#[cfg(target_os = "linux")]
#[test]
fn exit_waits_for_jobs_but_not_for_reads_of_standard_input() {
    use std::io::Read;

    let output = in_child_process(|| {
        let ((silent, _writer), (mut other, writer)) =
            (std::io::pipe().unwrap(), std::io::pipe().unwrap());
        rustix::stdio::dup2_stdin(silent).unwrap();
        builder().build().unwrap().block_on(async {
            // One reads, and the others wait for its lock.
            for _ in 0..3 {
                let mut stdin = tokio::io::stdin();
                tokio::time::timeout(ms(5), stdin.read_u8())
                    .await
                    .unwrap_err();
            }
            // These make the same two system calls, on other things.
            let (sender, receiver) = mpsc::channel();
            tokio::task::spawn_blocking(move || sender.send(other.read(&mut [0]).unwrap()));
            // The harness will not get to say it.
            tokio::task::spawn_blocking(move || {
                println!("{} passed", 1 + receiver.recv().unwrap())
            });
            thread::spawn(move || (thread::sleep(ms(300)), drop(writer)));
            std::process::exit(0);
        });
    });
    assert_eq!(String::from_utf8_lossy(&output.unwrap().stderr), "");
}

#[test]
fn a_guard_of_the_handle_may_outlive_the_loop() {
    watchdog(|| {
        for _ in 0..2 {
            let (event_loop, handle) = (builder().build().unwrap(), Handle::current());
            let guard = handle.enter();
            event_loop.block_on(tokio::task::yield_now());
            drop(event_loop);
            drop(guard);
        }
        drop(builder().build().unwrap());
        assert!(Handle::try_current().is_err());
    });
}

#[test]
fn a_full_pool_may_wait_for_the_tasks_to_go() {
    watchdog(|| {
        let event_loop = builder().build().unwrap();
        let senders = Vec::from_iter((0..512).map(|_| {
            let (sender, receiver) = mpsc::channel::<()>();
            tokio::task::spawn_blocking(move || receiver.recv());
            sender
        }));
        let task = tokio::spawn(async move {
            let _held = senders;
            pending::<()>().await;
        });
        drop(event_loop);
        assert!(task.is_finished());
    });
}

#[test]
fn the_attribute_takes_a_function_with_arguments() {
    #[microtick::main(tokio)]
    async fn parse<T: std::str::FromStr>(text: &str) -> Result<T, T::Err> {
        tokio::task::yield_now().await;
        let value = text.parse()?;
        Ok(value)
    }
    assert_eq!(parse("7"), Ok(7));
}
