//! `tokio::sync`, which needs no runtime, and reqwest, which needs tokio's.

use std::cell::Cell;
use std::rc::Rc;
use std::thread;

use async_compat::CompatExt;
use futures::future::try_join_all;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use microtick::hyper::Io;
use microtick::net::TcpListener;
use microtick::time::{Instant, set_timeout, sleep};
use microtick::{Priority, spawn, with_priority};
use microtick_tests::ms;
use tokio::sync::{Mutex, Notify, Semaphore, broadcast, mpsc, oneshot, watch};

use crate::{payload, run, run_with_threads};

#[test]
fn channels_carry_values_from_another_thread() {
    run(async || {
        let (numbers, mut queue) = mpsc::channel(2);
        let (done, finished) = oneshot::channel();
        thread::spawn(move || {
            (0..1000).for_each(|number| numbers.blocking_send(number).unwrap());
            done.send("done").unwrap();
        });
        for number in 0..1000 {
            assert_eq!(queue.recv().await, Some(number));
        }
        assert_eq!((finished.await, queue.recv().await), (Ok("done"), None));
    });
}

#[microtick::test(virtual_time)]
async fn broadcast_watch_and_notify_reach_every_task() {
    let (news, state) = (broadcast::Sender::new(4), watch::Sender::new(0));
    let bell = Rc::new(Notify::new());
    let tasks = [(); 3].map(|()| {
        let (mut news, mut state, bell) = (news.subscribe(), state.subscribe(), bell.clone());
        spawn(async move {
            bell.notified().await;
            let heard = news.recv().await.unwrap();
            heard + *state.wait_for(|&value| value > 0).await.unwrap()
        })
    });
    set_timeout(ms(1), move || bell.notify_waiters());
    set_timeout(ms(2), move || assert_eq!(news.send(40).unwrap(), 3));
    set_timeout(ms(3), move || state.send(2).unwrap());
    assert_eq!(try_join_all(tasks).await.unwrap(), [42; 3]);
}

#[microtick::test(virtual_time)]
async fn a_semaphore_and_a_mutex_take_tasks_in_order() {
    let (start, shared) = (
        Instant::now(),
        Rc::new((Semaphore::new(2), Mutex::new(vec![]))),
    );
    let tasks = (0..6).map(|number| {
        let shared = shared.clone();
        spawn(async move {
            let _permit = shared.0.acquire().await.unwrap();
            sleep(ms(10)).await;
            shared.1.lock().await.push(number);
        })
    });
    try_join_all(tasks).await.unwrap();
    assert_eq!(*shared.1.lock().await, [0, 1, 2, 3, 4, 5]);
    assert_eq!(start.elapsed(), ms(30));
}

#[test]
fn tokios_yield_now_holds_off_timers_unless_it_is_given_a_priority() {
    run(async || {
        let fired = Rc::new(Cell::new(false));
        let flag = fired.clone();
        set_timeout(ms(0), move || flag.set(true));
        for _ in 0..1000 {
            tokio::task::yield_now().await;
        }
        assert!(!fired.get());
        let spin = async {
            while !fired.get() {
                tokio::task::yield_now().await;
            }
        };
        with_priority(Priority::UserVisible, spin).await;
    });
}

#[test]
fn reqwest_works_through_async_compat() {
    run_with_threads(&["async-compat/to"], async || {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let service = service_fn(crate::http::echo);
                spawn(http1::Builder::new().serve_connection(Io::new(stream), service));
            }
        });
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        for sent in [b"small".to_vec(), payload()] {
            let received = async {
                client
                    .post(&url)
                    .body(sent.clone())
                    .send()
                    .await?
                    .bytes()
                    .await
            };
            assert!(received.compat().await.unwrap() == sent);
        }
    });
}
