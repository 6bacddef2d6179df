//! What TCP and UDP do behind a block or a partition, and what a connection that is cut off loses.

use std::io::ErrorKind::{self, ConnectionRefused, ConnectionReset, TimedOut};
use std::time::Duration;

use futures::{AsyncReadExt, AsyncWriteExt};
use microtick::net::{TcpListener, TcpStream};
use microtick::sim::{self, Machine};
use microtick::spawn;
use microtick::time::{Instant, sleep, timeout};
use microtick_tests::ms;

use crate::support::{
    Link, assert_has, echo, exchange, outcomes, plain, read_to_end, simulator, story, udp,
};

/// Each way to keep the test from hearing back from a store.
const CUTS: [fn(&Machine, &Machine); 3] = [sim::partition, sim::block, |a, b| sim::block(b, a)];

fn arrived(stream: &TcpStream) -> String {
    let mut buf = [0; 16];
    let length = stream.try_read(&mut buf).unwrap_or(0);
    String::from_utf8_lossy(&buf[..length]).into_owned()
}

#[test]
fn a_block_loses_datagrams_one_way_for_good() {
    plain(async || {
        let (test, store) = (Machine::current(), sim::machine("store", || async {}));
        let (here, there) = (udp(1).await, store.spawn(udp(1)).await.unwrap());
        here.send_to(b"on its way", "store:1").await.unwrap();
        sim::block(&test, &store);
        there.send_to(b"back", "test:1").await.unwrap();
        assert_eq!(here.recv(&mut [0; 16]).await.unwrap(), 4);
        here.send_to(b"just before healing", "store:1")
            .await
            .unwrap();
        sim::heal(&store, &test);
        here.send_to(b"after", "store:1").await.unwrap();
        assert_eq!(there.recv(&mut [0; 32]).await.unwrap(), 5);
        assert!(timeout(ms(60_000), there.recv(&mut [0])).await.is_err());
    });
}

#[test]
fn tcp_sends_again_after_ever_longer_waits() {
    for (blocked, arrival) in [(0, 201), (500, 601), (10_000, 12_601), (300_000, 324_601)] {
        plain(async || {
            let mut link = Link::new().await;
            let start = Instant::now();
            sim::block(&link.test, &link.store);
            link.client.write_all(b"a").await.unwrap();
            sleep(ms(blocked)).await;
            sim::heal(&link.test, &link.store);
            link.client.write_all(b"b").await.unwrap();
            link.client.close().await.unwrap();
            assert_eq!(read_to_end(&link.server).await, (b"ab".to_vec(), None));
            assert_eq!(start.elapsed(), ms(arrival));
        });
    }
}

#[test]
fn a_sender_that_hears_no_acknowledgement_stops_at_its_first_retry() {
    plain(async || {
        let mut link = Link::new().await;
        sim::block(&link.store, &link.test);
        for (letter, pause) in [(b"a", 100), (b"b", 900), (b"c", 1000)] {
            link.client.write_all(letter).await.unwrap();
            sleep(ms(pause)).await;
        }
        assert_eq!(arrived(&link.server), "ab");
        sim::heal(&link.test, &link.store);
        sleep(ms(1002)).await;
        assert_eq!(arrived(&link.server), "c");
    });
}

#[test]
fn connect_times_out_across_any_cut_and_the_server_sees_nothing() {
    for cut in CUTS {
        plain(async || {
            let store = sim::machine("store", || async {});
            let listener = store.spawn(TcpListener::bind("0.0.0.0:7")).await.unwrap();
            cut(&Machine::current(), &store);
            let start = Instant::now();
            let error = TcpStream::connect("store:7").await.unwrap_err();
            assert_eq!((error.kind(), start.elapsed()), (TimedOut, ms(127_001)));
            sim::heal(&Machine::current(), &store);
            assert!(timeout(ms(1000), listener.unwrap().accept()).await.is_err());
        });
    }
}

#[test]
fn connect_gets_its_answer_whenever_a_cut_begins_and_ends() {
    for (cut, port) in CUTS.into_iter().flat_map(|cut| [(cut, 7), (cut, 8)]) {
        for (begins, heals) in [(500, true), (1500, true), (500, false), (1500, false)] {
            plain(async || {
                let (test, store) = (Machine::current(), echo("store"));
                let connecting = spawn(async move {
                    let stream = TcpStream::connect(("store", port)).await?;
                    exchange(&stream, b"x").await
                });
                sleep(Duration::from_micros(begins)).await;
                cut(&test, &store);
                sleep(ms(2000)).await;
                if heals {
                    sim::heal(&test, &store);
                }
                let error = connecting.await.unwrap().err().map(|it| it.kind());
                match (port, heals) {
                    (7, true) => assert_eq!(error, None),
                    (7, false) => assert_eq!(error, Some(TimedOut)),
                    (_, true) => assert_eq!(error, Some(ConnectionRefused)),
                    // The refusal gets through if only the way there is blocked, and too late.
                    _ => assert!(matches!(error, Some(TimedOut | ConnectionRefused))),
                }
            });
        }
    }
}

#[test]
fn a_write_that_is_never_acknowledged_times_out_and_the_peer_learns_when_it_writes() {
    for cut in CUTS {
        plain(async || {
            let mut link = Link::new().await;
            cut(&link.test, &link.store);
            let start = Instant::now();
            link.client.write_all(b"a").await.unwrap();
            assert_eq!(read_to_end(&link.client).await.1, Some(TimedOut));
            assert_eq!(start.elapsed(), ms(924_601));
            assert_eq!(read_to_end(&link.client).await.1, None);
            let error = link.client.write(b"b").await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::BrokenPipe);

            sim::heal(&link.test, &link.store);
            assert!(
                timeout(ms(60_000), read_to_end(&link.server))
                    .await
                    .is_err()
            );
            link.server.write_all(b"?").await.unwrap();
            assert_eq!(read_to_end(&link.server).await.1, Some(ConnectionReset));
        });
    }
}

#[test]
fn a_writer_that_waits_for_room_times_out_only_behind_a_cut() {
    for cut in CUTS {
        plain(async || {
            let mut link = Link::new().await;
            let writing = spawn(async move { link.client.write_all(&[0; 500_000]).await });
            sleep(ms(1_000_000)).await;
            assert!(!writing.is_finished());
            cut(&link.test, &link.store);
            assert_eq!(writing.await.unwrap().unwrap_err().kind(), TimedOut);
        });
    }
}

#[test]
fn an_idle_or_healed_connection_never_times_out() {
    for cut in CUTS {
        plain(async || {
            let (test, store) = (Machine::current(), echo("store"));
            let stream = TcpStream::connect("store:7").await.unwrap();
            cut(&test, &store);
            sleep(ms(1_000_000)).await;
            let heal = async {
                sleep(ms(700_000)).await;
                sim::heal(&test, &store);
            };
            futures::join!(exchange(&stream, b"x"), heal).0.unwrap();
            sleep(ms(1_000_000)).await;
            exchange(&stream, b"y").await.unwrap();
        });
    }
}

#[test]
fn a_killed_process_s_socket_goes_on_sending_for_a_while() {
    for cut in [sim::block, sim::partition] {
        for (blocked, expected) in [(40_000, Some((b"a".to_vec(), None))), (110_000, None)] {
            plain(async || {
                let mut link = Link::new().await;
                cut(&link.store, &link.test);
                link.server.write_all(b"a").await.unwrap();
                link.store.crash();
                sleep(ms(blocked)).await;
                sim::heal(&link.test, &link.store);
                let read = timeout(ms(1_000_000), read_to_end(&link.client)).await;
                assert_eq!(read.ok(), expected);
            });
        }
    }
}

#[test]
fn a_lost_reset_comes_again_only_in_answer_to_a_write() {
    for writes_while_blocked in [false, true] {
        plain(async || {
            let mut link = Link::new().await;
            sim::block(&link.store, &link.test);
            link.server.write_all(b"lost").await.unwrap();
            link.server.set_zero_linger().unwrap();
            link.store.crash();
            if writes_while_blocked {
                link.client.write_all(b"?").await.unwrap();
            }
            sleep(ms(1000)).await;
            sim::heal(&link.test, &link.store);
            if !writes_while_blocked {
                assert!(
                    timeout(ms(60_000), read_to_end(&link.client))
                        .await
                        .is_err()
                );
                link.client.write_all(b"?").await.unwrap();
            }
            assert_eq!(
                read_to_end(&link.client).await,
                (vec![], Some(ConnectionReset))
            );
        });
    }
}

#[test]
fn streams_arrive_whole_and_in_order_whatever_is_cut_and_healed() {
    simulator().runs(80).run(|| async {
        let link = Link::new().await;
        let send = async |mut stream: &TcpStream| {
            for piece in b"abcdefgh".chunks(2) {
                stream.write_all(piece).await.unwrap();
                sleep(ms(150)).await;
            }
            stream.close().await.unwrap();
            assert_eq!(read_to_end(stream).await, (b"abcdefgh".to_vec(), None));
        };
        let cut = async {
            for round in 0..6 {
                CUTS[(round + sim::choose(3) as usize) % 3](&link.test, &link.store);
                sim::any_moment(ms(130)).await;
                if round % 2 == 1 || sim::choose(2) == 1 {
                    sim::heal(&link.test, &link.store);
                    sim::any_moment(ms(50)).await;
                }
            }
        };
        futures::join!(send(&link.client), send(&link.server), cut);
    });
}

/// Writes numbered bytes and half-closes, while it checks those that come. Whatever goes wrong, they
/// must be in order.
async fn converse(stream: TcpStream, piece: usize) {
    let bytes = Vec::from_iter(0..=250).repeat(piece * 4 / 251 + 1);
    let (mut stream, bytes) = (&stream, &bytes[..piece * 4]);
    let read = read_to_end(stream);
    let write = async {
        for piece in bytes.chunks(piece) {
            stream.write_all(piece).await?;
            sleep(ms(100)).await;
        }
        stream.close().await
    };
    let (_, (read, _)) = futures::join!(write, read);
    assert!(bytes.starts_with(&read));
}

#[test]
fn no_series_of_faults_garbles_a_stream() {
    const FAULTS: &[fn(&Machine, &Machine)] = &[
        sim::partition,
        sim::block,
        sim::heal,
        sim::heal,
        |it, _| it.crash(),
        |it, _| it.power_cut(),
        |it, _| it.restart(),
    ];
    for seed in 0..60 {
        let search = simulator().runs(3).short_io(false);
        search.connection_resets(true).run(|| async {
            let mut rng = fastrand::Rng::with_seed(seed);
            let piece = if seed % 10 == 0 { 150_000 } else { 3 };
            let server = sim::machine("server", move || async move {
                let listener = TcpListener::bind("0.0.0.0:7").await.unwrap();
                loop {
                    spawn(converse(listener.accept().await.unwrap().0, piece));
                }
            });
            let client = sim::machine("client", move || async move {
                for _ in 0..3 {
                    if let Ok(stream) = TcpStream::connect("server:7").await {
                        converse(stream, piece).await;
                    }
                }
            });
            let mut machines = [&server, &client];
            for _ in 0..12 {
                let pauses = [0, 1, 1, 2, 99, 200, 1000, 110_000];
                sleep(ms(rng.choice(pauses).unwrap())).await;
                rng.shuffle(&mut machines);
                rng.choice(FAULTS).unwrap()(machines[0], machines[1]);
            }
            sleep(ms(1_000_000)).await;
        });
    }
}

#[test]
fn a_story_tells_of_a_block_and_of_its_healing() {
    let story = story(simulator(), async || {
        let (test, store) = (Machine::current(), echo("store"));
        sim::block(&store, &test);
        sim::heal(&test, &store);
        panic!("planted");
    });
    let lines = [
        "a block from store to test began",
        "a block between test and store healed",
    ];
    assert_has(&story, &lines);
}

#[test]
fn a_killed_server_s_half_reply_ends_like_a_whole_one() {
    let story = story(simulator().exhaustive(1), async || {
        let link = Link::new().await;
        let mut server = link.server;
        link.store.spawn(async move {
            server.write_all(b"balance=1").await.unwrap();
            sleep(ms(1)).await;
            server.write_all(b"000").await.unwrap();
        });
        sim::any_moment(ms(10)).await;
        link.store.crash();
        let (reply, error) = read_to_end(&link.client).await;
        if error.is_none() && !reply.is_empty() {
            assert!(reply == b"balance=1000", "took {}", reply.escape_ascii());
        }
    });
    assert_has(&story, &["1 deviation: took balance=1\n", "store crashed"]);
}

#[test]
fn a_close_with_data_unread_drops_what_is_unsent() {
    let test = async || {
        let mut link = Link::new().await;
        link.client.write_all(b"request").await.unwrap();
        link.server.read_exact(&mut [0; 3]).await.unwrap();
        link.server.write_all(&[0; 300_000]).await.unwrap();
        drop(link.server);
        let (reply, error) = read_to_end(&link.client).await;
        assert_eq!(error, Some(ConnectionReset));
        reply.len()
    };
    let up_to = |most| {
        simulator()
            .exhaustive(most)
            .short_io(false)
            .max_delay(ms(0))
    };
    assert_eq!(outcomes(up_to(0), test), [212_992]);
    assert_eq!(outcomes(up_to(1), test), [0, 150_000, 212_992, 300_000]);
}

#[test]
fn a_reset_may_lose_the_writes_on_their_way_from_any_one_on() {
    let test = async || {
        let mut link = Link::new().await;
        for letter in [b"a", b"b", b"c"] {
            link.server.write_all(letter).await.unwrap();
        }
        link.server.set_zero_linger().unwrap();
        drop(link.server);
        String::from_utf8(read_to_end(&link.client).await.0).unwrap()
    };
    let search = || simulator().exhaustive(1).max_delay(ms(0));
    assert_eq!(outcomes(search(), test), ["", "a", "ab", "abc"]);
    let story = story(search(), async || assert_ne!(test().await, "a"));
    let line = "write 2 from store to test, on connection 1 to port 7, \"b\", was lost as its";
    assert_has(&story, &[line]);
}

/// On Linux the request may have arrived by the close, which is then a reset with no end before it.
#[test]
fn a_close_that_crosses_a_write_ends_either_way() {
    let found = outcomes(simulator().exhaustive(1).max_delay(ms(0)), async || {
        let mut link = Link::new().await;
        link.client.write_all(b"?").await.unwrap();
        drop(link.server);
        read_to_end(&link.client).await.1
    });
    assert_eq!(found, [None, Some(ConnectionReset)]);
}
