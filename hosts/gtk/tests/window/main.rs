//! Drives the adapter in a real window.

#[path = "../../examples/search.rs"]
mod example;
mod probe;

use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use gtk4::prelude::*;
use gtk4::{DrawingArea, Label, Window};
use microtick::time::sleep;
use microtick::{next_frame, spawn};
use microtick_gtk::handler;
use microtick_host_support::checks;
use microtick_host_support::window::{self, Check, Session, Signal, frames_are_paced};

const CHECKS: &[Check] = checks![
    frames_are_paced,
    a_signal_that_a_task_emits_runs_no_other_task,
    frames_follow_the_frame_clock_while_there_is_one,
    timers_fire_while_painting_never_pauses,
    no_thread_is_started_even_if_the_builder_has_a_host,
    a_bare_glib_context_runs_timers_and_frames,
    a_context_that_another_thread_runs_is_refused,
    frames_go_on_when_the_first_window_is_minimised,
    a_task_that_agrees_at_once_closes_the_window,
    a_keepalive_task_can_await_glib,
    sigterm_quits_an_application_that_is_held_open,
    sigterm_ends_a_bare_main_loop_after_its_saves,
];

fn main() -> ExitCode {
    match window::scenario().as_deref() {
        None => return window::run_checks(CHECKS, &[]),
        Some("example") => return example::main().unwrap().into(),
        Some("signal") => in_a_window(emit_a_signal),
        Some("frame clock") => in_a_window(follow_the_frame_clock),
        Some("slow paint") => in_a_window(sleep_through_slow_paints),
        Some("two windows") => in_a_window(animate_in_a_second_window),
        Some("held") => run_a_held_application(),
        Some("bare") => run_a_bare_main_loop(),
        Some("threads") => count_threads(),
        Some("agree") => in_a_window(async |window| {
            microtick_gtk::confirm_close(&window, async || true);
            window.set_title(Some("guarded"));
        }),
        Some(scenario) => probe::run(scenario),
    }
    ExitCode::SUCCESS
}

fn passes(scenario: &str) {
    assert_eq!(Session::start(scenario).expect("passed: "), "true");
}

fn in_a_window(test: impl AsyncFnOnce(Window) + 'static) {
    gtk4::init().unwrap();
    let _tasks = microtick_gtk::attach().unwrap();
    let window = Window::new();
    microtick_gtk::drive_frames(&window);
    let test = spawn(test(window.clone()));
    spawn(async { println!("passed: {}", test.await.is_ok()) });
    probe::show_until_closed(&window);
}

fn a_signal_that_a_task_emits_runs_no_other_task() {
    passes("signal");
}

async fn emit_a_signal(_: Window) {
    let label = Label::new(None);
    label.connect_label_notify(handler!(|label| {
        label.set_widget_name("handler ran");
        let label = label.clone();
        microtick::queue_microtask(move || label.set_widget_name("microtask ran"));
    }));
    label.set_label("changed");
    assert_eq!(label.widget_name(), "handler ran");
    microtick::yield_microtask().await;
    assert_eq!(label.widget_name(), "microtask ran");
}

fn frames_follow_the_frame_clock_while_there_is_one() {
    passes("frame clock");
}

async fn follow_the_frame_clock(window: Window) {
    for _ in 0..2 {
        let clock = window.frame_clock().unwrap();
        next_frame().await;
        let first = clock.frame_counter();
        for frame in 1..=5 {
            next_frame().await;
            assert_eq!(clock.frame_counter(), first + frame);
        }
        // The requested frame must move from the clock to the timer.
        microtick::request_render();
        window.set_visible(false);
        next_frame().await;
        next_frame().await;
        window.present();
    }
}

fn timers_fire_while_painting_never_pauses() {
    passes("slow paint");
}

async fn sleep_through_slow_paints(window: Window) {
    let area = DrawingArea::new();
    area.set_draw_func(|_, _, _, _| thread::sleep(Duration::from_millis(40)));
    area.add_tick_callback(|area, _| {
        area.queue_draw();
        glib::ControlFlow::Continue
    });
    window.set_child(Some(&area));
    for _ in 0..10 {
        sleep(Duration::from_millis(30)).await;
    }
}

fn frames_go_on_when_the_first_window_is_minimised() {
    let mut app = Session::start("two windows");
    app.wait_for("second");
    app.minimise("first");
    app.let_go_on();
    assert_eq!(app.expect("passed: "), "true");
}

async fn animate_in_a_second_window(first: Window) {
    first.set_title(Some("first"));
    let second = Window::builder().title("second").build();
    microtick_gtk::drive_frames(&second);
    second.present();
    window::probe::receive_byte().await;
    for _ in 0..60 {
        next_frame().await;
    }
}

fn no_thread_is_started_even_if_the_builder_has_a_host() {
    passes("threads");
}

fn count_threads() {
    let threads = || std::fs::read_dir("/proc/self/task").unwrap().count();
    let (before, builder) = (threads(), microtick::EventLoop::builder().host(|| {}));
    let _tasks = microtick_gtk::attach_with(builder).unwrap();
    let task = spawn(sleep(Duration::from_millis(5)));
    while !task.is_finished() {
        glib::MainContext::default().iteration(true);
    }
    println!("passed: {}", threads() == before);
}

fn a_task_that_agrees_at_once_closes_the_window() {
    let mut app = Session::start("agree");
    app.close("guarded");
    app.expect_exit();
}

fn sigterm_quits_an_application_that_is_held_open() {
    let mut app = Session::start("held");
    app.expect("ready");
    app.signal(Signal::TERM);
    app.expect("shutdown");
    app.expect("returned");
    app.expect_exit_by(Signal::TERM);
}

fn run_a_held_application() {
    let _tasks = microtick_gtk::attach().unwrap();
    let application = gtk4::Application::builder().build();
    let _held = application.hold();
    application.connect_activate(|_| println!("ready"));
    application.connect_shutdown(|_| println!("shutdown"));
    application.run_with_args::<&str>(&[]);
    println!("returned");
}

fn sigterm_ends_a_bare_main_loop_after_its_saves() {
    let mut app = Session::start("bare");
    app.expect("ready");
    app.signal(Signal::TERM);
    app.expect("saved");
    app.expect_exit_by(Signal::TERM);
}

fn run_a_bare_main_loop() {
    let _tasks = microtick_gtk::attach().unwrap();
    microtick::spawn_keepalive(async {
        println!("ready");
        // Longer than the adapter waits for the main loop.
        sleep(Duration::from_secs(2)).await;
        println!("saved");
    });
    glib::MainLoop::new(None, false).run();
}

fn a_keepalive_task_can_await_glib() {
    let run = || {
        let tasks = microtick_gtk::attach_with(window::probe::builder()).unwrap();
        let save = microtick::spawn_keepalive(glib::timeout_future(Duration::from_millis(5)));
        drop(tasks);
        assert!(microtick::block_on(save).is_ok());
    };
    glib::MainContext::new().with_thread_default(run).unwrap();
}

fn a_bare_glib_context_runs_timers_and_frames() {
    let context = glib::MainContext::new();
    let run = || {
        let _tasks = microtick_gtk::attach().unwrap();
        let task = spawn(async {
            sleep(Duration::from_millis(5)).await;
            next_frame().await;
            next_frame().await;
        });
        let watchdog = glib::timeout_source_new_seconds(60, None, glib::Priority::HIGH, || {
            glib::ControlFlow::Break
        });
        watchdog.attach(Some(&context));
        while !task.is_finished() {
            assert!(!watchdog.is_destroyed(), "the task never finished");
            context.iteration(true);
        }
    };
    context.with_thread_default(run).unwrap();
}

fn a_context_that_another_thread_runs_is_refused() {
    let context = glib::MainContext::default();
    let _running_here = context.acquire().unwrap();
    let error = thread::spawn(|| microtick_gtk::attach().unwrap_err())
        .join()
        .unwrap();
    assert!(
        error.to_string().contains("attach on that thread"),
        "{error}"
    );
}
