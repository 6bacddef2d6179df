//! Whose things are whose, crashes, restarts and partitions.

use std::cell::{Cell, RefCell};
use std::future::pending;
use std::io::ErrorKind;
use std::rc::Rc;

use futures::{AsyncReadExt, AsyncWriteExt};
use microtick::net::{TcpListener, TcpStream};
use microtick::sim::{self, Machine};
use microtick::time::{Instant, set_interval, set_timeout, sleep, timeout};
use microtick::{
    Handle, TaskId, next_tick, queue_microtask, request_animation_frame, request_idle_callback,
    set_immediate, spawn, yield_now,
};
use microtick_tests::{Log, OnDrop, ms};

use crate::support::{echo, exchange, plain, udp};

fn idle(name: &str) -> Machine {
    sim::machine(name, || async {})
}

fn here() -> String {
    Machine::current().name().to_owned()
}

/// Hands the loop `f()` in each way that there is, and says how many that is.
fn hand_over<F: Fn() + 'static>(f: impl Fn() -> F) -> usize {
    thread_local!(static POSTED: RefCell<Vec<Box<dyn Fn()>>> = RefCell::default());
    struct Posted;
    impl Drop for Posted {
        fn drop(&mut self) {
            drop(POSTED.with_borrow_mut(Vec::pop));
        }
    }

    let (task, repeated, posted) = (f(), f(), Posted);
    POSTED.with_borrow_mut(|all| all.push(Box::new(f())));
    let post = move || drop((POSTED.with_borrow(|all| all[0]()), posted));
    Handle::current().post(post).unwrap();
    spawn(async move { task() });
    queue_microtask(f());
    next_tick(f());
    set_immediate(f());
    set_timeout(ms(1), f());
    set_interval(ms(60), move |_| repeated());
    request_idle_callback({
        let f = f();
        move |_| f()
    });
    request_animation_frame({
        let f = f();
        move |_| f()
    });
    9
}

#[test]
fn tasks_and_callbacks_belong_to_the_machine_that_made_them() {
    plain(async || {
        let log = Log::new();
        let shared = log.clone();
        let task = idle("worker").spawn(async move {
            hand_over(|| {
                let log = shared.clone();
                move || log.push(here())
            })
        });
        let count = task.await.unwrap();
        sleep(ms(100)).await;
        assert_eq!(log.take(), vec!["worker"; count]);
        assert_eq!(here(), "test");
    });
}

#[test]
fn a_task_is_still_the_current_one_after_it_has_crashed_a_machine() {
    plain(async || {
        let (worker, before) = (idle("worker"), TaskId::current());
        worker.spawn(pending::<()>());
        worker.crash();
        assert!(before.is_some());
        assert_eq!(TaskId::current(), before);
    });
}

#[test]
fn a_crash_drops_them_all_and_spares_the_others() {
    plain(async || {
        let (log, worker) = (Log::new(), idle("worker"));
        let (shared, own, held) = (log.clone(), worker.clone(), Rc::new(()));
        let lent = held.clone();
        set_timeout(ms(5), log.pusher("the test's"));
        let task = worker.spawn(async move {
            hand_over(|| {
                let (log, lent) = (shared.clone(), lent.clone());
                move || {
                    log.push(if Rc::strong_count(&lent) > 0 {
                        "ran"
                    } else {
                        ""
                    })
                }
            });
            own.crash();
            assert_eq!(Rc::strong_count(&lent), 2);
            set_immediate(shared.pusher("made after the crash"));
            yield_now().await;
            shared.push("went on");
        });
        assert!(task.await.unwrap_err().is_cancelled());
        assert_eq!(Rc::strong_count(&held), 1);
        sleep(ms(100)).await;
        assert_eq!(log.take(), ["the test's"]);
    });
}

#[test]
fn what_a_destructor_does_in_a_crash_comes_to_nothing() {
    plain(async || {
        let (log, inbox) = (Log::new(), udp(9).await);
        let shared = log.clone();
        let worker = sim::machine("worker", move || {
            let log = shared.clone();
            async move {
                let socket = udp(1).await;
                socket.connect("test:9").await.unwrap();
                let _goodbye = OnDrop::new(move || {
                    assert!(socket.try_send(b"bye").is_err());
                    log.push("dropped");
                    set_immediate(log.pusher("callback"));
                    spawn(async move { log.push("task") });
                });
                pending::<()>().await;
            }
        });
        sleep(ms(10)).await;
        worker.crash();
        assert_eq!(log.take(), ["dropped"]);
        assert!(timeout(ms(100), inbox.recv(&mut [0])).await.is_err());
        assert!(log.take().is_empty());
    });
}

#[test]
fn peers_see_the_end_of_the_stream_then_refusals_and_then_the_new_life() {
    plain(async || {
        let store = echo("store");
        let mut stream = TcpStream::connect("store:7").await.unwrap();
        exchange(&stream, b"x").await.unwrap();
        store.crash();
        store.crash();
        assert_eq!(stream.read(&mut [0]).await.unwrap(), 0);
        let error = TcpStream::connect("store:7").await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ConnectionRefused);
        assert!(!store.is_up());
        assert!(store.spawn(async {}).await.unwrap_err().is_cancelled());

        store.restart();
        let stream = TcpStream::connect("store:7").await.unwrap();
        assert_eq!(exchange(&stream, b"y").await.unwrap(), b"y");
    });
}

#[test]
fn a_machine_can_restart_itself() {
    plain(async || {
        let lives = Rc::new(Cell::new(0));
        let disk = lives.clone();
        sim::machine("phoenix", move || {
            disk.set(disk.get() + 1);
            let lives = disk.get();
            async move {
                let _port = TcpListener::bind("0.0.0.0:1").await.unwrap();
                if lives < 3 {
                    Machine::current().restart();
                    yield_now().await;
                    unreachable!("it has crashed");
                }
            }
        });
        sleep(ms(1)).await;
        assert_eq!(lives.get(), 3);
    });
}

#[test]
fn a_machine_outlives_its_main_and_its_handle() {
    plain(async || {
        drop(sim::machine("store", || async {
            let socket = udp(7).await;
            spawn(async move {
                let (_, client) = socket.recv_from(&mut []).await.unwrap();
                socket.send_to(b"!", client).await.unwrap();
            });
        }));
        let socket = udp(0).await;
        socket.send_to(b"?", "store:7").await.unwrap();
        socket.recv(&mut [0]).await.unwrap();
    });
}

#[test]
fn a_partition_holds_traffic_and_healing_delivers_it_in_order() {
    plain(async || {
        let (store, test, _other) = (echo("store"), Machine::current(), echo("other"));
        let mut stream = TcpStream::connect("store:7").await.unwrap();
        stream.write_all(b"a").await.unwrap();
        sim::partition(&store, &test);
        stream.write_all(b"b").await.unwrap();
        let connecting = spawn(TcpStream::connect("store:7"));
        assert!(timeout(ms(60_000), stream.read(&mut [0])).await.is_err());
        assert!(!connecting.is_finished());
        let other = TcpStream::connect("other:7").await.unwrap();
        exchange(&other, b"x").await.unwrap();

        stream.write_all(b"c").await.unwrap();
        sim::heal(&test, &store);
        let (start, mut reply) = (Instant::now(), [0; 3]);
        stream.read_exact(&mut reply).await.unwrap();
        assert_eq!((&reply, start.elapsed()), (b"abc", ms(2)));
        connecting.await.unwrap().unwrap();
    });
}

#[test]
fn a_keepalive_task_finishes_its_exchange() {
    let replies = Rc::new(Cell::new(0));
    plain(async || {
        echo("store");
        let replies = replies.clone();
        microtick::spawn_keepalive(async move {
            let stream = TcpStream::connect("store:7").await.unwrap();
            exchange(&stream, b"x").await.unwrap();
            replies.set(replies.get() + 1);
        });
    });
    assert_eq!(replies.get(), 2);
}
