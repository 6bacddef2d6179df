//! Whatever ends one sleep of the loop, anything can end the next.

use std::io::Write;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use futures::channel::oneshot;
use microtick::time::{sleep, timeout};
use microtick_tests::ms;

use crate::support::{Because, read_byte, run_real, with_peer};

#[test]
fn sockets_wakes_and_timers_take_turns_in_any_order() {
    run_real(Because::System, async || {
        let (ours, mut peer) = with_peer();
        let (orders, inbox) = mpsc::channel::<Option<oneshot::Sender<()>>>();
        thread::spawn(move || {
            for order in inbox {
                // Long enough for the loop to fall asleep, most of the time.
                thread::sleep(Duration::from_micros(200));
                match order {
                    Some(wake) => wake.send(()).unwrap(),
                    None => peer.write_all(&[1]).unwrap(),
                }
            }
        });
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..400 {
            let (kind, delay) = (rng.u8(..5), ms(rng.u64(..8)));
            let step = async {
                match kind {
                    0 => {
                        let start = Instant::now();
                        sleep(delay).await;
                        assert!(start.elapsed() >= delay);
                    }
                    1 | 2 => {
                        let (wake, woken) = oneshot::channel();
                        orders.send(Some(wake)).unwrap();
                        woken.await.unwrap();
                    }
                    _ => {
                        orders.send(None).unwrap();
                        assert_eq!(read_byte(&ours).await, 1);
                    }
                }
            };
            // The limits outlast the watchdog, so a lost event cannot hide behind them.
            match rng.choice([None, Some(3600), Some(100 * 86_400)]).unwrap() {
                Some(seconds) => timeout(Duration::from_secs(seconds), step).await.unwrap(),
                None => step.await,
            }
        }
    });
}
