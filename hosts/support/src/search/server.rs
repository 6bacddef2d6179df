//! A slow search server on loopback, which stands for a real one.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

/// Long enough to see the spinner, and to type over a request.
const DELAY: Duration = Duration::from_millis(700);

/// No name is longer, so no more of a query is needed to answer it.
const LONGEST_QUERY: u64 = 64;

const ELEMENTS: &str = "Hydrogen Helium Lithium Beryllium Boron Carbon Nitrogen Oxygen Fluorine \
    Neon Sodium Magnesium Aluminium Silicon Phosphorus Sulfur Chlorine Argon Potassium Calcium \
    Scandium Titanium Vanadium Chromium Manganese Iron Cobalt Nickel Copper Zinc Gallium Germanium \
    Arsenic Selenium Bromine Krypton Rubidium Strontium Yttrium Zirconium Niobium Molybdenum \
    Technetium Ruthenium Rhodium Palladium Silver Cadmium Indium Tin Antimony Tellurium Iodine Xenon";

/// Serves until the process ends. A client sends its query, shuts its side down, and gets a line
/// for each of the first 54 chemical elements whose name contains the query.
pub fn serve() -> io::Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    thread::spawn(move || {
        for client in listener.incoming().map_while(Result::ok) {
            // An error means that the client has gone, as a cancelled search does.
            thread::spawn(move || _ = answer(&client));
        }
    });
    Ok(address)
}

fn answer(mut client: &TcpStream) -> io::Result<()> {
    let mut query = Vec::new();
    client.take(LONGEST_QUERY).read_to_end(&mut query)?;
    io::copy(&mut client, &mut io::sink())?;
    thread::sleep(DELAY);
    client.write_all(look_up(&String::from_utf8_lossy(&query)).as_bytes())
}

/// The server's answer to `query`.
pub fn look_up(query: &str) -> String {
    let query = query.to_lowercase();
    (ELEMENTS.split(' '))
        .filter(|name| name.to_lowercase().contains(&query))
        .flat_map(|name| [name, "\n"])
        .collect()
}
