//! A modal dialog for toolkits that have none.

use std::thread;
use std::time::Duration;

use x11rb::connection::Connection;
use x11rb::protocol::Event;
use x11rb::protocol::xproto::{AtomEnum, ConnectionExt, CreateWindowAux, PropMode, WindowClass};
use x11rb::wrapper::ConnectionExt as _;

use super::probe::DIALOG_TITLE;

/// Shows a window that the toolkit knows nothing of, and blocks until it is closed.
///
/// winit never re-enters its app, so the loop of such a dialog has to pump for itself.
pub fn foreign_dialog() {
    let (x, screen) = x11rb::connect(None).unwrap();
    let (window, root) = (x.generate_id().unwrap(), x.setup().roots[screen].root);
    let class = WindowClass::INPUT_OUTPUT;
    x.create_window(
        0,
        window,
        root,
        400,
        300,
        200,
        100,
        0,
        class,
        0,
        &CreateWindowAux::new(),
    )
    .unwrap();
    let title = DIALOG_TITLE.as_bytes();
    x.change_property8(
        PropMode::REPLACE,
        window,
        AtomEnum::WM_NAME,
        AtomEnum::STRING,
        title,
    )
    .unwrap();
    x.map_window(window).unwrap().check().unwrap();
    while !matches!(x.poll_for_event().unwrap(), Some(Event::ClientMessage(_))) {
        microtick::host::pump(Duration::from_millis(2));
        thread::sleep(Duration::from_millis(10));
    }
}
