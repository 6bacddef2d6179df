//! Runs that never end or do not repeat, and what a search says it has covered.

use std::cell::Cell;
use std::future::pending;
use std::time::Duration;

use futures::channel::oneshot;
use microtick::time::{interval, sleep};
use microtick::{Explorer, sim, spawn_named, yield_microtask, yield_now};
use microtick_tests::{ms, watchdog};

use crate::support::{assert_has, output_with, plain, simulator, story, udp};

async fn deadlock() {
    let ((to_one, from_other), (to_other, from_one)) =
        (oneshot::channel::<u8>(), oneshot::channel());
    let one = spawn_named(
        "one",
        async move { to_other.send(from_other.await.unwrap()) },
    );
    spawn_named("other", async move { to_one.send(from_one.await.unwrap()) });
    let _: Result<(), u8> = one.await.unwrap();
}

async fn deadlock_beside_a_heartbeat() {
    spawn_named("heartbeat", async {
        let mut beats = interval(ms(10_000));
        loop {
            beats.tick().await;
        }
    });
    deadlock().await;
}

#[test]
fn a_deadlock_fails_and_names_its_tasks() {
    let stories = watchdog(|| {
        let explorers = [simulator(), Explorer::new().patience(ms(1))];
        explorers.map(|explorer| story(explorer, deadlock))
    });
    for story in stories {
        assert_has(&story, &["the test is stuck", "\"one\"", "\"other\""]);
    }
}

#[test]
fn a_deadlock_beside_a_heartbeat_fails() {
    let stories = watchdog(|| {
        let explorers = [simulator(), Explorer::new().time_limit(ms(3_600_000))];
        explorers.map(|explorer| story(explorer, deadlock_beside_a_heartbeat))
    });
    for story in stories {
        assert_has(&story, &["time limit of 3600s", "\"one\"", "\"heartbeat\""]);
    }
}

#[test]
fn the_story_of_a_failure_with_no_panic_has_its_time_and_no_line_of_the_loops() {
    for explorer in [simulator(), Explorer::new().exhaustive(0)] {
        let late = story(explorer.time_limit(ms(50)), async || {
            sleep(ms(20)).await;
            sleep(ms(70)).await;
        });
        assert_has(
            &late,
            &["time limit of 50ms", "\n     at 50ms, it failed\n"],
        );
    }
    let stuck = story(simulator(), async || {
        sleep(ms(20)).await;
        pending::<()>().await;
    });
    assert_has(&stuck, &["is stuck", "\n     at 20ms, it failed\n"]);
}

#[test]
fn a_replay_names_the_line_of_the_panic_in_its_story_and_its_page() {
    let test = async || assert_eq!(sim::choose(2), 0);
    let line = format!("{}:{}:", file!(), line!() - 1);
    let found = simulator().exhaustive(1).check(test).unwrap_err();
    let replayed = simulator().replay(&found.token()).check(test).unwrap_err();
    for failure in [found, replayed] {
        assert_has(
            &failure.to_string(),
            &[&format!("came the panic at {line}")],
        );
        let mut page = Vec::new();
        failure.write_page(&mut page).unwrap();
        let page = String::from_utf8(page).unwrap();
        // The choice is on that line too, but not in that column.
        let column = "    let test = async || ".len() + 1;
        let file = line.rsplit(['/', '\\']).next().unwrap();
        assert!(page.contains(&format!("{file}{column}")));
    }
}

#[test]
fn a_test_that_does_not_repeat_names_the_calls_on_files_that_differ() {
    use microtick::{fs, spawn_blocking};
    let write = "started `fs::write` of \"a\" on test";
    for other in [
        "started `create_dir` of \"b\" on test",
        "started a blocking job",
    ] {
        let runs = Cell::new(0);
        let story = story(simulator(), async || {
            match runs.replace(runs.get() + 1) % 2 {
                0 => fs::write(sim::disk().join("a"), "1").await.unwrap(),
                _ if other.contains("job") => spawn_blocking(|| {}).await.unwrap(),
                _ => fs::create_dir(sim::disk().join("b")).await.unwrap(),
            }
        });
        assert_has(&story, &["does not repeat", write, other]);
    }
}

#[test]
fn a_crowd_of_waiting_tasks_takes_few_lines() {
    let story = story(simulator(), async || {
        for number in 0..100 {
            sim::machine(&format!("m{number}"), pending::<()>);
            microtick::spawn(pending::<()>());
        }
        pending::<()>().await;
    });
    assert_has(&story, &["on m0", "99 more like it", "others"]);
}

#[test]
fn the_time_limit_can_be_reached_but_not_passed() {
    let limited = simulator().time_limit(ms(50));
    limited.run(|| sleep(ms(50)));
    assert!(limited.check(|| sleep(ms(51))).is_err());
    let unlimited = simulator().time_limit(Duration::MAX);
    unlimited.run(|| sleep(Duration::from_secs(1_000_000)));
}

#[test]
fn starvation_is_counted_and_not_timed() {
    plain(async || {
        microtick::time::set_timeout(ms(1), || {});
        for _ in 0..3 {
            std::thread::sleep(ms(510));
            yield_microtask().await;
        }
    });
}

#[test]
#[ignore = "it takes a million steps"]
fn endless_microtasks_and_yields_fail() {
    let microtasks = story(simulator(), async || {
        loop {
            yield_microtask().await;
        }
    });
    assert_has(&microtasks, &["starvation", "with_priority", file!()]);
    let yields = story(simulator(), async || {
        loop {
            yield_now().await;
        }
    });
    assert_has(&yields, &["starvation", "Sleep instead", file!()]);
}

async fn poll_and_yield() {
    let socket = udp(1).await;
    socket.send_to(b"x", "127.0.0.1:1").await.unwrap();
    while socket.try_recv(&mut [0]).is_err() {
        yield_now().await;
    }
}

#[test]
fn a_task_that_polls_and_yields_gets_its_packet() {
    let search = simulator().max_delay(ms(20)).exhaustive(1);
    search.run(poll_and_yield);
}

#[test]
#[ignore = "it takes a million steps, and `.ci/simulators` runs it"]
fn a_task_that_polls_and_yields_gets_a_packet_that_is_seconds_late() {
    simulator().exhaustive(1).moments(0).run(poll_and_yield);
}

#[test]
fn a_busy_stretch_does_not_last_until_a_late_packet() {
    simulator().exhaustive(1).run(|| async {
        let (socket, start) = (udp(1).await, microtick::time::Instant::now());
        socket.send_to(b"x", "127.0.0.1:1").await.unwrap();
        for _ in 0..2100 {
            yield_now().await;
        }
        assert!(start.elapsed() <= ms(2));
        socket.recv(&mut [0]).await.unwrap();
    });
}

#[test]
fn a_select_that_picks_at_random_is_noticed() {
    use futures::future::ready;

    let story = story(simulator(), async || {
        for _ in 0..64 {
            sleep(ms(
                futures::select! { a = ready(1) => a, b = ready(2) => b },
            ))
            .await;
        }
    });
    assert_has(&story, &["does not repeat", "biased;"]);
}

#[test]
fn a_thread_is_waited_for_only_with_patience() {
    let test = async || {
        let (sender, receiver) = oneshot::channel();
        let loop_thread = microtick_tests::ThreadWatch::current();
        std::thread::spawn(move || {
            loop_thread.until_asleep();
            sender.send(())
        });
        receiver.await.unwrap();
    };
    simulator().runs(3).patience(ms(60_000)).run(test);
    assert_has(&story(simulator(), pending::<()>), &["set `patience`"]);
}

#[test]
fn a_test_that_does_not_repeat_fails_and_says_where() {
    for explorer in [simulator(), Explorer::new(), Explorer::new().exhaustive(1)] {
        let runs = Cell::new(0);
        let story = story(explorer.max_lateness(ms(0)), async || {
            sleep(ms(5)).await;
            sleep(ms(runs.replace(runs.get() + 1) + 1)).await;
        });
        let parts = ["does not repeat", "at 5ms", "for 1ms", "for 2ms", "biased;"];
        assert_has(&story, &parts);
        assert_has(&story, &[file!()]);
    }
}

#[test]
fn a_test_that_differs_only_in_a_later_run_fails() {
    for explorer in [simulator(), simulator().exhaustive(1)] {
        let runs = Cell::new(0);
        let story = story(explorer, async || {
            sleep(ms(1 + u64::from(runs.replace(runs.get() + 1) == 4))).await;
            sim::choose(10);
        });
        assert_has(&story, &["does not repeat"]);
    }
}

#[test]
fn a_test_that_does_not_repeat_names_the_packets_that_differ() {
    let runs = Cell::new(0);
    let story = story(simulator(), async || {
        let stores = ["a", "b"].map(|name| microtick::sim::machine(name, || async {}));
        let store = &stores[runs.replace(runs.get() + 1) % 2];
        udp(1).await.send_to(b"x", (store.ip(), 7)).await.unwrap();
    });
    let packets = [
        "sent datagram 1 from test to a, port 7",
        "sent datagram 1 from test to b, port 7",
    ];
    assert_has(&story, &packets);
}

#[test]
fn a_test_that_fails_only_once_is_reported_as_not_repeating() {
    for failing in [0, 1, 5] {
        let runs = Cell::new(0);
        let story = story(simulator(), async || {
            assert!(runs.replace(runs.get() + 1) != failing, "planted");
        });
        assert_has(&story, &["does not repeat", "planted"]);
    }
}

#[test]
fn only_an_exhaustive_search_that_ends_is_complete() {
    let test = async || _ = [2; 30].map(sim::choose);
    let random = simulator().runs(7).check(test).unwrap();
    assert_eq!((random.runs(), random.is_complete()), (7, false));
    let whole = simulator().exhaustive(1).budget(ms(600_000));
    let whole = whole.check(test).unwrap();
    assert_eq!((whole.runs(), whole.is_complete()), (31, true));
    assert_has(&whole.to_string(), &["31 runs", "at most 1 deviation:"]);

    for endless in [simulator().exhaustive(30), simulator().runs(u64::MAX)] {
        let cut = watchdog(move || endless.budget(ms(20)).check(test).unwrap());
        assert!(!cut.is_complete() && cut.runs() > 0);
        assert_has(&cut.to_string(), &["not complete"]);
    }
}

#[test]
#[ignore = "it takes six seconds, for another test to read"]
fn slow() {
    let explorer = simulator().exhaustive(30).budget(ms(6000));
    explorer.run(async || {
        std::thread::sleep(ms(10));
        _ = [2; 30].map(sim::choose);
    });
}

#[test]
#[ignore = "it takes eight seconds and fails, for another test to read"]
fn slow_to_shrink() {
    // The search for one deviation that would do alone could take minutes.
    simulator().budget(ms(6000)).run(async || {
        std::thread::sleep(ms(50));
        let answers = [1000; 2].map(sim::choose);
        assert!(answers.contains(&0), "both deviate");
    });
}

#[test]
#[ignore = "it takes eight seconds"]
fn a_long_shrinking_prints_its_progress_and_ends_in_time_to_finish() {
    let output = output_with("verdicts::slow_to_shrink", &[]);
    let (before, story) = output.split_once("as it was found, replay it").unwrap();
    assert_has(before, &["shrinking a run that failed: both deviate"]);
    assert_has(story, &["the test failed with 2 deviations"]);
}

#[test]
#[ignore = "it takes six seconds"]
fn a_long_search_prints_its_progress() {
    let output = output_with("verdicts::slow", &[]);
    assert_has(
        &output,
        &["runs passed in ", "choices done", "budget is spent"],
    );
}
