//! `#[microtick::main]` and `#[microtick::test]`, as users write them.

#![cfg(not(loom))]

use std::num::ParseIntError;
use std::process::ExitCode;
use std::time::Duration;

use microtick as renamed;
use microtick::time::{Elapsed, Instant, set_timeout, sleep, timeout};
use microtick::{spawn, yield_microtask, yield_now};
use microtick_tests::ms;

#[test]
fn main_runs_its_function_on_a_loop_and_returns_the_result() {
    #[microtick::main]
    async fn main() -> Result<u8, ParseIntError> {
        sleep(ms(1)).await;
        spawn(async { "4".parse::<u8>() }).await.unwrap()?;
        "five".parse()
    }

    #[renamed::main(crate = renamed)]
    async fn early() -> ExitCode {
        //! An attribute may stand inside the body.
        if spawn(async { true }).await.unwrap() {
            return ExitCode::from(3);
        }
        ExitCode::SUCCESS
    }

    assert_eq!(main(), "five".parse());
    assert_eq!(early(), ExitCode::from(3));
}

#[microtick::test]
async fn a_test_has_the_real_clock_and_may_return_a_result() -> Result<(), microtick::JoinError> {
    let start = std::time::Instant::now();
    spawn(sleep(ms(5))).await?;
    assert!(start.elapsed() >= ms(5));
    Ok(())
}

#[microtick::test(virtual_time, crate = renamed)]
async fn virtual_time_jumps_to_each_deadline() {
    let (start, day) = (Instant::now(), Duration::from_secs(86_400));
    sleep(day).await;
    assert_eq!(start.elapsed(), day);
}

#[microtick::test]
#[should_panic = "in a detached task"]
async fn a_detached_tasks_panic_fails_the_test() {
    drop(spawn(async { panic!("in a detached task") }));
    yield_now().await;
}

#[microtick::test]
#[should_panic = "never collected"]
async fn a_panic_whose_handle_is_never_awaited_fails_the_test() {
    let _handle = spawn(async { panic!("never collected") });
    yield_now().await;
}

#[microtick::test(virtual_time)]
#[should_panic = "in a callback"]
async fn a_callbacks_panic_fails_the_test() {
    set_timeout(ms(1), || panic!("in a callback"));
    sleep(ms(2)).await;
}

#[microtick::test]
async fn a_collected_panic_does_not_fail_the_test() {
    assert!(spawn(async { panic!() }).await.unwrap_err().is_panic());
}

#[microtick::test]
#[should_panic = "with_priority"]
async fn starvation_fails_the_test() {
    spawn(async {
        // Bounded, so that a loop that did not notice fails rather than hangs.
        let start = std::time::Instant::now();
        while start.elapsed() < Duration::from_secs(30) {
            yield_microtask().await;
        }
    });
    sleep(ms(1)).await;
}

#[microtick::test(explore = 3)]
async fn explore_runs_on_the_virtual_clock() -> Result<(), microtick::JoinError> {
    let (start, day) = (Instant::now(), Duration::from_secs(86_400));
    spawn(sleep(day)).await?;
    assert!(start.elapsed() >= day);
    Ok(())
}

#[microtick::test(explore)]
#[should_panic = "MICROTICK_SEED="]
async fn explore_reports_the_seed_of_a_run_that_returns_an_error() -> Result<(), Elapsed> {
    // In time on an exact clock, but not once timers may be late.
    timeout(ms(11), sleep(ms(10))).await
}
