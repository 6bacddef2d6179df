//! reqwest in a GUI app, with tokio as the loop's guest. The title shows the latest answer of a
//! server on loopback. Press a key to ask again.

use std::cell::RefCell;
use std::error::Error;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::rc::Rc;
use std::sync::Arc;
use std::thread;

use winit::application::ApplicationHandler;
use winit::event::WindowEvent;
use winit::event_loop::{ActiveEventLoop, EventLoop};
use winit::window::{Window, WindowId};

fn main() -> Result<(), Box<dyn Error>> {
    let app = App {
        url: format!("http://{}/", serve()?),
        client: reqwest::Client::builder().no_proxy().build()?,
        answers: Rc::default(),
        window: None,
    };
    let event_loop = EventLoop::with_user_event().build()?;
    let tasks = microtick::EventLoop::builder().tokio();
    Ok(microtick_winit::run_app_with::<()>(event_loop, tasks, app)?)
}

struct App {
    url: String,
    client: reqwest::Client,
    /// Tasks run on the UI thread, so this needs no lock and no channel.
    answers: Rc<RefCell<Vec<String>>>,
    window: Option<Arc<Window>>,
}

impl App {
    fn fetch(&self) {
        let Some(window) = self.window.clone() else {
            return;
        };
        let (request, answers) = (self.client.get(&self.url), Rc::clone(&self.answers));
        microtick::spawn(async move {
            let answer = async { request.send().await?.text().await }.await;
            let answer = answer.unwrap_or_else(|error| error.to_string());
            let mut answers = answers.borrow_mut();
            window.set_title(&format!("{answer}, after {} others", answers.len()));
            answers.push(answer);
        });
    }
}

impl ApplicationHandler for App {
    fn resumed(&mut self, _: &ActiveEventLoop) {
        let window = microtick_winit::create_window(Window::default_attributes());
        self.window = Some(window.expect("cannot open the window"));
        self.fetch();
    }

    fn window_event(&mut self, event_loop: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        match event {
            WindowEvent::KeyboardInput { event, .. } if event.state.is_pressed() => self.fetch(),
            WindowEvent::CloseRequested => event_loop.exit(),
            _ => {}
        }
    }
}

/// Stands for a real server, until the process ends.
fn serve() -> io::Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    thread::spawn(move || {
        for (client, ticket) in listener.incoming().map_while(Result::ok).zip(1..) {
            // An error means that the client has gone.
            _ = answer(&client, ticket);
        }
    });
    Ok(address)
}

fn answer(mut client: &TcpStream, ticket: u32) -> io::Result<()> {
    let mut head = BufReader::new(client).lines();
    while head
        .next()
        .transpose()?
        .is_some_and(|line| !line.is_empty())
    {}
    write!(
        client,
        "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nTicket {ticket}"
    )
}
