//! Rule 8: waiters on one direction take turns, and cost in proportion to their number.

use std::cell::Cell;
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::rc::Rc;

use futures::future::try_join_all;
use futures::stream::FuturesUnordered;
use futures::{AsyncReadExt, AsyncWriteExt, FutureExt, StreamExt};
use microtick::net::UdpSocket;
use microtick::time::sleep;
use microtick::{Priority, set_immediate, spawn, with_priority, yield_now};
use microtick_tests::{Log, ms};

use crate::pairs::{Datagram, datagrams, streams};
use crate::support::{ANY_PORT, Because, counting, let_it_arrive, read_byte, run, run_real};

/// Each way to wait for one byte.
#[derive(Clone, Copy, Debug)]
enum Way {
    Future,
    Poll,
    Readable,
    PollReady,
}

const WAYS: [Way; 4] = [Way::Future, Way::Poll, Way::Readable, Way::PollReady];

async fn receive(socket: &Datagram, way: Way) {
    loop {
        let mut buf = [0];
        let result = match way {
            Way::Future => socket.recv(&mut buf).await,
            Way::Poll => poll_fn(|cx| socket.poll_recv(cx, &mut buf)).await,
            Way::Readable => (socket.readable().await).and_then(|()| socket.try_recv(&mut buf)),
            Way::PollReady => (poll_fn(|cx| socket.poll_recv_ready(cx)).await)
                .and_then(|()| socket.try_recv(&mut buf)),
        };
        match result {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            result => return assert_eq!(result.unwrap(), 1),
        }
    }
}

async fn pair() -> (Rc<Datagram>, Datagram) {
    let (ours, peer) = datagrams().await;
    (Rc::new(ours), peer)
}

/// A UDP socket that can always send, because what overflows its own queue is dropped.
async fn always_writable() -> Rc<UdpSocket> {
    let socket = UdpSocket::bind(ANY_PORT).await.unwrap();
    socket.connect(socket.local_addr().unwrap()).await.unwrap();
    Rc::new(socket)
}

#[test]
fn senders_that_never_block_each_get_a_budget_in_turn() {
    for is_polled in [false, true] {
        run(async move || {
            let (socket, log) = (always_writable().await, Log::new());
            while socket.send(&[0]).now_or_never().is_some() {}
            let senders = (0..3).map(|name| {
                let (socket, log) = (socket.clone(), log.clone());
                spawn(async move {
                    for _ in 0..32 * 4 {
                        if is_polled {
                            poll_fn(|cx| socket.poll_send(cx, &[0])).await.unwrap();
                        } else {
                            socket.send(&[0]).await.unwrap();
                        }
                        log.push(name);
                    }
                })
            });
            try_join_all(senders).await.unwrap();
            let expected = [[0; 32], [1; 32], [2; 32]].concat().repeat(4);
            assert_eq!(log.take(), expected);
        });
    }
}

#[test]
fn receivers_are_served_in_the_order_they_came_and_then_go_to_the_back() {
    for (way, tasks) in WAYS
        .into_iter()
        .flat_map(|way| [2, 3, 150].map(|n| (way, n)))
    {
        run(async move || {
            let ((ours, peer), log) = (pair().await, Log::new());
            for name in 0..tasks {
                let (ours, log) = (ours.clone(), log.clone());
                spawn(async move {
                    loop {
                        receive(&ours, way).await;
                        log.push(name);
                    }
                });
            }
            yield_now().await;
            let mut order = Vec::new();
            for _ in 0..3 * tasks {
                peer.try_send(&[0]).unwrap();
                let_it_arrive();
                let served = loop {
                    yield_now().await;
                    if let [served] = log.take()[..] {
                        break served;
                    }
                };
                order.push(served);
            }
            assert_eq!(
                order,
                order[..tasks].repeat(3),
                "{way:?} with {tasks} tasks"
            );
            order.truncate(tasks);
            if tasks > 64 && matches!(way, Way::Poll | Way::PollReady) {
                // Sweeps for cancelled callers may have reordered these as they arrived.
                order.sort();
            }
            assert_eq!(order, Vec::from_iter(0..tasks), "{way:?}");
        });
    }
}

#[test]
fn many_tasks_that_send_once_are_polled_twice_each() {
    run(async || {
        let (socket, polls) = (always_writable().await, Rc::new(Cell::new(0)));
        let senders = (0..10_000).map(|_| {
            let socket = socket.clone();
            spawn(counting(polls.clone(), async move {
                socket.send(&[0]).await.unwrap()
            }))
        });
        try_join_all(senders).await.unwrap();
        assert!(polls.get() <= 2 * 10_000, "{polls:?}");
    });
}

#[test]
fn receivers_that_are_fed_slowly_are_polled_in_proportion_to_their_number() {
    for way in WAYS {
        run(async move || {
            let ((ours, peer), polls) = (pair().await, Rc::new(Cell::new(0)));
            let mut receivers = FuturesUnordered::from_iter((0..500).map(|_| {
                let ours = ours.clone();
                spawn(counting(
                    polls.clone(),
                    async move { receive(&ours, way).await },
                ))
            }));
            while !receivers.is_empty() {
                peer.try_send(&[0]).unwrap();
                receivers.next().await.unwrap().unwrap();
            }
            // A macrotask wakes 32, and sweeps add a few polls.
            assert!(polls.get() < 500 * 40, "{way:?}: {polls:?}");
        });
    }
}

#[test]
fn any_number_of_callers_whose_wakes_are_macrotasks_settle() {
    for count in [5000, 40_000] {
        run(async move || {
            let ((ours, mut peer), polls) = (streams().await, Rc::new(Cell::new(0)));
            let ours = Rc::new(ours);
            let readers = Vec::from_iter((0..count).map(|_| {
                let ours = ours.clone();
                let read = counting(polls.clone(), async move { read_byte(&*ours).await });
                spawn(with_priority(Priority::UserVisible, read))
            }));
            microtick::yield_at(Priority::Background).await;
            assert!(polls.get() < count * 10, "{polls:?}");
            let bytes = vec![7; count as usize];
            peer.write_all(&bytes).await.unwrap();
            assert_eq!(try_join_all(readers).await.unwrap(), bytes);
        });
    }
}

#[test]
fn callers_that_make_a_new_waker_for_each_poll_settle() {
    struct Wrapper(std::task::Waker);
    impl std::task::Wake for Wrapper {
        fn wake(self: std::sync::Arc<Self>) {
            self.0.wake_by_ref();
        }
    }
    for (count, is_deferred) in [(65, false), (1000, false), (1000, true)] {
        let polls = microtick_tests::watchdog(move || {
            microtick_tests::virtual_loop().block_on(async {
                let socket = Rc::new(UdpSocket::bind("127.0.0.1:0").await.unwrap());
                for _ in 0..count {
                    let socket = socket.clone();
                    let receive = std::future::poll_fn(move |cx| {
                        let waker = std::sync::Arc::new(Wrapper(cx.waker().clone())).into();
                        socket.poll_recv_from(&mut std::task::Context::from_waker(&waker), &mut [0])
                    });
                    if is_deferred {
                        microtick::spawn(microtick::with_priority(
                            microtick::Priority::Background,
                            receive,
                        ));
                    } else {
                        microtick::spawn(receive);
                    }
                }
                // The clock jumps only once the loop has nothing to run.
                microtick::time::sleep(microtick_tests::ms(1)).await;
                microtick::inspect::counters().polls
            })
        });
        assert!(polls < 10 * count, "{count} callers took {polls} polls");
    }
}

#[test]
fn callers_that_come_after_many_cancelled_ones_settle_in_a_few_polls_each() {
    run(async || {
        let ((ours, _peer), polls) = (pair().await, Rc::new(Cell::new(0)));
        let receiver = || {
            let ours = ours.clone();
            async move { receive(&ours, Way::Poll).await }
        };
        for _ in 0..20_000 {
            let _cancelled = spawn(receiver()).abort_on_drop();
            yield_now().await;
        }
        (0..300).for_each(|_| _ = spawn(counting(polls.clone(), receiver())));
        yield_now().await;
        assert!(polls.get() < 300 * 10, "{polls:?}");
    });
}

#[test]
fn a_caller_that_returns_only_after_several_sweeps_is_served_among_futures() {
    run(async || {
        let (ours, peer) = pair().await;
        let receiver = |way, times| {
            let ours = ours.clone();
            async move {
                for _ in 0..times {
                    receive(&ours, way).await;
                }
            }
        };
        (0..40).for_each(|_| _ = spawn(receiver(Way::Future, 1000)));
        let slow = spawn(receiver(Way::Poll, 1));
        for _ in 0..1000 {
            // A caller that the first of these sweeps is polled again only after the last.
            for _ in 0..200 {
                let mut receive = Box::pin(receiver(Way::Poll, 1));
                spawn(async move { _ = futures::poll!(&mut receive) });
            }
            yield_now().await;
            peer.try_send(&[0]).unwrap();
            sleep(ms(1)).await;
            if slow.is_finished() {
                return;
            }
        }
        panic!("the slow caller was never served");
    });
}

#[test]
fn sweeps_for_cancelled_callers_poll_the_live_ones_a_constant_number_of_times_for_each_arrival() {
    for live in [60, 64, 120, 1000] {
        run(async move || {
            let ((ours, _peer), polls) = (pair().await, Rc::new(Cell::new(0)));
            let receiver = || {
                let ours = ours.clone();
                async move { receive(&ours, Way::Poll).await }
            };
            (0..live).for_each(|_| _ = spawn(counting(polls.clone(), receiver())));
            for _ in 0..10_000 {
                let _cancelled = spawn(receiver()).abort_on_drop();
                yield_now().await;
            }
            assert!(polls.get() < 3 * (live + 10_000), "{live}: {polls:?}");
        });
    }
}

#[test]
fn a_polling_caller_is_served_among_futures_however_many_sweeps_pass() {
    run(async || {
        let (ours, peer) = pair().await;
        let receiver = |way, times| {
            let ours = ours.clone();
            spawn(async move {
                for _ in 0..times {
                    receive(&ours, way).await;
                }
            })
        };
        (0..40).for_each(|_| _ = receiver(Way::Future, 1000));
        let callers = [(); 3].map(|()| receiver(Way::Poll, 1));
        for _ in 0..200 {
            let cancelled = [(); 70].map(|()| receiver(Way::Poll, 1).abort_on_drop());
            yield_now().await;
            drop(cancelled);
            peer.try_send(&[0]).unwrap();
            sleep(ms(1)).await;
        }
        assert!(callers.iter().all(|caller| caller.is_finished()));
    });
}

#[test]
fn whoever_is_cancelled_and_whenever_the_rest_are_served() {
    run(async || {
        let mut rng = fastrand::Rng::with_seed(13);
        for _ in 0..30 {
            let ((ours, peer), mut receivers) = (pair().await, Vec::new());
            for _ in 0..300 {
                match rng.u8(..10) {
                    0 => yield_now().await,
                    1 => _ = peer.try_send(&[0]),
                    2..=4 if !receivers.is_empty() => {
                        drop(receivers.swap_remove(rng.usize(..receivers.len())));
                    }
                    _ => {
                        let (ours, way) = (ours.clone(), rng.choice(WAYS).unwrap());
                        receivers
                            .push(spawn(async move { receive(&ours, way).await }).abort_on_drop());
                    }
                }
            }
            let count = receivers.len();
            for _ in 0..count {
                peer.send(&[0]).await.unwrap();
            }
            try_join_all(receivers).await.unwrap();
        }
    });
}

#[test]
fn cancelling_a_woken_batch_strands_nobody_behind_it() {
    run(async || {
        let ((ours, peer), others) = (pair().await, Log::<microtick::JoinHandle<()>>::new());
        let (first, victims) = (ours.clone(), others.clone());
        spawn(async move {
            first.readable().await.unwrap();
            victims.take().iter().for_each(|task| task.abort());
        });
        let receiver = || {
            let ours = ours.clone();
            spawn(async move { receive(&ours, Way::Poll).await })
        };
        (0..200).for_each(|_| others.push(receiver()));
        let last = receiver();
        yield_now().await;
        peer.try_send(&[0]).unwrap();
        last.await.unwrap();
    });
}

#[test]
fn one_task_s_success_leaves_its_other_operation_waiting() {
    run(async || {
        let (ours, peer) = streams().await;
        let both = spawn(async move { futures::join!(read_byte(&ours), read_byte(&ours)) });
        for byte in [1, 2] {
            sleep(ms(1)).await;
            peer.try_write(&[byte]).unwrap();
        }
        assert_eq!(both.await.unwrap(), (1, 2));
    });
}

#[test]
fn data_does_not_ride_on_an_older_macrotask_of_the_other_direction() {
    run_real(Because::NoLatency, async || {
        let ((ours, peer), log) = (streams().await, Log::new());
        let (ours, served) = (Rc::new(ours), log.pusher("read"));
        let stream = ours.clone();
        let reader = spawn(async move { (&*stream).read(&mut [0]).await.map(|_| served()) });
        yield_now().await;
        // The loop looks several times before it comes to the writer's macrotask.
        (0..300).for_each(|_| _ = set_immediate(|| {}));
        while (&*ours).write(&[0]).now_or_never().is_some() {}
        set_immediate(log.pusher("older"));
        peer.try_write(&[1]).unwrap();
        reader.await.unwrap().unwrap();
        assert_eq!(log.take(), ["older", "read"]);
    });
}

#[test]
fn shutting_down_ends_the_wait_of_a_blocked_writer() {
    run(async || {
        let (ours, _peer) = streams().await;
        while ours.try_write(&[0; 4096]).is_ok() {}
        let mut writer = &ours;
        let shut_down = async { ours.shutdown(std::net::Shutdown::Write) };
        let (written, _): (io::Result<_>, _) = futures::join!(writer.write(&[0; 4096]), shut_down);
        let error = written.unwrap_err();
        // `WSAESHUTDOWN`, to which std gives no kind.
        let is_windows_own = cfg!(windows) && error.raw_os_error() == Some(10058);
        assert!(is_windows_own || error.kind() == ErrorKind::BrokenPipe);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn senders_to_a_full_receiver_sleep_and_hold_up_no_other_receiver() {
    use microtick::inspect::counters;
    use microtick::net::UnixDatagram;

    run(async || {
        let [full, free] = [(); 2].map(|()| crate::unix::abstract_name());
        let receiver = UnixDatagram::bind(&full).await.unwrap();
        let _other_receiver = UnixDatagram::bind(&free).await.unwrap();
        // Others fill it, so that nothing in the sender's own buffer is ever freed.
        let mut filled = 0;
        while UnixDatagram::unbound()
            .unwrap()
            .try_send_to(&[0], &full)
            .is_ok()
        {
            filled += 1;
        }
        let sender = Rc::new(UnixDatagram::unbound().unwrap());
        let senders = Vec::from_iter((1..=40).map(|byte| {
            let (sender, full) = (sender.clone(), full.clone());
            spawn(async move { sender.send_to(&[byte], full).await.unwrap() })
        }));
        yield_now().await;
        let before = counters().turns;
        sleep(ms(20)).await;
        assert_eq!(counters().turns - before, 1);
        sender.send_to(&[0], free).now_or_never().unwrap().unwrap();

        for expected in std::iter::repeat_n(0, filled).chain(1..=40) {
            let mut buf = [0];
            receiver.recv(&mut buf).await.unwrap();
            assert_eq!(buf, [expected]);
        }
        try_join_all(senders).await.unwrap();
        assert_eq!(counters().sources, 3);
    });
}
