//! A slow HTTP server on loopback, which stands for a real one.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use reqwest::Url;

#[derive(Clone, Copy)]
pub(crate) struct File {
    pub(crate) name: &'static str,
    pub(crate) size: u64,
    /// How much is sent every 20 ms.
    step: u64,
}

pub(crate) const FILES: [File; 4] = [
    File {
        name: "notes.bin",
        size: 300_000,
        step: 10_000,
    },
    File {
        name: "survey.bin",
        size: 6_000_000,
        step: 10_000,
    },
    File {
        name: "recording.bin",
        size: 24_000_000,
        step: 16_000,
    },
    File {
        name: "archive.bin",
        size: 60_000_000,
        step: 12_000,
    },
];

/// The byte at `position` of every file.
pub(crate) fn byte_at(position: u64) -> u8 {
    (position % 251) as u8
}

/// Serves until the process ends.
pub(crate) fn serve() -> io::Result<Url> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}/", listener.local_addr()?);
    thread::spawn(move || {
        for client in listener.incoming().map_while(Result::ok) {
            // An error means that the client has gone, as a cancelled download does.
            thread::spawn(move || _ = answer(&client));
        }
    });
    url.parse().map_err(io::Error::other)
}

fn answer(mut client: &TcpStream) -> io::Result<()> {
    let lines = BufReader::new(client).lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let path = head.first().and_then(|line| line.split(['/', ' ']).nth(2));
    let Some(file) = FILES.iter().find(|file| Some(file.name) == path) else {
        return write!(
            client,
            "HTTP/1.1 404 Not Found\r\nConnection: close\r\n\r\n"
        );
    };
    let start_of = |line: &String| {
        line.strip_prefix("range: bytes=")?
            .strip_suffix('-')?
            .parse()
            .ok()
    };
    let (status, start) = match head.iter().find_map(start_of) {
        Some(start) if start < file.size => ("206 Partial Content", start),
        _ => ("200 OK", 0),
    };
    let length = file.size - start;
    write!(
        client,
        "HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n"
    )?;
    for from in (start..file.size).step_by(file.step as usize) {
        let bytes: Vec<u8> = (from..file.size.min(from + file.step))
            .map(byte_at)
            .collect();
        client.write_all(&bytes)?;
        thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}
