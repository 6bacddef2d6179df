//! On tiny programs, an exhaustive search reaches exactly the outcomes that can be listed by hand.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use futures::{AsyncReadExt, AsyncWriteExt};
use microtick::net::{TcpListener, TcpStream};
use microtick::time::{Instant, set_interval, set_timeout, sleep, timeout};
use microtick::{Explorer, set_immediate, sim, spawn, yield_now};
use microtick_tests::{Log, ms};

use crate::support::{echo, exchange, outcomes, simulator, udp};

fn up_to(deviations: u32) -> Explorer {
    simulator().exhaustive(deviations)
}

/// What arrives of `text`, sent a letter a datagram and `gap` apart.
async fn letters(text: &str, gap: Duration) -> String {
    let (sender, receiver) = (udp(1).await, udp(2).await);
    for letter in text.bytes() {
        let to = receiver.local_addr().unwrap();
        sender.send_to(&[letter], to).await.unwrap();
        sleep(gap).await;
    }
    sleep(ms(10_000)).await;
    let (mut arrived, mut letter) = (String::new(), [0]);
    while receiver.try_recv(&mut letter).is_ok() {
        arrived.push(letter[0].into());
    }
    arrived
}

async fn connected() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:80").await.unwrap();
    let client = TcpStream::connect("127.0.0.1:80").await.unwrap();
    (client, listener.accept().await.unwrap().0)
}

#[test]
fn choices_multiply_up_to_the_number_of_deviations() {
    let test = async || [3, 2, 2].map(sim::choose);
    let single = [[0, 0, 0], [0, 0, 1], [0, 1, 0], [1, 0, 0], [2, 0, 0]];
    assert_eq!(outcomes(up_to(0), test), [[0, 0, 0]]);
    assert_eq!(outcomes(up_to(1), test), single);
    for (deviations, runs) in [(0, 1), (1, 5), (2, 10), (3, 12), (u32::MAX, 12)] {
        assert_eq!(outcomes(up_to(deviations), test).len(), runs);
        let report = up_to(deviations).check(|| async { _ = test().await });
        assert_eq!(report.unwrap().runs(), runs as u64);
    }
}

#[test]
fn a_choice_that_only_a_deviation_leads_to_is_tried() {
    let test = async || (sim::choose(2) == 1).then(|| sim::choose(3));
    assert_eq!(outcomes(up_to(1), test), [None, Some(0)]);
    assert_eq!(outcomes(up_to(2), test), [None, Some(0), Some(1), Some(2)]);
}

#[test]
fn after_calm_each_choice_has_its_plain_answer() {
    let test = async || {
        let before = sim::choose(2);
        sim::calm();
        let start = Instant::now();
        sim::any_moment(ms(5)).await;
        let waited = start.elapsed();
        (before, sim::choose(2), waited, letters("ab", ms(0)).await)
    };
    let by_hand = [0, 1].map(|before| (before, 0, ms(5), "ab".to_owned()));
    assert_eq!(outcomes(up_to(3).datagram_loss(true), test), by_hand);
    let random = simulator().datagram_loss(true).runs(30);
    random.run(|| async { assert!(by_hand.contains(&test().await)) });
}

#[test]
fn calm_leaves_a_packet_that_is_late_already() {
    let found = outcomes(up_to(1), async || {
        let socket = udp(1).await;
        socket.send_to(b"x", "127.0.0.1:1").await.unwrap();
        sim::calm();
        timeout(ms(10), socket.recv(&mut [0])).await.is_ok()
    });
    assert_eq!(found, [false, true]);
}

#[test]
fn the_fewest_deviations_come_first() {
    let counts = RefCell::new(Vec::new());
    up_to(3).run(|| async {
        let answers = [2; 4].map(sim::choose);
        if !counts.borrow().contains(&answers) {
            counts.borrow_mut().push(answers);
        }
    });
    let counts = Vec::from_iter(counts.take().iter().map(|it| it.iter().sum::<u32>()));
    assert_eq!(counts, [0, 1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3]);
}

#[test]
fn a_late_datagram_takes_each_later_place() {
    let found = outcomes(up_to(1), async || letters("abcd", ms(10)).await);
    let by_hand = ["abcd", "abdc", "acbd", "acdb", "bacd", "bcad", "bcda"];
    assert_eq!(found, by_hand);
}

#[test]
fn two_delays_give_every_order_of_three_datagrams() {
    let by_hand = ["abc", "acb", "bac", "bca", "cab", "cba"];
    for gap in [ms(0), ms(10)] {
        let found = outcomes(up_to(2), async || letters("abc", gap).await);
        assert_eq!(found, by_hand);
    }
}

#[test]
fn no_delay_is_longer_than_the_limit() {
    let found = outcomes(up_to(1).max_delay(ms(15)), async || {
        letters("abc", ms(10)).await
    });
    assert_eq!(found, ["abc", "acb", "bac"]);
    let none = up_to(3).max_delay(ms(0));
    assert_eq!(
        outcomes(none, async || letters("abc", ms(0)).await),
        ["abc"]
    );
}

#[test]
fn datagrams_are_lost_and_doubled_only_on_request() {
    let (test, exact) = (
        async || letters("ab", ms(10)).await,
        || up_to(1).max_delay(ms(0)),
    );
    assert_eq!(
        outcomes(exact().datagram_loss(true), test),
        ["a", "ab", "b"]
    );
    let doubling = exact().datagram_duplication(true);
    assert_eq!(outcomes(doubling, test), ["aab", "ab", "abb"]);
    let late_copies = outcomes(up_to(2).datagram_duplication(true), test);
    assert_eq!(
        late_copies,
        ["aab", "aabb", "ab", "aba", "abb", "ba", "bba"]
    );
}

#[test]
fn a_stream_is_split_everywhere_but_never_reordered() {
    let test = async || {
        let (mut client, mut server) = connected().await;
        client.write_all(b"abc").await.unwrap();
        drop(client);
        let (mut pieces, mut buf) = (Vec::new(), [0; 8]);
        while let length @ 1.. = server.read(&mut buf).await.unwrap() {
            pieces.push(String::from_utf8_lossy(&buf[..length]).into_owned());
        }
        pieces.join("|")
    };
    assert_eq!(outcomes(up_to(0), test), ["abc"]);
    assert_eq!(outcomes(up_to(1), test), ["abc", "ab|c", "a|bc"]);
    assert_eq!(outcomes(up_to(2), test), ["abc", "ab|c", "a|bc", "a|b|c"]);
    assert_eq!(outcomes(up_to(2).short_io(false), test), ["abc"]);
}

#[test]
fn a_write_is_short() {
    let test = async || connected().await.0.write(b"abcd").await.unwrap();
    let found = outcomes(up_to(1), async || {
        let (mut client, _server) = connected().await;
        client.write(b"abcd").await.unwrap()
    });
    assert_eq!(found, [1, 2, 3, 4]);
    assert_eq!(outcomes(up_to(0), test), [4]);
}

/// A TLS signature is a byte or two longer in some runs than in others.
#[test]
fn a_write_whose_length_varies_is_short_in_the_same_ways() {
    for lengths in [[72, 71, 70], [70, 71, 72]] {
        let runs = std::cell::Cell::new(0);
        let found = outcomes(up_to(2), async || {
            let whole = lengths[runs.replace(runs.get() + 1) / 2 % 3];
            let (mut client, _server) = connected().await;
            let written = client.write(&[0; 72][..whole]).await.unwrap();
            (written == 1, (whole - written).min(2))
        });
        assert_eq!(found, [(false, 0), (false, 1), (false, 2), (true, 2)]);
    }
}

#[test]
fn a_timeout_round_a_reply_goes_both_ways() {
    let test = async || {
        echo("store");
        let stream = TcpStream::connect("store:7").await.unwrap();
        timeout(ms(10), exchange(&stream, b"?")).await.is_ok()
    };
    assert_eq!(outcomes(up_to(0), test), [true]);
    assert_eq!(outcomes(up_to(1), test), [false, true]);
}

#[test]
fn a_reply_comes_after_each_of_three_timeouts() {
    let found = outcomes(up_to(1), async || {
        echo("store");
        let mut stream = TcpStream::connect("store:7").await.unwrap();
        stream.write_all(b"?").await.unwrap();
        for tries in 0..3 {
            if timeout(ms(1000), stream.read(&mut [0])).await.is_ok() {
                return Some(tries);
            }
        }
        None
    });
    assert_eq!(found, [None, Some(0), Some(1), Some(2)]);
}

#[test]
fn a_connection_is_reset_only_on_request() {
    let test = async || {
        echo("store");
        let stream = TcpStream::connect("store:7").await.unwrap();
        exchange(&stream, b"?").await.err().map(|it| it.kind())
    };
    assert_eq!(outcomes(up_to(2), test), [None]);
    let reset = Some(std::io::ErrorKind::ConnectionReset);
    let resetting = up_to(1).connection_resets(true);
    assert_eq!(outcomes(resetting, test), [None, reset]);
}

#[test]
fn any_moment_ends_before_each_turn_of_its_window() {
    let test = async || {
        let (turns, start) = (Rc::new(Cell::new(0)), Instant::now());
        for due in [10, 20, 20, 40] {
            let turns = turns.clone();
            set_timeout(ms(due), move || turns.set(turns.get() + 1));
        }
        sim::any_moment(ms(30)).await;
        (turns.get(), start.elapsed())
    };
    assert_eq!(outcomes(up_to(0), test), [(3, ms(30))]);
    let by_hand = [(0, ms(10)), (1, ms(20)), (2, ms(20)), (3, ms(30))];
    assert_eq!(outcomes(up_to(2), test), by_hand);
}

#[test]
fn timers_are_exact_unless_lateness_is_set() {
    let test = async || timeout(ms(20), sleep(ms(10))).await.is_ok();
    assert_eq!(outcomes(up_to(2), test), [true]);
    assert_eq!(outcomes(up_to(1).max_lateness(ms(9)), test), [true]);
    assert_eq!(outcomes(up_to(1).max_lateness(ms(11)), test), [false, true]);
}

#[test]
fn without_a_simulation_sources_and_late_timers_are_searched() {
    let test = async || {
        let log = Log::new();
        set_immediate(log.pusher('a'));
        set_immediate(log.pusher('b'));
        let note = microtick::Handle::current();
        let (sender, receiver) = futures::channel::oneshot::channel();
        note.post(|| sender.send(()).unwrap()).unwrap();
        receiver.await.unwrap();
        log.push('p');
        yield_now().await;
        String::from_iter(log.take())
    };
    let up_to = |deviations| Explorer::new().exhaustive(deviations);
    assert_eq!(outcomes(up_to(0), test), ["abp"]);
    assert_eq!(outcomes(up_to(1), test), ["abp", "apb", "pab"]);

    let timers = async || {
        let log = Log::new();
        ["a", "b", "c"].iter().zip(1..).for_each(|(name, due)| {
            set_timeout(ms(due), log.pusher(*name));
        });
        sleep(ms(1000)).await;
        log.take().concat()
    };
    assert_eq!(outcomes(up_to(1), timers), ["abc", "acb", "bac", "bca"]);
}

/// How many heartbeats pass before a datagram arrives, and whether a rare timer has fired by then.
async fn beside_a_heartbeat() -> (u32, bool) {
    let beats = Rc::new(Cell::new(0));
    let counter = beats.clone();
    set_interval(ms(10), move |_| counter.set(counter.get() + 1));
    let rare = spawn(sleep(ms(205)));
    let socket = udp(1).await;
    socket.send_to(b"x", "127.0.0.1:1").await.unwrap();
    socket.recv(&mut [0]).await.unwrap();
    (beats.get(), rare.is_finished())
}

#[test]
fn a_narrowed_delay_passes_the_first_moments_and_then_only_new_kinds_of_timer() {
    let explorer = || up_to(1).max_delay(ms(305));
    let early = (0..=8).map(|beats| (beats, false));
    let by_hand = Vec::from_iter(early.chain([20, 21, 22, 30].map(|beats| (beats, true))));
    assert_eq!(outcomes(explorer().moments(8), beside_a_heartbeat), by_hand);
    let all = outcomes(explorer(), beside_a_heartbeat);
    assert_eq!(all.len(), 32);
}

#[microtick::test(simulate, exhaustive = 1)]
#[should_panic = "1 deviation: a stale reply"]
async fn the_attribute_searches_exhaustively() {
    crate::support::stale_reply().await;
}

#[microtick::test(simulate, runs = 20)]
async fn the_attribute_takes_a_test_that_returns_a_result() -> std::io::Result<()> {
    echo("store");
    assert_eq!(
        exchange(&TcpStream::connect("store:7").await?, b"ping").await?,
        b"ping"
    );
    Ok(())
}
