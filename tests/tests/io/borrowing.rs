//! `Async` over values that borrow or share their descriptor.

use std::mem::forget;
use std::net::UdpSocket;
#[cfg(unix)]
use std::os::fd::AsFd as AsDescriptor;
#[cfg(windows)]
use std::os::windows::io::AsSocket as AsDescriptor;
use std::rc::Rc;

use futures::FutureExt;
use microtick::io::Async;
use microtick::time::sleep;
use microtick_tests::{in_child_process, ms};

use crate::support::{ANY_PORT, Because, on_real_network, run_real};

fn bound() -> UdpSocket {
    UdpSocket::bind(ANY_PORT).unwrap()
}

fn send_to(receiver: &UdpSocket) {
    let address = receiver.local_addr().unwrap();
    bound().send_to(&[1], address).unwrap();
}

/// An `Async` whose descriptor is in the poller.
fn watched<T: AsDescriptor>(io: T) -> Async<T> {
    let watched = Async::new(io).unwrap();
    assert!(watched.readable().now_or_never().is_none());
    watched
}

#[test]
fn forgetting_one_async_harms_no_socket_that_takes_the_number() {
    let ways: [fn(&UdpSocket); 4] = [
        |socket| forget(watched(socket)),
        |socket| forget(watched(Box::new(socket))),
        |socket| forget(Rc::new(watched(Rc::new(socket)))),
        #[cfg(unix)]
        |socket| forget(watched(socket.as_fd())),
        #[cfg(windows)]
        |socket| forget(watched(socket.as_socket())),
    ];
    // Alone, so that no other test takes the number.
    in_child_process(move || {
        for forget_a_borrow_of in ways {
            on_real_network(async {
                let first = bound();
                // It keeps the first socket's events coming.
                let duplicate = first.try_clone().unwrap();
                forget_a_borrow_of(&first);
                drop(first);

                let successor = watched(bound());
                let send = async {
                    send_to(&duplicate);
                    sleep(ms(5)).await;
                    send_to(successor.get_ref());
                };
                let receive = successor.read_with(|socket| socket.recv(&mut [0]));
                assert_eq!(futures::join!(receive, send).0.unwrap(), 1);
            });
        }
    });
}

#[test]
fn several_asyncs_on_one_descriptor_all_work_and_each_can_go_first() {
    run_real(Because::Descriptor, async || {
        let socket = Rc::new(bound());
        let (gone, borrows) = (watched(&*socket), watched(&*socket));
        let shares = watched(socket.clone());
        drop(gone);
        send_to(&socket);
        futures::try_join!(borrows.readable(), shares.readable()).unwrap();
    });
}

#[cfg(target_os = "linux")]
#[test]
fn only_an_async_that_may_borrow_takes_a_descriptor_and_it_gives_that_back() {
    let open = || std::fs::read_dir("/proc/self/fd").unwrap().count();
    in_child_process(move || {
        on_real_network(async {
            let (_makes_the_poller, socket) = (watched(bound()), bound());
            let before = open();
            let (dropped, unwrapped) = (watched(&socket), watched(&socket));
            assert_eq!(open(), before + 2);
            drop(dropped);
            unwrapped.into_inner();
            let _owns = watched(socket);
            assert_eq!(open(), before);
        });
    });
}
