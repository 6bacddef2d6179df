//! Ending the app on a signal. GLib has no one call for that, since any code may run a `MainLoop`.

use std::rc::Weak;
use std::time::Duration;

use glib::ControlFlow;
use microtick::Handle;

use crate::Attached;

/// How long the app has to leave its main loop.
const PATIENCE: Duration = Duration::from_secs(1);

/// Asks GTK to quit. If the main loop runs on, this ends the tasks and the process from inside it.
pub(crate) fn quit(attached: Weak<Attached>) {
    quit_gtk();
    glib::timeout_add_local(PATIENCE, move || {
        let Some(attached) = attached.upgrade() else {
            return ControlFlow::Break;
        };
        // A dialog may be open under a task, whose loop cannot end until that has closed.
        if glib::main_depth() > 1 {
            quit_gtk();
            return ControlFlow::Continue;
        }
        attached.detach();
        if Handle::try_current().is_none() {
            // The exit gives the signal's status in place of this.
            microtick::process::exit(1);
        }
        ControlFlow::Break
    });
}

fn quit_gtk() {
    #[cfg(feature = "gtk4")]
    {
        use gtk4::prelude::*;

        if gtk4::is_initialized_main_thread() {
            let windows = gtk4::Window::list_toplevels().into_iter();
            windows
                .filter_map(|window| window.downcast::<gtk4::Window>().ok())
                .for_each(|window| window.close());
        }
        if let Some(application) = gtk4::gio::Application::default() {
            application.quit();
        }
    }
}
