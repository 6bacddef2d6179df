//! Bugs that need a delay of just the right length, and searches that must end in good time.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use futures::{AsyncReadExt, AsyncWriteExt};
use microtick::net::{TcpListener, TcpStream};
use microtick::time::{Instant, set_interval, sleep, sleep_until, timeout};
use microtick::{sim, spawn, spawn_blocking, yield_now};
use microtick_tests::{ms, watchdog};

use crate::support::{assert_has, output_with, simulator, story, udp};

/// Writes 1, writes 2 and reads, each on a new connection. A write that was given up can land last.
async fn retried_writes() {
    sim::machine("store", || async {
        let listener = TcpListener::bind("0.0.0.0:7").await.unwrap();
        let value = Rc::new(Cell::new(0));
        while let Ok((mut stream, _)) = listener.accept().await {
            let (value, mut request) = (value.clone(), [0]);
            spawn(async move {
                if stream.read_exact(&mut request).await.is_ok() {
                    value.update(|old| if request == [0] { old } else { request[0] });
                    _ = stream.write_all(&[value.get()]).await;
                }
            });
        }
    });
    let call = async |request| loop {
        let attempt = async {
            let (mut stream, mut reply) = (TcpStream::connect("store:7").await?, [0]);
            stream.write_all(&[request]).await?;
            stream.read_exact(&mut reply).await.map(|()| reply[0])
        };
        match timeout(ms(200), attempt).await {
            Ok(Ok(reply)) => break reply,
            _ => sleep(ms(50)).await,
        }
    };
    call(1).await;
    call(2).await;
    assert!(call(0).await == 2, "an old write landed last");
}

#[test]
fn a_write_that_lands_after_its_retry_is_found_and_told_in_one_deviation() {
    for search in [simulator().exhaustive(1), simulator().runs(20_000)] {
        let story = story(search, retried_writes);
        assert_has(&story, &["1 deviation: an old write landed last"]);
    }
}

#[test]
fn a_narrowed_search_says_what_it_skipped() {
    let search = simulator().exhaustive(1).moments(2);
    let report = search.check(retried_writes).unwrap().to_string();
    assert_has(&report, &["skipped", "2 moments"]);
}

#[test]
fn a_delay_that_matters_only_after_a_later_deviation_is_found() {
    let story = story(simulator().exhaustive(2), async || {
        let socket = udp(7).await;
        socket.send_to(b"x", "localhost:7").await.unwrap();
        if sim::choose(2) == 1 {
            let received = timeout(ms(100), socket.recv(&mut [0])).await;
            assert!(received.is_ok(), "late");
        }
    });
    assert_has(&story, &["2 deviations: late"]);
}

#[test]
fn a_delay_is_shrunk_past_any_number_of_moments() {
    for search in [simulator(), simulator().exhaustive(1).moments(1)] {
        let story = story(search.runs(1000), async || {
            let socket = udp(7).await;
            socket.send_to(b"x", "localhost:7").await.unwrap();
            for _ in 0..25 {
                if timeout(ms(100), socket.recv(&mut [0])).await.is_ok() {
                    return;
                }
            }
            panic!("gave up");
        });
        assert_has(&story, &["took 2.5"]);
    }
}

#[test]
fn a_slow_datagram_does_not_make_yields_take_seconds() {
    let report = simulator().exhaustive(1).check(|| async {
        udp(0).await.send_to(b"x", "localhost:7").await.unwrap();
        let yields = async {
            for _ in 0..50_000 {
                yield_now().await;
            }
        };
        timeout(ms(3000), yields).await.unwrap();
    });
    assert!(report.unwrap().is_complete());
}

#[test]
fn a_budget_ends_a_run_that_would_take_hours() {
    let report = watchdog(|| {
        let search = simulator().time_limit(Duration::from_secs(1 << 30));
        search.budget(ms(10)).check(|| async {
            loop {
                sleep(Duration::from_micros(100)).await;
            }
        })
    });
    assert!(!report.unwrap().is_complete());
}

/// When a datagram arrives in each of some random runs.
fn arrivals(first_seed: u64) -> BTreeSet<Duration> {
    let seen = RefCell::new(BTreeSet::new());
    simulator().first_seed(first_seed).runs(30).run(|| async {
        let (socket, start) = (udp(7).await, Instant::now());
        socket.send_to(b"x", "localhost:7").await.unwrap();
        socket.recv(&mut [0]).await.unwrap();
        seen.borrow_mut().insert(start.elapsed());
    });
    seen.take()
}

#[test]
fn the_first_seed_gives_other_runs_and_the_variable_overrides_it() {
    assert_eq!(arrivals(500), arrivals(500));
    assert_ne!(arrivals(500), arrivals(0));
    let variable = [("MICROTICK_FIRST_SEED", "500")];
    let output = output_with("completeness::prints_arrivals", &variable);
    assert_has(&output, &[&format!("{:?}", arrivals(500))]);
}

#[test]
#[ignore = "another test runs it"]
fn prints_arrivals() {
    println!("{:?}", arrivals(0));
}

#[test]
fn passing_the_time_limit_is_found() {
    let story = story(
        simulator().exhaustive(1).time_limit(ms(10_000)),
        async || {
            spawn_blocking(|| {}).await.unwrap();
            sleep(ms(8000)).await;
        },
    );
    assert_has(&story, &["took 2.000001s", "time_limit"]);
}

#[test]
fn a_duration_with_nanoseconds_hides_no_bug_and_leaves_a_search_complete() {
    let beside_ticks = async |limit| {
        set_interval(Duration::from_secs(1) / 3, |_| {});
        assert!(timeout(limit, spawn_blocking(|| {})).await.is_ok(), "late");
    };
    let search = simulator().exhaustive(1);
    assert_has(&story(search.clone(), || beside_ticks(ms(1500))), &["late"]);
    let report = search.check(|| beside_ticks(ms(6000))).unwrap();
    assert!(report.is_complete(), "{report}");
}

#[test]
fn a_race_that_lasts_a_nanosecond_is_found() {
    for nanos in [1, 15, 16, 17, 999, 333_333] {
        let story = story(simulator().exhaustive(1), async || {
            let (start, passed) = (Instant::now(), Rc::new(Cell::new(0)));
            let deadline = start + ms(700) + Duration::from_nanos(nanos);
            for deadline in [deadline, deadline + Duration::from_nanos(1)] {
                let passed = passed.clone();
                spawn(async move {
                    sleep_until(deadline).await;
                    passed.set(passed.get() + 1);
                });
            }
            spawn_blocking(|| {}).await.unwrap();
            sleep(Duration::from_nanos(100_000_000 - nanos)).await;
            assert_ne!(passed.get(), 1, "between the two");
        });
        let delay = ms(600) + Duration::from_nanos(2 * nanos);
        assert_has(&story, &["between the two", &format!("took {delay:?}")]);
    }
}

#[test]
fn a_deadline_that_is_computed_from_a_delay_gives_no_proof() {
    let timeouts: [fn(Duration) -> Duration; 4] = [
        |delay| delay * 2,
        |delay| delay / 4,
        |delay| ms(2 * delay.as_millis() as u64),
        |delay| (delay * 2).clamp(ms(200), ms(900)),
    ];
    for timeout_after in timeouts {
        let report = simulator().exhaustive(1).check(|| async {
            let start = Instant::now();
            spawn_blocking(|| {}).await.unwrap();
            sleep(timeout_after(start.elapsed())).await;
        });
        let report = report.unwrap();
        assert!(!report.is_complete());
        assert_has(&report.to_string(), &["computed from how long a delay was"]);
    }
}

#[test]
fn a_timer_that_is_set_for_ever_leaves_a_search_complete() {
    let report = simulator().exhaustive(1).check(|| async {
        let job = timeout(Duration::MAX, spawn_blocking(|| {}));
        job.await.unwrap().unwrap();
    });
    assert!(report.unwrap().is_complete());
}
