//! The search example with no window: egui_kittest gives the input, and the clock is virtual.

#[path = "../examples/search.rs"]
#[expect(dead_code, reason = "its `main` opens a window")]
mod example;

use std::time::Duration;

use eframe::egui::accesskit::Role;
use egui_kittest::Harness;
use egui_kittest::kittest::Queryable;
use futures_lite::{AsyncReadExt, AsyncWriteExt};
use microtick::net::{TcpListener, TcpStream};
use microtick::time::sleep;
use microtick::{EventLoop, Explorer, next_frame, spawn};
use microtick_host_support::search;

type Window = Harness<'static, example::App>;

async fn open() -> (Window, TcpListener) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let app = example::App::new(listener.local_addr().unwrap());
    let mut window = Harness::new_ui_state(|ui, app| app.show(ui), app);
    window.get_by_role(Role::TextInput).focus();
    window.step();
    (window, listener)
}

/// No task runs until the test awaits.
fn type_text(window: &mut Window, text: &str) {
    window.get_by_role(Role::TextInput).type_text(text);
    window.step();
}

/// Lets `millis` pass, and paints.
async fn pass(window: &mut Window, millis: u64) {
    sleep(Duration::from_millis(millis)).await;
    window.step();
}

async fn answer(mut client: TcpStream) -> std::io::Result<()> {
    let mut query = String::new();
    client.read_to_string(&mut query).await?;
    client.write_all(search::look_up(&query).as_bytes()).await
}

fn serve(listener: TcpListener) {
    spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            spawn(answer(client));
        }
    });
}

#[test]
fn the_spinner_turns_by_a_sixtieth_each_frame() {
    let tasks = EventLoop::builder().virtual_time().build().unwrap();
    tasks.block_on(async {
        let (mut window, _listener) = open().await;
        window.get_by_label("Type to search");
        type_text(&mut window, "gen");
        microtick::yield_microtask().await;
        for frame in 1..=3_u8 {
            next_frame().await;
            window.step();
            window.get_by_label("Searching");
            let turn = window.state().search.view().spinner.unwrap();
            assert!((turn - f32::from(frame) / 60.0).abs() < 1e-6, "{turn}");
        }
    });
}

#[test]
fn the_answer_comes_a_debounce_and_two_round_trips_after_the_last_key() {
    Explorer::new().simulate().exhaustive(0).run(async || {
        let (mut window, listener) = open().await;
        serve(listener);
        type_text(&mut window, "g");
        pass(&mut window, 199).await;
        type_text(&mut window, "en");
        pass(&mut window, 203).await;
        window.get_by_label("Searching");
        pass(&mut window, 2).await;
        window.get_by_label("3 found for \"gen\"");
        window.get_by_label("Hydrogen\nNitrogen\nOxygen");
    });
}

async fn type_over_a_request(cancels: bool) {
    let (mut window, listener) = open().await;
    serve(listener);
    if !cancels {
        window.state().search.stop_cancelling();
    }
    type_text(&mut window, "ne");
    sleep(Duration::from_millis(250)).await;
    type_text(&mut window, "on");
    pass(&mut window, 1000).await;
    let is_fresh = window.query_by_label("1 found for \"neon\"").is_some();
    assert!(
        is_fresh,
        "it shows: {}",
        window.state().search.view().status
    );
}

fn explorer() -> Explorer {
    let explorer = Explorer::new().simulate().exhaustive(1).short_io(false);
    explorer.max_delay(Duration::from_millis(500)).moments(1)
}

#[test]
fn no_slow_packet_makes_the_search_show_a_stale_reply() {
    let report = explorer().check(|| type_over_a_request(true)).unwrap();
    assert!(report.is_complete());
}

#[test]
fn a_search_that_does_not_cancel_shows_a_stale_reply_after_one_slow_packet() {
    let failure = explorer().check(|| type_over_a_request(false)).unwrap_err();
    println!("{failure}");
    assert_eq!(failure.deviations(), 1);
    assert!(
        failure.to_string().contains("found for \"ne\""),
        "{failure}"
    );
}
