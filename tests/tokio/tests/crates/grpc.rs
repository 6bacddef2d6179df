//! tonic.

use futures_util::stream;
use microtick::spawn;
use tokio::sync::{mpsc, oneshot};
use tonic::codegen::http::uri::PathAndQuery;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Endpoint, Server};
use tonic::{Code, Request, client};

use crate::doubler::{Doubler, EACH, Number, ONE, codec};
use crate::{listen, run};

#[test]
fn a_client_calls_a_server_and_streams_both_ways() {
    run(&[], async || {
        let ((listener, address), (stop, stopped)) = (listen().await, oneshot::channel::<()>());
        let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
        let stopped = async { _ = stopped.await };
        let server =
            spawn(Server::builder().serve_with_incoming_shutdown(Doubler, incoming, stopped));
        let endpoint = Endpoint::from_shared(format!("http://{address}")).unwrap();
        let mut client = client::Grpc::new(endpoint.connect().await.unwrap());

        for (value, expected) in [(21, Ok(42)), (i64::MAX, Err(Code::OutOfRange))] {
            client.ready().await.unwrap();
            let (request, path) = (
                Request::new(Number { value }),
                PathAndQuery::from_static(ONE),
            );
            let answer = client.unary(request, path, codec()).await;
            let answer = answer.map(|answer| answer.into_inner().value);
            assert_eq!(answer.map_err(|status| status.code()), expected);
        }

        // Each number is sent only once the last has been answered.
        let (numbers, mut queue) = mpsc::channel(1);
        let request = Request::new(stream::poll_fn(move |cx| queue.poll_recv(cx)));
        client.ready().await.unwrap();
        let call = client.streaming(request, PathAndQuery::from_static(EACH), codec());
        let mut answers = call.await.unwrap().into_inner();
        for value in 0..100 {
            numbers.send(Number { value }).await.unwrap();
            assert_eq!(answers.message().await.unwrap().unwrap().value, 2 * value);
        }
        drop(numbers);
        assert_eq!(answers.message().await.unwrap(), None);

        drop(stop);
        server.await.unwrap().unwrap();
    });
}
