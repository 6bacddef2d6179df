//! `TaskSlot`.

use std::future::pending;

use microtick::time::{set_timeout, sleep};
use microtick::{AsyncLocal, EventLoop, JoinError, TaskSlot, TaskStatus, cancel_scope};
use microtick_tests::{Log, ms, reporting_loop, virtual_loop};

fn shown(slot: &TaskSlot<u32>) -> String {
    match slot.status() {
        TaskStatus::Idle => "idle".into(),
        TaskStatus::Running => "running".into(),
        TaskStatus::Done(value) => format!("done: {value}"),
        TaskStatus::Failed(error) => format!("failed: {error}"),
    }
}

async fn after(delay: u64, result: Result<u32, &str>) -> Result<u32, &str> {
    sleep(ms(delay)).await;
    result
}

#[test]
fn each_end_is_kept_asks_for_one_render_and_is_no_report() {
    let (renders, mut slot) = (Log::new(), TaskSlot::new());
    let log = renders.clone();
    let builder = EventLoop::builder().virtual_time();
    let (event_loop, reports) = reporting_loop(builder.on_render(move |_| log.push(())));
    assert_eq!(shown(&slot), "idle");
    for (result, text) in [(Ok(7), "done: 7"), (Err("offline"), "failed: offline")] {
        slot.start(after(100, result));
        event_loop.block_on(sleep(ms(50)));
        assert!(shown(&slot) == "running" && slot.take().is_none() && renders.take().is_empty());
        event_loop.run();
        assert_eq!([shown(&slot), shown(&slot)], [text; 2]);
        assert_eq!(renders.take().len(), 1);
    }

    slot.start::<String>(async { panic!("on purpose") });
    event_loop.run();
    assert!(shown(&slot).ends_with("panicked: on purpose") && renders.take().len() == 1);
    assert!(slot.take().unwrap().unwrap_err().is::<JoinError>());
    assert!(shown(&slot) == "idle" && reports.take().is_empty());
}

#[test]
fn starting_again_cancelling_and_dropping_each_end_the_run_and_what_it_started() {
    type End = fn(&mut TaskSlot<u32>);
    let endings: [(End, _); 3] = [
        (|slot| slot.start(after(50, Ok(2))), "done: 2"),
        (TaskSlot::cancel, "idle"),
        (|slot| drop(std::mem::take(slot)), "idle"),
    ];
    for (end, text) in endings {
        let (event_loop, log, mut slot) = (virtual_loop(), Log::new(), TaskSlot::new());
        let timer = log.pusher("timer");
        slot.start(async { (set_timeout(ms(5), timer), after(10, Ok(1)).await).1 });
        event_loop.block_on(sleep(ms(1)));
        end(&mut slot);
        event_loop.run();
        assert_eq!((&*shown(&slot), log.take()), (text, vec![]));
    }
}

#[test]
fn a_run_outlives_the_scope_that_started_it_and_keeps_its_values() {
    static USER: AsyncLocal<u32> = AsyncLocal::new();
    let (event_loop, mut slot) = (virtual_loop(), TaskSlot::new());
    let save = async { after(100, USER.get().ok_or("nobody")).await };
    event_loop.block_on(USER.scope(7, cancel_scope(async { slot.start(save) })));
    event_loop.run();
    assert_eq!(shown(&slot), "done: 7");
}

#[test]
fn a_run_that_goes_with_its_loop_leaves_it_idle() {
    let (event_loop, mut slot) = (virtual_loop(), TaskSlot::new());
    slot.start::<String>(pending());
    drop(event_loop);
    assert_eq!(shown(&slot), "idle");
}
