//! The page, as text. With `MICROTICK_PAGES` set to a folder, each is also saved there for the
//! browser's tests, which are in `tests/page`.

use std::path::Path;
use std::time::Duration;
use std::{env, fs};

use microtick::inspect::{Recorder, Recording, mark};
use microtick::net::UdpSocket;
use microtick::time::{advance, set_timeout, sleep};
use microtick::{
    EventLoop, Priority, next_tick, post_task, queue_microtask, request_animation_frame,
    spawn_named, yield_microtask, yield_now,
};
use microtick_tests::{ms, virtual_loop};
use serde_json::Value;

use crate::{HOSTILE, record};

/// Writes the page, and gives its data as a browser would find it.
fn data_of_page(name: &str, recording: &Recording) -> Value {
    let mut page = Vec::new();
    recording.write_page(&mut page).unwrap();
    if let Some(folder) = env::var_os("MICROTICK_PAGES") {
        fs::write(Path::new(&folder).join(name), &page).unwrap();
    }
    let page = String::from_utf8(page).unwrap();
    let (_, rest) = page.split_once("id=\"recording\">").unwrap();
    let (data, rest) = rest.split_at(rest.find('<').unwrap());
    assert!(rest.starts_with("</script>\n<script type=\"module\">"));
    serde_json::from_str(data).unwrap()
}

#[test]
fn no_name_or_mark_can_end_the_data() {
    let recording = record(|| {
        let long = "W".repeat(100_000);
        for text in HOSTILE.map(String::from).into_iter().chain([long]) {
            spawn_named(text.clone(), async move {
                sleep(ms(1)).await;
                mark(text);
            });
        }
    });
    let data = data_of_page("hostile.html", &recording);
    let marks: Vec<_> = data["marks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|mark| &mark[0])
        .collect();
    assert_eq!(marks[..HOSTILE.len()], HOSTILE);
}

#[test]
fn an_empty_recording_makes_a_page() {
    let _event_loop = virtual_loop();
    let data = data_of_page("empty.html", &Recorder::start().finish());
    assert_eq!(data["runs"], Value::Array(Vec::new()));
}

#[test]
fn what_is_cancelled_or_still_pending_is_in_the_page() {
    let recording = virtual_loop().block_on(async {
        let recorder = Recorder::start();
        let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        spawn_named("listener", async move { socket.recv(&mut [0]).await });
        yield_microtask().await;
        set_timeout(Duration::MAX, || {});
        let doomed = set_timeout(ms(30), || {});
        request_animation_frame(|_| {});
        post_task(Priority::Background, || mark("last"));
        post_task(Priority::UserBlocking, || mark("first"));
        queue_microtask(|| mark("microtask"));
        next_tick(|| mark("tick"));
        mark("all queued");
        doomed.cancel();
        advance(ms(1));
        sleep(ms(20)).await;
        recorder.finish()
    });
    let data = data_of_page("mixed.html", &recording);
    let unstarted = data["runs"].as_array().unwrap().len() - recording.runs().len();
    assert_eq!(unstarted, 3);
}

#[test]
fn a_full_recorder_makes_a_page_of_a_few_megabytes() {
    let event_loop = EventLoop::new().unwrap();
    let recorder = Recorder::start();
    for worker in 0..1000 {
        spawn_named(format!("worker {worker}"), async move {
            for round in 0..40 {
                yield_now().await;
                yield_microtask().await;
                if (worker, round) == (700, 30) {
                    mark("the needle");
                }
            }
        });
    }
    event_loop.run();
    let recording = recorder.finish();
    assert_eq!(recording.runs().len() + recording.marks().len(), 100_000);
    let data = data_of_page("large.html", &recording);
    assert!(data.to_string().len() < 15_000_000);
}
