//! `process::Lines`.

use std::io::ErrorKind;

use futures::{AsyncWriteExt, StreamExt};
use microtick::process::{Lines, Stdio};
use microtick::time::timeout;
use microtick::{block_on, set_immediate, yield_now};
use microtick_tests::{Log, ms, watchdog};

use crate::children::{cat, tool};
use crate::support::{assert_times_out, run};

static_assertions::assert_impl_all!(Lines: Unpin);

fn lines_of(steps: &[&str]) -> Lines {
    let mut child = tool(steps).stdout(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().lines()
}

#[test]
fn lines_lose_their_newlines_and_one_that_is_not_utf_8_is_skipped() {
    run(async || {
        let mut command = tool(&["to stderr", "copy"]);
        command.stdin(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut input = child.stdin.take().unwrap();
        input
            .write_all(b"a\r\n\n\xff\nb\r\r\nlast\r")
            .await
            .unwrap();
        input.close().await.unwrap();
        let lines = child.stderr.take().unwrap().lines();
        let lines: Vec<_> = lines.map(|line| line.map_err(|e| e.kind())).collect().await;
        let expected = [
            Ok("a"),
            Ok(""),
            Err(ErrorKind::InvalidData),
            Ok("b\r"),
            Ok("last\r"),
        ];
        assert_eq!(lines, expected.map(|line| line.map(String::from)));
    });
}

#[test]
fn cancelling_in_the_middle_of_a_character_loses_nothing() {
    run(async || {
        let mut child = cat();
        let mut input = child.stdin.take().unwrap();
        let mut lines = child.stdout.take().unwrap().lines();
        input.write_all(b"first\ncaf\xc3").await.unwrap();
        assert_eq!(lines.next_line().await.unwrap().unwrap(), "first");
        assert!(timeout(ms(10), lines.next_line()).await.is_err());
        input.write_all(b"\xa9\n").await.unwrap();
        assert_eq!(lines.next_line().await.unwrap().unwrap(), "café");
    });
}

#[test]
fn a_turn_gives_at_most_32_lines_or_ends_of_the_stream() {
    run(async || {
        let mut lines = lines_of(&[&format!("print {}", "y\n".repeat(1000))]);
        lines.next_line().await.unwrap();
        yield_now().await;
        let (log, mut count) = (Log::new(), 0);
        set_immediate(log.pusher(()));
        while lines.next_line().await.unwrap().is_some() && log.take().is_empty() {
            count += 1;
        }
        assert!(count <= 32, "{count} lines came in one turn");
        assert_times_out(async || lines.next_line().await).await;
    });
}

#[test]
fn the_memory_of_a_very_long_line_is_given_back() {
    const LENGTH: usize = 16 << 20;
    watchdog(|| {
        let mut kept = None;
        let allocated = allocation_counter::measure(|| {
            block_on(async {
                let lines = kept.insert(lines_of(&[&format!("flood {LENGTH}"), "print \nshort\n"]));
                assert_eq!(lines.next_line().await.unwrap().unwrap().len(), LENGTH);
            });
        });
        assert!(allocated.bytes_current < 1 << 20, "{allocated:?}");
        assert!(allocated.bytes_total < 8 * LENGTH as u64, "{allocated:?}");
        let next = block_on(kept.unwrap().next_line());
        assert_eq!(next.unwrap().unwrap(), "short");
    });
}
