//! A search box drawn with softbuffer. Type to search; press Enter to count primes meanwhile.

use std::cell::RefCell;
use std::convert::Infallible;
use std::error::Error;
use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::rc::Rc;
use std::sync::Arc;

use embedded_graphics::mono_font::{MonoTextStyle, ascii::FONT_9X15};
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::primitives::{
    self, PrimitiveStyle, Rectangle, RoundedRectangle, StyledDrawable,
};
use embedded_graphics::text::Text;
use microtick_host_support::search::{self, Search, View};
use winit::application::ApplicationHandler;
use winit::dpi::PhysicalSize;
use winit::event::{KeyEvent, WindowEvent};
use winit::event_loop::ActiveEventLoop;
use winit::keyboard::{Key, NamedKey};
use winit::window::{Window, WindowId};

pub(crate) fn main() -> Result<(), Box<dyn Error>> {
    Ok(microtick_winit::run_app(App {
        server: search::serve()?,
        ui: None,
    })?)
}

struct App {
    server: SocketAddr,
    ui: Option<Ui>,
}

impl ApplicationHandler for App {
    fn resumed(&mut self, _: &ActiveEventLoop) {
        self.ui
            .get_or_insert_with(|| Ui::open(self.server).expect("cannot open the window"));
    }

    fn window_event(&mut self, event_loop: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        let Some(ui) = &mut self.ui else { return };
        match event {
            WindowEvent::KeyboardInput { event, .. } if event.state.is_pressed() => {
                ui.press(&event)
            }
            WindowEvent::RedrawRequested => ui.paint().expect("cannot paint the window"),
            WindowEvent::CloseRequested => event_loop.exit(),
            _ => {}
        }
    }

    fn exiting(&mut self, _: &ActiveEventLoop) {
        self.ui = None;
    }
}

struct Ui {
    surface: softbuffer::Surface<Arc<Window>, Arc<Window>>,
    query: String,
    search: Rc<Search>,
}

impl Ui {
    fn open(server: SocketAddr) -> Result<Self, Box<dyn Error>> {
        let attributes = Window::default_attributes().with_inner_size(PhysicalSize::new(360, 320));
        let window = microtick_winit::create_window(attributes)?;
        let context = softbuffer::Context::new(Arc::clone(&window))?;
        let surface = softbuffer::Surface::new(&context, Arc::clone(&window))?;
        let title = RefCell::new(String::new());
        let search = Search::new(server, move |view| {
            if title.replace(view.status.clone()) != view.status {
                window.set_title(&view.status);
            }
            // However often the view changes, this redraws at most once a refresh.
            microtick::request_render();
        });
        Ok(Self {
            surface,
            query: String::new(),
            search,
        })
    }

    fn press(&mut self, key: &KeyEvent) {
        match (&key.logical_key, &key.text) {
            (Key::Named(NamedKey::Enter), _) => return self.search.count_primes(),
            (Key::Named(NamedKey::Backspace), _) => _ = self.query.pop(),
            (_, Some(text)) if !text.contains(char::is_control) => self.query.push_str(text),
            _ => return,
        }
        self.search.set_query(&self.query);
    }

    fn paint(&mut self) -> Result<(), softbuffer::SoftBufferError> {
        let window = Arc::clone(self.surface.window());
        let PhysicalSize { width, height } = window.inner_size();
        let Some((columns, rows)) = NonZeroU32::new(width).zip(NonZeroU32::new(height)) else {
            return Ok(());
        };
        self.surface.resize(columns, rows)?;
        let mut buffer = self.surface.buffer_mut()?;
        buffer.fill(0x00f6_f5f4);
        let mut canvas = Canvas {
            pixels: &mut buffer,
            size: Size::new(width, height),
        };
        let Ok(()) = draw(&mut canvas, &self.query, &self.search.view());
        window.pre_present_notify();
        buffer.present()
    }
}

fn draw(canvas: &mut Canvas<'_>, query: &str, view: &View) -> Result<(), Infallible> {
    const BLUE: Rgb888 = Rgb888::new(0x35, 0x84, 0xe4);
    let ink = MonoTextStyle::new(&FONT_9X15, Rgb888::new(0x2e, 0x34, 0x36));
    let faint = MonoTextStyle::new(&FONT_9X15, Rgb888::CSS_GRAY);
    let width = canvas.size.width.saturating_sub(24);

    let entry = Rectangle::new(Point::new(12, 12), Size::new(width.saturating_sub(36), 34));
    let entry = RoundedRectangle::with_equal_corners(entry, Size::new_equal(5));
    entry.draw_styled(&PrimitiveStyle::with_fill(Rgb888::WHITE), canvas)?;
    entry.draw_styled(&PrimitiveStyle::with_stroke(BLUE, 1), canvas)?;
    match query {
        "" => Text::new("Chemical element", Point::new(21, 33), faint).draw(canvas)?,
        _ => Text::new(&format!("{query}_"), Point::new(21, 33), ink).draw(canvas)?,
    };
    if let Some(turn) = view.spinner {
        let corner = Point::new(width as i32 - 10, 19);
        primitives::Arc::new(corner, 20, (turn * 360.0).deg(), 270.0.deg())
            .draw_styled(&PrimitiveStyle::with_stroke(BLUE, 3), canvas)?;
    }

    let primes = format!("Enter counts primes: {}", view.primes);
    Text::new(&primes, Point::new(12, 73), ink).draw(canvas)?;
    for (share, color) in [(1.0, Rgb888::CSS_GAINSBORO), (view.progress, BLUE)] {
        let bar = Size::new((width as f32 * share) as u32, 4);
        canvas.fill_solid(&Rectangle::new(Point::new(12, 83), bar), color)?;
    }

    Text::new(&view.status, Point::new(12, 116), faint).draw(canvas)?;
    // With nothing to scroll them, the matches fill columns.
    let rows = (canvas.size.height.saturating_sub(134) / 16).max(1);
    for (column, names) in (0..).zip(view.matches.chunks(rows as usize)) {
        for (row, name) in (0..).zip(names) {
            Text::new(name, Point::new(12 + 116 * column, 144 + 16 * row), ink).draw(canvas)?;
        }
    }
    Ok(())
}

/// Lets embedded-graphics draw into softbuffer's pixels.
struct Canvas<'a> {
    pixels: &'a mut [u32],
    size: Size,
}

impl OriginDimensions for Canvas<'_> {
    fn size(&self) -> Size {
        self.size
    }
}

impl DrawTarget for Canvas<'_> {
    type Color = Rgb888;
    type Error = Infallible;

    fn draw_iter<I: IntoIterator<Item = Pixel<Rgb888>>>(
        &mut self,
        pixels: I,
    ) -> Result<(), Infallible> {
        for Pixel(point, color) in pixels {
            if self.bounding_box().contains(point) {
                let index = point.y as usize * self.size.width as usize + point.x as usize;
                self.pixels[index] = color.into_storage();
            }
        }
        Ok(())
    }
}
