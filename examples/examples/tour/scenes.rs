//! Five small programs whose order the event loop's rules decide.

use std::cell::{Cell, RefCell};
use std::io::Write;
use std::rc::Rc;
use std::time::Duration;
use std::{net, thread};

use microtick::inspect::mark;
use microtick::net::TcpStream;
use microtick::time::{advance, set_interval, set_timeout, sleep};
use microtick::{
    Diagnostic, JoinHandle, Priority, queue_microtask, set_immediate, spawn, spawn_named,
    with_priority, yield_microtask,
};

pub(crate) struct Scene {
    pub(crate) title: &'static str,
    pub(crate) lesson: &'static str,
    /// Runs as a macrotask, as a page's script does.
    pub(crate) script: fn(),
}

pub(crate) const SCENES: &[Scene] = &[
    Scene {
        title: "1a. Microtasks go before timers",
        lesson: "The running code ends, then every microtask runs, and only then one timer.",
        script: with_callbacks,
    },
    Scene {
        title: "1b. The same with async tasks",
        lesson: "A timer's macrotask only wakes its task. The task's code runs as a microtask.",
        script: with_tasks,
    },
    Scene {
        title: "2. Events wait for their turn",
        lesson: "Nothing interrupts running code. The interval's tick at 30 ms is dropped.",
        script: busy_page,
    },
    Scene {
        title: "3. A delay is a minimum",
        lesson: "A timer that is due at 5 s goes behind the work that was queued before it.",
        script: late_timer,
    },
    Scene {
        title: "4a. Microtasks hold off a due timer",
        lesson: "The checkpoint ends only when the microtask queue is empty.",
        script: chain,
    },
    Scene {
        title: "4b. An endless chain is reported",
        lesson: "The order never bends. Here the diagnostic handler aborts the task.",
        script: endless_chain,
    },
    Scene {
        title: "4c. with_priority cures it",
        lesson: "Each wake of the same loop is now a macrotask, so the timer gets its turn.",
        script: cured_chain,
    },
    Scene {
        title: "5. One event, one turn",
        lesson: "A real socket and a timer are ready together. Each gets its whole chain.",
        script: socket_and_timer,
    },
];

const ZERO: Duration = Duration::ZERO;

const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

fn with_callbacks() {
    mark(1);
    set_timeout(ZERO, || mark(2));
    queue_microtask(|| {
        set_timeout(ZERO, || {
            mark(3);
            set_timeout(ZERO, || mark(4));
            queue_microtask(|| mark(5));
        });
        mark(6);
    });
    mark(7);
}

fn with_tasks() {
    async fn mark_after_timer(number: u8) {
        sleep(ZERO).await;
        mark(number);
    }
    mark(1);
    spawn_named("two", mark_after_timer(2));
    spawn_named("six", async {
        spawn_named("three", async {
            mark_after_timer(3).await;
            spawn_named("four", mark_after_timer(4));
            spawn_named("five", async { mark(5) });
        });
        mark(6);
    });
    mark(7);
}

/// On the virtual clock, `advance` stands for code that is busy for that long.
fn busy_page() {
    fn work(what: &str, duration: Duration) {
        mark(format_args!("{what}, busy for {duration:?}"));
        advance(duration);
    }
    mark("set a 10ms timeout");
    set_timeout(ms(10), || work("timeout", ms(6)));
    advance(ms(6));
    mark("a click comes in");
    set_immediate(|| work("click", ms(11)));
    advance(ms(4));
    mark("set a 10ms interval");
    let mut ticks = 0;
    set_interval(ms(10), move |interval| {
        work("interval", ms(6));
        ticks += 1;
        if ticks == 3 {
            interval.cancel();
        }
    });
    advance(ms(8));
    mark("the block ends");
}

fn late_timer() {
    mark("set a 5s timeout");
    set_timeout(ms(5_000), || mark("the 5s timeout"));
    set_timeout(ms(4_999), || {
        mark("queue 1s of work");
        set_immediate(|| {
            mark("work, busy for 1s");
            advance(ms(1_000));
        });
        advance(ms(1));
    });
}

fn chain() {
    fn link(number: u8) {
        mark(format_args!("link {number}, busy for 1ms"));
        advance(ms(1));
        if number < 3 {
            queue_microtask(move || link(number + 1));
        }
    }
    set_timeout(ZERO, || mark("the timer that was due at 0"));
    queue_microtask(|| link(1));
}

thread_local! {
    static RUNAWAY: RefCell<Option<JoinHandle<()>>> = const { RefCell::new(None) };
}

/// How long a checkpoint may last, in real time. The default of a second would slow the tour.
pub(crate) const STARVATION_LIMIT: Duration = ms(100);

pub(crate) fn on_diagnostic(diagnostic: &Diagnostic) {
    match (diagnostic, RUNAWAY.take()) {
        (Diagnostic::Starvation { .. }, Some(runaway)) => {
            mark(diagnostic);
            runaway.abort();
        }
        _ => eprintln!("{diagnostic}"),
    }
}

/// Sets a timer, and gives a future that yields only to microtasks until that timer has run.
fn spin_until_timer(work: fn()) -> impl Future<Output = ()> {
    let has_fired = Rc::new(Cell::new(false));
    let flag = has_fired.clone();
    set_timeout(ms(2), move || {
        mark("the timer");
        flag.set(true);
    });
    async move {
        mark("spin until the timer has run");
        while !has_fired.get() {
            work();
            yield_microtask().await;
        }
        mark("done");
    }
}

fn endless_chain() {
    // The starvation limit is in real time, so this work is real.
    let spin = spin_until_timer(|| thread::sleep(STARVATION_LIMIT / 4));
    RUNAWAY.set(Some(spawn_named("spinner", spin)));
}

fn cured_chain() {
    let spin = spin_until_timer(|| {
        mark("busy for 1ms");
        advance(ms(1));
    });
    spawn_named("spinner", with_priority(Priority::Background, spin));
}

fn socket_and_timer() {
    async fn chain_of(event: &str) {
        for link in 1..=3 {
            mark(format_args!("{event}: link {link}"));
            yield_microtask().await;
        }
    }
    let listener = net::TcpListener::bind("127.0.0.1:0").expect("loopback is up");
    let address = listener.local_addr().expect("it is bound");
    let mut client = net::TcpStream::connect(address).expect("it listens");
    let (server, _) = listener.accept().expect("the client has connected");
    let spy = server.try_clone().expect("a descriptor is free");
    let server = TcpStream::from_std(server).expect("a socket can be polled");

    spawn_named("reader", async move {
        server.peek(&mut [0]).await.expect("the byte arrives");
        chain_of("socket").await;
    });
    spawn_named("sleeper", async {
        sleep(ms(5)).await;
        chain_of("timer").await;
    });
    spawn(async move {
        mark("send a byte, then busy for 5ms");
        client.write_all(b"!").expect("the peer is there");
        while spy.peek(&mut [0]).is_err() {
            thread::yield_now();
        }
        advance(ms(5));
    });
}
