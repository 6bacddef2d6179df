//! What the screen shows.

use microtick::TaskStatus;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout};
use ratatui::style::Stylize;
use ratatui::text::{Line, Text};
use ratatui::widgets::Block;

use crate::app::App;

const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
const KEYS: &str = " Esc cancel · Enter rerun · ^Z suspend · ^P panic · ^C quit ";

pub(crate) fn draw(frame: &mut Frame<'_>, app: &App, held_reports: usize) {
    let heights = [
        Constraint::Length(1),
        Constraint::Fill(1),
        Constraint::Length(3),
    ];
    let [status_area, lines_area, search_area] = Layout::vertical(heights).areas(frame.area());
    let output = app.output.borrow();

    let state = match app.run.status() {
        TaskStatus::Running => format!("{} running", SPINNER[output.ticks % SPINNER.len()]),
        TaskStatus::Done(status) => status.to_string(),
        TaskStatus::Failed(error) => format!("failed: {error}"),
        TaskStatus::Idle => "cancelled".to_owned(),
    };
    let mut status = format!("{state} · {} lines", output.line_count);
    if held_reports > 0 {
        status += &format!(" · {held_reports} reports to show on exit");
    }
    status += &format!(" · {}", app.command);
    frame.render_widget(Line::from(status).reversed(), status_area);

    let newest_first = output.lines.iter().rev().map(String::as_str);
    let matches = newest_first.filter(|line| line.contains(&app.search));
    let shown = Vec::from_iter(matches.take(lines_area.height.into()));
    frame.render_widget(Text::from_iter(shown.into_iter().rev()), lines_area);

    let search_box = Block::bordered().title(" Search ").title_bottom(KEYS);
    let (inside, search) = (search_box.inner(search_area), Line::from(&*app.search));
    let column = u16::try_from(search.width()).unwrap_or(u16::MAX);
    frame.render_widget(search_box, search_area);
    frame.render_widget(search, inside);
    frame.set_cursor_position((inside.x + column.min(inside.width), inside.y));
}
