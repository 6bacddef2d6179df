//! The page, as text. With `MICROTICK_PAGES` set to a folder, each is also saved there for the
//! browser's tests, which are in `tests/page`.

use std::cell::Cell;
use std::env;
use std::future::pending;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use futures::{AsyncReadExt, AsyncWriteExt};
use microtick::channel::unbounded;
use microtick::inspect::{Recorder, Recording, mark};
use microtick::net::{TcpListener, TcpStream, UdpSocket};
use microtick::time::{advance, set_timeout, sleep, timeout};
use microtick::{
    EventLoop, Explorer, Priority, fs, next_tick, post_task, queue_microtask,
    request_animation_frame, sim, spawn_named, yield_microtask, yield_now,
};
use microtick_tests::{ms, virtual_loop};
use serde_json::Value;

use crate::{HOSTILE, record};

/// Writes the page, and gives its data as a browser would find it.
fn data_of_page(name: &str, recording: &Recording) -> Value {
    let mut page = Vec::new();
    recording.write_page(&mut page).unwrap();
    if let Some(folder) = env::var_os("MICROTICK_PAGES") {
        std::fs::write(Path::new(&folder).join(name), &page).unwrap();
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
fn tasks_that_have_not_ended_are_in_the_page_after_their_loop_has_gone() {
    let event_loop = EventLoop::builder().virtual_time().on_diagnostic(|_| {});
    let event_loop = event_loop.build().unwrap();
    let (_silent, mut never) = unbounded::<()>();
    spawn_named("elder", pending::<()>());
    event_loop.block_on(async {});
    let recorder = Recorder::start();
    event_loop.block_on(async {
        let (results, mut collected) = unbounded();
        spawn_named("collector", async move {
            while let Some(job) = collected.recv().await {
                mark(format_args!("got {job}"));
            }
        });
        for job in 1..=12 {
            let results = results.clone();
            spawn_named(format!("job-{job}"), async move {
                sleep(ms(10 * job)).await;
                if job == 7 {
                    advance(ms(25));
                }
                results.send(job).await
            });
        }
        drop(results);
        spawn_named("reader", fs::metadata("."))
            .await
            .unwrap()
            .unwrap();
        spawn_named("crasher", async { panic!("planned") });
        spawn_named("stillborn", async {}).abort();
        let stuck = spawn_named("stuck", async move { never.recv().await });
        spawn_named("supervisor", timeout(ms(1000), stuck));
        let doomed = spawn_named("doomed", sleep(ms(500)));
        sleep(ms(200)).await;
        doomed.abort();
    });
    spawn_named("late", async {});
    drop(event_loop);
    let data = data_of_page("tasks.html", &recorder.finish());
    let survivors = data["survivors"].as_array().unwrap().iter();
    let told =
        survivors.map(|task| format!("{} {} {}", task["name"], task["waits"], task["joins"]));
    let expected = [
        r#""elder" [] []"#,
        r#""stuck" ["message"] []"#,
        r#""supervisor" [] [19]"#,
        r#""late" [] []"#,
    ];
    assert_eq!(Vec::from_iter(told), expected);
}

#[test]
fn the_tasks_of_a_machine_that_crashes_are_dropped() {
    let search = Explorer::new().simulate().exhaustive(1);
    let failure = search.check(|| async {
        let store = sim::machine("store", || async {
            let listener = TcpListener::bind("0.0.0.0:80").await.unwrap();
            spawn_named("compactor", sleep(ms(60_000)));
            while let Ok((mut stream, _)) = listener.accept().await {
                _ = stream.write_all(b"ok").await;
            }
        });
        let client = sim::machine("client", || async {}).spawn(async {
            sleep(ms(1)).await;
            let mut stream = TcpStream::connect("store:80").await.unwrap();
            stream.read(&mut [0; 2]).await.unwrap()
        });
        let length = client.await.unwrap();
        store.crash();
        assert_eq!(length, 2);
    });
    let data = data_of_page("simulation.html", failure.unwrap_err().recording().unwrap());
    let labels = data["labels"].as_array().unwrap().iter();
    let dropped = labels.filter(|label| label["ending"] == "dropped");
    assert_eq!(dropped.count(), 2);
}

/// Each call of a page's data: its verb, its bytes, its peer, and the places of its sources.
fn calls_of(data: &Value) -> Vec<String> {
    let calls = data["calls"].as_array().unwrap();
    let place = |step: &Value| calls.iter().position(|call| call[0][0] == *step).unwrap();
    let told = calls.iter().map(|call| {
        let [verb, bytes, peer] = [&call[3], &call[7][2], &call[6][3]].map(Value::as_str);
        let sources = Vec::from_iter(call[10].as_array().unwrap().iter().map(place));
        let words = [verb, bytes.filter(|it| !it.is_empty()), peer];
        let words = Vec::from_iter(words.into_iter().flatten()).join(" ");
        format!("{words} {sources:?}")
    });
    told.collect()
}

/// Serves requests such as `set 1`, one on each connection.
async fn keep_a_value(value: Rc<Cell<u8>>) {
    let listener = TcpListener::bind("0.0.0.0:80").await.unwrap();
    while let Ok((mut stream, _)) = listener.accept().await {
        let value = value.clone();
        spawn_named("handler", async move {
            let mut request = [0; 5];
            if stream.read_exact(&mut request).await.is_ok() {
                value.set(request[4] - b'0');
                _ = stream.write_all(b"ok").await;
            }
        });
    }
}

/// Sends `request` on a new connection, and again for as long as no reply comes in time.
async fn ask_until_answered(request: &str) {
    loop {
        let mut stream = TcpStream::connect("store:80").await.unwrap();
        stream.write_all(request.as_bytes()).await.unwrap();
        if timeout(ms(200), stream.read(&mut [0; 8])).await.is_ok() {
            return;
        }
        drop(stream);
        sleep(ms(50)).await;
    }
}

#[test]
fn a_retry_and_the_failure_that_it_leads_to_are_in_the_page() {
    let search = Explorer::new().simulate().short_io(false);
    let failure = search.exhaustive(1).check(|| async {
        let value = Rc::new(Cell::new(0));
        let stored = value.clone();
        sim::machine("store", move || keep_a_value(stored.clone()));
        let requests = async {
            ask_until_answered("set 1").await;
            ask_until_answered("set 2").await;
        };
        let client = sim::machine("client", || async {});
        let writer = client.spawn(async { spawn_named("writer", requests).await });
        writer.await.unwrap().unwrap();
        sleep(ms(6000)).await;
        assert!(value.get() == 2, "the store holds {}", value.get());
    });
    let data = data_of_page("retry.html", failure.unwrap_err().recording().unwrap());
    assert_eq!(data["failures"][0]["message"], "the store holds 1");
    let calls = calls_of(&data);
    let writes = (0..calls.len()).filter(|&place| calls[place] == "write set 1 store []");
    // The retry is read first.
    let expected = writes.rev().map(|it| format!("read set 1 client [{it}]"));
    let reads = calls.iter().filter(|call| call.starts_with("read set 1"));
    assert_eq!(reads.clone().count(), 2, "{calls:#?}");
    assert_eq!(Vec::from_iter(reads.cloned()), Vec::from_iter(expected));
}

#[test]
fn a_read_has_every_write_that_it_takes_bytes_from() {
    let failure = Explorer::new().simulate().check(|| async {
        let listener = TcpListener::bind("0.0.0.0:80").await.unwrap();
        TcpStream::connect("test:81").await.unwrap_err();
        let mut client = TcpStream::connect("test:80").await.unwrap();
        let (mut server, _) = listener.accept().await.unwrap();
        for piece in ["ab", "cd", "ef"] {
            client.write_all(piece.as_bytes()).await.unwrap();
        }
        client.close().await.unwrap();
        sleep(ms(5)).await;
        server.peek(&mut [0; 3]).await.unwrap();
        for length in [2, 1, 9, 9] {
            _ = server.read(&mut vec![0; length]).await.unwrap();
        }
        pending().await
    });
    let data = data_of_page("stream.html", failure.unwrap_err().recording().unwrap());
    let expected = [
        "listen []",
        "connect test []",
        "connected test []",
        "close test []",
        "connect test []",
        "connected test []",
        "accept test [4]",
        "write ab test []",
        "write cd test []",
        "write ef test []",
        "stop writing test []",
        "peek abc test [7, 8]",
        "read ab test [7]",
        "read c test [8]",
        "read def test [8, 9]",
        "read test [10]",
    ];
    assert_eq!(calls_of(&data)[..expected.len()], expected);
}

#[test]
fn a_datagram_that_was_overtaken_is_told_from_its_twin() {
    let search = Explorer::new().simulate().exhaustive(1);
    let failure = search.check(|| async {
        let server = UdpSocket::bind("0.0.0.0:7").await.unwrap();
        sim::machine("sender", || async {
            for port in [1, 2] {
                let socket = UdpSocket::bind(("0.0.0.0", port)).await.unwrap();
                socket.send_to(b"ping", "test:7").await.unwrap();
                sleep(ms(10)).await;
            }
        });
        let (_, first) = server.recv_from(&mut [0; 8]).await.unwrap();
        server.recv_from(&mut [0; 8]).await.unwrap();
        assert_eq!(first.port(), 1);
    });
    let data = data_of_page("datagrams.html", failure.unwrap_err().recording().unwrap());
    let calls = calls_of(&data);
    assert_eq!([&calls[2], &calls[5]], ["write ping test []"; 2]);
    let reads = Vec::from_iter(calls.iter().filter(|call| call.starts_with("read")));
    assert_eq!(reads, ["read ping sender [5]", "read ping sender [2]"]);
}

#[cfg(unix)]
#[test]
fn unix_sockets_and_calls_that_fail_are_in_the_page() {
    use microtick::net::{UnixDatagram, UnixStream};

    let failure = Explorer::new().simulate().check(|| async {
        let _taken = UdpSocket::bind("0.0.0.0:7").await.unwrap();
        UdpSocket::bind("0.0.0.0:7").await.unwrap_err();
        TcpStream::connect("192.0.2.1:80").await.unwrap_err();
        let (sender, receiver) = UnixDatagram::pair().unwrap();
        sender.send(b"note").await.unwrap();
        // A Unix socket takes no time, so only a sleep puts its read in another turn.
        sleep(ms(1)).await;
        receiver.recv(&mut [0; 8]).await.unwrap();
        let (mut writer, mut reader) = UnixStream::pair().unwrap();
        writer.write_all(&[b'x'; 100]).await.unwrap();
        sleep(ms(1)).await;
        reader.read_exact(&mut [0; 100]).await.unwrap();
        writer.write_all(b"unheard").await.unwrap();
        sleep(ms(1)).await;
        panic!("planned");
    });
    let data = data_of_page("unix.html", failure.unwrap_err().recording().unwrap());
    let calls = calls_of(&data);
    let expected = ["connect 192.0.2.1 []", "write note []", "read note [3]"];
    assert_eq!(calls[2..5], expected);
}

#[test]
fn no_panic_or_packet_can_end_the_data() {
    let failure = Explorer::new().simulate().check(|| async {
        let server = UdpSocket::bind("0.0.0.0:7").await.unwrap();
        spawn_named(HOSTILE[4], async {
            let socket = UdpSocket::bind("0.0.0.0:0").await.unwrap();
            for text in HOSTILE {
                socket.send_to(text.as_bytes(), "test:7").await.unwrap();
            }
        });
        for _ in HOSTILE {
            server.recv(&mut [0; 99]).await.unwrap();
        }
        panic!("{}{}", HOSTILE.concat(), "W".repeat(100_000));
    });
    let failure = failure.unwrap_err();
    let data = data_of_page("hostile-failure.html", failure.recording().unwrap());
    let message = data["failures"][0]["message"].as_str().unwrap();
    assert!(message.starts_with(&HOSTILE.concat()) && message.len() < 17_000);
}

#[test]
fn a_late_timer_has_its_whole_wait() {
    let recording = record(|| {
        spawn_named("sleeper", async {
            sleep(ms(10)).await;
            sleep(ms(10)).await;
        });
        spawn_named("hog", async {
            sleep(ms(5)).await;
            advance(ms(412));
            sleep(ms(9)).await;
            for cost in [20, 21, 20] {
                spawn_named(format!("piglet {cost}"), async move { advance(ms(cost)) });
            }
        });
    });
    data_of_page("late.html", &recording);
    let waits = recording.runs().iter().map(|run| run.waited());
    assert_eq!(waits.max(), Some(ms(407)));
}

#[cfg(unix)]
#[test]
fn what_a_wake_came_through_is_in_the_page() {
    use microtick::channel::bounded;
    use microtick::process::{Command, Stdio};

    let recording = record(|| {
        let mut cat = Command::new("cat");
        let cat = cat.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut cat = cat.spawn().unwrap();
        let (input, mut output) = (cat.stdin.take(), cat.stdout.take().unwrap());
        spawn_named("listener", async move { output.read(&mut [0]).await });
        spawn_named("parent", async move { cat.wait().await });
        // So the child outlives the first poll of both.
        queue_microtask(|| drop(input));

        let (sender, mut receiver) = bounded(1);
        sender.try_send(()).unwrap();
        spawn_named("producer", async move { sender.send(()).await });
        spawn_named("consumer", async move {
            while receiver.recv().await.is_some() {}
        });
        spawn_named("reader", fs::metadata("."));
        microtick::spawn_blocking(|| {});
    });
    let data = data_of_page("causes.html", &recording);
    let labels = data["labels"].as_array().unwrap();
    for via in ["pipe", "child", "room", "message", "file", "job"] {
        assert!(labels.iter().any(|label| label["via"] == via), "{via}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_task_does_not_wait_for_a_child_that_it_dropped() {
    use microtick::process::{Command, Stdio};

    let event_loop = virtual_loop();
    let recorder = Recorder::start();
    let mut cat = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    let _keeps_it_running = cat.stdin.take();
    spawn_named("parent", async move {
        drop(cat);
        pending::<()>().await
    });
    event_loop.block_on(async {});
    let data = data_of_page("orphan.html", &recorder.finish());
    assert_eq!(data["survivors"][0]["waits"], Value::Array(Vec::new()));
    let mut labels = data["labels"].as_array().unwrap().iter();
    let exit = labels.find(|label| label["kind"] == "source").unwrap();
    assert!(exit["via"] == "orphan" && exit["isTask"] == false, "{exit}");
}

#[test]
fn a_name_is_written_once_and_adds_no_label() {
    let recording = record(|| {
        for job in 0..100 {
            spawn_named(format!("job-{job}"), yield_now());
        }
    });
    let data = data_of_page("names.html", &recording);
    assert_eq!(data.to_string().matches("job-").count(), 100);
    assert_eq!(data["labels"].as_array().unwrap().len(), 4);
}

#[test]
fn a_full_recorder_makes_a_page_of_a_few_megabytes() {
    let event_loop = virtual_loop();
    let recorder = Recorder::start();
    for worker in 0..1000 {
        spawn_named(format!("worker {worker}"), async move {
            for round in 0..40 {
                yield_now().await;
                yield_microtask().await;
                advance(Duration::from_micros(100));
                if (worker, round) == (700, 30) {
                    mark("the needle");
                    advance(ms(3));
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
