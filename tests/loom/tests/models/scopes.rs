//! Cancel scopes and `AsyncLocal`s.

use loom::thread;
use microtick::{AsyncLocal, block_on, cancel_scope, spawn, yield_now};

use crate::oneshot::{Fault, Oneshot};
use crate::{outcomes, ways};

#[test]
fn scopes_and_values_hold_through_every_way_of_making_work() {
    for &way in ways::WAYS {
        loom::model(move || block_on(Box::pin(ways::check(way))));
    }
    for check in ways::JOB_CHECKS {
        loom::model(move || block_on(check()));
    }
}

#[test]
fn a_wake_from_a_thread_races_the_end_of_a_scope_and_brings_no_value() {
    static VALUE: AsyncLocal<u32> = AsyncLocal::new();
    let seen = outcomes(|| {
        let (sender, receiver) = Oneshot::new(Fault::None);
        let other = thread::spawn(move || block_on(VALUE.scope(2, async { sender.send(7) })));
        let seen = block_on(async {
            let receive = async { (receiver.receive().await, VALUE.get()) };
            let scope = cancel_scope(async { (spawn(receive), yield_now().await) });
            VALUE.scope(1, scope).await.0.await.ok()
        });
        other.join().unwrap();
        seen
    });
    assert_eq!(seen, [None, Some((7, Some(1)))]);
}
