//! The task dump and the counters.

use std::future::pending;

use microtick::inspect::{self, TaskState};
use microtick::net::UdpSocket;
use microtick::time::set_timeout;
use microtick::{spawn_named, yield_now};
use microtick_tests::{ms, virtual_loop};

#[test]
fn the_dump_has_every_live_task_with_its_state() {
    let first_line = line!();
    let dump = virtual_loop().block_on(async {
        spawn_named("stuck", pending::<()>());
        spawn_named("ended", async {});
        yield_now().await;
        spawn_named("new\n", async {});
        inspect::tasks()
    });
    let mut seen: Vec<_> = (dump.iter())
        .map(|task| {
            (
                task.info().location().line() - first_line,
                task.info().name(),
                task.state(),
            )
        })
        .collect();
    seen.sort_by_key(|(line, ..)| *line);
    let expected = [
        (1, None, TaskState::Running),
        (2, Some("stuck"), TaskState::Waiting),
        (5, Some("new\n"), TaskState::Queued),
    ];
    assert_eq!(seen, expected);

    let text = dump.to_string();
    assert!(
        text.starts_with("3 live tasks\n") && text.lines().count() == 4,
        "{text}"
    );
    let stuck = format!("  waiting  the task \"stuck\" spawned at {}:", file!());
    assert!(text.contains(&stuck), "{text}");
}

#[test]
fn the_counters_follow_the_loop_and_start_afresh_with_the_next() {
    let read = || {
        let now = inspect::counters();
        (now.turns, now.polls, now.tasks, now.timers, now.sources)
    };
    for _ in 0..2 {
        let event_loop = virtual_loop();
        assert_eq!(read(), (0, 0, 0, 0, 0));
        event_loop.block_on(async {
            let _socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
            set_timeout(ms(1), || {});
            spawn_named("child", yield_now());
            assert_eq!(read(), (1, 1, 2, 1, 1));
        });
        event_loop.run();
        assert_eq!(read(), (3, 3, 0, 0, 0));
        assert!(inspect::tasks().is_empty());
    }
}
