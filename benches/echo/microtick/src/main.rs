use futures_lite::io;
use microtick::net::TcpListener;

fn main() -> io::Result<()> {
    microtick::block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        println!("{}", listener.local_addr()?.port());
        loop {
            let (stream, _) = listener.accept().await?;
            microtick::spawn(async move { io::copy(&stream, &stream).await });
        }
    })
}
