//! Drives the adapter in a real window.

#[path = "../../examples/search.rs"]
mod example;
mod probe;

use std::process::ExitCode;
use std::thread;

use microtick_host_support::checks;
use microtick_host_support::window::{self, Check, Session, frames_are_paced};
use winit::application::ApplicationHandler;
use winit::event::WindowEvent;
use winit::event_loop::{ActiveEventLoop, EventLoop};
use winit::window::{Window, WindowId};

const CHECKS: &[Check] = checks![
    frames_are_paced,
    user_events_are_macrotasks,
    frames_outlive_their_window,
    an_invisible_window_has_frames,
];

fn main() -> ExitCode {
    match window::scenario().as_deref() {
        None => return window::run_checks(CHECKS, &[]),
        Some("example") => example::main().unwrap(),
        Some("user events") => send_to_app(&["first", "second", "exit"]),
        Some("drop window") => send_to_app(&["drop window"]),
        Some("invisible") => send_to_app(&["invisible"]),
        Some(scenario) => probe::run(scenario),
    }
    ExitCode::SUCCESS
}

fn user_events_are_macrotasks() {
    let mut app = Session::start("user events");
    app.expect("exit");
    assert_eq!(
        app.lines(),
        ["first", "after first", "second", "after second", "exit"]
    );
    app.expect_exit();
}

fn frames_outlive_their_window() {
    let mut app = Session::start("drop window");
    app.expect("frames came without a window");
    app.expect_exit();
}

fn an_invisible_window_has_frames() {
    let mut app = Session::start("invisible");
    app.expect("frames came for an invisible window");
    app.expect_exit();
}

fn send_to_app(commands: &'static [&'static str]) {
    let event_loop = EventLoop::with_user_event().build().unwrap();
    let proxy = event_loop.create_proxy();
    let send = move || {
        commands
            .iter()
            .for_each(|&command| proxy.send_event(command.into()).unwrap())
    };
    thread::spawn(send).join().unwrap();
    microtick_winit::run_app_with(event_loop, microtick::EventLoop::builder(), Commands).unwrap();
}

struct Commands;

impl ApplicationHandler<&'static str> for Commands {
    fn resumed(&mut self, _: &ActiveEventLoop) {}

    fn window_event(&mut self, _: &ActiveEventLoop, _: WindowId, _: WindowEvent) {}

    fn user_event(&mut self, _: &ActiveEventLoop, command: &'static str) {
        println!("{command}");
        microtick::spawn(async move {
            match command {
                "exit" => {}
                "drop window" => animate_past_a_window().await,
                "invisible" => animate_unseen().await,
                _ => return println!("after {command}"),
            }
            microtick_winit::with_event_loop(ActiveEventLoop::exit);
        });
    }
}

async fn animate_past_a_window() {
    let window = microtick_winit::create_window(Window::default_attributes()).unwrap();
    microtick::next_frame().await;
    microtick::request_render();
    drop(window);
    for _ in 0..3 {
        microtick::next_frame().await;
    }
    println!("frames came without a window");
}

async fn animate_unseen() {
    let attributes = Window::default_attributes().with_visible(false);
    let _window = microtick_winit::create_window(attributes).unwrap();
    for _ in 0..3 {
        microtick::next_frame().await;
    }
    println!("frames came for an invisible window");
}
