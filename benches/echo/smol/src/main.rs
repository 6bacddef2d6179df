use smol::net::TcpListener;
use smol::{LocalExecutor, io};

fn main() -> io::Result<()> {
    let executor = LocalExecutor::new();
    smol::block_on(executor.run(async {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        println!("{}", listener.local_addr()?.port());
        loop {
            let (stream, _) = listener.accept().await?;
            executor.spawn(io::copy(stream.clone(), stream)).detach();
        }
    }))
}
