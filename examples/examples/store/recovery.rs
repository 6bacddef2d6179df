//! A test that the store comes back, and not only that it gives no wrong answer.

use std::time::Duration;

use futures_lite::future::zip;
use microtick::sim;
use microtick::time::{sleep, timeout};

use super::replica::{Bug, ELECTION_TIMEOUTS};
use super::scenarios::{expect_new, start};

/// The leader hears neither of the others, and then neither hears it. Once that is healed and
/// nothing more goes wrong, the store must soon answer again.
pub(crate) async fn cuts_go_one_way(bug: Option<Bug>) {
    let ([a, b, c], mut client) = start(bug).await;
    let others = [b, c];
    let heal = || others.iter().for_each(|other| sim::heal(&a, other));
    let cuts = async {
        sim::any_moment(Duration::from_millis(10)).await;
        others.iter().for_each(|other| sim::block(other, &a));
        sleep(ELECTION_TIMEOUTS[0]).await;
        heal();
        others.iter().for_each(|other| sim::block(&a, other));
        // Long enough for `b` to stand for election.
        sleep(ELECTION_TIMEOUTS[1]).await;
        heal();
        sim::calm();
    };
    let recovery = async {
        zip(client.put("x", "old"), cuts).await.0.unwrap();
        client.put("x", "new").await.unwrap();
        expect_new(&mut client).await;
    };
    let recovered = timeout(Duration::from_secs(2), recovery).await;
    assert!(recovered.is_ok(), "the store has not recovered");
}
