//! What every adapter must do.

use std::net::TcpStream;
use std::time::Duration;
use std::{fs, thread};

use super::probe::{self, DIALOG_TITLE, TITLE};
use super::process::poll_until;
use super::{Check, Session, Signal};
use crate::checks;

pub(super) const ALL: &[Check] = checks![
    a_clicks_microtasks_run_before_the_next_click_and_the_paint,
    timers_sockets_jobs_and_posts_arrive_with_no_input,
    clicks_and_paints_go_on_under_a_flood,
    an_idle_app_is_never_woken,
    a_dialog_in_a_task_pauses_the_loop_without_spinning,
    a_dialog_in_a_handler_pauses_the_loop_without_spinning,
    tasks_go_on_behind_a_dialog_in_modal,
    a_tasks_panic_does_not_reach_the_toolkit,
    closing_drops_every_task_and_ends_every_thread,
    a_task_refuses_a_close_and_then_delays_one,
    closing_during_a_slow_save_leaves_whole_files,
    a_signal_during_a_slow_save_ends_the_app_in_order,
    a_signal_ends_a_minimised_app_in_order,
    a_signal_after_a_close_waits_for_the_saves,
    a_signal_does_not_wait_for_the_answer_to_a_close,
    a_second_signal_ends_the_app_at_once,
    losing_the_display_during_a_save_leaves_a_whole_file,
    jobs_in_a_row_wait_for_no_paint_and_cause_none,
    a_minimised_app_runs_its_tasks_at_full_speed_and_can_close,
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
    poll_until("the UI thread and any helper to rest", || {
        let before = app.usage();
        thread::sleep(2 * WATCH);
        (app.usage() == before).then_some(())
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
    app.wait_for(DIALOG_TITLE);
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

fn closing_drops_every_task_and_ends_every_thread() {
    let mut app = start("close");
    app.expect("connected");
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

fn assert_saved(app: &Session, name: &str) {
    let saved = fs::read_to_string(app.folder().join(name)).unwrap();
    assert_eq!(saved, probe::LINE.repeat(probe::LINES), "{name}");
}

fn a_task_refuses_a_close_and_then_delays_one() {
    let mut app = start(probe::CONFIRM);
    app.close(TITLE);
    app.expect("asked 1");
    app.click(TITLE, 1);
    app.expect("paint 1");

    app.close(TITLE);
    app.expect("asked 2");
    app.expect("connected");
    let save = app.accept();
    app.close(TITLE);
    app.click(TITLE, 1);
    app.expect("paint 2");
    Session::send_byte(&save);
    app.expect("returned");
    app.expect_exit();
    assert_saved(&app, "confirmed");
    assert!(!app.lines().contains(&"asked 3".into()));
}

fn closing_during_a_slow_save_leaves_whole_files() {
    let (mut app, first_save) = start_saving("save");
    app.close(TITLE);
    app.expect("last callback");
    app.let_go_on();
    Session::send_byte(&first_save);
    app.expect("returned");
    app.expect_exit();
    assert_saved(&app, "begun before");
    assert_saved(&app, "begun last");
}

/// Starts an app whose keep-alive save is stuck halfway until a byte is sent on the stream.
fn start_saving(scenario: &str) -> (Session, TcpStream) {
    let mut app = start(scenario);
    app.expect("connected");
    let save = app.accept();
    (app, save)
}

fn assert_ends_in_order(mut app: Session, first_save: &TcpStream, signal: Signal) {
    app.let_go_on();
    Session::send_byte(first_save);
    app.expect("returned");
    app.expect_exit_by(signal);
    assert_saved(&app, "begun before");
    assert_saved(&app, "begun last");
}

fn a_signal_during_a_slow_save_ends_the_app_in_order() {
    for signal in [Signal::TERM, Signal::INT, Signal::HUP] {
        let (mut app, save) = start_saving(probe::REFUSE);
        app.signal(signal);
        app.expect("last callback");
        assert_ends_in_order(app, &save, signal);
    }
}

fn a_signal_ends_a_minimised_app_in_order() {
    let (mut app, save) = start_saving(probe::REFUSE);
    app.minimise(TITLE);
    app.signal(Signal::TERM);
    app.expect("last callback");
    assert_ends_in_order(app, &save, Signal::TERM);
}

fn a_signal_after_a_close_waits_for_the_saves() {
    let (mut app, save) = start_saving("save");
    app.close(TITLE);
    app.expect("last callback");
    app.signal(Signal::TERM);
    assert_ends_in_order(app, &save, Signal::TERM);
}

fn a_signal_does_not_wait_for_the_answer_to_a_close() {
    let (mut app, save) = start_saving(probe::REFUSE);
    app.close(TITLE);
    app.expect("asked 1");
    app.signal(Signal::TERM);
    app.expect("last callback");
    assert_ends_in_order(app, &save, Signal::TERM);
}

fn a_second_signal_ends_the_app_at_once() {
    let (mut app, _save) = start_saving("save");
    app.signal(Signal::TERM);
    app.expect("last callback");
    app.signal(Signal::INT);
    app.expect_exit_by(Signal::INT);
}

/// The toolkit may end the process on the spot, as GTK does.
fn losing_the_display_during_a_save_leaves_a_whole_file() {
    let mut app = start("replace");
    app.expect("replaced");
    app.end_desktop();
    app.wait_for_exit();
    let saved = fs::read(app.folder().join("only copy")).unwrap();
    assert_eq!(saved.len(), probe::LARGE_SAVE);
    assert!(saved.iter().all(|&byte| byte == saved[0]));
}

fn jobs_in_a_row_wait_for_no_paint_and_cause_none() {
    let mut app = start("jobs");
    app.let_go_on();
    // The window may still be opening, which takes a few.
    let paints: u32 = app.expect("paints during the jobs: ").parse().unwrap();
    assert!(paints < probe::JOBS / 20, "{paints} paints");
}

/// At one job for each of eframe's hidden repaints, they would outlast the watchdog.
fn a_minimised_app_runs_its_tasks_at_full_speed_and_can_close() {
    let mut app = start("jobs");
    app.minimise(TITLE);
    app.let_go_on();
    app.expect("paints during the jobs: ");
    app.close_minimised(TITLE);
    app.expect("asked 1");
    app.expect("returned");
    app.expect_exit();
}

fn the_search_example_shows_what_the_server_finds() {
    let mut app = Session::start("example");
    app.type_into("Type to search", "gen");
    let answered = "3 found for \"gen\"";
    app.wait_for(answered);
    app.close(answered);
    app.expect_exit();
}
