//! Large futures and long chains fit a 2 MiB stack, also in a debug build.

use std::any::Any;
use std::future::{pending, ready};
use std::hint::black_box;

use microtick::time::timeout;
use microtick::{
    Handle, JoinHandle, Priority, TaskGroup, block_on, queue_microtask, spawn, spawn_named,
    with_priority, yield_now,
};
use microtick_tests::{Log, OnDrop, in_child_process, ms, virtual_loop};

const CHAIN: usize = 100_000;

async fn large() -> usize {
    let buffer = [1_u8; 256 << 10];
    yield_now().await;
    black_box(&buffer).len()
}

#[test]
fn a_future_of_256_kib_fits_the_stack() {
    const WAYS: [fn() -> usize; 9] = [
        || block_on(large()),
        || virtual_loop().block_on(large()),
        || block_on(async { spawn(large()).await.unwrap() }),
        || block_on(async { spawn_named("large", large()).await.unwrap() }),
        || virtual_loop().block_on(timeout(ms(1), large())).unwrap(),
        || block_on(async { Handle::current().spawn(large).unwrap().await.unwrap() }),
        || block_on(with_priority(Priority::Background, large())),
        || {
            let (_event_loop, mut group) = (virtual_loop(), TaskGroup::new());
            group.spawn(large());
            block_on(group.join_next()).unwrap().unwrap()
        },
        || {
            let (_event_loop, mut group) = (virtual_loop(), TaskGroup::new());
            group.spawn_named("large", large());
            block_on(group.join_next()).unwrap().unwrap()
        },
    ];
    in_child_process(|| {
        for (number, way) in WAYS.into_iter().enumerate() {
            println!("way {number}");
            assert_eq!(way(), 256 << 10);
        }
    });
}

#[test]
fn a_chain_of_tasks_that_finishes_fits_the_stack() {
    in_child_process(|| {
        let length = block_on(async {
            let mut last = spawn(async {
                yield_now().await;
                0
            });
            for _ in 0..CHAIN {
                last = spawn(async { last.await.unwrap() + 1 });
            }
            last.await.unwrap()
        });
        assert_eq!(length, CHAIN);
    });
}

#[test]
fn a_chain_of_tasks_that_is_aborted_or_dropped_with_its_loop_fits_the_stack() {
    in_child_process(|| {
        for is_aborted in [true, false] {
            let (event_loop, log) = (virtual_loop(), Log::new());
            let mut last = spawn(pending::<()>()).abort_on_drop();
            for _ in 0..CHAIN {
                let guard = OnDrop::new(log.pusher(()));
                let next = spawn(async move {
                    let _guard = guard;
                    _ = last.await;
                });
                last = next.abort_on_drop();
            }
            event_loop.block_on(yield_now());
            if is_aborted {
                drop(last);
                event_loop.run();
            } else {
                drop(event_loop);
            }
            assert_eq!(log.take().len(), CHAIN);
        }
    });
}

#[test]
fn a_chain_of_finished_tasks_whose_outputs_hold_each_other_fits_the_stack() {
    struct Link {
        _previous: Option<JoinHandle<Link>>,
        _guard: Box<dyn Any>,
    }
    in_child_process(|| {
        let (event_loop, log, mut last) = (virtual_loop(), Log::new(), None);
        for _ in 0..CHAIN {
            last = Some(spawn(ready(Link {
                _previous: last,
                _guard: Box::new(OnDrop::new(log.pusher(()))),
            })));
        }
        event_loop.run();
        drop(last);
        assert_eq!(log.take().len(), CHAIN);
    });
}

#[test]
fn a_chain_of_destructors_that_each_queue_the_next_fits_the_stack() {
    fn link(left: usize, log: Log<usize>) {
        let guard = OnDrop::new(move || match left {
            0 => log.push(left),
            _ => link(left - 1, log),
        });
        queue_microtask(|| drop(guard));
    }
    in_child_process(|| {
        let (event_loop, log) = (virtual_loop(), Log::new());
        link(CHAIN, log.clone());
        drop(event_loop);
        assert_eq!(log.take(), [0]);
    });
}
