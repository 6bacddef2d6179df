//! Blocking jobs end at a chosen moment, whatever their threads do.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};
use std::{env, thread};

use microtick::time::{Instant, sleep, timeout};
use microtick::{channel, fs, sim, spawn, spawn_blocking};
use microtick_tests::{ms, watchdog};

use crate::support::{assert_has, outcomes, plain, simulator, story};

#[test]
fn a_slow_job_takes_no_time_in_the_plain_run() {
    plain(async || {
        let start = Instant::now();
        let job = spawn_blocking(|| thread::sleep(ms(20)));
        timeout(ms(1), job).await.unwrap().unwrap();
        assert_eq!(start.elapsed(), ms(0));
    });
}

#[test]
fn a_timeout_round_a_job_goes_both_ways() {
    let test = async || timeout(ms(10), spawn_blocking(|| ())).await.is_ok();
    assert_eq!(outcomes(simulator().exhaustive(1), test), [false, true]);
    let story = story(simulator(), async || assert!(test().await));
    assert_has(&story, &["the blocking job from", file!(), "took 10ms"]);
}

#[test]
fn jobs_do_their_work_in_the_chosen_order() {
    let test = async || {
        let log = Arc::new(Mutex::new(String::new()));
        let jobs = [('a', 3), ('b', 0)].map(|(name, real)| {
            let log = log.clone();
            spawn_blocking(move || {
                thread::sleep(ms(real));
                log.lock().unwrap().push(name);
            })
        });
        futures::future::try_join_all(jobs).await.unwrap();
        log.lock().unwrap().clone()
    };
    assert_eq!(outcomes(simulator().exhaustive(0), test), ["ab"]);
    assert_eq!(outcomes(simulator().exhaustive(1), test), ["ab", "ba"]);
}

#[test]
fn a_very_slow_job_still_ends_before_the_next() {
    plain(async || {
        let slow = spawn_blocking(|| thread::sleep(ms(700)));
        spawn_blocking(|| ()).await.unwrap();
        assert!(slow.is_finished());
    });
}

#[test]
fn a_job_that_was_given_up_on_still_does_its_work_within_its_run() {
    let (started, done) = (AtomicU32::new(0), Arc::new(AtomicU32::new(0)));
    simulator().exhaustive(1).run(|| async {
        assert_eq!(started.fetch_add(1, Relaxed), done.load(Relaxed));
        let done = done.clone();
        let job = spawn_blocking(move || done.fetch_add(1, Relaxed));
        _ = timeout(ms(10), job.abort_on_drop()).await;
    });
    assert!(done.load(Relaxed) > 2);
}

#[test]
fn a_crash_loses_a_job_that_has_not_ended() {
    let found = outcomes(simulator().exhaustive(1), async || {
        let disk = Arc::new(AtomicU32::new(0));
        let shared = disk.clone();
        let store = sim::machine("store", move || {
            let disk = shared.clone();
            async { _ = spawn_blocking(move || disk.store(1, Relaxed)) }
        });
        sleep(ms(10)).await;
        store.crash();
        sleep(ms(10_000)).await;
        disk.load(Relaxed)
    });
    assert_eq!(found, [0, 1]);
}

#[test]
fn operations_on_files_can_be_late_and_keep_their_order() {
    let path = env::temp_dir().join(format!("microtick-sim-{}", std::process::id()));
    let found = outcomes(simulator().exhaustive(1), async || {
        fs::write(&path, "old").await.unwrap();
        let write = spawn(fs::write(path.clone(), "new"));
        sleep(ms(10)).await;
        let text = std::fs::read_to_string(&path).unwrap();
        assert_eq!(fs::read_to_string(&path).await.unwrap(), "new");
        write.await.unwrap().unwrap();
        text
    });
    std::fs::remove_file(path).unwrap();
    assert_eq!(found, ["new", "old"]);
}

#[test]
fn a_late_write_that_was_cancelled_is_still_ahead_of_what_follows() {
    use futures::{AsyncWriteExt, FutureExt};

    let path = env::temp_dir().join(format!("microtick-sim-file-{}", std::process::id()));
    let found = outcomes(simulator().exhaustive(2), async || {
        let mut file = fs::File::create(&path).await.unwrap();
        assert!(file.write(b"whole").now_or_never().is_none());
        drop(file);
        microtick::io::stdout().flush().await.unwrap();
        fs::read_to_string(&path).await.unwrap()
    });
    std::fs::remove_file(path).unwrap();
    assert_eq!(found, ["whole"]);
}

#[test]
fn a_job_may_wait_for_a_task() {
    watchdog(|| {
        plain(async || {
            let ((ask, question), (answer, reply)) = (channel::oneshot(), mpsc::channel());
            let job = spawn_blocking(move || (ask.send(3), reply.recv()).1);
            answer.send(question.await.unwrap() * 2).unwrap();
            assert_eq!(job.await.unwrap(), Ok(6));
        });
    });
}

#[test]
fn a_job_that_waits_for_the_clock_is_named() {
    let story = watchdog(|| {
        story(simulator().patience(ms(50)), async || {
            let (sender, receiver) = mpsc::channel::<()>();
            spawn_blocking(move || receiver.recv());
            sleep(ms(10)).await;
            drop(sender);
        })
    });
    assert_has(&story, &["stuck: the blocking job from", file!()]);
}
