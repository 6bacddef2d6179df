//! The terminal, its keys and the loop.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;

use crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use futures_lite::FutureExt;
use microtick::io::{HeldReports, hold_reports};
use microtick::process::ExitStatus;
use microtick::{EventLoop, TaskSlot, channel, host, request_render, spawn, spawn_blocking_daemon};
use ratatui::DefaultTerminal;
use rustix::process::{Signal, kill_current_process_group};

use crate::output::{Output, follow};
use crate::view;

/// The terminal in raw mode, on its alternate screen. Dropping this gives it back to the shell.
struct Screen {
    terminal: DefaultTerminal,
    reports: HeldReports,
}

impl Screen {
    fn take() -> io::Result<Self> {
        Ok(Self {
            terminal: ratatui::try_init()?,
            reports: hold_reports(|| _ = ratatui::try_restore()),
        })
    }
}

#[derive(Default)]
pub(crate) struct App {
    pub(crate) command: String,
    pub(crate) search: String,
    pub(crate) output: Rc<RefCell<Output>>,
    pub(crate) run: TaskSlot<ExitStatus>,
}

impl App {
    fn start(&mut self) {
        self.output = Rc::default();
        let run = follow(self.command.clone(), Rc::clone(&self.output));
        self.run.start(run);
    }
}

pub(crate) fn run(command: String) -> io::Result<()> {
    let screen = Rc::new(RefCell::new(Some(Screen::take()?)));
    let app = Rc::new(RefCell::new(App {
        command,
        ..App::default()
    }));
    // However many lines and keys ask for a render, there are at most 60 a second.
    let (drawn_on, drawn) = (Rc::clone(&screen), Rc::clone(&app));
    let render = move |_| {
        if let Some(Screen { terminal, reports }) = &mut *drawn_on.borrow_mut() {
            // It fails if the terminal has gone, and then `SIGHUP` ends the app.
            _ = terminal.draw(|frame| view::draw(frame, &drawn.borrow(), reports.count()));
        }
    };
    let event_loop = EventLoop::builder().on_render(render).build()?;

    let (quit, quitting) = channel::oneshot();
    host::on_shutdown_signal(move || _ = quit.send(()))?;
    let signalled = async { quitting.await.or(Ok(())) };
    app.borrow_mut().start();
    let result = event_loop.block_on(signalled.or(read_keys(&app, &screen)));
    screen.take();
    result
}

/// Returns when the user quits.
async fn read_keys(app: &RefCell<App>, screen: &RefCell<Option<Screen>>) -> io::Result<()> {
    // crossterm's `EventStream` also reads on the loop's thread, and may never return after a hang-up.
    let (sender, mut events) = channel::bounded(16);
    spawn_blocking_daemon(move || while sender.send_blocking(event::read()).is_ok() {});
    loop {
        // This sees to a resize too, since ratatui asks for the size as it draws.
        request_render();
        let Some(event) = events.recv().await.transpose()? else {
            return Ok(());
        };
        let Event::Key(KeyEvent {
            code, modifiers, ..
        }) = event
        else {
            continue;
        };
        let mut app = app.borrow_mut();
        match (code, modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Char('c'), true) => return Ok(()),
            (KeyCode::Char('z'), true) => suspend(screen)?,
            (KeyCode::Char('p'), true) => drop(spawn(async { panic!("Ctrl-P was pressed") })),
            (KeyCode::Char(letter), false) => app.search.push(letter),
            (KeyCode::Backspace, _) => drop(app.search.pop()),
            (KeyCode::Esc, _) if app.run.is_running() => app.run.cancel(),
            (KeyCode::Enter, _) => app.start(),
            _ => {}
        }
    }
}

/// In raw mode Ctrl-Z is only a key, so the app has to stop itself. This returns after `fg`.
fn suspend(screen: &RefCell<Option<Screen>>) -> io::Result<()> {
    screen.take();
    kill_current_process_group(Signal::TSTP)?;
    screen.replace(Some(Screen::take()?));
    Ok(())
}
