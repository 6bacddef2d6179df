//! A scope costs what its own live work does.

use std::future::pending;
use std::task::Waker;

use allocation_counter::measure;
use microtick::time::{set_timeout, sleep};
use microtick::{
    AsyncLocal, Emitter, EventLoop, Observer, Promise, cancel_scope, channel,
    request_animation_frame, request_idle_callback_with_timeout, set_immediate, spawn,
};
use microtick_tests::{ms, poll_with, virtual_loop, watchdog};

static ROUND: AsyncLocal<u32> = AsyncLocal::new();

/// Each kind of work, ended in each way that it can be.
async fn round(emitter: &Emitter<()>, never: &Promise<(), ()>) {
    spawn(sleep(ms(1)));
    spawn(pending::<()>()).abort();
    set_timeout(ms(1), || {});
    set_timeout(ms(1000), || {}).cancel();
    set_immediate(|| {});
    request_animation_frame(|_| {}).cancel();
    request_idle_callback_with_timeout(ms(1), |_| {});
    emitter.off(emitter.on(|()| {}));
    emitter.once(|()| {});
    emitter.emit(());
    Emitter::new().on(|()| {});
    Observer::new(|_| {}).record(());
    Promise::race([never.clone(), Promise::spawn(async { Ok(()) })]);
    cancel_scope(async {
        emitter.on(|()| {});
        never.then(|()| {});
        spawn(pending::<()>());
    })
    .await;
    sleep(ms(100)).await;
}

#[test]
fn a_scope_that_lasts_keeps_nothing_of_work_that_has_ended() {
    watchdog(|| {
        let event_loop = virtual_loop();
        let (emitter, (never, _resolver)) = (Emitter::new(), Promise::with_resolvers());
        let (rounds, mut asked) = channel::unbounded::<(u32, channel::OneshotSender<()>)>();
        spawn(cancel_scope(async move {
            while let Some((count, _done)) = asked.recv().await {
                for number in 0..count {
                    ROUND.scope(number, round(&emitter, &never)).await;
                }
            }
        }));
        let run = |count| {
            let (done, wait) = channel::oneshot();
            rounds.try_send((count, done)).unwrap();
            _ = event_loop.block_on(wait);
        };
        run(100);
        let kept = measure(|| run(2000)).bytes_current;
        assert!(kept < 1000, "{kept} bytes");
    });
}

#[test]
fn work_that_hands_on_to_its_successor_keeps_no_chain_of_values() {
    fn relay(left: u32) {
        if left > 0 {
            spawn(ROUND.scope(left, async move { relay(left - 1) }));
        }
    }
    let event_loop = virtual_loop();
    let allocated = measure(|| (relay(10_000), event_loop.run()).1);
    assert!(allocated.bytes_max < 10_000, "{allocated:?}");
}

/// Looking at the other work, for each of these scopes, would outlast the watchdog.
#[test]
fn cancelling_does_not_look_at_other_work() {
    const COUNT: u32 = 100_000;
    watchdog(|| {
        let builder = EventLoop::builder().virtual_time();
        let builder = builder.starvation(std::time::Duration::MAX, Default::default());
        builder.build().unwrap().block_on(cancel_scope(async {
            let start = || (spawn(pending::<()>()), set_timeout(ms(1), || {}));
            (0..COUNT).for_each(|_| _ = start());
            for _ in 0..COUNT {
                let mut scope = Box::pin(cancel_scope(async { _ = start() }));
                assert!(poll_with(Waker::noop(), &mut scope).is_ready());
            }
        }));
    });
}
