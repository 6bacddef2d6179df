//! Entropy and std's clocks repeat in an isolated run, and are real in the binary's other tests.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant, SystemTime};

use futures::FutureExt;
use microtick::Explorer;
use microtick::time::sleep;
use microtick_tests::ms;

use crate::{Notes, assert_has, fixture, output_of, story};

fn order_of_a_map() -> Vec<u32> {
    HashMap::<u32, ()>::from_iter((0..6).map(|key| (key, ())))
        .into_keys()
        .collect()
}

/// One value from each source of chance.
async fn draws() -> [u64; 9] {
    let digits = |order: Vec<u32>| order.iter().fold(0, |sum, &it| sum * 10 + u64::from(it));
    let (mut of_tokio, mut of_futures) = (0, 0);
    for _ in 0..32 {
        of_tokio = 2 * of_tokio + tokio::select! { () = async {} => 0, () = async {} => 1 };
        of_futures = 2 * of_futures
            + futures::select! { () = async {}.fuse() => 0, () = async {}.fuse() => 1 };
    }
    let in_a_job = microtick::spawn_blocking(order_of_a_map).await.unwrap();
    // ring gets its entropy through `syscall`.
    let key = rcgen::KeyPair::generate().unwrap().public_key_raw()[1..9]
        .try_into()
        .unwrap();
    let by_address = hashbrown::HashSet::<u32>::from_iter(0..9)
        .into_iter()
        .collect();
    [
        digits(order_of_a_map()),
        digits(in_a_job),
        rand::random(),
        fastrand::u64(..),
        u64::from_ne_bytes(key),
        of_tokio,
        digits(by_address),
        of_futures,
        SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs(),
    ]
}

/// Its steps depend on every draw, so its token holds only if all repeat.
#[microtick::test(simulate, isolate)]
#[ignore = "another test runs it"]
async fn fails_by_chance() {
    let (mut draws, start) = (draws().await, Instant::now());
    // A container may keep addresses random, and with them hashbrown's order.
    if std::fs::read_to_string("/proc/self/personality")
        .unwrap()
        .trim()
        != "00040000"
    {
        draws[6] = 0;
    }
    for draw in draws {
        sleep(Duration::from_micros(draw % 999_983)).await;
    }
    println!("drew {draws:?} in {:?}", start.elapsed());
    assert!(order_of_a_map()[0] != 3 || draws[2] % 4 != 1, "bad luck");
}

#[test]
fn a_token_replays_in_a_new_process_with_its_output_shown() {
    let line_with = |output: &str, start| {
        let line = output.lines().find_map(|it| it.strip_prefix(start));
        line.unwrap_or_else(|| panic!("{start:?} is not in:\n{output}"))
            .to_owned()
    };
    let found = output_of(&mut fixture("repeating::fails_by_chance"));
    assert_has(
        &found,
        &[
            "1 deviation: bad luck",
            "1. the entropy had the seed",
            "came the panic at tests/ecosystem/tests/isolated/repeating.rs",
        ],
    );
    let token = line_with(&found, "replay it with MICROTICK_REPLAY=");
    // nextest passes `--nocapture`.
    for arguments in [&[][..], &["--nocapture"], &["--test-threads=1"]] {
        let replayed = output_of(
            fixture("repeating::fails_by_chance")
                .args(arguments)
                .env("MICROTICK_REPLAY", &token),
        );
        assert_has(&replayed, &["the replay failed with 1 deviation: bad luck"]);
        assert_eq!(line_with(&replayed, "drew "), line_with(&found, "drew "));
    }
}

#[test]
fn random_runs_vary_each_source_of_entropy_and_the_plain_run_repeats() {
    let notes = Notes::new();
    Explorer::new().isolate().runs(8).run(|| async {
        notes.add(&draws().await.map(|it| it.to_string()).join(" "));
    });
    let lines = notes.lines();
    assert_eq!((lines.len(), &lines[0]), (9, &lines[1]));
    // `futures::select!` takes no entropy, and the date is one for the search.
    for source in 0..7 {
        let values = BTreeSet::from_iter(lines.iter().map(|it| it.split(' ').nth(source)));
        assert!(values.len() > 4, "source {source} of {lines:#?}");
    }
}

#[test]
fn random_runs_find_a_bug_that_needs_one_order_of_a_map() {
    let story = story(Explorer::new().isolate().runs(1000), async || {
        let steps = HashMap::from(["open", "write", "close", "rename"].map(|step| (step, ())));
        assert_ne!(
            Vec::from_iter(steps.into_keys()),
            ["rename", "close", "write", "open"]
        );
    });
    assert_has(&story, &["with 1 deviation", "`HashMap`s' order"]);
}

#[test]
fn each_result_is_that_of_the_input_which_the_test_has_drawn() {
    for key in order_of_a_map() {
        let input = (key, rand::random::<u64>());
        let story = story(Explorer::new().isolate(), async || panic!("{input:?}"));
        assert_has(&story, &[&format!("{input:?}")]);
    }
}

#[test]
fn a_token_holds_its_date() {
    let test = || async {
        panic!(
            "day {}",
            SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() / 86_400
        )
    };
    let failure = Explorer::new().isolate().check(test).unwrap_err();
    let token = failure.token();
    let (run, date) = token.rsplit_once('.').unwrap();
    let date = u64::from_str_radix(date, 16).unwrap();
    assert_has(&failure.to_string(), &[&format!("day {date}")]);
    assert!(
        (0..=1).contains(&(date - SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() / 86_400))
    );
    let replayed = Explorer::new()
        .isolate()
        .replay(&format!("{run}.{:x}", 1000))
        .check(test);
    assert_has(&replayed.unwrap_err().to_string(), &["day 1000"]);
}

#[microtick::test(simulate, isolate, runs = 3)]
async fn stds_clocks_follow_the_virtual_one() {
    microtick::sim::calm();
    let (start, wall, ours) = (
        Instant::now(),
        SystemTime::now(),
        microtick::time::Instant::now(),
    );
    assert_eq!(Instant::from(ours), start);
    sleep(ms(1500)).await;
    std::thread::sleep(ms(60_000));
    let in_a_job = microtick::spawn_blocking(move || start.elapsed())
        .await
        .unwrap();
    assert_eq!(
        [
            start.elapsed(),
            wall.elapsed().unwrap(),
            ours.elapsed(),
            in_a_job
        ],
        [ms(61_500); 4]
    );
}

#[test]
fn other_tests_of_the_binary_have_real_clocks_entropy_sockets_and_threads() {
    use std::io::{Read, Write};
    let (start, listener) = (
        Instant::now(),
        std::net::TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    let mut client = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let server = std::thread::spawn(move || {
        std::thread::sleep(ms(5));
        listener.accept().unwrap().0.write_all(b"real").unwrap();
        rand::random::<u128>()
    });
    let mut text = String::new();
    client.read_to_string(&mut text).unwrap();
    assert!(text == "real" && start.elapsed() >= ms(5));
    assert_ne!(server.join().unwrap(), rand::random::<u128>());
}
