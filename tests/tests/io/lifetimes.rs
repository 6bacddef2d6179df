//! Sockets that outlive their task, their loop or their thread.

use std::cell::{OnceCell, RefCell};
use std::io::{Read, Write};
use std::pin::pin;
use std::rc::Rc;
use std::thread;

use futures::FutureExt;
use microtick::net::{TcpListener, TcpStream, UdpSocket, lookup_host};
use microtick::time::set_timeout;
use microtick::{EventLoop, JoinHandle, block_on, spawn, yield_now};
use microtick_tests::{ms, watchdog};

use crate::support::{
    ANY_PORT, Because, assert_loop_is_whole, peered, read_byte, run, run_real, with_peer,
};

#[test]
fn aborting_a_task_closes_its_socket_though_the_handle_is_kept() {
    run(async || {
        for was_polled in [false, true] {
            let (ours, mut peer) = peered().await;
            let task = spawn(read_byte(ours));
            if was_polled {
                yield_now().await;
            }
            task.abort();
            yield_now().await;
            assert_eq!(peer.read(&mut [0]).unwrap(), 0);
            assert!(task.await.unwrap_err().is_cancelled());
        }
    });
}

#[test]
fn a_task_that_aborts_itself_closes_its_socket() {
    run(async || {
        let ((ours, mut peer), handle) =
            (peered().await, Rc::new(OnceCell::<JoinHandle<u8>>::new()));
        let own = handle.clone();
        handle.get_or_init(|| {
            spawn(async move {
                own.get().unwrap().abort();
                read_byte(ours).await
            })
        });
        yield_now().await;
        assert_eq!(peer.read(&mut [0]).unwrap(), 0);
    });
}

#[test]
fn dropping_the_loop_closes_its_tasks_sockets() {
    watchdog(|| {
        let mut peer = block_on(async {
            let (ours, peer) = with_peer();
            spawn(read_byte(ours));
            yield_now().await;
            peer
        });
        assert_eq!(peer.read(&mut [0]).unwrap(), 0);
    });
}

#[test]
fn a_socket_and_its_waits_carry_on_in_the_next_loop() {
    watchdog(|| {
        let (ours, mut peer) = block_on(async { with_peer() });
        let (mut readable, mut read) = (pin!(ours.readable()), pin!(read_byte(&ours)));
        block_on(async {
            assert!(futures::poll!(&mut readable).is_pending());
            assert!(futures::poll!(&mut read).is_pending());
        });
        block_on(async {
            // It takes the place that `ours` had in the last loop.
            let _other = with_peer();
            set_timeout(ms(1), move || peer.write_all(&[5]).unwrap());
            readable.await.unwrap();
            assert_eq!(read.await, 5);
        });
    });
}

#[test]
fn a_socket_moves_to_another_thread_as_one_of_stds() {
    run_real(Because::Descriptor, async || {
        let (ours, mut peer) = with_peer();
        assert!(read_byte(&ours).now_or_never().is_none());
        let ours = ours.into_std().unwrap();
        let reader = thread::spawn(|| {
            block_on(async { read_byte(TcpStream::from_std(ours).unwrap()).await })
        });
        peer.write_all(&[6]).unwrap();
        assert_loop_is_whole().await;
        assert_eq!(reader.join().unwrap(), 6);
    });
}

#[test]
fn a_thread_ends_cleanly_with_a_loop_and_a_socket_in_its_locals() {
    thread_local! {
        static LOOP: RefCell<Option<EventLoop>> = const { RefCell::new(None) };
        static SOCKET: RefCell<Option<TcpStream>> = const { RefCell::new(None) };
    }

    for socket_first in [false, true] {
        let mut peer = watchdog(move || {
            if socket_first {
                // Locals are destroyed in an order that follows their first use.
                SOCKET.set(None);
            }
            LOOP.set(Some(EventLoop::new().unwrap()));
            let (ours, peer) = with_peer();
            block_on(async { assert!(futures::poll!(pin!(read_byte(&ours))).is_pending()) });
            SOCKET.set(Some(ours));
            peer
        });
        assert_eq!(peer.read(&mut [0]).unwrap(), 0);
    }
}

#[test]
fn with_no_loop_io_is_an_error_that_says_what_to_do() {
    watchdog(|| {
        let (orphan, peer) = block_on(async { with_peer() });
        let address = peer.local_addr().unwrap();
        for error in [
            TcpStream::from_std(peer).err(),
            TcpListener::bind(ANY_PORT).now_or_never().unwrap().err(),
            UdpSocket::bind(ANY_PORT).now_or_never().unwrap().err(),
            TcpStream::connect(address).now_or_never().unwrap().err(),
            lookup_host("localhost:1").now_or_never().unwrap().err(),
            orphan.readable().now_or_never().unwrap().err(),
        ] {
            let message = error.unwrap().to_string();
            assert!(message.contains("microtick::block_on"), "{message}");
        }
        block_on(assert_loop_is_whole());
    });
}
