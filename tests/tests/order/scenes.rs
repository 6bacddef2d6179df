//! The scenes of the `tour` example.

use std::cell::Cell;
use std::io::Write;
use std::rc::Rc;
use std::time::Duration;

use futures::AsyncReadExt;
use microtick::net::TcpStream;
use microtick::time::{Instant, advance, set_interval, set_timeout, sleep};
use microtick::{queue_microtask, set_immediate, spawn, yield_microtask, yield_now};
use microtick_tests::{Log, ms, virtual_loop, watchdog};

#[test]
fn the_puzzle_with_callbacks() {
    let (event_loop, log) = (virtual_loop(), Log::new());
    event_loop.block_on(async {
        log.push(1);
        set_timeout(Duration::ZERO, log.pusher(2));
        let outer = log.clone();
        queue_microtask(move || {
            let inner = outer.clone();
            set_timeout(Duration::ZERO, move || {
                inner.push(3);
                set_timeout(Duration::ZERO, inner.pusher(4));
                queue_microtask(inner.pusher(5));
            });
            outer.push(6);
        });
        log.push(7);
    });
    event_loop.run();
    assert_eq!(log.take(), [1, 7, 6, 2, 3, 5, 4]);
}

#[test]
fn the_puzzle_with_tasks() {
    let (event_loop, log) = (virtual_loop(), Log::new());
    let after_timeout = |log: Log<u8>, number| async move {
        sleep(Duration::ZERO).await;
        log.push(number);
    };
    event_loop.block_on(async {
        log.push(1);
        spawn(after_timeout(log.clone(), 2));
        let outer = log.clone();
        spawn(async move {
            let inner = outer.clone();
            spawn(async move {
                after_timeout(inner.clone(), 3).await;
                spawn(after_timeout(inner.clone(), 4));
                spawn(async move { inner.push(5) });
            });
            outer.push(6);
        });
        log.push(7);
    });
    event_loop.run();
    assert_eq!(log.take(), [1, 7, 6, 2, 3, 5, 4]);
}

#[test]
fn a_click_a_timeout_and_an_interval_wait_behind_a_long_block() {
    let (event_loop, log) = (virtual_loop(), Log::new());
    let start = Instant::now();
    let handler = |name, takes| {
        let log = log.clone();
        move || {
            log.push((name, start.elapsed().as_millis()));
            advance(ms(takes));
        }
    };
    event_loop.block_on(async {
        set_timeout(ms(10), handler("timeout", 6));
        advance(ms(6));
        set_immediate(handler("click", 11));
        advance(ms(4));
        let tick = handler("interval", 6);
        set_interval(ms(10), move |_| tick());
        advance(ms(8));
        sleep(ms(41)).await;
    });
    let (names, starts): (Vec<_>, Vec<_>) = log.take().into_iter().unzip();
    assert_eq!(names[..3], ["click", "timeout", "interval"]);
    assert_eq!(names[3..], ["interval"; 2]);
    assert_eq!(starts, [18, 29, 35, 41, 50]);
}

#[test]
fn a_timer_waits_for_the_work_queued_ahead_of_it_and_is_never_early() {
    for (work_is_queued_at, timer_runs_at) in [(5000, 6000), (0, 5000)] {
        let (event_loop, log) = (virtual_loop(), Log::new());
        let (start, seen) = (Instant::now(), log.clone());
        set_timeout(ms(work_is_queued_at), || advance(ms(1000)));
        set_timeout(ms(5000), move || seen.push(start.elapsed()));
        event_loop.run();
        assert_eq!(log.take(), [ms(timer_runs_at)]);
    }
}

#[test]
fn a_chain_of_microtasks_holds_off_a_due_timer() {
    virtual_loop().block_on(async {
        let fired = Rc::new(Cell::new(false));
        let flag = fired.clone();
        set_timeout(ms(1), move || flag.set(true));
        for _ in 0..1000 {
            advance(ms(1));
            yield_microtask().await;
            assert!(!fired.get());
        }
        yield_now().await;
        assert!(fired.get());
    });
}

#[test]
fn a_socket_and_a_timer_each_get_their_whole_chain() {
    async fn chain(log: Log<(&'static str, u8)>, name: &'static str) {
        for link in 0..3 {
            log.push((name, link));
            yield_microtask().await;
        }
    }
    watchdog(|| {
        let log = Log::new();
        microtick::block_on(async {
            let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
            let mut peer = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
            let (stream, _) = listener.accept().unwrap();
            let spy = stream.try_clone().unwrap();
            let mut stream = TcpStream::from_std(stream).unwrap();

            let (for_timer, for_socket) = (log.clone(), log.clone());
            let timer = spawn(async move {
                sleep(ms(1)).await;
                chain(for_timer, "timer").await;
            });
            let socket = spawn(async move {
                stream.read_exact(&mut [0]).await.unwrap();
                chain(for_socket, "socket").await;
            });
            yield_microtask().await;

            // The loop stalls here until both are ready.
            peer.write_all(b"!").unwrap();
            while spy.peek(&mut [0]).is_err() {}
            std::thread::sleep(ms(3));
            timer.await.unwrap();
            socket.await.unwrap();
        });
        let whole = |name| (0..3).map(move |link| (name, link));
        let expected: Vec<_> = whole("socket").chain(whole("timer")).collect();
        assert_eq!(log.take(), expected);
    });
}
