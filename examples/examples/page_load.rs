//! What a web page does: it loads an image and fetches some data, and shows a spinner meanwhile.
//!
//! The image reports through a load listener and the data through `Promise::then`. Each step is
//! printed with the queue that ran it, as the loop's own recorder saw it.
//!
//! ```text
//! cargo run --example page_load
//! ```

use std::error::Error;
use std::fmt::Display;
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::body::{Bytes, Incoming};
use hyper::{Request, Response, header};
use microtick::hyper::Io;
use microtick::inspect::Recorder;
use microtick::net::{TcpListener, TcpStream};
use microtick::time::sleep;
use microtick::{Emitter, EventLoop, Observable, Promise, request_animation_frame, spawn};

const SPINNER: [char; 4] = ['|', '/', '-', '\\'];

/// A promise's error is cloned for each handler.
type Failure = Rc<dyn Error>;

pub(crate) fn main() -> Result<(), Box<dyn Error>> {
    let event_loop = EventLoop::new()?;
    let listener = event_loop.block_on(TcpListener::bind("127.0.0.1:0"))?;
    let server = listener.local_addr()?;
    spawn(serve(listener));

    let console = Console(Rc::new(Recorder::start()));
    println!("{:>6}  {:9}  {:9}  step", "ms", "queue", "kind");
    let loaded = event_loop.block_on(page(server, console));
    Ok(loaded.map_err(|error| format!("the page did not load: {error}"))?)
}

async fn page(server: SocketAddr, console: Console) -> Result<(), Failure> {
    console.log("script: requests /logo.svg and /news.json");

    let loading = Observable::new(2);
    let watcher = console.clone();
    loading.watch(move |left| watcher.log(format!("watcher: {left} still loading")));

    let (image_shown, resolver) = Promise::with_resolvers();
    let (listener, left) = (console.clone(), loading.clone());
    load_image(server, "/logo.svg").once(move |loaded| match loaded {
        Ok(image) => {
            listener.log(format!("load listener: an image of {} bytes", image.len()));
            left.update(|left| *left -= 1);
            resolver.resolve(());
        }
        Err(error) => resolver.reject(error.clone()),
    });

    let (handler, left) = (console.clone(), loading.clone());
    let news_shown = fetch(server, "/news.json").then(move |news| {
        handler.log(format!("then: {}", String::from_utf8_lossy(&news)));
        left.update(|left| *left -= 1);
    });

    spin(console.clone(), loading, 0);
    Promise::all([image_shown, news_shown]).await?;
    console.log("await: the page is complete");
    Ok(())
}

/// Draws the spinner in each frame while anything is loading.
fn spin(console: Console, loading: Observable<u32>, frame: usize) {
    request_animation_frame(move |_| {
        if loading.get() > 0 {
            console.log(format!("spinner: {}", SPINNER[frame % SPINNER.len()]));
            spin(console, loading, frame + 1);
        }
    });
}

/// As an `<img>` does, it tells of the outcome with an event, in a macrotask.
fn load_image(server: SocketAddr, path: &'static str) -> Emitter<Result<Bytes, Failure>> {
    let load = Emitter::new();
    let target = load.clone();
    spawn(async move { target.post(fetch(server, path).await) });
    load
}

fn fetch(server: SocketAddr, path: &'static str) -> Promise<Bytes, Failure> {
    Promise::spawn(async move { get(server, path).await.map_err(Failure::from) })
}

async fn get(server: SocketAddr, path: &str) -> Result<Bytes, Box<dyn Error>> {
    let stream = Io::new(TcpStream::connect(server).await?);
    let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
    spawn(connection);
    let request = Request::get(path).header(header::HOST, server.to_string());
    let response = sender.send_request(request.body(String::new())?).await?;
    if !response.status().is_success() {
        return Err(format!("{path}: {}", response.status()).into());
    }
    Ok(response.collect().await?.to_bytes())
}

/// The site, which answers as slowly as a distant one.
async fn serve(listener: TcpListener) -> io::Result<()> {
    async fn respond(request: Request<Incoming>) -> hyper::http::Result<Response<String>> {
        let (delay, status, body) = match request.uri().path() {
            "/news.json" => (60, 200, r#"{"headline":"Microtasks go first"}"#),
            "/logo.svg" => (110, 200, r#"<svg><circle r="8"/></svg>"#),
            _ => (0, 404, ""),
        };
        sleep(Duration::from_millis(delay)).await;
        Response::builder().status(status).body(body.to_owned())
    }
    loop {
        let stream = Io::new(listener.accept().await?.0);
        let http = hyper::server::conn::http1::Builder::new();
        spawn(http.serve_connection(stream, hyper::service::service_fn(respond)));
    }
}

#[derive(Clone)]
struct Console(Rc<Recorder>);

impl Console {
    /// Prints `step`, with what the loop is running just now.
    fn log(&self, step: impl Display) {
        let recording = self.0.snapshot();
        let run = recording.runs().last().expect("the loop runs every step");
        let time = run.started().as_secs_f64() * 1000.0;
        println!("{time:6.1}  {:9}  {:9}  {step}", run.queue(), run.kind());
    }
}
