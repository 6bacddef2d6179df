//! The search in its own process: its cores, its files, its page, and its refusals.

use std::collections::BTreeSet;
use std::time::Duration;
use std::{env, fs, thread};

use microtick::{Explorer, sim};
use microtick_tests::{ms, panic_message};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::{Notes, assert_has, echo, fixture, output_of, story, with_tokio};

/// Gives up on a request after a second. Unless it `reconnects`, it takes the late reply for the next.
async fn ask_thrice(reconnects: bool) {
    echo("store");
    let mut stream = TcpStream::connect("store:7").await.unwrap();
    for request in [b"one", b"two", b"six"] {
        let mut reply = [0; 3];
        stream.write_all(request).await.unwrap();
        if timeout(ms(1000), stream.peek(&mut [0])).await.is_ok() {
            stream.read_exact(&mut reply).await.unwrap();
            assert!(reply == *request, "a stale reply");
        } else if reconnects {
            stream = TcpStream::connect("store:7").await.unwrap();
        }
    }
}

#[test]
fn a_bug_is_found_shrunk_and_told_and_its_fix_is_proved() {
    for explorer in [with_tokio().exhaustive(2), with_tokio()] {
        let failure = explorer.check(|| ask_thrice(false)).unwrap_err();
        assert_has(
            &failure.to_string(),
            &[
                "with 1 deviation: a stale reply",
                "to port 7, \"",
                "took 99",
            ],
        );
        let mut page = Vec::new();
        failure.write_page(&mut page).unwrap();
        assert_has(
            &String::from_utf8(page).unwrap(),
            &["a stale reply", "store"],
        );
    }
    assert!(
        with_tokio()
            .exhaustive(1)
            .check(|| ask_thrice(true))
            .unwrap()
            .is_complete()
    );
}

#[test]
#[ignore = "another test runs it"]
fn prints_its_results() {
    if env::var_os("ONE_CORE").is_some() {
        let (allowed, mut one) = (
            rustix::thread::sched_getaffinity(None).unwrap(),
            rustix::thread::CpuSet::new(),
        );
        one.set((0..).find(|&it| allowed.is_set(it)).unwrap());
        rustix::thread::sched_setaffinity(None, &one).unwrap();
    }
    println!(
        "{:?}",
        with_tokio()
            .short_io(false)
            .max_delay(ms(1500))
            .exhaustive(1)
            .check(|| ask_thrice(true))
    );
    for explorer in [with_tokio().exhaustive(1), with_tokio()] {
        println!("{:?}", explorer.check(|| ask_thrice(false)));
    }
}

#[test]
fn the_result_does_not_depend_on_the_cores() {
    let results = |variable| {
        let output = output_of(
            fixture("searching::prints_its_results")
                .arg("--nocapture")
                .env(variable, "1"),
        );
        assert_has(&output, &["is_complete: true", "a stale reply", "1 passed"]);
        let lines = output.lines().filter(|it| !it.starts_with("microtick: "));
        let text = lines.collect::<Vec<_>>().join("\n");
        text[text.find("Ok(").unwrap()..text.rfind("mt1-").unwrap() + 40].to_owned()
    };
    assert_eq!(results("ONE_CORE"), results("ALL_CORES"));
}

#[test]
fn runs_are_made_side_by_side() {
    let notes = Notes::new();
    // After the plain run's two, each waits until another has begun. It would hang if it were alone.
    Explorer::new().isolate().runs(3).run(|| async {
        notes.add("begun");
        while notes.lines().len() == 3 {
            thread::yield_now();
        }
    });
    assert_eq!(notes.lines().len(), 4);
}

#[test]
fn each_run_has_its_own_temporary_directory_which_goes_however_it_ends() {
    let notes = Notes::new();
    story(Explorer::new().isolate(), async || {
        let socket = env::temp_dir().join("app.sock");
        let _listener = microtick::net::UnixListener::bind(&socket).await.unwrap();
        notes.add(&format!("{}\n{}", socket.display(), sim::disk().display()));
        std::process::abort();
    });
    let paths = notes.lines();
    assert!(paths.len() >= 4 && BTreeSet::from_iter(&paths).len() == paths.len());
    assert!(paths.iter().all(|it| !fs::exists(it).unwrap()));
}

#[test]
fn a_power_cut_is_searched_as_in_any_simulation() {
    let story = story(
        Explorer::new()
            .isolate()
            .max_delay(Duration::ZERO)
            .exhaustive(1),
        async || {
            let store = sim::machine("store", || async {});
            let path = store
                .spawn(async { sim::disk().join("saved") })
                .await
                .unwrap();
            store
                .spawn(microtick::fs::write(path.clone(), "all"))
                .await
                .unwrap()
                .unwrap();
            store.power_cut();
            assert!(fs::read(path).is_ok_and(|it| it == b"all"), "it was lost");
        },
    );
    assert_has(&story, &["it was lost", "store lost power"]);
}

#[test]
fn a_search_on_another_thread_is_explained() {
    let elsewhere = thread::spawn(|| story(Explorer::new().isolate(), async || {}));
    assert_has(
        &elsewhere.join().unwrap(),
        &["search on the test's own thread"],
    );
}

#[test]
fn a_search_panics_in_the_tests_own_process() {
    let none = panic_message(|| Explorer::new().isolate().runs(0).run(|| async {}));
    assert_has(&none, &["zero runs would test nothing"]);
}

#[test]
fn a_thread_that_is_named_after_no_test_is_explained() {
    let search = || story(Explorer::new().isolate(), async || {});
    let story = thread::Builder::new()
        .name("worker".into())
        .spawn(search)
        .unwrap()
        .join();
    assert_has(&story.unwrap(), &["ended before it came to the search"]);
}
