//! The `tracing` feature.

use std::io;
use std::sync::{Arc, Mutex};

use microtick::inspect::mark;
use microtick::time::{set_timeout, sleep};
use microtick::{Explorer, host, sim, spawn_named, yield_now};
use microtick_tests::{in_child_process, ms, panic_message, virtual_loop};
use tracing::{Instrument, Level, info};

#[derive(Clone, Default)]
struct Lines(Arc<Mutex<Vec<u8>>>);

impl io::Write for Lines {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Lines {
    /// The subscriber is the process's, so each test has a process.
    fn subscribe(&self, level: Level) {
        let lines = self.clone();
        let format = tracing_subscriber::fmt().without_time().with_level(false);
        let format = format.with_target(false).with_max_level(level);
        format.with_writer(move || lines.clone()).init();
    }

    /// With the number of each location's line counted from `first_line`.
    fn take(&self, first_line: u32) -> Vec<String> {
        let text = String::from_utf8(std::mem::take(&mut self.0.lock().unwrap())).unwrap();
        let lines = text
            .lines()
            .map(|line| match line.split_once(concat!(file!(), ":")) {
                None => line.to_owned(),
                Some((before, rest)) => {
                    let number: u32 = rest.split(':').next().unwrap().parse().unwrap();
                    let after = &rest[rest.find('}').unwrap()..];
                    format!("{before}+{}{after}", number - first_line)
                }
            });
        lines.collect()
    }
}

#[test]
fn events_are_inside_their_task_and_turn_from_the_turn_after_subscribing() {
    in_child_process(|| {
        let (lines, first_line) = (Lines::default(), line!());
        virtual_loop().block_on(async {
            lines.subscribe(Level::TRACE);
            yield_now().await;
            spawn_named("child", async { info!("polled") });
            set_timeout(ms(1), || mark("marked"));
            sleep(ms(2)).await;
        });
        info!("outside");
        let expected = [
            r#"turn{number=2 kind="yield"}:task{name="child" location=+4}: polled"#,
            r#"turn{number=3 kind="timer"}:callback{location=+5}: mark="marked""#,
            "outside",
        ];
        assert_eq!(lines.take(first_line), expected);
    });
}

#[test]
fn a_subscriber_that_wants_no_spans_leaves_the_loop_unwatched() {
    in_child_process(|| {
        Lines::default().subscribe(Level::DEBUG);
        let unformatted = Unformatted;
        virtual_loop().block_on(async { mark(unformatted) });
    });

    struct Unformatted;
    impl std::fmt::Display for Unformatted {
        fn fmt(&self, _: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            panic!("something watches the loop");
        }
    }
}

#[test]
fn a_handler_that_unwinds_leaves_no_span_entered() {
    in_child_process(|| {
        let lines = Lines::default();
        lines.subscribe(Level::TRACE);
        let _event_loop = virtual_loop();
        panic_message(|| host::dispatch(|| panic!("in the handler")));
        info!("outside");
        assert_eq!(lines.take(0), ["outside"]);
    });
}

#[test]
fn a_span_that_outlives_the_turn_that_made_it_shows_that_turn_as_ended() {
    in_child_process(|| {
        let lines = Lines::default();
        lines.subscribe(Level::TRACE);
        virtual_loop().block_on(async {
            let work = async {
                sleep(ms(1)).await;
                info!("later");
            };
            spawn_named("child", work.instrument(tracing::info_span!("own")))
                .await
                .unwrap();
        });
        let text = String::from_utf8(lines.0.lock().unwrap().clone()).unwrap();
        assert_eq!(text.matches("ended=true}").count(), 2, "{text}");
    });
}

#[test]
fn a_line_from_a_simulated_machine_tells_its_name_and_the_virtual_time() {
    in_child_process(|| {
        let lines = Lines::default();
        lines.subscribe(Level::INFO);
        Explorer::new().simulate().exhaustive(0).run(|| async {
            lines.take(0);
            sim::machine("a", || async {
                sleep(ms(5)).await;
                info!("polled");
            });
            sim::machine("b", || async {
                set_timeout(ms(1500), || info!("called"));
            });
            sleep(ms(2000)).await;
            info!("done");
        });
        info!("outside");
        let expected = [
            r#"machine{name="a" at=5ms}: polled"#,
            r#"machine{name="b" at=1.5s}: called"#,
            r#"machine{name="test" at=2s}: done"#,
            "outside",
        ];
        assert_eq!(lines.take(0), expected);
    });
}
