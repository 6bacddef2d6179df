//! Tasks inside calloop, the event loop of Smithay and of many Wayland clients.
//!
//! calloop watches the loop's descriptor, so there is no helper thread. One of its timers sends a
//! datagram, and a task receives it, sleeps, and stops calloop.

#[cfg(all(target_os = "linux", not(loom)))]
pub(crate) fn main() -> Result<(), Box<dyn std::error::Error>> {
    use std::time::Duration;

    use calloop::generic::Generic;
    use calloop::timer::{TimeoutAction, Timer};
    use calloop::{Interest, Mode, PostAction};
    use microtick::net::UdpSocket;
    use microtick::{host, spawn, time};

    let mut calloop = calloop::EventLoop::<()>::try_new()?;
    let _tasks = microtick::EventLoop::new()?;

    // A pump that leaves work leaves the descriptor readable, after calloop's other sources have run.
    let descriptor = Generic::new(host::descriptor()?, Interest::READ, Mode::Level);
    calloop.handle().insert_source(descriptor, |_, _, ()| {
        host::pump(Duration::from_millis(2));
        Ok(PostAction::Continue)
    })?;

    let receiver = UdpSocket::from_std(std::net::UdpSocket::bind("127.0.0.1:0")?)?;
    let sender = std::net::UdpSocket::bind("127.0.0.1:0")?;
    sender.connect(receiver.local_addr()?)?;

    let timer = Timer::from_duration(Duration::from_millis(20));
    calloop.handle().insert_source(timer, move |_, (), ()| {
        host::dispatch(|| {
            println!("calloop: a timer sends a datagram");
            sender.send(b"hello").expect("cannot send on loopback");
            microtick::queue_microtask(|| println!("microtick: its microtask runs"));
        });
        TimeoutAction::Drop
    })?;

    let signal = calloop.get_signal();
    spawn(async move {
        match receiver.recv(&mut [0; 16]).await {
            Ok(length) => println!("microtick: a task receives {length} bytes"),
            Err(error) => eprintln!("microtick: receiving failed: {error}"),
        }
        time::sleep(Duration::from_millis(20)).await;
        let threads = std::fs::read_dir("/proc/self/task").map_or(0, Iterator::count);
        println!("microtick: it has slept, and stops calloop. Threads: {threads}");
        signal.stop();
    });
    Ok(calloop.run(None, &mut (), |()| {})?)
}

#[cfg(not(all(target_os = "linux", not(loom))))]
fn main() {
    eprintln!("This example needs Linux.");
}
