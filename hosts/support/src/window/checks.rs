//! What every adapter must do.

use std::thread;
use std::time::Duration;

use super::probe::{DIALOG_TITLE, TITLE};
use super::session::poll_until;
use super::{Check, Session};

macro_rules! checks {
    ($($check:ident,)*) => { &[$((stringify!($check), $check),)*] };
}

pub(super) const ALL: &[Check] = checks![
    a_clicks_microtasks_run_before_the_next_click_and_the_paint,
    timers_sockets_jobs_and_posts_arrive_with_no_input,
    clicks_and_paints_go_on_under_a_flood,
    an_idle_app_is_never_woken,
    a_dialog_in_a_task_pauses_the_loop_without_spinning,
    a_dialog_in_a_handler_pauses_the_loop_without_spinning,
    tasks_go_on_behind_a_dialog_in_modal,
    a_tasks_panic_does_not_reach_the_toolkit,
    closing_drops_every_task_and_ends_the_helper,
    the_search_example_shows_what_the_server_finds,
];

/// How long the app is watched to see that it is at rest.
const WATCH: Duration = Duration::from_secs(1);

fn start(scenario: &str) -> Session {
    let mut app = Session::start(scenario);
    app.expect("ready");
    app
}

fn a_clicks_microtasks_run_before_the_next_click_and_the_paint() {
    let mut app = start("clicks");
    app.click(TITLE, 10);
    app.expect("paint 10");

    let mut lines = app.lines().iter().filter(|line| *line != "ready");
    let mut clicks = 0;
    while let Some(line) = lines.next() {
        if line.starts_with("click") {
            clicks += 1;
            assert_eq!(
                lines.next(),
                Some(&format!("chain {clicks}")),
                "{:?}",
                app.lines()
            );
        } else {
            assert_eq!(*line, format!("paint {clicks}"), "{:?}", app.lines());
        }
    }
    assert_eq!(clicks, 10);
}

fn timers_sockets_jobs_and_posts_arrive_with_no_input() {
    let mut app = start("arrivals");
    app.expect("timer");
    app.expect("connected");
    let socket = app.accept();
    thread::sleep(Duration::from_millis(200));
    Session::send_byte(&socket);
    app.expect("socket");
    app.expect("blocking job");
    assert_eq!(app.expect("post on the UI thread: "), "true");
}

fn clicks_and_paints_go_on_under_a_flood() {
    let mut app = start("flood");
    while app.expect("turns ") == "0" {}
    app.click(TITLE, 20);
    for click in 1..=20 {
        assert_eq!(app.expect("click "), click.to_string());
    }
    let turns = |app: &mut Session| app.expect("turns ").parse::<u64>().unwrap();
    let before = turns(&mut app);
    for _ in 0..30 {
        app.expect("paint 20");
    }
    assert!(turns(&mut app) > before, "the flood stopped");
}

/// A pump runs on the UI thread, so there is none while the kernel never schedules that thread.
fn an_idle_app_is_never_woken() {
    let mut app = start("idle");
    app.expect("connected");
    let socket = app.accept();
    poll_until("the UI thread and the helper to rest", || {
        let before = app.usage();
        thread::sleep(2 * WATCH);
        (before.len() > 1 && app.usage() == before).then_some(())
    });
    Session::send_byte(&socket);
    app.expect("socket");
}

/// Opens the dialog and closes it again. Returns what the app printed meanwhile.
fn use_dialog(scenario: &str, meanwhile: impl FnOnce(&mut Session)) -> Vec<String> {
    let mut app = start(scenario);
    app.click(TITLE, 1);
    app.expect("dialog opened");
    let opened = app.lines().len();
    app.window(DIALOG_TITLE);
    meanwhile(&mut app);
    poll_until("the app to stop spinning", || {
        let cpu = || {
            app.usage()
                .iter()
                .map(|thread| thread.cpu)
                .sum::<Duration>()
        };
        let before = cpu();
        thread::sleep(WATCH);
        (cpu() - before < WATCH / 20).then_some(())
    });
    app.close(DIALOG_TITLE);
    app.expect("dialog closed");
    let behind_dialog = app.lines()[opened..].to_vec();

    app.expect("tick");
    if !app.lines().iter().any(|line| line == "frame") {
        app.expect("frame");
    }
    app.close(TITLE);
    app.expect("returned");
    app.expect_exit();
    assert!(
        !app.lines().iter().any(|line| line.contains("panic")),
        "{:?}",
        app.lines()
    );
    behind_dialog
}

fn assert_paused(lines: &[String]) {
    assert!(
        !lines.iter().any(|line| line == "tick" || line == "frame"),
        "{lines:?}"
    );
}

fn a_dialog_in_a_task_pauses_the_loop_without_spinning() {
    assert_paused(&use_dialog("dialog in a task", |_| {}));
}

fn a_dialog_in_a_handler_pauses_the_loop_without_spinning() {
    assert_paused(&use_dialog("dialog in a handler", |_| {}));
}

fn tasks_go_on_behind_a_dialog_in_modal() {
    let lines = use_dialog("dialog in modal", |app| {
        (0..5).for_each(|_| drop(app.expect("tick")))
    });
    assert!(lines.iter().filter(|line| *line == "tick").count() >= 5);
}

fn a_tasks_panic_does_not_reach_the_toolkit() {
    let mut app = start("panic");
    app.click(TITLE, 1);
    let reports = [(); 3].map(|()| app.expect("diagnostic ")).concat();
    for place in ["after a click", "after a timer", "in a frame"] {
        assert!(reports.contains(place), "{reports}");
    }
    app.click(TITLE, 1);
    app.expect("paint 2");
    app.close(TITLE);
    app.expect_exit();
}

fn closing_drops_every_task_and_ends_the_helper() {
    let mut app = start("close");
    app.expect("helper runs");
    let open = app.lines().len();
    app.close(TITLE);
    app.expect("returned");
    let mut dropped: Vec<_> = app.lines()[open..]
        .iter()
        .filter_map(|line| line.strip_prefix("dropped "))
        .collect();
    dropped.sort_unstable();
    assert_eq!(dropped, ["animator", "reader", "sleeper", "waiter"]);
    app.expect("threads ended");
    app.expect_exit();
}

fn the_search_example_shows_what_the_server_finds() {
    let mut app = Session::start("example");
    app.type_into("Type to search", "gen");
    let answered = "3 found for \"gen\"";
    app.window(answered);
    app.close(answered);
    app.expect_exit();
}
