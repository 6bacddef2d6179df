//! `TaskGroup`.

use std::future::pending;

use futures::StreamExt;
use microtick::time::{sleep, timeout};
use microtick::{TaskGroup, yield_now};
use microtick_tests::{Log, OnDrop, ms, virtual_loop};

async fn after(delay: u64) -> u64 {
    sleep(ms(delay)).await;
    delay
}

#[test]
fn tasks_are_joined_in_the_order_they_ended_however_late_that_is_asked() {
    virtual_loop().block_on(async {
        let mut group = TaskGroup::new();
        for delay in [30, 10, 40, 20] {
            group.spawn(after(delay));
        }
        sleep(ms(35)).await;
        assert_eq!(group.len(), 4);
        let results: Vec<_> = group.by_ref().map(Result::unwrap).collect().await;
        assert_eq!(results, [10, 20, 30, 40]);
        assert!(group.is_empty() && group.join_next().await.is_none());
    });
}

#[test]
fn a_cancelled_join_loses_no_result() {
    virtual_loop().block_on(async {
        let mut group = TaskGroup::new();
        group.spawn(after(10));
        assert!(timeout(ms(5), group.join_next()).await.is_err());
        assert_eq!(group.join_next().await.unwrap().unwrap(), 10);
    });
}

#[test]
fn a_group_gives_panics_and_aborts_as_results() {
    virtual_loop().block_on(async {
        let mut group = TaskGroup::<()>::new();
        group.spawn(pending());
        group.spawn(async { panic!("on purpose") });
        assert!(group.join_next().await.unwrap().unwrap_err().is_panic());
        group.abort_all();
        assert!(group.join_next().await.unwrap().unwrap_err().is_cancelled());
    });
}

#[test]
fn dropping_the_group_aborts_its_tasks() {
    let log = Log::new();
    virtual_loop().block_on(async {
        let mut group = TaskGroup::new();
        for number in 0..3 {
            let guard = OnDrop::new(log.pusher(number));
            group.spawn(async move {
                let _guard = guard;
                pending::<()>().await;
            });
        }
        yield_now().await;
        drop(group);
        yield_now().await;
        assert_eq!(log.take(), [0, 1, 2]);
    });
}

#[test]
fn tasks_that_have_ended_can_be_joined_without_waiting() {
    virtual_loop().block_on(async {
        let mut group = TaskGroup::new();
        group.spawn_named("endless", pending());
        group.spawn(after(1));
        assert!(group.try_join_next().is_none());
        sleep(ms(2)).await;
        assert_eq!(group.try_join_next().unwrap().unwrap(), 1);
        assert!(group.try_join_next().is_none() && group.len() == 1);

        group.abort_all();
        yield_now().await;
        let error = group.try_join_next().unwrap().unwrap_err();
        assert_eq!(error.task().name(), Some("endless"));
    });
}
