//! Ordinary code that works on tokio's own runtime, and the loop's rules beside tokio's tasks.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures::future::join;
use microtick::{Promise, set_immediate, spawn, spawn_blocking, yield_microtask};
use microtick_tests::{Log, ms, watchdog};
use tokio::runtime::Handle;
use tokio::task::yield_now;

use crate::toolkit::{HOUR, Toolkit};
use crate::{builder, run, run_paused, traders, wake_self};

#[test]
fn a_heartbeat_beats_once_for_each_advance_and_yield() {
    run_paused(async || {
        let beats = Arc::new(AtomicUsize::new(0));
        let counter = beats.clone();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(ms(1000)).await;
                counter.fetch_add(1, Relaxed);
            }
        });
        yield_now().await;
        for expected in 1..=5 {
            tokio::time::advance(ms(1000)).await;
            yield_now().await;
            assert_eq!(beats.load(Relaxed), expected);
        }
    });
}

#[test]
fn one_yield_of_either_kind_lets_a_spawned_task_run() {
    async fn check() {
        for _ in 0..100 {
            let task = tokio::spawn(async {});
            yield_now().await;
            assert!(task.is_finished());
            let task = tokio::spawn(async {});
            microtick::yield_now().await;
            assert!(task.is_finished());
        }
    }
    run_paused(async || {
        check().await;
        for task in [spawn(check()), spawn(check()), spawn(check())] {
            task.await.unwrap();
        }
    });
}

async fn time_out_round_endless_wakes() {
    let trade = || {
        let (producer, consumer) = traders();
        join(producer, consumer)
    };
    tokio::time::timeout(ms(5), trade()).await.unwrap_err();
    microtick::time::timeout(ms(5), trade()).await.unwrap_err();
    let (producer, consumer) = traders();
    let tasks = [spawn(producer), spawn(consumer)].map(|task| task.abort_on_drop());
    tokio::time::sleep(ms(5)).await;
    drop(tasks);
    let spin = async {
        loop {
            wake_self().await;
        }
    };
    tokio::time::timeout(ms(5), spin).await.unwrap_err();
}

#[test]
fn timeouts_fire_round_futures_that_wake_themselves_or_each_other() {
    run(async || {
        time_out_round_endless_wakes().await;
        spawn(time_out_round_endless_wakes()).await.unwrap();
    });
    watchdog(|| {
        let (_event_loop, toolkit) = Toolkit::host(builder());
        toolkit.finish(&spawn(time_out_round_endless_wakes()));
    });
}

#[test]
fn a_task_goes_back_into_one_checkpoint_128_times_and_without_a_guest_for_ever() {
    for (has_guest, expected) in [(true, 128), (false, 1000)] {
        watchdog(move || {
            let plain = microtick::EventLoop::builder;
            let event_loop = if has_guest { builder() } else { plain() }.build().unwrap();
            let (wakes, log) = (Rc::new(Cell::new(0)), Log::new());
            let (counter, sink) = (wakes.clone(), log.clone());
            set_immediate(move || sink.push(wakes.get()));
            spawn(async move {
                for _ in 0..1000 {
                    wake_self().await;
                    counter.update(|wakes| wakes + 1);
                }
            });
            event_loop.run();
            assert_eq!(log.take(), [expected]);
        });
    }
}

#[test]
fn the_loops_own_microtasks_stay_in_their_checkpoint_however_many() {
    run_paused(async || {
        let (task, turn) = (tokio::spawn(async {}), microtick::inspect::counters().turns);
        for _ in 0..1000 {
            yield_microtask().await;
            Promise::<(), ()>::resolved(()).await.unwrap();
        }
        assert_eq!(microtick::inspect::counters().turns, turn);
        assert!(!task.is_finished());
    });
}

#[test]
fn a_callback_has_no_budget_to_run_out_of() {
    run_paused(async || {
        let log = Log::new();
        let sink = log.clone();
        microtick::queue_microtask(move || sink.push(tokio::task::coop::has_budget_remaining()));
        for _ in 0..200 {
            tokio::task::coop::consume_budget().await;
        }
        assert_eq!(log.take(), [true]);
    });
}

#[test]
fn a_timer_that_a_task_of_tokios_sets_stops_the_virtual_clock() {
    for yields in 0..4 {
        run_paused(async move || {
            let (start, (fired, moment)) = (
                microtick::time::Instant::now(),
                tokio::sync::oneshot::channel(),
            );
            tokio::spawn(async move {
                for _ in 0..yields {
                    yield_now().await;
                }
                microtick::time::set_timeout(ms(1), move || _ = fired.send(start.elapsed()));
            });
            microtick::time::sleep(HOUR).await;
            assert_eq!(moment.await, Ok(ms(1)));
        });
    }
}

#[test]
fn a_microtask_from_a_task_of_tokios_goes_before_any_macrotask() {
    run_paused(async || {
        let (sender, log) = std::sync::mpsc::channel();
        let task = tokio::spawn(async move {
            let other = sender.clone();
            let urgent = microtick::Priority::UserBlocking;
            microtick::post_task(urgent, move || _ = other.send("macrotask"));
            microtick::queue_microtask(move || _ = sender.send("microtask"));
        });
        task.await.unwrap();
        assert_eq!(Vec::from_iter(log.try_iter()), ["microtask", "macrotask"]);
    });
}

#[test]
fn a_blocking_job_of_the_loops_finds_tokio() {
    run(async || {
        let work = || {
            let task = tokio::spawn(tokio::time::sleep(ms(1)));
            Handle::current().block_on(task).unwrap();
            Handle::current().id()
        };
        let jobs = [
            spawn_blocking(work),
            microtick::spawn_blocking_with(move |_| work()),
            microtick::spawn_blocking_daemon(work),
        ];
        for job in jobs {
            assert_eq!(job.await.unwrap(), Handle::current().id());
        }
    });
}

#[test]
fn a_job_that_drains_a_channel_saves_as_soon_as_main_has_returned() {
    watchdog(|| {
        let (saved, saves) = std::sync::mpsc::channel();
        builder().build().unwrap().block_on(async {
            let (sender, mut receiver) = tokio::sync::mpsc::channel(1);
            sender.send(7).await.unwrap();
            tokio::spawn(async move { sender.closed().await });
            tokio::task::spawn_blocking(move || {
                saved.send(Vec::from_iter(std::iter::from_fn(|| {
                    receiver.blocking_recv()
                })))
            });
        });
        assert_eq!(saves.try_recv(), Ok(vec![7]));
    });
}

#[test]
fn main_may_hold_the_guard_of_enter_across_an_await_and_run_a_local_set() {
    run_paused(async || {
        let handle = Handle::current();
        let _entered = handle.enter();
        tokio::time::sleep(ms(1)).await;
        let local = async { tokio::task::spawn_local(async { *Rc::new(7) }).await };
        assert_eq!(
            tokio::task::LocalSet::new().run_until(local).await.unwrap(),
            7
        );
    });
}

/// With `tokio_unstable`, each call of `block_on` is a span that looks like a task. In a stable build
/// it shows only by making its own runtime the current one.
#[test]
fn a_task_that_yields_a_thousand_times_stays_in_one_block_on() {
    run_paused(async || {
        let other = tokio::runtime::Builder::new_current_thread()
            .build()
            .unwrap();
        let (entered, id) = (other.enter(), other.handle().id());
        for _ in 0..1000 {
            microtick::yield_now().await;
            yield_now().await;
        }
        assert_eq!(Handle::current().id(), id);
        drop(entered);
        other.shutdown_background();
    });
}

/// These need tokio on the loop's thread, on the real clock.
#[cfg(unix)]
mod on_one_thread {
    use std::io::Write;
    use std::os::unix::net::UnixStream;

    use microtick::host::{self, Pumped};
    use microtick::time::timeout;
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    use tokio::io::AsyncReadExt;

    use super::*;
    use crate::toolkit::{AMPLE, spawn_reader};

    #[test]
    fn data_for_1100_sockets_that_came_during_a_stall_beats_each_timeout() {
        microtick_tests::in_child_process(|| {
            let maximum = getrlimit(Resource::Nofile).maximum;
            let current = Some(2400);
            setrlimit(Resource::Nofile, Rlimit { current, maximum }).unwrap();
            builder().virtual_time().build().unwrap().block_on(async {
                let (mut readers, mut peers) = (vec![], vec![]);
                for _ in 0..1100 {
                    let (near_end, peer) = UnixStream::pair().unwrap();
                    near_end.set_nonblocking(true).unwrap();
                    let mut socket = tokio::net::UnixStream::from_std(near_end).unwrap();
                    let read = async move { socket.read_u8().await.unwrap() };
                    readers.push(spawn(timeout(ms(5), read)));
                    peers.push(peer);
                }
                let (ours, mut our_peer) = spawn_reader();
                let ours = spawn(timeout(ms(5), ours));
                microtick::time::sleep(ms(1)).await;
                peers.iter().for_each(|mut it| it.write_all(&[1]).unwrap());
                our_peer.send();
                microtick::time::advance(ms(10));
                for reader in readers {
                    assert_eq!(reader.await.unwrap(), Ok(1));
                }
                ours.await.unwrap().unwrap().unwrap();
            });
        });
    }

    #[test]
    fn data_beats_a_timeout_of_the_other_kind_that_is_due_within_a_millisecond() {
        run_paused(async || {
            let (mut socket, mut peer) = crate::connected();
            let soon = std::time::Duration::from_micros(10);
            let reader = spawn(async move { timeout(soon, socket.read_u8()).await });
            set_immediate(move || {
                peer.send();
                microtick::time::advance(soon);
            });
            assert_eq!(reader.await.unwrap().unwrap().unwrap(), 1);

            let (near_end, mut peer) = crate::Peer::connect();
            let mut socket = microtick::net::TcpStream::from_std(near_end).unwrap();
            let read = async move { socket.read_u8().await };
            let reader = spawn(tokio::time::timeout(ms(1), read));
            yield_microtask().await;
            peer.send();
            microtick::time::advance(ms(2));
            assert_eq!(reader.await.unwrap().unwrap().unwrap(), 1);
        });
    }

    #[test]
    fn a_pump_runs_all_of_tokios_ready_tasks_or_says_that_there_is_more() {
        watchdog(|| {
            let _event_loop = builder().build().unwrap();
            let tasks = Vec::from_iter((0..1000).map(|_| tokio::spawn(yield_now())));
            assert_eq!(host::pump(AMPLE), Pumped::Idle);
            assert!(tasks.iter().all(|task| task.is_finished()));

            let busy = tokio::spawn(async {
                loop {
                    yield_now().await;
                }
            });
            for budget in [ms(0), ms(5)] {
                assert_eq!(host::pump(budget), Pumped::More);
            }
            busy.abort();
            while host::pump(ms(0)) == Pumped::More {}
            assert!(busy.is_finished());
        });
    }

    #[test]
    fn tasks_of_both_kinds_go_on_behind_a_dialog_that_pumps() {
        run(async || {
            let dialog = host::modal(|| {
                let task = spawn(async {
                    yield_now().await;
                    tokio::spawn(tokio::time::sleep(ms(1))).await.unwrap();
                    7
                });
                while !task.is_finished() {
                    host::pump(AMPLE);
                }
                task
            });
            assert_eq!(dialog.await.await.unwrap(), 7);
            tokio::time::sleep(ms(1)).await;
        });
    }
}
