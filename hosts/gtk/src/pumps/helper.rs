//! A helper thread tells GLib when there is work.

use std::io;
use std::sync::Arc;

use microtick::{Builder, EventLoop, host};

use super::{BUDGET, Pumps};

pub(crate) fn build(builder: Builder, pumps: &Arc<Pumps>) -> io::Result<EventLoop> {
    let pumps = Arc::clone(pumps);
    let wake = move || pumps.when_idle(|_| _ = host::pump(BUDGET));
    builder.host(wake).build()
}
