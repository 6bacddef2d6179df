use std::{cell::Cell, io, rc::Rc, time::Duration};
use futures_lite::FutureExt;
use microtick::{EventLoop, channel, host, request_render, spawn_blocking_daemon, time::set_interval};

fn main() -> io::Result<()> {
    let mut terminal = ratatui::try_init()?;
    let _held = microtick::io::hold_reports(|| _ = ratatui::try_restore());

    let seconds = Rc::new(Cell::new(0));
    let shown = Rc::clone(&seconds);
    let render = move |_| {
        let text = format!("Open for {} s. Any key quits", shown.get());
        _ = terminal.draw(|frame| frame.render_widget(text, frame.area()));
    };
    let event_loop = EventLoop::builder().on_render(render).build()?;
    set_interval(Duration::from_secs(1), move |_| {
        seconds.set(seconds.get() + 1);
        request_render();
    });

    let (quit, signalled) = channel::oneshot();
    host::on_shutdown_signal(move || _ = quit.send(()))?;
    let (sender, mut events) = channel::bounded(16);
    spawn_blocking_daemon(move || while sender.send_blocking(crossterm::event::read()).is_ok() {});
    let key = async {
        request_render();
        while events.recv().await.transpose()?.is_some_and(|event| !event.is_key_press()) {
            request_render(); // Such as for a resize.
        }
        Ok(())
    };
    event_loop.block_on(async { signalled.await.or(Ok(())) }.or(key))
}
