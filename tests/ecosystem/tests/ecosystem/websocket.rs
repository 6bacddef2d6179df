//! async-tungstenite.

use async_tungstenite::tungstenite::Message;
use async_tungstenite::{accept_async, client_async};
use futures::{AsyncRead, AsyncWrite, StreamExt};
use microtick::spawn;

use crate::{connected, payload, run};

async fn check_echo(
    near: impl AsyncRead + AsyncWrite + Unpin,
    far: impl AsyncRead + AsyncWrite + Unpin + 'static,
) {
    let server = spawn(async {
        let mut socket = accept_async(far).await.unwrap();
        while let Some(message) = socket.next().await {
            let message = message.unwrap();
            if message.is_text() || message.is_binary() {
                socket.send(message).await.unwrap();
            }
        }
    });
    let (mut socket, _) = client_async("ws://localhost/", near).await.unwrap();
    for (sent, expected) in [
        (Message::text("hello"), Message::text("hello")),
        (Message::binary(payload()), Message::binary(payload())),
        (Message::Ping("p".into()), Message::Pong("p".into())),
        (Message::Close(None), Message::Close(None)),
    ] {
        socket.send(sent).await.unwrap();
        assert!(socket.next().await.unwrap().unwrap() == expected);
    }
    server.await.unwrap();
}

#[test]
fn messages_pings_and_the_closing_handshake_work_over_tcp() {
    run(async || {
        let (near, far) = connected().await;
        check_echo(near, far).await;
    });
}

#[test]
fn messages_pings_and_the_closing_handshake_work_over_tls() {
    run(async || {
        let (near, far) = crate::tls::handshake("localhost").await.unwrap();
        check_echo(near, far).await;
    });
}
