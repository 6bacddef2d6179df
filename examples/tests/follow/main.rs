//! The terminal app, as a user at a shell sees it.

#![cfg(all(target_os = "linux", not(loom)))]

mod terminal;

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process};

use self::terminal::{PROMPT, Terminal, WATCHDOG};

const CTRL_C: &str = "\x03";
const CTRL_P: &str = "\x10";
const CTRL_Z: &str = "\x1a";
const ESC: &str = "\x1b";
const BACKSPACE: &str = "\x7f";

/// It notes the ids of the app and of a grandchild, prints a line and outlasts the watchdog.
const PIPELINE: &str =
    r#"echo $PPID >app; sh -c "echo \$\$ >sleep; echo up; exec sleep 600" | cat"#;

fn follow(command: &str) -> Terminal {
    let mut terminal = Terminal::open();
    terminal.press(&format!("$FOLLOW '{command}'\n"));
    terminal.wait_for("^C quit");
    assert!(!terminal.is_restored());
    terminal
}

/// Waits for the whole screen: a status line, exactly `lines`, and an unbroken search box.
#[track_caller]
fn expect_screen(terminal: &mut Terminal, status: &str, lines: &[&str], search: &str) {
    terminal.wait_until(|rows| {
        let [status_row, shown @ .., top, middle, bottom] = rows else {
            return false;
        };
        let padded = lines.iter().copied().chain(std::iter::repeat(""));
        let inside = middle.strip_prefix('│').and_then(|it| it.strip_suffix('│'));
        status_row.contains(status)
            && shown.len() >= lines.len()
            && shown.iter().zip(padded).all(|(row, line)| row == line)
            && (top.starts_with("┌ Search") && top.ends_with('┐'))
            && inside.map(str::trim_end) == Some(search)
            && (bottom.starts_with('└') && bottom.ends_with('┘'))
    });
}

/// Waits for the shell to have the terminal, and checks the status that it got.
#[track_caller]
fn expect_shell(terminal: &mut Terminal, status: i32) {
    let last_row = |rows: &[String]| rows.iter().rfind(|row| !row.is_empty()).cloned();
    terminal.wait_until(|rows| last_row(rows).as_deref() == Some(PROMPT));
    assert!(terminal.is_restored());
    terminal.press("echo status $?.\n");
    terminal.wait_for(&format!("status {status}."));
}

fn read_id(path: &Path) -> Pid {
    let id = fs::read_to_string(path).unwrap().trim().parse().unwrap();
    Pid::from_raw(id).unwrap()
}

/// An orphan may stay a zombie, in a container whose first process reaps none.
#[track_caller]
fn expect_ended(process: Pid) {
    let (stat, start) = (format!("/proc/{process}/stat"), Instant::now());
    while fs::read_to_string(&stat).is_ok_and(|stat| !stat.contains(") Z ")) {
        assert!(start.elapsed() < WATCHDOG, "{process} runs on");
        thread::sleep(Duration::from_millis(5));
    }
}

#[test]
fn it_shows_both_outputs_and_searches_them() {
    let mut terminal = follow(r"echo apple; echo pear >&2; printf gra\\033[2Jpe; exit 3");
    let all = ["apple", "pear", "gra [2Jpe"];
    expect_screen(&mut terminal, "exit status: 3 · 3 lines", &all, "");
    terminal.press("pea");
    expect_screen(&mut terminal, "3 lines", &["pear"], "pea");
    terminal.press(BACKSPACE);
    expect_screen(&mut terminal, "3 lines", &all[1..], "pe");
    terminal.press(CTRL_C);
    expect_shell(&mut terminal, 0);
}

#[test]
fn the_spinner_turns_until_esc_ends_the_whole_pipeline() {
    let mut terminal = follow(PIPELINE);
    for _ in 0..2 {
        expect_screen(&mut terminal, "running · 1 lines", &["up"], "");
        let before = terminal.rows().swap_remove(0);
        terminal.wait_until(|rows| rows[0] != before && rows[0].contains("running"));
        terminal.press(ESC);
        expect_screen(&mut terminal, "cancelled", &["up"], "");
        expect_ended(read_id(&terminal.path("sleep")));
        terminal.press("\r");
    }
}

#[test]
fn a_resize_redraws_an_app_that_is_at_rest() {
    let mut terminal = follow("seq 100");
    let numbers = Vec::from_iter((1..=100).map(|number| number.to_string()));
    let last = |count| Vec::from_iter(numbers[100 - count..].iter().map(String::as_str));
    expect_screen(&mut terminal, "exit status: 0", &last(20), "");
    for (rows, columns) in [(10, 40), (50, 120)] {
        terminal.resize(rows, columns);
        expect_screen(&mut terminal, "100 lines", &last(usize::from(rows) - 4), "");
        assert_eq!(
            terminal.rows().pop().unwrap().chars().count(),
            usize::from(columns)
        );
    }
}

#[test]
fn ctrl_z_gives_the_shell_its_terminal_and_fg_takes_it_back() {
    let mut terminal = follow(PIPELINE);
    terminal.press("u");
    expect_screen(&mut terminal, "running", &["up"], "u");
    terminal.press(CTRL_Z);
    expect_shell(&mut terminal, 128 + Signal::TSTP.as_raw());
    // Long enough to be reported as a long turn, if the loop took it for one.
    terminal.press("sleep 1.2; fg\n");
    expect_screen(&mut terminal, "running", &["up"], "u");
    terminal.press("p");
    expect_screen(&mut terminal, "running · 1 lines · echo", &["up"], "up");
    terminal.press(CTRL_C);
    expect_shell(&mut terminal, 0);
    assert!(!terminal.rows().concat().contains("microtick: "));
    expect_ended(read_id(&terminal.path("sleep")));
}

#[test]
fn a_tasks_panic_leaves_the_screen_whole_and_is_shown_on_exit() {
    let mut terminal = follow(PIPELINE);
    terminal.press(CTRL_P);
    expect_screen(&mut terminal, "2 reports to show on exit", &["up"], "");
    terminal.press("u");
    expect_screen(&mut terminal, "running", &["up"], "u");
    assert!(!terminal.is_restored());
    terminal.press(CTRL_C);
    expect_shell(&mut terminal, 0);
    let rows = terminal.rows();
    let starts_a_row = |text| rows.iter().any(|row| row.starts_with(text));
    assert!(starts_a_row("thread 'main' panicked at"), "{rows:#?}");
    assert!(starts_a_row("Ctrl-P was pressed"), "{rows:#?}");
    assert!(starts_a_row("microtick: "), "{rows:#?}");
}

#[test]
fn keys_and_frames_go_on_under_a_flood() {
    for (flood, lines) in [("yes flood", 12_000), ("cat /dev/zero", 100)] {
        let mut terminal = follow(flood);
        let count = |rows: &[String]| {
            let before = rows[0].split(" lines").next()?;
            before.rsplit(' ').next()?.parse::<u32>().ok()
        };
        terminal.wait_until(|rows| count(rows) > Some(lines));
        terminal.press("nothing");
        expect_screen(&mut terminal, "running", &[], "nothing");
        let before = count(&terminal.rows());
        terminal.wait_until(|rows| count(rows) > before);
        terminal.press(ESC);
        expect_screen(&mut terminal, "cancelled", &[], "nothing");
    }
}

#[test]
fn sigterm_restores_the_terminal_and_ends_the_command() {
    let mut terminal = follow(PIPELINE);
    expect_screen(&mut terminal, "running", &["up"], "");
    kill_process(read_id(&terminal.path("app")), Signal::TERM).unwrap();
    expect_shell(&mut terminal, 128 + Signal::TERM.as_raw());
    expect_ended(read_id(&terminal.path("sleep")));
}

#[test]
fn the_manuals_recipe_draws_and_restores_the_terminal() {
    let recipe = include_str!("../../examples/terminal_recipe/recipe.rs");
    assert!(include_str!("../../../docs/terminal.md").contains(recipe));
    let mut terminal = Terminal::open();
    let program = microtick_tests::example("terminal_recipe");
    terminal.press(&format!("'{}'\n", program.get_program().display()));
    terminal.wait_until(|rows| rows[0].starts_with("Open for") && !rows[0].contains(" 0 s"));
    assert!(!terminal.is_restored());
    terminal.press("q");
    expect_shell(&mut terminal, 0);
}

#[test]
fn closing_the_terminal_ends_the_app_and_the_command() {
    let mut terminal = follow(PIPELINE);
    expect_screen(&mut terminal, "running", &["up"], "");
    // The start of a key's sequence, whose rest never comes.
    terminal.press("a\x1b[");
    expect_screen(&mut terminal, "running", &[], "a");
    terminal.press("1");
    let before = terminal.rows().swap_remove(0);
    terminal.wait_until(|rows| rows[0] != before);
    let folder = terminal.hang_up();
    expect_ended(read_id(&folder.path().join("app")));
    expect_ended(read_id(&folder.path().join("sleep")));
}
