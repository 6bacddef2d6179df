//! Running the command, and keeping the end of its output.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use futures_lite::io::BufReader;
use futures_lite::{AsyncBufReadExt, AsyncReadExt};
use microtick::process::{Command, ExitStatus, Stdio};
use microtick::time::set_interval;
use microtick::{request_render, yield_if_busy};

/// Older lines are forgotten and longer ones split, so that no command can fill the memory.
const KEPT_LINES: usize = 10_000;
const LINE_LIMIT: u64 = 4 << 10;

#[derive(Default)]
pub(crate) struct Output {
    pub(crate) lines: VecDeque<String>,
    /// With those that are forgotten.
    pub(crate) line_count: u64,
    /// How far the spinner has turned.
    pub(crate) ticks: usize,
}

impl Output {
    fn push(&mut self, line: &[u8]) {
        if self.lines.len() == KEPT_LINES {
            self.lines.pop_front();
        }
        // A control character must not reach the terminal.
        let line = String::from_utf8_lossy(line.trim_ascii_end()).replace(char::is_control, " ");
        self.lines.push_back(line);
        self.line_count += 1;
        request_render();
    }
}

/// It runs in a `TaskSlot`, and so in a cancel scope, which ends the interval with it.
pub(crate) async fn follow(command: String, output: Rc<RefCell<Output>>) -> io::Result<ExitStatus> {
    let spun = Rc::clone(&output);
    set_interval(Duration::from_millis(100), move |_| {
        spun.borrow_mut().ticks += 1;
        request_render();
    });
    let mut shell = Command::new("sh")
        .args(["-c", &format!("exec 2>&1\n{command}")])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .kill_process_group(true)
        .kill_on_drop(true)
        .spawn()?;
    let mut pipe = BufReader::new(shell.stdout.take().expect("it is piped"));
    let mut line = Vec::new();
    while (&mut pipe)
        .take(LINE_LIMIT)
        .read_until(b'\n', &mut line)
        .await?
        > 0
    {
        output.borrow_mut().push(&line);
        line.clear();
        // One read may bring thousands of lines, and keys and frames must not wait for them all.
        yield_if_busy().await;
    }
    shell.wait().await
}
