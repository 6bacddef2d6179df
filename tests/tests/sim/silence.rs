//! What the peers of a machine see when its power is cut.

use std::io::ErrorKind::{ConnectionRefused, ConnectionReset, TimedOut};

use futures::AsyncWriteExt;
use microtick::net::TcpStream;
use microtick::spawn;
use microtick::time::{Instant, sleep, timeout};
use microtick_tests::ms;

use crate::support::{Link, echo, exchange, outcomes, plain, read_to_end, simulator, udp};

#[test]
fn a_peer_hears_nothing_until_what_it_sends_meets_the_restarted_machine() {
    for half_closes in [false, true] {
        plain(async || {
            let mut link = Link::new().await;
            link.store.power_cut();
            link.store.restart();
            let read = timeout(ms(1_000_000), read_to_end(&link.client));
            assert!(read.await.is_err());
            if half_closes {
                link.client.close().await.unwrap();
            } else {
                link.client.write_all(b"?").await.unwrap();
            }
            assert_eq!(read_to_end(&link.client).await.1, Some(ConnectionReset));
        });
    }
}

#[test]
fn a_write_is_sent_again_until_the_restart_or_the_timeout() {
    for (restart, error, after) in [(1000, ConnectionReset, 1402), (900_000, TimedOut, 924_601)] {
        plain(async || {
            let mut link = Link::new().await;
            let start = Instant::now();
            link.store.power_cut();
            link.client.write_all(b"?").await.unwrap();
            sleep(ms(restart)).await;
            link.store.restart();
            assert_eq!(read_to_end(&link.client).await.1, Some(error));
            assert_eq!(start.elapsed(), ms(after));
        });
    }
}

#[test]
fn a_writer_that_waits_for_room_finds_out_too() {
    plain(async || {
        let mut link = Link::new().await;
        let writing = spawn(async move { link.client.write_all(&[0; 500_000]).await });
        sleep(ms(10)).await;
        link.store.power_cut();
        link.store.restart();
        assert_eq!(writing.await.unwrap().unwrap_err().kind(), ConnectionReset);
    });
}

#[test]
fn a_machine_with_no_power_refuses_nothing() {
    plain(async || {
        let (store, socket) = (echo("store"), udp(0).await);
        store.power_cut();
        socket.connect("store:9").await.unwrap();
        socket.send(b"?").await.unwrap();
        let error = TcpStream::connect("store:7").await.unwrap_err();
        assert_eq!(error.kind(), TimedOut);
        assert!(socket.take_error().unwrap().is_none());

        let connecting = spawn(TcpStream::connect("store:7"));
        sleep(ms(2000)).await;
        store.restart();
        let stream = connecting.await.unwrap().unwrap();
        assert_eq!(exchange(&stream, b"x").await.unwrap(), b"x");
        socket.send(b"?").await.unwrap();
        let error = socket.recv(&mut [0]).await.unwrap_err();
        assert_eq!(error.kind(), ConnectionRefused);
    });
}

#[test]
fn what_is_on_its_way_may_be_lost_even_from_a_closed_socket() {
    let found = outcomes(simulator().exhaustive(1).max_delay(ms(0)), async || {
        let mut link = Link::new().await;
        for letter in [b"a", b"b"] {
            link.server.write_all(letter).await.unwrap();
        }
        drop(link.server);
        link.store.power_cut();
        sleep(ms(10)).await;
        let mut buf = [0; 2];
        let arrived = std::iter::from_fn(|| link.client.try_read(&mut buf[..1]).ok());
        let arrived = Vec::from_iter(arrived.take(3));
        (arrived.iter().sum::<usize>(), arrived.contains(&0))
    });
    assert_eq!(found, [(0, false), (1, false), (2, false), (2, true)]);
}
