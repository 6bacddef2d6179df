//! Small programs with one bug each, which `is_fixed` takes out.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_lite::future::zip;
use futures_lite::{AsyncReadExt, AsyncWriteExt};
use microtick::net::{TcpListener, TcpStream, UdpSocket};
use microtick::sim::{self, Machine};
use microtick::time::{sleep, timeout};
use microtick::{spawn, spawn_blocking};

const SERVER: &str = "server:7";
const PATIENCE: Duration = Duration::from_millis(100);

/// Starts the machine `server`, and gives it the time to bind its port.
pub(crate) async fn start<F: Future<Output = ()> + 'static>(
    main: impl Fn() -> F + 'static,
) -> Machine {
    let server = sim::machine("server", main);
    sleep(Duration::from_millis(5)).await;
    server
}

/// Starts a server that answers each datagram of two bytes with one, and returns a client's socket.
async fn udp_server(answer: impl FnMut([u8; 2]) -> u8 + Clone + 'static) -> UdpSocket {
    start(move || {
        let mut answer = answer.clone();
        async move {
            let (socket, mut request) = (UdpSocket::bind("0.0.0.0:7").await.unwrap(), [0; 2]);
            while let Ok((_, client)) = socket.recv_from(&mut request).await {
                socket.send_to(&[answer(request)], client).await.unwrap();
            }
        }
    })
    .await;
    UdpSocket::bind("0.0.0.0:0").await.unwrap()
}

async fn ask(socket: &UdpSocket, request: [u8; 2]) -> u8 {
    let mut answer = [0];
    socket.send_to(&request, SERVER).await.unwrap();
    socket.recv_from(&mut answer).await.unwrap();
    answer[0]
}

async fn ask_until_answered(socket: &UdpSocket, request: [u8; 2]) -> u8 {
    loop {
        if let Ok(answer) = timeout(PATIENCE, ask(socket, request)).await {
            return answer;
        }
    }
}

/// Starts a server that answers each byte with four of it, and connects to it.
async fn tcp_server() -> TcpStream {
    start(|| async {
        let listener = TcpListener::bind("0.0.0.0:7").await.unwrap();
        while let Ok((mut stream, _)) = listener.accept().await {
            spawn(async move {
                let mut request = [0];
                while stream.read_exact(&mut request).await.is_ok()
                    && stream.write_all(&[request[0]; 4]).await.is_ok()
                {}
            });
        }
    })
    .await;
    TcpStream::connect(SERVER).await.unwrap()
}

/// A request that was only slow is sent again, and carried out twice.
pub(crate) async fn repeated_deposit(is_fixed: bool) {
    let (mut balance, mut last_id) = (0, 0);
    let socket = udp_server(move |[id, amount]| {
        if !is_fixed || id > last_id {
            (balance, last_id) = (amount.saturating_add(balance), id);
        }
        balance
    })
    .await;
    let balance = ask_until_answered(&socket, [1, 10]).await;
    assert!(balance == 10, "deposited 10, but the balance is {balance}");
}

/// An older update overtakes a newer one.
pub(crate) async fn overtaken_update(is_fixed: bool) {
    let shown = Rc::new(Cell::new(0));
    let display = shown.clone();
    let socket = udp_server(move |[_, percent]| {
        if !is_fixed || percent > display.get() {
            display.set(percent);
        }
        percent
    })
    .await;
    let (half, all) = (ask(&socket, [0, 50]), async {
        sleep(Duration::from_millis(20)).await;
        socket.send_to(&[0, 100], SERVER).await.unwrap();
    });
    zip(half, all).await;
    socket.recv_from(&mut [0]).await.unwrap();
    assert!(shown.get() == 100, "the progress went backwards");
}

/// Nothing sends a lost datagram again.
pub(crate) async fn lost_request(is_fixed: bool) {
    let socket = udp_server(|[a, b]| a + b).await;
    let sum = match is_fixed {
        true => ask_until_answered(&socket, [1, 2]).await,
        false => ask(&socket, [1, 2]).await,
    };
    assert_eq!(sum, 3);
}

/// A connection is used again after a timeout, with the old reply still to come.
pub(crate) async fn late_reply(is_fixed: bool) {
    let mut stream = tcp_server().await;
    for request in [1, 2] {
        let mut reply = [0; 4];
        stream.write_all(&[request]).await.unwrap();
        match timeout(PATIENCE, stream.read_exact(&mut reply)).await {
            Ok(read) => {
                read.unwrap();
                assert!(reply == [request; 4], "got another request's reply");
            }
            Err(_) if is_fixed => stream = TcpStream::connect(SERVER).await.unwrap(),
            Err(_) => {}
        }
    }
}

/// One read is taken for one message.
pub(crate) async fn short_read(is_fixed: bool) {
    let (mut stream, mut reply) = (tcp_server().await, [0; 4]);
    stream.write_all(&[1]).await.unwrap();
    match is_fixed {
        true => stream.read_exact(&mut reply).await.unwrap(),
        false => _ = stream.read(&mut reply).await.unwrap(),
    }
    assert!(reply == [1; 4], "got part of a reply");
}

/// A timeout drops a `read_exact`, and with it the bytes that it had read. That takes both a reply
/// in two parts and a delay between them.
pub(crate) async fn cancelled_read(is_fixed: bool) {
    let (mut stream, mut reply, mut filled) = (tcp_server().await, [0; 4], 0);
    stream.write_all(&[1, 2]).await.unwrap();
    while filled < reply.len() {
        let read = async {
            match is_fixed {
                true => stream.read(&mut reply[filled..]).await,
                false => stream.read_exact(&mut reply).await.map(|()| 4),
            }
        };
        if let Ok(read) = timeout(PATIENCE, read).await {
            filled += read.unwrap();
        }
    }
    assert!(reply == [1; 4], "lost the start of a reply");
}

/// A save starts while the one before it is still under way.
pub(crate) async fn racing_saves(is_fixed: bool) {
    let file = Arc::new(Mutex::new(""));
    let save = |text| {
        let file = file.clone();
        spawn_blocking(move || *file.lock().unwrap() = text)
    };
    let draft = save("draft");
    sleep(Duration::from_secs(1)).await;
    if is_fixed {
        draft.await.unwrap();
        save("final").await.unwrap();
    } else {
        let (first, second) = zip(draft, save("final")).await;
        first.and(second).unwrap();
    }
    assert!(*file.lock().unwrap() == "final", "the draft was saved last");
}

/// A crash comes between two writes that belong together.
pub(crate) async fn torn_transfer(is_fixed: bool) {
    let accounts = Rc::new(Cell::new([100, 0]));
    let disk = accounts.clone();
    let server = start(move || {
        let disk = disk.clone();
        async move {
            sleep(Duration::from_millis(50)).await;
            if !is_fixed {
                disk.set([70, 0]);
            }
            sleep(Duration::from_millis(1)).await;
            disk.set([70, 30]);
        }
    })
    .await;
    sim::any_moment(PATIENCE).await;
    server.crash();
    sleep(Duration::from_millis(5)).await;
    let [from, to] = accounts.get();
    assert!(from + to == 100, "money vanished");
}
