//! The channels and combinators of `futures`.

use std::pin::pin;
use std::rc::Rc;
use std::thread;

use futures::channel::{mpsc, oneshot};
use futures::future::join_all;
use futures::lock::Mutex;
use futures::stream::{self, FuturesUnordered};
use futures::{FutureExt, SinkExt, StreamExt};
use microtick::time::{Instant, interval, sleep};
use microtick::{block_on, spawn};
use microtick_tests::ms;

use crate::run;

async fn after(milliseconds: u64) -> u64 {
    sleep(ms(milliseconds)).await;
    milliseconds
}

#[test]
fn channels_work_between_tasks_and_between_threads() {
    run(async || {
        let (mut near, from_near) = mpsc::channel(1);
        let (mut far, from_far) = mpsc::channel(1);
        let (go, gone) = oneshot::channel();
        let numbers = || stream::iter(0..1000).map(Ok);
        spawn(async move { near.send_all(&mut numbers()).await.unwrap() });
        thread::spawn(move || {
            block_on(gone).unwrap();
            block_on(far.send_all(&mut numbers())).unwrap();
        });
        go.send(()).unwrap();
        let pairs: Vec<_> = from_near.zip(from_far).collect().await;
        assert_eq!(pairs, Vec::from_iter((0..1000).map(|n| (n, n))));
    });
}

#[microtick::test(virtual_time)]
async fn joins_and_sets_of_futures_wait_side_by_side() {
    let start = Instant::now();
    let delays = Vec::from_iter((1..=100).rev());
    assert_eq!(join_all(delays.iter().copied().map(after)).await, delays);
    assert_eq!(start.elapsed(), ms(100));
    let set = FuturesUnordered::from_iter([30, 10, 20].map(after));
    assert_eq!(set.collect::<Vec<_>>().await, [10, 20, 30]);
    let two_at_a_time = stream::iter([50, 10, 20]).map(after).buffer_unordered(2);
    assert_eq!(two_at_a_time.collect::<Vec<_>>().await, [10, 20, 50]);
    assert_eq!(start.elapsed(), ms(180));
}

#[microtick::test(virtual_time)]
async fn select_takes_each_branch_as_it_comes() {
    let (mut ticks, mut end) = (interval(ms(10)).fuse(), pin!(after(35).fuse()));
    let mut count = 0;
    loop {
        futures::select! {
            _ = ticks.next() => count += 1,
            _ = end => break,
        }
    }
    assert_eq!(count, 3);
}

#[microtick::test(virtual_time)]
async fn a_shared_future_and_a_mutex_serve_many_tasks() {
    let (start, shared, total) = (Instant::now(), after(7).shared(), Rc::new(Mutex::new(0)));
    join_all((0..10).map(|_| {
        let (shared, total) = (shared.clone(), total.clone());
        spawn(async move {
            let value = shared.await;
            let mut total = total.lock().await;
            *total += after(value).await;
        })
    }))
    .await;
    assert_eq!((*total.lock().await, start.elapsed()), (70, ms(77)));
}
