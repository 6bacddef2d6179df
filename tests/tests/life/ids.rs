//! `TaskId` and `AbortHandle`.

use std::collections::HashSet;
use std::future::pending;
use std::hint::black_box;

use microtick::{Handle, TaskGroup, TaskId, block_on, inspect, set_immediate, spawn, yield_now};
use microtick_tests::{Log, OnDrop, virtual_loop};

#[test]
fn a_task_has_one_id_whenever_and_by_whomever_it_is_asked() {
    virtual_loop().block_on(async {
        let log = Log::new();
        let (inside, dropped) = (log.clone(), log.clone());
        let task = spawn(async move {
            let _guard = OnDrop::new(move || dropped.push(TaskId::current()));
            inside.push(TaskId::current());
            pending::<()>().await;
        });
        yield_now().await;
        let listed = Vec::from_iter(inspect::tasks().iter().map(|task| task.id()));
        task.abort();
        yield_now().await;
        // Other ids come and go meanwhile.
        (0..100).for_each(|_| _ = spawn(async {}).id());
        let id = task.id();
        assert_eq!(log.take(), [Some(id); 2]);
        assert_eq!(listed, [TaskId::current().unwrap(), id]);
        assert_eq!(task.await.unwrap_err().id(), id);
    });
}

#[test]
fn a_callback_is_no_task() {
    let (event_loop, log) = (virtual_loop(), Log::new());
    let inner = log.clone();
    spawn(async {
        set_immediate(move || inner.push(TaskId::current()));
        yield_now().await;
    });
    event_loop.run();
    assert_eq!((log.take(), TaskId::current()), (vec![None], None));
}

#[test]
fn ids_are_never_reused_and_are_not_kept() {
    let (event_loop, count) = (virtual_loop(), 10_000);
    let mut ids = HashSet::with_capacity(count);
    let allocated = allocation_counter::measure(|| {
        event_loop.block_on(async {
            for _ in 0..count {
                ids.insert(spawn(async { TaskId::current() }).await.unwrap());
            }
        });
    });
    assert_eq!(ids.len(), count);
    assert!(allocated.bytes_max < count as u64, "{allocated:?}");
}

#[test]
fn any_number_of_abort_handles_reach_a_detached_task_and_no_successor() {
    let handles = block_on(async {
        let task = spawn(pending::<()>());
        let handles = Vec::from_iter((0..1000).map(|_| task.abort_handle().clone()));
        drop(task);
        yield_now().await;
        assert!(!handles[0].is_finished());
        handles[999].abort();
        yield_now().await;
        assert!(handles[0].is_finished());

        let successor = spawn(yield_now());
        handles[1].abort();
        successor.await.unwrap();
        handles
    });
    handles[2].abort();
}

#[test]
fn one_member_of_a_group_can_be_aborted_and_recognised() {
    virtual_loop().block_on(async {
        let mut group = TaskGroup::new();
        let handles = [(); 3].map(|()| group.spawn_abortable(pending::<()>()));
        handles[1].abort();
        let error = group.join_next().await.unwrap().unwrap_err();
        assert_eq!(
            (error.id(), error.task().location().file()),
            (handles[1].id(), file!())
        );
        assert_eq!(
            handles.map(|handle| handle.is_finished()),
            [false, true, false]
        );
    });
}

#[test]
fn a_task_that_was_asked_for_its_id_is_freed_like_any_other() {
    let allocated = allocation_counter::measure(|| {
        virtual_loop().block_on(async {
            let tasks = Vec::from_iter((0..2000).map(|_| {
                spawn(async {
                    let ballast = [0_u8; 10_000];
                    yield_now().await;
                    black_box(&ballast);
                })
            }));
            for task in &tasks {
                black_box((task.id(), task.abort_handle()));
            }
            for task in tasks {
                task.await.unwrap();
            }
        });
    });
    assert!(allocated.bytes_max > 2000 * 10_000, "{allocated:?}");
    assert!(allocated.bytes_current < 10_000, "{allocated:?}");
}

#[test]
fn abort_handles_and_ended_keepalive_tasks_keep_no_future_s_room() {
    let (event_loop, mut handles) = (virtual_loop(), Vec::new());
    let allocated = allocation_counter::measure(|| {
        handles.extend((0..2000).map(|_| {
            let task = microtick::spawn_keepalive(async {
                let ballast = [0_u8; 10_000];
                yield_now().await;
                black_box(&ballast);
            });
            task.abort_handle()
        }));
        event_loop.run();
    });
    assert!(handles.iter().all(|handle| handle.is_finished()));
    assert!(allocated.bytes_max > 2000 * 10_000, "{allocated:?}");
    assert!(allocated.bytes_current < 2000 * 500, "{allocated:?}");
}

#[test]
fn the_error_of_a_task_from_a_handle_has_the_id_that_the_task_saw() {
    virtual_loop().block_on(async {
        let (sender, seen) = futures::channel::oneshot::channel();
        let task = Handle::current().spawn(|| async {
            sender.send(TaskId::current()).unwrap();
            pending::<()>().await;
        });
        let (task, seen) = (task.unwrap(), seen.await.unwrap());
        task.abort();
        assert_eq!(Some(task.await.unwrap_err().id()), seen);
    });
}
