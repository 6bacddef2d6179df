//! A game loop that owns its thread, and gives the tasks a slice of each frame with `host::pump`.
//!
//! There is no helper thread and no callback: `pump` itself looks for due timers and ready sockets.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};
use std::{io, thread};

use microtick::net::UdpSocket;
use microtick::time::sleep;
use microtick::{EventLoop, host, spawn, spawn_blocking};

const FRAME: Duration = Duration::from_micros(16_667);

/// The tasks' share of a frame. What does not fit waits for the next.
const TASK_BUDGET: Duration = Duration::from_millis(2);

const CORRIDOR: usize = 30;

#[derive(Default)]
struct World {
    position: usize,
    is_walking: bool,
    captions: Vec<String>,
}

pub(crate) fn main() -> io::Result<()> {
    let _event_loop = EventLoop::new()?;
    let world = Rc::new(RefCell::new(World::default()));
    let script = spawn({
        let world = Rc::clone(&world);
        async move { cutscene(&world).await.expect("the cutscene failed") }
    });

    while !script.is_finished() {
        let start = Instant::now();
        host::pump(TASK_BUDGET);

        // No task runs outside `pump`, so the game has the world to itself.
        let mut world = world.borrow_mut();
        if world.is_walking && world.position < CORRIDOR {
            world.position += 1;
        }
        let (behind, ahead) = (world.position, CORRIDOR - world.position);
        for caption in world.captions.drain(..) {
            println!("|{:behind$}@{:ahead$}| {caption}", "", "");
        }
        thread::sleep(FRAME.saturating_sub(start.elapsed()));
    }
    Ok(())
}

/// A script that spans many frames, written from top to bottom.
async fn cutscene(world: &RefCell<World>) -> io::Result<()> {
    let say = |caption: &str| world.borrow_mut().captions.push(caption.to_owned());

    say("loading the level on another thread");
    let level = spawn_blocking(|| thread::sleep(Duration::from_millis(300)));
    level.await.map_err(io::Error::other)?;

    say("waiting for the other player");
    let socket = UdpSocket::bind("127.0.0.1:0").await?;
    let address = socket.local_addr()?;
    let other_player = std::net::UdpSocket::bind("127.0.0.1:0")?;
    thread::spawn(move || {
        thread::sleep(Duration::from_millis(300));
        other_player.send_to(b"run!", address)
    });
    let mut message = [0; 64];
    let (length, _) = socket.recv_from(&mut message).await?;

    say(&String::from_utf8_lossy(&message[..length]));
    world.borrow_mut().is_walking = true;
    while world.borrow().position < CORRIDOR {
        sleep(Duration::from_millis(100)).await;
        say("tap");
    }
    say("the end");
    Ok(())
}
