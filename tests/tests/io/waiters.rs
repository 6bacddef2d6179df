//! Who is woken when a source is ready.

use std::cell::Cell;
use std::io::Write;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Waker};

use futures::stream::FuturesUnordered;
use futures::{AsyncRead, AsyncReadExt, FutureExt, StreamExt};
use microtick::net::{TcpListener, TcpStream};
use microtick::time::{set_timeout, sleep};
use microtick::{spawn, yield_now};
use microtick_tests::ms;

use crate::support::{
    ANY_PORT, Because, Wakes, counting, peered, read_byte, run, run_real, with_peer,
};

#[test]
fn two_tasks_accept_on_one_listener_and_neither_is_polled_while_idle() {
    run(async || {
        let listener = Rc::new(TcpListener::bind(ANY_PORT).await.unwrap());
        let polls = Rc::new(Cell::new(0));
        let (first, second) = (listener.clone(), listener.clone());
        let first = async move { first.accept().await.unwrap().0 };
        let second = async move { second.incoming().next().await.unwrap().unwrap() };
        let first = spawn(counting(polls.clone(), first));
        let second = spawn(counting(polls.clone(), second));
        sleep(ms(30)).await;
        assert_eq!(polls.get(), 2);
        for acceptor in [first, second] {
            let client = TcpStream::connect(listener.local_addr().unwrap())
                .await
                .unwrap();
            let served = acceptor.await.unwrap();
            assert_eq!(served.peer_addr().unwrap(), client.local_addr().unwrap());
        }
    });
}

#[test]
fn many_readers_of_one_stream_settle_and_every_one_is_served() {
    run(async || {
        let (ours, mut peer) = peered().await;
        let (ours, polls) = (Rc::new(ours), Rc::new(Cell::new(0)));
        let readers = Vec::from_iter((0..=255).map(|_| {
            let ours = ours.clone();
            spawn(counting(
                polls.clone(),
                async move { read_byte(&*ours).await },
            ))
        }));
        yield_now().await;
        let settled = polls.get();
        sleep(ms(20)).await;
        assert_eq!(polls.get(), settled);
        let bytes = Vec::from_iter(0..=255);
        peer.write_all(&bytes).unwrap();
        let mut received = futures::future::try_join_all(readers).await.unwrap();
        received.sort();
        assert_eq!(received, bytes);
    });
}

#[test]
fn reads_finish_inside_futures_unordered() {
    run(async || {
        let reads = FuturesUnordered::new();
        for byte in 1..=10 {
            let (ours, mut peer) = peered().await;
            set_timeout(ms(byte.into()), move || peer.write_all(&[byte]).unwrap());
            reads.push(read_byte(ours));
        }
        assert_eq!(reads.collect::<Vec<_>>().await.iter().sum::<u8>(), 55);
    });
}

#[test]
fn the_latest_waker_is_woken() {
    run(async || {
        let (ours, mut peer) = peered().await;
        let (mut peeked, mut read, mut reader) = ([0], [0], &ours);
        let waits = [
            ours.readable().boxed_local(),
            ours.peek(&mut peeked)
                .map(|result| result.map(drop))
                .boxed_local(),
            reader.read_exact(&mut read).boxed_local(),
        ];
        let waits = waits.map(|mut wait| {
            let [_, latest] = [(); 2].map(|()| {
                let wakes = Arc::new(Wakes::default());
                let waker = Waker::from(wakes.clone());
                assert!(
                    wait.poll_unpin(&mut Context::from_waker(&waker))
                        .is_pending()
                );
                wakes
            });
            (wait, latest)
        });
        peer.write_all(&[1]).unwrap();
        ours.readable().await.unwrap();
        for (wait, latest) in waits {
            assert_eq!(latest.count(), 1);
            wait.now_or_never().unwrap().unwrap();
        }
    });
}

#[test]
fn a_cancelled_operation_keeps_no_waker() {
    run(async || {
        let ((ours, _peer), wakes) = (peered().await, Arc::new(Wakes::default()));
        let waker = Waker::from(wakes.clone());
        let mut cx = Context::from_waker(&waker);
        assert!(pin!(ours.peek(&mut [0])).poll(&mut cx).is_pending());
        assert!(pin!(ours.readable()).poll(&mut cx).is_pending());
        drop(waker);
        assert_eq!(Arc::strong_count(&wakes), 1);
    });
}

#[test]
fn cancelled_reads_do_not_pile_up() {
    run(async || {
        let (ours, mut peer) = peered().await;
        let wakers = Vec::from_iter((0..100_000).map(|_| {
            let wakes = Arc::new(Wakes::default());
            let waker = Waker::from(wakes.clone());
            let read = Pin::new(&mut &ours).poll_read(&mut Context::from_waker(&waker), &mut [0]);
            assert!(read.is_pending());
            Arc::downgrade(&wakes)
        }));
        let kept = wakers.iter().filter(|w| w.strong_count() > 0).count();
        assert!(kept < 1000, "{kept} wakers are kept");
        peer.write_all(&[4]).unwrap();
        assert_eq!(read_byte(ours).await, 4);
    });
}

#[test]
fn a_waker_may_use_sockets_when_it_is_woken_or_dropped() {
    struct Meddler(Arc<Wakes>);

    impl Drop for Meddler {
        fn drop(&mut self) {
            assert!(with_peer().0.readable().now_or_never().is_none());
            Waker::from(self.0.clone()).wake();
        }
    }

    impl std::task::Wake for Meddler {
        fn wake(self: Arc<Self>) {
            drop(with_peer());
        }
    }

    run_real(Because::Descriptor, async || {
        let ((mut ours, mut peer), drops) = (with_peer(), Arc::new(Wakes::default()));
        let meddle = |wait: Pin<&mut dyn Future<Output = _>>| {
            let waker = Waker::from(Arc::new(Meddler(drops.clone())));
            assert!(wait.poll(&mut Context::from_waker(&waker)).is_pending());
        };
        // One is cancelled, one woken, and one dropped with its socket.
        meddle(pin!(ours.readable()));
        meddle(pin!(ours.read_exact(&mut [0])));
        peer.write_all(&[1]).unwrap();
        read_byte(&ours).await;
        meddle(pin!(ours.read_exact(&mut [0])));
        drop(ours);
        assert_eq!(drops.count(), 3);
    });
}
