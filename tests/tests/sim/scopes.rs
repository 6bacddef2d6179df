//! Cancel scopes and `AsyncLocal`s on machines.

use std::future::pending;

use microtick::net::{TcpListener, TcpStream};
use microtick::sim::{self, Machine};
use microtick::time::{set_timeout, sleep};
use microtick::{AsyncLocal, cancel_scope, fs, outside_scope, spawn, spawn_keepalive};
use microtick_tests::{Log, OnDrop, ms};

use crate::support::{plain, simulator};
use crate::ways;

fn idle(name: &str) -> Machine {
    sim::machine(name, || async {})
}

#[test]
fn scopes_and_values_hold_through_every_way_of_making_work() {
    for &way in ways::WAYS {
        plain(async || idle("worker").spawn(ways::check(way)).await.unwrap());
    }
    for check in ways::JOB_CHECKS {
        let on_a_machine = async || idle("worker").spawn(check()).await.unwrap();
        simulator().exhaustive(1).run(on_a_machine);
    }
}

#[test]
fn a_crash_takes_a_scope_and_what_has_left_it() {
    plain(async || {
        let (log, worker) = (Log::new(), idle("worker"));
        let shared = log.clone();
        let guard = move || {
            let log = shared.clone();
            OnDrop::new(move || log.push(Machine::current().name().to_owned()))
        };
        worker.spawn(cancel_scope(async move {
            let [inside, outside, kept] = [guard(), guard(), guard()];
            set_timeout(ms(5), || drop(inside));
            outside_scope(|| set_timeout(ms(5), || drop(outside)));
            spawn_keepalive(async { drop((pending::<()>().await, kept)) });
            pending::<()>().await;
        }));
        sleep(ms(1)).await;
        worker.crash();
        assert_eq!(log.take(), ["worker"; 3]);
    });
}

#[test]
fn neither_a_scope_nor_a_value_reaches_another_machine() {
    static VALUE: AsyncLocal<u32> = AsyncLocal::new();
    plain(async || {
        let worker = idle("worker");
        let start = async { [worker.spawn(async { VALUE.get() })] };
        let [task] = cancel_scope(VALUE.scope(1, start)).await;
        assert_eq!(task.await.unwrap(), None);
    });
}

#[test]
fn the_end_of_a_scope_is_no_crash() {
    plain(async || {
        let (worker, other) = (idle("worker"), idle("other"));
        let work = worker.spawn(async move {
            let path = sim::disk().join("a");
            let listener = cancel_scope(async {
                spawn(fs::write(path.clone(), "saved"));
                microtick::yield_microtask().await;
                TcpListener::bind("0.0.0.0:7").await.unwrap()
            })
            .await;
            other.crash();
            assert_eq!(fs::read_to_string(path).await.unwrap(), "saved");
            listener.accept().await.unwrap();
        });
        sleep(ms(10)).await;
        let _stream = TcpStream::connect("worker:7").await.unwrap();
        work.await.unwrap();
    });
}
