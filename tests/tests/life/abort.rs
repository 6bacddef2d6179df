//! An aborted task is never polled again, and its future goes within the next checkpoint.

use std::cell::OnceCell;
use std::future::pending;
use std::io::Read;
use std::rc::Rc;

use futures::AsyncReadExt;
use microtick::net::TcpStream;
use microtick::{JoinHandle, set_immediate, spawn, yield_microtask, yield_now};
use microtick_tests::{Log, OnDrop, virtual_loop, watchdog};

#[test]
fn the_peer_of_an_aborted_task_sees_the_end_though_the_handle_is_kept() {
    watchdog(|| {
        virtual_loop().block_on(async {
            let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
            let mut peer = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
            let mut stream = TcpStream::from_std(listener.accept().unwrap().0).unwrap();
            let task = spawn(async move { stream.read(&mut [0]).await });
            yield_now().await;
            task.abort();
            yield_microtask().await;
            assert_eq!(peer.read(&mut [0]).unwrap(), 0);
            assert!(task.is_finished());
        });
    });
}

#[test]
fn the_future_is_dropped_after_abort_returns_and_before_the_next_macrotask() {
    for has_started in [false, true] {
        let log = Log::new();
        virtual_loop().block_on(async {
            let (guard, started) = (OnDrop::new(log.pusher("dropped")), log.pusher("started"));
            let task = spawn(async move {
                let _guard = guard;
                started();
                pending::<()>().await;
            });
            if has_started {
                yield_now().await;
                assert_eq!(log.take(), ["started"]);
            }
            set_immediate(log.pusher("macrotask"));
            task.abort();
            task.abort();
            log.push("aborted");
            assert!(!task.is_finished());
            yield_now().await;
            let error = task.await.unwrap_err();
            assert!(error.is_cancelled() && !error.is_panic());
        });
        assert_eq!(log.take(), ["aborted", "dropped", "macrotask"]);
    }
}

#[test]
fn a_task_that_aborts_itself_ends_at_its_next_wait() {
    let (event_loop, log) = (virtual_loop(), Log::new());
    let own = Rc::new(OnceCell::<JoinHandle<()>>::new());
    let (handle, steps) = (own.clone(), log.clone());
    let task = spawn(async move {
        let _guard = OnDrop::new(steps.pusher("dropped"));
        handle.get().unwrap().abort();
        steps.push("went on");
        yield_microtask().await;
        steps.push("resumed");
    });
    own.set(task).unwrap();
    event_loop.run();
    assert_eq!(log.take(), ["went on", "dropped"]);
}

#[test]
fn aborting_a_finished_task_keeps_its_output_and_spares_its_successor() {
    virtual_loop().block_on(async {
        let finished = spawn(async { 1 });
        yield_now().await;
        let successor = spawn(async { 2 });
        finished.abort();
        assert_eq!((finished.await.unwrap(), successor.await.unwrap()), (1, 2));
    });
}

#[test]
fn a_dropped_handle_detaches_unless_it_was_told_to_abort() {
    let (event_loop, log) = (virtual_loop(), Log::new());
    let task = |name| {
        let push = log.pusher(name);
        spawn(async { push() })
    };
    drop(task("detached"));
    drop(task("aborted").abort_on_drop());
    drop(task("released").abort_on_drop().detach());
    event_loop.run();
    assert_eq!(log.take(), ["detached", "released"]);
}
