//! Drives the adapter in a real window.

#[path = "../../examples/downloads/main.rs"]
#[expect(dead_code, reason = "its `main` reads the arguments")]
mod downloads;
#[path = "../../examples/search.rs"]
mod example;
mod probe;

use std::fs;
use std::process::ExitCode;

use eframe::egui;
use microtick_host_support::checks;
use microtick_host_support::window::{self, Check, Session, Signal, Variant};

const CHECKS: &[Check] = checks![
    an_app_can_follow_one_that_failed,
    an_app_cannot_cancel_the_close_that_a_signal_causes,
    a_child_has_frames_while_the_main_window_is_minimised,
    the_download_manager_saves_its_list_on_close,
    the_download_manager_saves_its_list_on_a_signal,
    the_download_manager_keeps_its_title_fresh_while_minimised,
];

const VARIANTS: &[Variant] = &[
    (
        probe::HOSTED,
        &[
            "a_clicks_microtasks_run_before_the_next_click_and_the_paint",
            "timers_sockets_jobs_and_posts_arrive_with_no_input",
            "clicks_and_paints_go_on_under_a_flood",
            "an_idle_app_is_never_woken",
            "tasks_go_on_behind_a_dialog_in_modal",
            "a_tasks_panic_does_not_reach_the_toolkit",
            "closing_drops_every_task_and_ends_every_thread",
            "a_task_refuses_a_close_and_then_delays_one",
            "closing_during_a_slow_save_leaves_whole_files",
            "a_signal_during_a_slow_save_ends_the_app_in_order",
        ],
    ),
    (
        probe::CHILD,
        &[
            "a_clicks_microtasks_run_before_the_next_click_and_the_paint",
            "clicks_and_paints_go_on_under_a_flood",
            "an_idle_app_is_never_woken",
        ],
    ),
];

fn main() -> ExitCode {
    match window::scenario().as_deref() {
        None => return window::run_checks(CHECKS, VARIANTS),
        Some("example") => example::main().unwrap(),
        Some("downloads") => downloads::run(".".into()).unwrap(),
        Some("one after another") => run_one_after_another(),
        Some("cancel") => cancel_every_close(),
        Some(_) => probe::run(),
    }
    ExitCode::SUCCESS
}

fn an_app_can_follow_one_that_failed() {
    let mut app = Session::start("one after another");
    assert!(app.expect("first: ").contains("no licence"));
    app.expect("second: Ok");
    app.expect_exit();
}

fn run_one_after_another() {
    struct Blank;
    impl eframe::App for Blank {
        fn ui(&mut self, _: &mut egui::Ui, _: &mut eframe::Frame) {}
    }
    let first = microtick_eframe::run_native::<Blank>("first", probe::options(), |_| {
        Err("no licence".into())
    });
    println!("first: {}", first.unwrap_err());
    let second = microtick_eframe::run_native("second", probe::options(), |creation| {
        let context = creation.egui_ctx.clone();
        microtick::spawn(async move {
            microtick::next_frame().await;
            context.send_viewport_cmd(egui::ViewportCommand::Close);
        });
        Ok(Blank)
    });
    println!("second: {second:?}");
}

fn an_app_cannot_cancel_the_close_that_a_signal_causes() {
    let mut app = Session::start("cancel");
    app.close("stubborn");
    app.expect("cancelled");
    app.signal(Signal::TERM);
    app.expect("returned");
    app.expect_exit_by(Signal::TERM);
}

fn cancel_every_close() {
    struct Stubborn;
    impl eframe::App for Stubborn {
        fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
            if ui.input(|input| input.viewport().close_requested()) {
                ui.send_viewport_cmd(egui::ViewportCommand::CancelClose);
                println!("cancelled");
            }
        }
    }
    microtick_eframe::run_native("stubborn", probe::options(), |_| Ok(Stubborn)).unwrap();
    println!("returned");
}

fn a_child_has_frames_while_the_main_window_is_minimised() {
    let mut app = Session::start_variant("frames", probe::CHILD);
    app.expect("ready");
    app.minimise(probe::CHILD);
    app.let_go_on();
    app.expect("frames came");
}

fn the_download_manager_saves_its_list_on_close() {
    let mut app = Session::start("downloads");
    app.close("Downloads: [1-4] of 4 done");
    app.expect_exit();
    let list = fs::read_to_string(app.folder().join("downloads.txt")).unwrap();
    assert_eq!(list.lines().count(), 4, "{list}");
}

fn the_download_manager_saves_its_list_on_a_signal() {
    let mut app = Session::start("downloads");
    app.wait_for("Downloads: [1-4] of 4 done");
    app.signal(Signal::TERM);
    app.expect_exit_by(Signal::TERM);
    let list = fs::read_to_string(app.folder().join("downloads.txt")).unwrap();
    assert_eq!(list.lines().count(), 4, "{list}");
    assert!(
        list.contains("done ") && !list.contains("cancelled "),
        "{list}"
    );
}

fn the_download_manager_keeps_its_title_fresh_while_minimised() {
    let mut app = Session::start("downloads");
    app.minimise("Downloads: 1 of 4 done");
    app.close_minimised("Downloads: 2 of 4 done");
    app.expect_exit();
}
