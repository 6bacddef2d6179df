//! An echo server, and a client in another process that checks every byte.
//!
//! ```text
//! cargo run --release --example echo                            # both, with 1,000 connections
//! cargo run --release --example echo -- serve 127.0.0.1:7000    # only the server
//! ```

use std::env;
use std::error::Error;
use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::time::Duration;

use futures_lite::{AsyncReadExt, AsyncWriteExt};
use microtick::net::{TcpListener, TcpStream};
use microtick::process::{Command, Stdio};

const CONNECTIONS: usize = 1000;
const ROUNDS: usize = 10;
const IDLE: Duration = Duration::from_secs(1);

#[microtick::main]
async fn main() -> Result<(), Box<dyn Error>> {
    rlimit::increase_nofile_limit(2 * CONNECTIONS as u64)?;
    let arguments: Vec<String> = env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => {
            let listener = TcpListener::bind("127.0.0.1:0").await?;
            let address = listener.local_addr()?;
            microtick::spawn(serve(listener));
            watch_client(address).await?;
        }
        ["serve", address] => {
            let listener = TcpListener::bind(address).await?;
            println!("listening on {}", listener.local_addr()?);
            serve(listener).await;
        }
        ["client", address] => client(address.parse()?)?,
        _ => return Err("usage: echo [serve ADDRESS]".into()),
    }
    Ok(())
}

async fn serve(listener: TcpListener) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(microtick::spawn(echo(stream))),
            Err(error) => {
                // Most likely out of descriptors, until a connection ends.
                eprintln!("could not accept: {error}");
                microtick::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn echo(mut stream: TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut buffer = [0; 4096];
    loop {
        match stream.read(&mut buffer).await? {
            0 => return Ok(()),
            length => stream.write_all(&buffer[..length]).await?,
        }
    }
}

/// Runs the client, and measures this process while the client holds its connections idle.
async fn watch_client(server: SocketAddr) -> io::Result<()> {
    let mut client = Command::new(env::current_exe()?)
        .args(["client", &server.to_string()])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut reports = client.stdout.take().expect("it is piped").lines();
    if let Some(report) = reports.next_line().await? {
        println!("client: {report}");
        let start = cpu_time::ProcessTime::try_now()?;
        microtick::time::sleep(IDLE).await;
        let used = start.try_elapsed()?.as_micros();
        println!("server: {used} µs of CPU in {IDLE:?} with every connection idle");
    }
    drop(client.stdin.take());
    while let Some(report) = reports.next_line().await? {
        println!("client: {report}");
    }
    match client.wait().await? {
        status if status.success() => Ok(()),
        status => Err(io::Error::other(format!("the client failed: {status}"))),
    }
}

/// Uses only std, so that the check owes nothing to microtick. It idles until its input ends.
fn client(server: SocketAddr) -> io::Result<()> {
    let streams = (0..CONNECTIONS).map(|_| std::net::TcpStream::connect(server));
    let streams = streams.collect::<io::Result<Vec<_>>>()?;
    let rounds = (0..ROUNDS).map(|round| check_round(&streams, round));
    let bytes = rounds.sum::<io::Result<usize>>()?;
    println!("{bytes} bytes came back intact on {CONNECTIONS} connections at once");
    io::stdin().read_to_end(&mut Vec::new())?;
    let bytes = check_round(&streams, ROUNDS)?;
    println!("{bytes} more came back intact after the pause");
    Ok(())
}

/// Writes to every connection before it reads from any, and returns how many bytes it checked.
fn check_round(streams: &[std::net::TcpStream], round: usize) -> io::Result<usize> {
    for (connection, mut stream) in streams.iter().enumerate() {
        stream.write_all(&message(connection, round))?;
    }
    let mut checked = 0;
    for (connection, mut stream) in streams.iter().enumerate() {
        let sent = message(connection, round);
        let mut received = vec![0; sent.len()];
        stream.read_exact(&mut received)?;
        if received != sent {
            let message = format!("connection {connection} got wrong bytes in round {round}");
            return Err(io::Error::new(io::ErrorKind::InvalidData, message));
        }
        checked += sent.len();
    }
    Ok(checked)
}

/// No two messages are alike, and some are longer than the server's buffer.
fn message(connection: usize, round: usize) -> Vec<u8> {
    let pieces = 0..=(connection * 31 + round * 97) % 500;
    let pieces = pieces.map(|piece| format!("{connection}/{round}/{piece};"));
    pieces.collect::<String>().into_bytes()
}
