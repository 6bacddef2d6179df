//! Under a toolkit, one helper thread runs tokio.

use std::cell::RefCell;
use std::rc::Rc;
use std::thread;

use microtick::host::{self, Pumped};
use microtick::spawn;
use microtick::time::timeout;
use microtick_tests::{Log, ms, watchdog};
use tokio::io::AsyncReadExt;
use tokio::sync::oneshot;

use crate::budget::drain_endless_backlog;
use crate::toolkit::{AMPLE, HOUR, Toolkit};
use crate::{assert_a_turn_each, builder, connected, log_turn};

fn hosted(test: impl FnOnce(Toolkit) + Send + 'static) {
    watchdog(|| {
        let (_event_loop, toolkit) = Toolkit::host(builder());
        test(toolkit);
    });
}

#[test]
fn tokios_sockets_timers_and_tasks_wake_the_toolkit_and_nothing_else_does() {
    hosted(|toolkit| {
        let (shown, (mut socket, mut peer)) = (Rc::new(RefCell::new(vec![])), connected());
        let (model, _far_off) = (shown.clone(), spawn(tokio::time::sleep(HOUR)));
        let task = spawn(async move {
            let byte = socket.read_u8().await.unwrap();
            model.borrow_mut().push(byte.to_string());
            tokio::time::sleep(ms(2)).await;
            let name = tokio::spawn(async { thread::current().name().map(str::to_owned) });
            let name = name.await.unwrap();
            model.borrow_mut().extend(name);
        });
        toolkit.answer();
        toolkit.assert_not_woken();
        peer.send();
        toolkit.finish(&task);
        assert_eq!(*shown.borrow(), ["1", "microtick-tokio"]);
    });
}

#[test]
fn twenty_timers_that_are_due_together_are_twenty_turns() {
    hosted(|_| {
        let (log, (release, released)) = (Log::new(), std::sync::mpsc::channel::<()>());
        // Keeps tokio's thread from firing a timer before it is awaited.
        let (begin, begun) = std::sync::mpsc::channel::<()>();
        tokio::spawn(async move { (drop(begin), released.recv()) });
        begun.recv().unwrap_err();
        let deadline = tokio::time::Instant::now() + ms(5);
        (0..20).for_each(|number| log_turn(&log, number, tokio::time::sleep_until(deadline)));
        let later = tokio::spawn(tokio::time::sleep_until(deadline + ms(5)));
        host::pump(AMPLE);
        drop(release);
        futures::executor::block_on(later).unwrap();
        host::pump(AMPLE);
        assert_a_turn_each(&log.take(), 20);
    });
}

#[test]
fn wakes_past_the_limit_of_posts_are_not_lost() {
    watchdog(|| {
        let (_event_loop, toolkit) = Toolkit::host(builder().post_limit(1));
        let (senders, receivers): (Vec<_>, Vec<_>) =
            (0..5).map(|_| oneshot::channel::<()>()).unzip();
        let tasks = Vec::from_iter(receivers.into_iter().map(spawn));
        toolkit.answer();
        futures::executor::block_on(tokio::spawn(async { drop(senders) })).unwrap();
        tasks.iter().for_each(|task| toolkit.finish(task));
    });
}

#[test]
fn a_backlog_gives_way_to_a_timeout_and_to_the_toolkit() {
    hosted(|toolkit| {
        toolkit.finish(&spawn(timeout(ms(5), drain_endless_backlog())));
        spawn(drain_endless_backlog());
        assert_eq!(host::pump(ms(1)), Pumped::More);
    });
}

#[test]
fn tasks_go_on_with_tokio_behind_a_dialog() {
    hosted(|toolkit| {
        let nested = toolkit.clone();
        toolkit.finish(&spawn(host::modal(move || {
            nested.finish(&spawn(tokio::time::sleep(ms(2))));
        })));
    });
}

#[test]
#[cfg(unix)]
fn a_game_loop_needs_no_thread_and_one_pump_runs_all_that_is_ready() {
    watchdog(|| {
        let (_event_loop, log) = (builder().build().unwrap(), Log::new());
        let (mut socket, mut peer) = connected();
        let reader = tokio::spawn(async move { socket.read_u8().await });
        let (sink, here) = (log.clone(), thread::current().id());
        spawn(async move {
            reader.await.unwrap().unwrap();
            let there = tokio::spawn(async { thread::current().id() }).await;
            microtick::set_immediate(sink.pusher(there.unwrap()));
        });
        host::pump(AMPLE);
        peer.send();
        assert_eq!(host::pump(AMPLE), Pumped::Idle);
        assert_eq!(log.take(), [here]);
    });
}

#[test]
#[cfg(unix)]
fn a_pump_is_not_idle_while_a_look_has_woken_a_task() {
    watchdog(|| {
        let _event_loop = builder().build().unwrap();
        let task = crate::spawn_rally(20);
        tokio::spawn(std::future::pending::<()>());
        assert_eq!(host::pump(AMPLE), Pumped::Idle);
        assert!(task.is_finished());
        assert_eq!(microtick::inspect::tasks().tokio_tasks(), 1);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn the_descriptor_tells_of_tokios_events() {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};

    watchdog(|| {
        let _event_loop = builder().build().unwrap();
        let descriptor = host::descriptor().unwrap();
        let wait = |limit| poll(&mut [PollFd::new(&descriptor, PollFlags::IN)], limit).unwrap();
        let (mut socket, mut peer) = connected();
        let task = spawn(async move {
            socket.read_u8().await.unwrap();
            tokio::spawn(tokio::time::sleep(ms(2))).await.unwrap();
        });
        host::pump(AMPLE);
        let watch = Timespec::try_from(ms(100)).unwrap();
        assert_eq!(wait(Some(&watch)), 0);
        peer.send();
        while !task.is_finished() {
            wait(None);
            host::pump(AMPLE);
        }
    });
}
