//! What would block the loop, or give it two runtimes, gets a clear error.

use std::io::ErrorKind;

use microtick::{EventLoop, host, spawn};
use microtick_tests::{ms, panic_message, watchdog};
use tokio::runtime::{self, Handle};

use crate::{builder, run};

fn other_runtime() -> runtime::Runtime {
    runtime::Builder::new_current_thread().build().unwrap()
}

#[test]
fn a_loop_inside_another_runtime_is_refused_and_leaves_nothing_behind() {
    watchdog(|| {
        other_runtime().block_on(async {
            let error = builder().build().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::AlreadyExists);
            assert!(error.to_string().contains("`#[tokio::main]`"), "{error}");
            drop(EventLoop::new().unwrap());
        });
        builder().build().unwrap().block_on(async {});
    });
}

#[test]
fn blocking_in_a_task_or_callback_panics_there_and_the_loop_goes_on() {
    let nested = "Cannot start a runtime from within a runtime";
    let misuses: [(fn(), &str); 5] = [
        (|| Handle::current().block_on(async {}), nested),
        (|| other_runtime().block_on(async {}), nested),
        (
            || tokio::task::block_in_place(|| {}),
            "cannot call `block_in_place` from a `current_thread` runtime",
        ),
        (
            || _ = tokio::sync::Mutex::new(()).blocking_lock(),
            "Cannot block the current thread",
        ),
        (|| microtick::block_on(async {}), "`.await` the future"),
    ];
    run(async move || {
        for (misuse, cause) in misuses {
            let check = move || {
                let message = panic_message(misuse);
                assert!(message.contains(cause), "{message}");
            };
            check();
            spawn(async move { check() }).await.unwrap();
            #[cfg(unix)]
            {
                microtick::set_immediate(check);
                microtick::yield_now().await;
            }
            #[cfg(unix)]
            tokio::spawn(async move { check() }).await.unwrap();
        }
        tokio::time::sleep(ms(1)).await;
    });
}

#[test]
#[cfg(unix)]
fn blocking_in_a_games_handler_or_frame_panics_there() {
    watchdog(|| {
        let (_event_loop, log) = (builder().build().unwrap(), microtick_tests::Log::new());
        let sink = log.clone();
        let block = move || {
            let message = panic_message(|| Handle::current().block_on(tokio::time::sleep(ms(1))));
            sink.push(message.contains("Cannot start a runtime from within a runtime"));
        };
        host::dispatch(block.clone());
        microtick::request_animation_frame(move |_| block());
        host::frame(microtick::time::Instant::now());
        assert_eq!(log.take(), [true, true]);
    });
}

#[test]
fn holding_a_guard_of_the_handle_from_one_pump_to_the_next_panics_with_the_remedy() {
    for has_host in [false, true] {
        watchdog(move || {
            let builder = if has_host {
                builder().host(|| {})
            } else {
                builder()
            };
            let (_event_loop, handle) = (builder.build().unwrap(), Handle::current());
            spawn(async move {
                let _guard = handle.enter();
                std::future::pending::<()>().await;
            });
            let message = panic_message(|| host::pump(ms(1)));
            assert!(message.contains("drop the guard first"), "{message}");
        });
    }
}

#[test]
fn a_virtual_clock_under_a_host_is_refused() {
    watchdog(|| {
        let error = builder().virtual_time().host(|| {}).build().unwrap_err();
        assert!(error.to_string().contains("`host::pump`"), "{error}");
    });
}

#[test]
fn entering_another_runtimes_handle_meanwhile_leaves_tasks_with_the_guest() {
    watchdog(|| {
        let (event_loop, other) = (builder().build().unwrap(), other_runtime());
        let _guard = other.enter();
        event_loop.block_on(async { tokio::time::sleep(ms(1)).await });
    });
}
