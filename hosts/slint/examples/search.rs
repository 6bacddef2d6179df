//! A search box in Slint, which stays responsive while it counts primes.

#![allow(missing_docs, reason = "Slint makes public items")]

use std::error::Error;
use std::rc::Rc;

use microtick_host_support::search::{self, Search};
use microtick_slint::handler;

slint::slint! {
    import { Button, LineEdit, Palette, ProgressIndicator } from "std-widgets.slint";

    export component SearchWindow inherits Window {
        in property <string> status;
        in property <string> matches;
        in property <bool> is-searching;
        in property <float> turn;
        in property <float> progress;
        in property <int> primes;
        callback edited <=> entry.edited;
        callback count <=> button.clicked;

        title: status;
        preferred-width: 360px;
        preferred-height: 320px;
        default-font-size: 14px;

        VerticalLayout {
            padding: 12px;
            spacing: 12px;
            HorizontalLayout {
                spacing: 12px;
                entry := LineEdit { placeholder-text: "Chemical element"; }
                Rectangle {
                    width: 24px;
                    for dot in is-searching ? 5 : 0: Rectangle {
                        x: 10px + 10px * cos((turn + dot / 8) * 1turn);
                        y: parent.height / 2 - 2px + 10px * sin((turn + dot / 8) * 1turn);
                        width: 4px;
                        height: 4px;
                        border-radius: 2px;
                        background: Palette.accent-background;
                    }
                }
            }
            HorizontalLayout {
                spacing: 12px;
                button := Button { text: "Count primes"; }
                VerticalLayout {
                    spacing: 4px;
                    horizontal-stretch: 1;
                    Text { text: primes + " primes"; horizontal-stretch: 1; }
                    ProgressIndicator { progress: root.progress; height: 6px; }
                }
            }
            Text { text: status; opacity: 0.6; overflow: elide; }
            Flickable {
                vertical-stretch: 1;
                VerticalLayout { Text { text: matches; } }
            }
        }
    }
}

pub(crate) fn main() -> Result<(), Box<dyn Error>> {
    let server = search::serve()?;
    let _tasks = microtick_slint::attach()?;
    let window = SearchWindow::new()?;
    let weak = window.as_weak();
    let search = Search::new(server, move |view| {
        let Some(window) = weak.upgrade() else { return };
        window.set_status(view.status.as_str().into());
        window.set_matches(view.matches.join("\n").into());
        window.set_is_searching(view.spinner.is_some());
        window.set_turn(view.spinner.unwrap_or(0.0));
        window.set_progress(view.progress);
        window.set_primes(view.primes.cast_signed());
    });
    window.on_edited({
        let search = Rc::clone(&search);
        handler!(|query| search.set_query(&query))
    });
    window.on_count(handler!(|| search.count_primes()));
    Ok(window.run()?)
}
