//! What the guest relies on, and tokio does not promise. Each test runs tokio alone, so one that fails
//! with a new tokio names what has changed, and its comment says what that breaks.

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex};
use std::task::{Context, Poll, Waker};

use microtick_tests::{ms, waker_fn, watchdog};
use tokio::runtime::{Builder, Runtime};
use tokio::task::coop::{poll_proceed, unconstrained};
use tokio::task::yield_now;
use tokio::time::{Instant, advance, sleep};

use crate::wake_self;

#[derive(Clone, Default)]
struct Events(Arc<Mutex<Vec<&'static str>>>);

impl Events {
    fn pusher(&self, event: &'static str) -> impl Fn() + Send + Sync + use<> {
        let events = self.clone();
        move || events.0.lock().unwrap().push(event)
    }

    fn take(&self) -> Vec<&'static str> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

fn builder() -> Builder {
    let mut builder = Builder::new_current_thread();
    builder.enable_all().start_paused(true);
    builder
}

fn on_tokio(test: impl FnOnce(Runtime, Events) + Send + 'static) {
    watchdog(|| test(builder().build().unwrap(), Events::default()));
}

fn poll_once(future: impl Future, waker: &Waker) {
    let poll = pin!(future).poll(&mut Context::from_waker(waker));
    assert!(poll.is_pending());
}

/// Makes a timer due, without letting the driver look.
fn with_due_timer(events: &Events) -> impl Sized + use<> {
    let mut timer = Box::pin(sleep(ms(1)));
    poll_once(&mut timer, &waker_fn(events.pusher("look")));
    poll_once(advance(ms(1)), Waker::noop());
    timer
}

/// A task that yields under a host, or just before `block_on` returns, would hang. `build` checks it.
#[test]
fn block_on_wakes_what_has_yielded_before_it_returns_and_not_at_once() {
    on_tokio(|tokio, events| {
        tokio.block_on(async {
            poll_once(yield_now(), &waker_fn(events.pusher("woken")));
            events.pusher("polled")();
        });
        assert_eq!(events.take(), ["polled", "woken"]);
    });
}

/// A task that yields would resume before tokio's tasks and timers.
#[test]
fn a_yield_is_woken_after_the_ready_tasks_have_run_and_the_driver_has_looked() {
    on_tokio(|tokio, events| {
        tokio.block_on(async {
            let (_timer, task) = (with_due_timer(&events), events.pusher("task"));
            poll_once(yield_now(), &waker_fn(events.pusher("yield")));
            tokio::spawn(async move { task() });
            yield_now().await;
        });
        assert_eq!(events.take(), ["task", "look", "yield"]);
    });
}

/// A busy loop would never see tokio's sockets and timers, or would wait for all its tasks.
#[test]
fn a_future_that_wakes_itself_is_polled_again_after_one_batch_and_a_look() {
    on_tokio(|tokio, events| {
        for (tasks, batch) in [(1, 1), (100, 61)] {
            tokio.block_on(async {
                let _timer = with_due_timer(&events);
                for _ in 0..tasks {
                    let task = events.pusher("task");
                    tokio::spawn(async move { task() });
                }
                wake_self().await;
            });
            assert_eq!(events.take(), [vec!["task"; batch], vec!["look"]].concat());
        }
    });
}

/// tokio's clock would not follow the virtual one.
#[test]
fn advance_moves_the_clock_in_its_first_poll() {
    on_tokio(|tokio, _| {
        let (_entered, start) = (tokio.enter(), Instant::now());
        poll_once(advance(ms(7)), Waker::noop());
        assert_eq!(start.elapsed(), ms(7));
    });
}

/// The virtual clock would jump past work that tokio has just given the loop.
#[test]
fn a_paused_clock_stays_still_if_the_future_is_woken_as_tokio_goes_to_sleep() {
    watchdog(|| {
        let waker = Arc::new(Mutex::new(None::<Waker>));
        let (stored, mut builder) = (waker.clone(), builder());
        builder.on_thread_park(move || stored.lock().unwrap().take().unwrap().wake());
        builder.build().unwrap().block_on(async {
            let (start, _timer) = (Instant::now(), tokio::spawn(sleep(ms(5))));
            poll_fn(|cx| Poll::Ready(waker.lock().unwrap().replace(cx.waker().clone()))).await;
            futures::pending!();
            assert_eq!(start.elapsed(), ms(0));
        });
    });
}

/// A pump would leave tasks ready, and their time would be taken for a sleep.
#[test]
fn the_hooks_come_round_a_sleep_with_no_task_ready_and_no_task_runs_between_them() {
    watchdog(|| {
        let (events, mut builder) = (Events::default(), builder());
        builder.on_thread_park(events.pusher("park"));
        builder.on_thread_unpark(events.pusher("unpark"));
        let (yielded, slept) = (events.pusher("yielded"), events.pusher("slept"));
        let tokio = builder.build().unwrap();
        let task = tokio.spawn(async move {
            for _ in 0..100 {
                yield_now().await;
            }
            yielded();
            sleep(ms(1)).await;
            slept();
        });
        tokio.block_on(task).unwrap();
        let mut events = events.take();
        assert_eq!((events.remove(0), events.pop()), ("yielded", Some("slept")));
        assert!(!events.is_empty() && events.chunks(2).all(|it| it == ["park", "unpark"]));
    });
}

/// A task that was spawned or woken outside the loop, or in a host's handler, would not run.
#[test]
fn wakes_from_outside_block_on_wait_in_the_global_queue_for_its_next_batch() {
    on_tokio(|tokio, _| {
        let (sender, receiver) = tokio::sync::oneshot::channel::<()>();
        let (task, _other) = (tokio.spawn(receiver), tokio.spawn(pending::<()>()));
        tokio.block_on(wake_self());
        drop(sender);
        assert_eq!(tokio.metrics().global_queue_depth(), 1);
        tokio.block_on(wake_self());
        assert!(task.is_finished());
    });
}

/// The loop's polls would have no budget, or would share one.
#[test]
fn the_guard_of_poll_proceed_puts_back_the_whole_budget_even_in_another_block_on() {
    on_tokio(|tokio, _| {
        let guard = tokio.block_on(poll_fn(poll_proceed));
        let units = tokio.block_on(unconstrained(async {
            drop(guard);
            let cx = &mut Context::from_waker(Waker::noop());
            let mut spend = || poll_proceed(cx).map(|it| it.made_progress()).is_ready();
            (0..1000).take_while(|_| spend()).count()
        }));
        assert_eq!(units, 128);
    });
}

/// The exit would not wait for a blocking job, or would wait for ever.
#[test]
fn thread_name_fn_is_called_once_a_thread_before_spawn_blocking_returns() {
    watchdog(|| {
        let counts = Arc::new([0, 0].map(AtomicUsize::new));
        let (named, started, mut builder) = (counts.clone(), counts.clone(), builder());
        builder.thread_name_fn(move || named[0].fetch_add(1, SeqCst).to_string());
        builder.on_thread_start(move || _ = started[1].fetch_add(1, SeqCst));
        let (tokio, barrier) = (builder.build().unwrap(), Arc::new(Barrier::new(4)));
        for threads in 1..=3 {
            let barrier = barrier.clone();
            tokio.spawn_blocking(move || barrier.wait());
            assert_eq!(counts[0].load(SeqCst), threads);
        }
        barrier.wait();
        drop(tokio);
        assert_eq!(counts.each_ref().map(|it| it.load(SeqCst)), [3, 3]);
    });
}

/// The loop's end would drop jobs that have not begun.
#[test]
fn blocking_jobs_begin_in_the_order_in_which_they_were_spawned() {
    watchdog(|| {
        let tokio = builder().max_blocking_threads(1).build().unwrap();
        let (events, names) = (Events::default(), ["a", "b", "c", "d"]);
        let jobs = names.map(|name| tokio.spawn_blocking(events.pusher(name)));
        tokio.block_on(futures::future::join_all(jobs));
        assert_eq!(events.take(), names);
    });
}

/// Data for one of the loop's sockets would lose to a timeout of tokio's.
#[test]
#[cfg(unix)]
fn a_look_finds_sockets_before_it_fires_timers() {
    on_tokio(|tokio, events| {
        tokio.block_on(async {
            let ((socket, mut peer), _timer) = (crate::connected(), with_due_timer(&events));
            let waker = waker_fn(events.pusher("socket"));
            let poll = socket.poll_read_ready(&mut Context::from_waker(&waker));
            assert!(poll.is_pending());
            peer.send();
            yield_now().await;
        });
        assert_eq!(events.take(), ["socket", "look"]);
    });
}

/// A pump would never be idle, or would be while a task is ready.
#[test]
fn a_task_that_wakes_itself_gets_a_whole_batch_unless_another_is_ready() {
    on_tokio(|tokio, _| {
        for is_alone in [true, false] {
            tokio.block_on(async {
                let _other = (!is_alone).then(|| tokio::spawn(async {}));
                let task = tokio::spawn(async {
                    for _ in 1..61 {
                        wake_self().await;
                    }
                });
                wake_self().await;
                assert_eq!(task.is_finished(), is_alone);
            });
        }
    });
}

/// The loop's end would drop a job that the destructor of a task has started.
#[test]
fn a_runtimes_drop_fires_timers_after_its_tasks_have_gone_and_before_its_pool_closes() {
    on_tokio(|tokio, events| {
        let held = microtick_tests::OnDrop::new(events.pusher("task"));
        tokio.spawn(async move {
            let _held = held;
            pending::<()>().await;
        });
        let (handle, sink) = (tokio.handle().clone(), events.clone());
        let waker = waker_fn(move || {
            futures::executor::block_on(handle.spawn_blocking(sink.pusher("job"))).unwrap();
        });
        let mut timer = (tokio.enter(), Box::pin(sleep(std::time::Duration::MAX))).1;
        poll_once(&mut timer, &waker);
        drop(tokio);
        assert_eq!(events.take(), ["task", "job"]);
    });
}

/// Dropping the loop under a guard of the program's would panic.
#[test]
fn guards_of_one_handle_differ_in_their_debug_output() {
    on_tokio(|tokio, _| {
        let (_first, next) = (tokio.enter(), || format!("{:?}", tokio.enter()));
        let (before, second) = (next(), tokio.enter());
        assert_ne!(next(), before);
        drop(second);
        assert_eq!(next(), before);
    });
}
