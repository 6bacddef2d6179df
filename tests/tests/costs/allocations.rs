//! This thread's allocations, once the loop's tables have grown.

use std::future::pending;
use std::time::Duration;

use allocation_counter::{AllocationInfo, measure};
use futures::FutureExt;
use futures::channel::mpsc;
use microtick::time::{set_timeout, sleep, timeout};
use microtick::{
    EventLoop, Priority, block_on, post_task, spawn, with_priority, yield_microtask, yield_now,
};
use microtick_tests::{current_waker, in_child_process, ms, virtual_loop, watchdog};

/// The allocations of `count` steps on a warm loop, beyond those of `block_on` itself.
fn allocations(count: u64, step: impl AsyncFn()) -> u64 {
    let run = |count| {
        measure(|| {
            block_on(async {
                for _ in 0..count {
                    step().await;
                }
            });
        })
    };
    // The loop holds the task that ended last, so only the third root can reuse the first's memory.
    run(count);
    run(count);
    run(count).count_total - run(0).count_total
}

#[test]
fn a_spawn_of_a_large_or_overaligned_task_allocates_once() {
    #[repr(align(64))]
    struct Aligned(u8);

    let _event_loop = EventLoop::new().unwrap();
    let large = async || assert_eq!(spawn(async { [7; 300] }).await.unwrap(), [7; 300]);
    assert_eq!(allocations(1000, large), 1000);
    let aligned = async || assert_eq!(spawn(async { Aligned(7) }).await.unwrap().0, 7);
    assert_eq!(allocations(1000, aligned), 1000);
}

#[test]
#[cfg(target_pointer_width = "64")]
fn a_task_takes_four_words_beside_its_future_until_it_is_asked_for_its_id() {
    let _event_loop = EventLoop::new().unwrap();
    let idle = |word: usize| {
        spawn(std::future::poll_fn(move |_| {
            std::hint::black_box(word);
            std::task::Poll::<()>::Pending
        }))
    };
    // The first makes room in the tables.
    let mut task = idle(0);
    assert_eq!(measure(|| task = idle(1)).bytes_total, 40);
    assert_eq!(measure(|| assert_eq!(task.id(), task.id())).bytes_total, 16);
}

#[test]
fn a_small_task_takes_the_memory_of_one_that_has_ended() {
    let _event_loop = EventLoop::new().unwrap();
    let two_sizes = async || {
        let tasks = (spawn(async { [7; 100] }), spawn(async { [8; 10] }));
        assert_eq!(tasks.0.await.unwrap(), [7; 100]);
        assert_eq!(tasks.1.await.unwrap(), [8; 10]);
    };
    assert_eq!(allocations(1000, two_sizes), 0);
}

#[test]
fn the_memory_of_ended_tasks_is_kept_up_to_a_limit_and_only_by_a_loop() {
    let event_loop = EventLoop::new().unwrap();
    let ended_tasks = || {
        let tasks = Vec::from_iter((0..1000).map(|_| spawn(async { [7_u8; 900] })));
        event_loop.run();
        tasks
    };
    let freed_by = |tasks: Vec<_>| -measure(|| drop(tasks)).bytes_current;
    let (outliving, others) = (ended_tasks(), ended_tasks());
    let with_loop = freed_by(others);
    drop(event_loop);
    let kept = freed_by(outliving) - with_loop;
    // The loop also holds the task that ended last.
    assert!((127 * 1024..130 * 1024).contains(&kept), "{kept}");
}

#[test]
fn a_wake_or_a_yield_does_not_allocate() {
    let _event_loop = EventLoop::new().unwrap();
    assert_eq!(allocations(1000, async || yield_microtask().await), 0);
    assert_eq!(allocations(1000, async || yield_now().await), 0);
    let by_clone = async || current_waker().await.wake();
    assert_eq!(allocations(1000, by_clone), 0);
}

#[test]
fn a_sleep_does_not_allocate_on_either_clock() {
    watchdog(|| {
        for builder in [EventLoop::builder(), EventLoop::builder().virtual_time()] {
            let _event_loop = builder.build().unwrap();
            let delay = Duration::from_micros(200);
            assert_eq!(allocations(100, async || sleep(delay).await), 0);
            let cancelled = async || timeout(ms(100_000), yield_now()).await.unwrap();
            assert_eq!(allocations(100, cancelled), 0);
        }
    });
}

#[test]
fn an_open_file_keeps_no_buffer() {
    use futures::AsyncReadExt;

    let _event_loop = EventLoop::new().unwrap();
    let (mut files, mut bytes) = (Vec::with_capacity(100), vec![7; 1 << 20]);
    let kept = measure(|| {
        block_on(async {
            for _ in 0..100 {
                let file = tempfile::NamedTempFile::new().unwrap();
                std::fs::write(&file, &bytes).unwrap();
                let mut file = microtick::fs::File::from(file.into_file());
                file.read_exact(&mut bytes).await.unwrap();
                file.write_all(&bytes[..100_000]).await.unwrap();
                files.push(file);
            }
        });
    });
    assert!(kept.bytes_current < 100 * 4096, "{kept:?}");
}

/// Far below what keeping anything for each of a million operations would take.
fn assert_flat(what: &str, allocated: AllocationInfo) {
    assert!(allocated.bytes_max < 64 << 10, "{what}: {allocated:?}");
}

#[test]
fn a_million_cancellations_leave_nothing_behind_and_run_returns() {
    const WAYS: [(&str, fn()); 5] = [
        ("timeouts", || set_timeout(ms(2000), || {}).cancel()),
        ("sleeps", || _ = sleep(ms(2000)).now_or_never()),
        ("yields", || _ = yield_now().now_or_never()),
        ("tasks", || post_task(Priority::Background, || {}).cancel()),
        ("deferred wakes", || {
            with_priority(Priority::Background, yield_microtask()).now_or_never();
        }),
    ];
    for (what, cancel) in WAYS {
        watchdog(move || {
            let event_loop = virtual_loop();
            set_timeout(ms(1000), || {});
            post_task(Priority::Background, || {});
            let count = match what {
                "timeouts" | "sleeps" => 1_000_000,
                _ => 50_000,
            };
            assert_flat(what, measure(|| (0..count).for_each(|_| cancel())));
            event_loop.run();
        });
    }
}

#[test]
fn a_dropped_loop_keeps_no_memory() {
    let life = || {
        block_on(async {
            let (_sender, mut receiver) = mpsc::unbounded::<()>();
            spawn(async move { futures::StreamExt::next(&mut receiver).await });
            spawn(with_priority(Priority::Background, pending::<()>()));
            set_timeout(ms(1000), || {});
            post_task(Priority::Background, || {});
            microtick::queue_microtask(|| {});
            microtick::next_tick(|| {});
            yield_now().await;
        });
    };
    // Alone in a process, since loops on other threads would grow and shrink the registry.
    in_child_process(move || {
        // The registry keeps the room that its first loop took.
        life();
        assert_eq!(measure(life).bytes_current, 0);
        // MinGW's thread-locals are on the heap, from their first use until the thread ends.
        if !cfg!(all(windows, target_env = "gnu")) {
            let on_a_new_thread = std::thread::spawn(move || measure(life)).join().unwrap();
            assert_eq!(on_a_new_thread.bytes_current, 0);
        }
    });
}
