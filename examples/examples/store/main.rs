//! A replicated store with leader election, checked under delays, cuts and crashes.
//!
//! ```text
//! cargo run --example store                  # every run with one deviation passes
//! cargo run --example store -- stale-read    # or early-answer, or careless-vote: a story
//! cargo run --release --example store -- 2   # every run with up to two
//! ```

mod client;
mod recovery;
mod replica;
mod scenarios;

use std::env;
use std::process::ExitCode;

use microtick::{Explorer, Failure};
use replica::Bug;

fn main() -> ExitCode {
    let (mut bug, mut deviations) = (None, 1);
    for argument in env::args().skip(1) {
        match (argument.as_str(), argument.parse()) {
            ("early-answer", _) => bug = Some(Bug::EarlyAnswer),
            ("stale-read", _) => bug = Some(Bug::StaleRead),
            ("careless-vote", _) => bug = Some(Bug::CarelessVote),
            (_, Ok(number)) => deviations = number,
            _ => {
                eprintln!("usage: store [early-answer | stale-read | careless-vote] [DEVIATIONS]");
                return ExitCode::from(2);
            }
        }
    }
    match check(bug, &Explorer::new().simulate().exhaustive(deviations)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            println!("{failure}");
            ExitCode::FAILURE
        }
    }
}

fn check(bug: Option<Bug>, search: &Explorer) -> Result<(), Failure> {
    let report = search.check(|| scenarios::leader_crashes(bug))?;
    println!("the leader crashes: {report}");
    let report = search.check(|| scenarios::all_restart(bug))?;
    println!("all restart: {report}");
    let report = search.check(|| scenarios::leader_is_cut_off(bug))?;
    println!("the leader is cut off: {report}");
    let report = search.check(|| scenarios::leader_is_replaced(bug))?;
    println!("the leader is replaced: {report}");
    let report = search.check(|| recovery::cuts_go_one_way(bug))?;
    println!("cuts go one way: {report}");
    Ok(())
}
