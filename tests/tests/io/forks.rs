//! The child of a `fork` has a copy of its parent's loop, and nothing that it does reaches the original.

use std::io::{Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

use futures::{AsyncWriteExt, FutureExt};
use microtick::time::{sleep, timeout};
use microtick::{EventLoop, spawn, spawn_blocking};
use microtick_tests::{in_child_process, ms};
use rustix::process::{Pid, WaitOptions, waitpid};

use crate::support::{read_byte, with_peer};

/// Runs `child` on a copy of `value` in a fork, and returns the original once that has ended well.
#[allow(unsafe_code)]
fn in_fork<T>(value: T, child: impl FnOnce(T)) -> T {
    // SAFETY: the test is alone in its process, whose other threads wait for it and hold no lock.
    let id = unsafe { libc::fork() };
    if id == 0 {
        // SAFETY: this takes no pointer. It ends a child that hangs.
        unsafe { libc::alarm(60) };
        let has_failed = catch_unwind(AssertUnwindSafe(|| child(value))).is_err();
        // SAFETY: this only ends the process, without the exit handlers that are the parent's.
        unsafe { libc::_exit(has_failed.into()) };
    }
    assert!(id > 0);
    let (_, status) = waitpid(Pid::from_raw(id), WaitOptions::empty())
        .unwrap()
        .unwrap();
    assert_eq!(status.exit_status(), Some(0));
    value
}

#[test]
fn a_socket_still_wakes_after_a_child_has_dropped_it_or_the_loop() {
    in_child_process(|| {
        let (event_loop, (ours, mut peer)) = (EventLoop::new().unwrap(), with_peer());
        assert!(ours.readable().now_or_never().is_none());
        let ours = in_fork(ours, drop);
        let event_loop = in_fork(event_loop, drop);
        peer.write_all(&[1]).unwrap();
        let ready = event_loop.block_on(async { timeout(ms(10_000), ours.readable()).await });
        ready.unwrap().unwrap();
    });
}

#[test]
fn a_stream_stays_open_after_a_child_has_dropped_its_write_half() {
    in_child_process(|| {
        let (event_loop, (ours, mut peer)) = (EventLoop::new().unwrap(), with_peer());
        let (_reader, mut writer) = in_fork(ours.into_split(), drop);
        let written = event_loop.block_on(async move { writer.write_all(&[1]).await });
        written.unwrap();
        let mut received = Vec::new();
        peer.read_to_end(&mut received).unwrap();
        assert_eq!(received, [1]);
    });
}

#[cfg(not(polling_test_poll_backend))]
#[test]
fn a_host_s_descriptor_tells_of_a_timer_after_a_child_has_dropped_the_loop() {
    use rustix::event::{PollFd, PollFlags, poll};

    in_child_process(|| {
        let event_loop = EventLoop::new().unwrap();
        let descriptor = microtick::host::descriptor().unwrap();
        microtick::time::set_timeout(ms(300), || {});
        microtick::host::pump(ms(1));
        let _event_loop = in_fork(event_loop, drop);
        let mut asked = [PollFd::new(&descriptor, PollFlags::IN)];
        assert_eq!(
            poll(&mut asked, Some(&ms(10_000).try_into().unwrap())),
            Ok(1)
        );
    });
}

#[test]
fn a_child_that_runs_its_copy_of_the_loop_has_timers_sockets_and_wakes_of_its_own() {
    in_child_process(|| {
        let (event_loop, (ours, peer)) = (EventLoop::new().unwrap(), with_peer());
        let reader = spawn(read_byte(ours));
        event_loop.block_on(sleep(ms(1)));
        let (event_loop, mut peer, reader) = in_fork((event_loop, peer, reader), |copies| {
            let (event_loop, mut peer, reader) = copies;
            event_loop.block_on(async {
                sleep(ms(1)).await;
                spawn_blocking(|| std::thread::sleep(ms(20))).await.unwrap();
                peer.write_all(&[1]).unwrap();
                assert_eq!(reader.await.unwrap(), 1);
            });
        });
        peer.write_all(&[2]).unwrap();
        let read = event_loop.block_on(async { timeout(ms(10_000), reader).await });
        assert_eq!(read.unwrap().unwrap(), 2);
    });
}
