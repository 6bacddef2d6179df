//! Waiting for readiness, and making the operation oneself.

use std::future::poll_fn;
use std::io::{ErrorKind, IoSlice, IoSliceMut, Read, Write};

use futures::FutureExt;
use microtick::io::{Async, Interest, Ready};
use microtick::time::{set_timeout, timeout};
use microtick_tests::ms;
use static_assertions::assert_impl_all;

use crate::support::{Because, connected, peered, run, run_real, with_peer};

assert_impl_all!(Interest: Copy, Send, Sync, Unpin);
assert_impl_all!(Ready: Copy, Send, Sync, Unpin);

const BOTH: Interest = Interest::READABLE.add(Interest::WRITABLE);

#[test]
fn interests_join_and_part() {
    assert_eq!(BOTH.remove(Interest::READABLE), Some(Interest::WRITABLE));
    assert_eq!(BOTH.remove(Interest::WRITABLE | Interest::READABLE), None);
    assert_eq!(format!("{BOTH:?}"), "READABLE | WRITABLE");
}

#[test]
fn ready_says_which_of_the_directions_asked_for_are() {
    run(async || {
        let (ours, mut peer) = peered().await;
        assert_eq!(ours.ready(BOTH).await.unwrap(), Ready::WRITABLE);
        assert!(
            timeout(ms(5), ours.ready(Interest::READABLE))
                .await
                .is_err()
        );
        peer.write_all(&[1]).unwrap();
        assert_eq!(
            ours.ready(Interest::READABLE).await.unwrap(),
            Ready::READABLE
        );
        assert_eq!(
            ours.ready(BOTH).await.unwrap(),
            Ready::READABLE | Ready::WRITABLE
        );
        assert_eq!(
            ours.ready(Interest::WRITABLE).await.unwrap(),
            Ready::WRITABLE
        );
    });
}

#[cfg(target_os = "linux")]
#[test]
fn ready_tells_of_a_shutdown_and_of_a_reset() {
    run(async || {
        let (ours, peer) = connected().await;
        peer.shutdown(std::net::Shutdown::Write).unwrap();
        let ready = ours.ready(Interest::READABLE).await.unwrap();
        assert_eq!(ready, Ready::READABLE | Ready::READ_CLOSED);

        let (ours, peer) = connected().await;
        peer.set_zero_linger().unwrap();
        drop(peer);
        ours.readable().await.unwrap();
        let ready = ours.ready(BOTH).await.unwrap();
        assert!(ready.is_read_closed() && ready.is_write_closed() && ready.is_error());
    });
}

#[test]
fn polled_readiness_lasts_until_an_operation_would_block() {
    run(async || {
        let (ours, peer) = connected().await;
        let readable = || poll_fn(|cx| ours.poll_read_ready(cx));
        assert!(readable().now_or_never().is_none());
        poll_fn(|cx| peer.poll_write_ready(cx)).await.unwrap();
        let halves = [IoSlice::new(b"a"), IoSlice::new(b"bc")];
        assert_eq!(peer.try_write_vectored(&halves).unwrap(), 3);
        readable().await.unwrap();
        let (mut first, mut second) = ([0], [0; 2]);
        let mut bufs = [IoSliceMut::new(&mut first), IoSliceMut::new(&mut second)];
        assert_eq!(ours.try_read_vectored(&mut bufs).unwrap(), 3);
        assert_eq!((&first, &second), (b"a", b"bc"));
        readable().now_or_never().unwrap().unwrap();
        let blocked = ours.try_io(Interest::READABLE, || {
            Err::<(), _>(ErrorKind::WouldBlock.into())
        });
        assert_eq!(blocked.unwrap_err().kind(), ErrorKind::WouldBlock);
        assert!(timeout(ms(5), readable()).await.is_err());
    });
}

#[test]
fn a_loop_on_polled_readiness_lets_a_timeout_fire() {
    run_real(Because::BusyClock, async || {
        let (ours, _) = with_peer();
        for does_read in [false, true] {
            let busy = async {
                loop {
                    poll_fn(|cx| ours.poll_read_ready(cx)).await.unwrap();
                    _ = does_read.then(|| ours.try_read(&mut [0]));
                }
            };
            assert!(timeout(ms(5), busy).await.is_err());
        }
    });
}

#[test]
fn async_io_waits_for_a_call_of_one_s_own() {
    run_real(Because::Descriptor, async || {
        for interest in [Interest::READABLE, BOTH] {
            let (ours, mut peer) = with_peer();
            let mut raw = ours.try_clone().unwrap().into_std().unwrap();
            set_timeout(ms(1), move || peer.write_all(b"ab").unwrap());
            assert_eq!(
                ours.async_io(interest, || raw.read(&mut [0; 8]))
                    .await
                    .unwrap(),
                2
            );
        }
    });
}

#[test]
fn an_async_is_ready_once_for_each_macrotask() {
    run_real(Because::Descriptor, async || {
        let (ours, mut peer) = with_peer();
        let ours = Async::new_nonblocking(ours.into_std().unwrap()).unwrap();
        let readable = || poll_fn(|cx| ours.poll_readable(cx));
        poll_fn(|cx| ours.poll_writable(cx)).await.unwrap();
        assert!(timeout(ms(5), readable()).await.is_err());
        peer.write_all(b"ab").unwrap();
        for _ in 0..2 {
            readable().await.unwrap();
            assert_eq!(ours.get_ref().read(&mut [0]).unwrap(), 1);
        }
        assert!(timeout(ms(5), readable()).await.is_err());
    });
}

#[test]
fn a_closure_may_give_would_block_with_data_left() {
    run_real(Because::Descriptor, async || {
        let (ours, mut peer) = with_peer();
        let ours = Async::new(ours.into_std().unwrap()).unwrap();
        peer.write_all(b"........!").unwrap();
        let skip_dots = ours.read_with(|mut stream| {
            let mut byte = [0];
            stream.read_exact(&mut byte)?;
            (byte == *b"!")
                .then_some(())
                .ok_or(ErrorKind::WouldBlock.into())
        });
        skip_dots.await.unwrap();
    });
}

#[cfg(target_os = "linux")]
#[test]
fn awaiting_writable_before_each_send_fills_the_socket_and_then_sleeps() {
    use microtick::net::UnixDatagram;

    run(async || {
        let (twin, _peer) = UnixDatagram::pair().unwrap();
        let room = std::iter::from_fn(|| twin.try_send(&[0]).ok()).count();
        for is_polled in [false, true] {
            let (ours, _peer) = UnixDatagram::pair().unwrap();
            let writable = async || {
                if is_polled {
                    poll_fn(|cx| ours.poll_send_ready(cx)).await.unwrap();
                } else {
                    ours.writable().await.unwrap();
                }
            };
            for _ in 0..room {
                writable().await;
                ours.try_send(&[0]).unwrap();
            }
            assert_eq!(
                ours.try_send(&[0]).unwrap_err().kind(),
                ErrorKind::WouldBlock
            );
            assert!(timeout(ms(5), writable()).await.is_err());
        }
    });
}

/// Urgent data makes the poller call a socket readable, for as long as a peek does not pass it.
#[cfg(all(target_os = "linux", not(polling_test_poll_backend)))]
mod falsely_ready {
    use std::sync::mpsc;

    use microtick::net::TcpStream;
    use microtick::{EventLoop, host, spawn};
    use microtick_tests::watchdog;

    use super::*;

    fn with_urgent_byte() -> (TcpStream, std::net::TcpStream) {
        let (ours, peer) = with_peer();
        rustix::net::send(&peer, b"!", rustix::net::SendFlags::OOB).unwrap();
        (ours, peer)
    }

    #[test]
    fn a_socket_still_hears_of_data_and_of_room() {
        run_real(Because::Descriptor, async || {
            let (ours, mut peer) = with_urgent_byte();
            let mut buf = [0; 8];
            let others = async {
                for _ in 0..10 {
                    ours.writable().await.unwrap();
                }
                microtick::time::sleep(ms(5)).await;
                peer.write_all(b"ab").unwrap();
            };
            assert_eq!(futures::join!(ours.peek(&mut buf), others).0.unwrap(), 2);
            for _ in 0..3 {
                ours.readable().await.unwrap();
            }
        });
    }

    #[test]
    fn a_hosted_loop_gets_the_edge_that_its_helper_took() {
        watchdog(|| {
            let (wake, woken) = mpsc::channel();
            let builder = EventLoop::builder().host(move || _ = wake.send(()));
            let _event_loop = builder.build().unwrap();
            let (ours, mut peer) = with_urgent_byte();
            let peeker = spawn(async move { ours.peek(&mut [0; 8]).await });
            while woken.recv_timeout(ms(50)).is_ok() {
                host::pump(ms(10));
            }
            peer.write_all(b"ab").unwrap();
            while !peeker.is_finished() {
                woken.recv().unwrap();
                host::pump(ms(10));
            }
        });
    }
}
