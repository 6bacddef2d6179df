//! A server that hands out numbered tickets, its client and their test. `docs/start.md` builds it.

use std::{cell::RefCell, io, rc::Rc, time::Duration};

use futures_lite::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, io::BufReader};
use microtick::net::{TcpListener, TcpStream};
use microtick::time::timeout;

/// Each ticket's owner, by its number.
type Owners = Rc<RefCell<Vec<String>>>;

async fn serve(address: &str) -> io::Result<()> {
    let (listener, owners) = (TcpListener::bind(address).await?, Owners::default());
    loop {
        let (stream, _) = listener.accept().await?;
        let answer = answer(stream, owners.clone());
        microtick::spawn(timeout(Duration::from_secs(60), answer));
    }
}

async fn answer(mut stream: TcpStream, owners: Owners) -> io::Result<()> {
    let mut name = String::new();
    let mut request = BufReader::new((&stream).take(100));
    request.read_line(&mut name).await?;
    if !name.ends_with('\n') {
        return Ok(()); // The customer has given up.
    }
    let number = ticket_for(name, &mut owners.borrow_mut());
    stream.write_all(format!("{number}\n").as_bytes()).await
}

fn ticket_for(name: String, owners: &mut Vec<String>) -> usize {
    if let Some(number) = owners.iter().position(|owner| *owner == name) {
        return number;
    }
    owners.push(name);
    owners.len() - 1
}

async fn ask(server: &str, name: &str) -> io::Result<String> {
    let (mut stream, mut reply) = (TcpStream::connect(server).await?, String::new());
    stream.write_all(format!("{name}\n").as_bytes()).await?;
    stream.read_to_string(&mut reply).await?;
    Ok(reply)
}

async fn ask_until_answered(server: &str, name: &str) -> io::Result<String> {
    loop {
        if let Ok(reply) = timeout(Duration::from_secs(1), ask(server, name)).await {
            return reply;
        }
    }
}

#[microtick::main]
async fn main() -> io::Result<()> {
    match std::env::args().nth(1) {
        None => serve("127.0.0.1:7000").await?,
        Some(name) => print!("{}", ask_until_answered("127.0.0.1:7000", &name).await?),
    }
    Ok(())
}

#[microtick::test(simulate, exhaustive = 1)]
async fn the_first_customer_gets_the_first_ticket() {
    microtick::sim::machine("office", || async { serve("0.0.0.0:7000").await.unwrap() });
    let ticket = ask_until_answered("office:7000", "first").await.unwrap();
    assert!(ticket == "0\n", "it got {ticket:?}");
}
