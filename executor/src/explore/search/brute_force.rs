//! The search against brute force, which tries each delay at every point of a grid.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::panic::{Location, resume_unwind};
use std::rc::Rc;
use std::time::Duration;

use fastrand::Rng;

use super::token::Token;
use crate::explore::run::{
    self, Choice, Choices, Deviation, Entry, Keep, Options, TimeRange, Turning,
};
use crate::explore::{Explorer, sim};
use crate::net::{TcpListener, TcpStream, UdpSocket};
use crate::time::{Instant, advance, interval, sleep, sleep_until, timeout};
use crate::{next_frame, spawn, spawn_blocking, yield_now};

/// Programs count in milliseconds, so two delays can end in either order within each, or together.
const GRID: usize = 250_000;
const MILLISECOND: u64 = 1_000_000;
/// What the durations of some programs are off by, in nanoseconds. The last is where the search
/// itself puts a delay.
const ERRORS: [i64; 5] = [-1, 0, 1, 1, 16];
const LONGEST: Duration = Duration::from_millis(4);

/// What happened, in order: the machine, its step, and that step's result.
type Outcome = Vec<(usize, usize, i32)>;

#[derive(Clone, Copy, Debug)]
enum Step {
    Sleep(u64),
    SleepUntil(u64),
    Tick(u64),
    Frame,
    Advance,
    Yield,
    Job,
    Send,
    Receive(u64),
    /// Sends, and sends again if nothing comes in time.
    Retry(u64),
    /// Leaves out the next step, as a deviation.
    Choose,
    Write,
    Read(u64),
    /// Crashes the other machine, at any moment.
    Crash(u64),
}

#[derive(Clone, Debug)]
struct Program {
    machines: [Vec<Step>; 2],
    has_stream: bool,
    has_late_timers: bool,
    has_frames: bool,
    /// For each step of each machine, if its durations are not whole milliseconds.
    errors: Option<[Vec<i64>; 2]>,
}

impl Program {
    fn random(seed: u64, steps: usize) -> Self {
        let mut rng = Rng::with_seed(seed);
        let has_stream = rng.u8(..3) == 0;
        let has_frames = seed % 7 == 3;
        let mut step = |_| match (rng.u8(..20), rng.u64(1..=4)) {
            (0 | 4 | 9 | 13 | 18, _) if has_frames => Step::Frame,
            (0..2, millis) => Step::Sleep(millis - 1),
            (2, millis) => Step::SleepUntil(millis + 1),
            (3, millis) => Step::Tick(millis.min(2)),
            (4, 1) => Step::Advance,
            (4, 2) => Step::Job,
            (4, _) => Step::Yield,
            (5, _) => Step::Choose,
            (6, millis) => Step::Crash(millis),
            (7..10, millis) => Step::Retry(millis),
            (10..14, _) if has_stream => Step::Write,
            (14..18, millis) if has_stream => Step::Read(millis),
            (10..16, _) => Step::Send,
            (_, millis) => Step::Receive(millis),
        };
        let machines = [(); 2].map(|()| (0..steps).map(&mut step).collect());
        let errors = |()| (0..steps).map(|_| rng.choice(ERRORS).unwrap()).collect();
        Self {
            machines,
            errors: (seed % 5 >= 3).then(|| [(); 2].map(errors)),
            has_frames,
            has_stream,
            has_late_timers: seed.is_multiple_of(8),
        }
    }

    fn explorer(&self) -> Explorer {
        let lateness = Duration::from_millis(if self.has_late_timers { 2 } else { 0 });
        Explorer::new()
            .simulate()
            .max_delay(LONGEST)
            .max_lateness(lateness)
    }

    /// The ends that brute force tries for a delay. Errors put events a nanosecond apart.
    fn grid(&self, range: TimeRange) -> Vec<u64> {
        if self.errors.is_none() {
            return Vec::from_iter((range.earliest..=range.latest).step_by(GRID).skip(1));
        }
        let wholes = range.earliest / MILLISECOND..=range.latest / MILLISECOND + 1;
        let around = |whole: u64| {
            [-1, 0, 1, 2, 500_000].map(|it| (whole * MILLISECOND).saturating_add_signed(it))
        };
        let is_in_range = |end: &u64| (range.earliest + 1..=range.latest).contains(end);
        wholes.flat_map(around).filter(is_in_range).collect()
    }

    async fn run(&self) -> Outcome {
        if self.has_frames {
            // The first is due after 16⅔ ms.
            sleep(Duration::from_millis(14)).await;
        }
        let log = Rc::<RefCell<Outcome>>::default();
        let machines = ["a", "b"].map(|name| sim::machine(name, || async {}));
        let tasks = [0, 1].map(|me| {
            let other = machines[1 - me].clone();
            machines[me].spawn(self.clone().act(me, other, log.clone()))
        });
        for task in tasks {
            _ = task.await;
        }
        log.take()
    }

    async fn act(self, me: usize, other: sim::Machine, log: Rc<RefCell<Outcome>>) {
        let (start, peer) = (Instant::now(), (other.ip(), 1));
        let socket = UdpSocket::bind((std::net::Ipv4Addr::UNSPECIFIED, 1))
            .await
            .unwrap();
        let stream = match me {
            _ if !self.has_stream => None,
            0 => {
                let listener = TcpListener::bind((std::net::Ipv4Addr::UNSPECIFIED, 1))
                    .await
                    .unwrap();
                Some(listener.accept().await.unwrap().0)
            }
            _ => TcpStream::connect(peer).await.ok(),
        };
        let mut steps = self.machines[me].iter().enumerate();
        while let Some((number, &step)) = steps.next() {
            let error = self.errors.as_ref().map_or(0, |it| it[me][number]);
            let ms = |millis: u64| {
                Duration::from_nanos((millis * MILLISECOND).saturating_add_signed(error))
            };
            let receive = async |millis| {
                let mut byte = [0];
                let received = timeout(ms(millis), socket.recv(&mut byte)).await;
                received.map_or(-1, |_| byte[0].into())
            };
            let send = async || _ = socket.send_to(&[number as u8], peer).await;
            let mut result = 0;
            match (step, stream.as_ref()) {
                (Step::Sleep(millis), _) => sleep(ms(millis)).await,
                (Step::SleepUntil(millis), _) => sleep_until(start + ms(millis)).await,
                (Step::Tick(millis), _) => {
                    let log = log.clone();
                    let mut ticks = interval(ms(millis));
                    spawn(async move {
                        for tick in 1..=3 {
                            ticks.tick().await;
                            log.borrow_mut().push((me, number, tick));
                        }
                    });
                }
                (Step::Frame, _) => _ = next_frame().await,
                (Step::Advance, _) => advance(ms(1)),
                (Step::Yield, _) => yield_now().await,
                (Step::Job, _) => spawn_blocking(|| {}).await.unwrap(),
                (Step::Send, _) => send().await,
                (Step::Receive(millis), _) => result = receive(millis).await,
                (Step::Retry(millis), _) => {
                    send().await;
                    result = receive(millis).await;
                    if result < 0 {
                        send().await;
                    }
                }
                (Step::Choose, _) if sim::choose(2) == 1 => _ = steps.next(),
                (Step::Write, Some(stream)) => {
                    result = stream.try_write(b"abc").map_or(-2, |it| it as i32)
                }
                (Step::Read(millis), Some(stream)) => {
                    result = match timeout(ms(millis), stream.readable()).await {
                        Ok(_) => stream.try_read(&mut [0; 4]).map_or(-2, |it| it as i32),
                        Err(_) => -1,
                    }
                }
                (Step::Crash(millis), _) => {
                    sim::any_moment(ms(millis)).await;
                    other.crash();
                }
                _ => {}
            }
            log.borrow_mut().push((me, number, result));
        }
    }
}

/// Each outcome, with the plans that reach it.
fn by_brute_force(program: &Program, deviations: usize) -> BTreeMap<Outcome, Vec<Vec<Deviation>>> {
    let (mut found, mut plans) = (BTreeMap::<_, Vec<_>>::new(), vec![Vec::new()]);
    while let Some(plan) = plans.pop() {
        let outcome = RefCell::default();
        let mut test = || async { _ = outcome.replace(program.run().await) };
        let (limits, choices) = (program.explorer().limits, Choices::numbered(&plan));
        let record = run::run(Location::caller(), &mut test, limits, choices, Keep::Forks);
        assert_eq!(record.failure, None, "{program:?}");
        found.entry(outcome.take()).or_default().push(record.plan());
        let choices = record.timeline.iter().filter_map(Entry::choice);
        for Choice {
            number, options, ..
        } in choices.filter(|_| plan.len() < deviations)
        {
            if plan.last().is_some_and(|last| number <= last.0) {
                continue;
            }
            let numbers = |count| (1..count).map(Turning::Answer).collect();
            let turnings: Vec<_> = match options {
                Options::Delay(range) | Options::Lateness(range) => {
                    program.grid(range).into_iter().map(Turning::End).collect()
                }
                Options::Short(length) => numbers(length as u128),
                Options::Number(count) | Options::Source(count) => numbers(count.into()),
                Options::Moment(now) => vec![Turning::Answer(now)],
                Options::Fault | Options::CatchUp => numbers(2),
            };
            plans.extend(
                turnings
                    .into_iter()
                    .map(|it| [&plan[..], &[(number, it)]].concat()),
            );
        }
    }
    found
}

fn assert_is_complete(seed: u64, steps: usize, deviations: u32) -> usize {
    let (program, reached) = (Program::random(seed, steps), RefCell::new(BTreeSet::new()));
    let search = program.explorer().exhaustive(deviations);
    let report = search.check(|| async {
        let outcome = program.run().await;
        reached.borrow_mut().insert(outcome);
    });
    let report = report.unwrap();
    assert!(report.is_complete(), "seed {seed}: {program:?}: {report}");
    let expected = by_brute_force(&program, deviations as usize);
    for (outcome, plans) in &expected {
        let is_reached = reached.borrow().contains(outcome);
        assert!(
            is_reached,
            "seed {seed}: {program:?} missed {outcome:?} of {:?}",
            plans[0]
        );
    }
    expected.len()
}

/// Makes one outcome a failure, and says whether random runs have found it.
fn assert_is_shrunk(seed: u64, steps: usize, deviations: usize) -> bool {
    let program = Program::random(seed, steps);
    let outcomes = by_brute_force(&program, deviations);
    let (target, plans) = outcomes.iter().nth(seed as usize % outcomes.len()).unwrap();
    let found = program.explorer().runs(300).check(|| async {
        if program.run().await == *target {
            resume_unwind(Box::new("planted"));
        }
    });
    let Err(failure) = found else { return false };
    let shrunk = Token::parse(&failure.token()).unwrap().plan;
    let fewest = plans.iter().map(Vec::len).min().unwrap();
    assert!(shrunk.len() <= fewest, "seed {seed}: {failure}");
    // No plan fails that differs only by a shorter delay, once that is rounded to microseconds.
    for plan in plans.iter().filter(|plan| plan.len() == shrunk.len()) {
        let others = Vec::from_iter(plan.iter().zip(&shrunk).filter(|(a, b)| a != b));
        let is_shorter = |(a, b): (&Deviation, &Deviation)| {
            a.id == b.id
                && (GRID as u128..b.answer).contains(&a.answer.next_multiple_of(1000))
                && b.answer <= LONGEST.as_nanos()
        };
        assert!(
            !matches!(others[..], [only] if is_shorter(only)),
            "seed {seed}: {plan:?}: {failure}"
        );
    }
    true
}

fn assert_all(programs: u64, steps: usize, deviations: u32) {
    let outcomes: usize = (0..programs)
        .map(|seed| assert_is_complete(seed, steps, deviations))
        .sum();
    assert!(
        outcomes as u64 > 2 * programs,
        "the programs have few outcomes: {outcomes}"
    );
}

fn assert_all_are_shrunk(programs: u64, steps: usize, deviations: usize) {
    let found = (0..programs)
        .filter(|&seed| assert_is_shrunk(seed, steps, deviations))
        .count();
    assert!(
        found as u64 > programs / 2,
        "few failures were found: {found}"
    );
}

#[test]
fn one_deviation_reaches_what_brute_force_does() {
    assert_all(60, 4, 1);
}

#[test]
fn two_deviations_reach_what_brute_force_does() {
    assert_all(8, 2, 2);
}

#[test]
fn shrinking_reaches_the_fewest_deviations_and_the_least_delays() {
    assert_all_are_shrunk(20, 3, 1);
}

#[test]
#[ignore = "it takes minutes, and `.ci/simulators` runs it"]
fn thousands_of_programs_are_searched_and_shrunk_as_by_brute_force() {
    assert_all(5000, 5, 1);
    assert_all(1000, 3, 2);
    assert_all(40, 2, 3);
    // In these, two delays together make an interval skip a tick.
    for seed in [1976, 5152] {
        assert_is_complete(seed, 3, 2);
    }
    assert_all_are_shrunk(1000, 4, 1);
    assert_all_are_shrunk(300, 3, 2);
}
