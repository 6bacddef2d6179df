//! An idle loop sleeps once, for both.

use std::thread;
use std::time::{Duration, Instant};

use microtick::time::{set_timeout, sleep};
use microtick::{Handle, spawn};
use microtick_tests::{ThreadWatch, ms};
use tokio::io::AsyncReadExt;
use tokio::sync::oneshot;

use crate::toolkit::{HOUR, spawn_reader};
use crate::{connected, run};

/// Calls `f` on another thread, once this one has slept for a while without waking.
fn when_idle(f: impl FnOnce() + Send + 'static) {
    let watch = ThreadWatch::current();
    thread::spawn(move || {
        watch.until_asleep_for(150);
        f();
    });
}

#[test]
fn an_idle_loop_has_no_wake_ups_and_anything_ends_its_sleep() {
    run(async || {
        let (_ours, _theirs) = (spawn(sleep(HOUR)), spawn(tokio::time::sleep(HOUR)));
        let ((mut socket, mut theirs), (reader, mut ours)) = (connected(), spawn_reader());
        sleep(ms(1)).await;

        when_idle(move || theirs.send());
        socket.read_u8().await.unwrap();
        when_idle(move || ours.send());
        reader.await.unwrap();

        let ((done, woken), handle) = (oneshot::channel::<()>(), Handle::current());
        when_idle(|| drop(done));
        woken.await.unwrap_err();
        let (done, posted) = oneshot::channel::<()>();
        when_idle(move || handle.post(|| drop(done)).unwrap());
        posted.await.unwrap_err();
        let ((done, spawned), handle) =
            (oneshot::channel::<()>(), tokio::runtime::Handle::current());
        when_idle(move || drop(handle.spawn(async { drop(done) })));
        spawned.await.unwrap_err();
    });
}

#[test]
#[cfg(unix)]
fn a_job_that_holds_the_virtual_clock_causes_no_wake_ups() {
    crate::run_paused(async || {
        let (watch, _theirs) = (ThreadWatch::current(), spawn(tokio::time::sleep(HOUR)));
        let job = microtick::spawn_blocking(move || watch.until_asleep_for(150));
        job.await.unwrap();
    });
}

/// Rounded as tokio's are, every one of these would take over a millisecond. Load can only delay
/// them, so this goes on until it has seen one that was not.
#[test]
#[cfg(any(target_os = "linux", windows))]
fn our_timers_are_not_rounded_to_tokios_millisecond() {
    run(async || {
        let delay = Duration::from_micros(100);
        let mut in_a_row = 0;
        while in_a_row < 5 {
            let start = Instant::now();
            sleep(delay).await;
            let elapsed = start.elapsed();
            assert!(elapsed >= delay);
            in_a_row = if elapsed < 9 * delay { in_a_row + 1 } else { 0 };
        }
    });
}

#[test]
fn a_timer_fires_after_an_earlier_one_was_cancelled_and_before_a_later_one() {
    run(async || {
        let later = spawn(sleep(HOUR));
        let earlier = set_timeout(ms(20), || {});
        tokio::time::sleep(ms(1)).await;
        earlier.cancel();
        sleep(ms(40)).await;
        assert!(!later.is_finished());
    });
}

#[test]
fn a_socket_of_ours_that_stays_ready_is_found_again() {
    run(async || {
        let listener = microtick::net::TcpListener::bind("127.0.0.1:0");
        let listener = listener.await.unwrap();
        let mut peer = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (socket, _) = listener.accept().await.unwrap();
        std::io::Write::write_all(&mut peer, &[1]).unwrap();
        for _ in 0..100 {
            socket.readable().await.unwrap();
        }
    });
}
