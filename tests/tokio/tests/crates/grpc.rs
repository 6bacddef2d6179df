//! tonic. The service is written as its generator would write it, which spares the tests `protoc`.

use std::convert::Infallible;
use std::future::{Ready, ready};
use std::task::{Context, Poll};

use futures_util::{StreamExt, stream};
use microtick::spawn;
use tokio::sync::{mpsc, oneshot};
use tonic::body::Body;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::codegen::{BoxFuture, BoxStream, Service, http};
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Endpoint, Server};
use tonic::{Code, Request, Response, Status, Streaming, client, server};
use tonic_prost::ProstCodec;

use crate::{listen, run};

#[derive(Clone, PartialEq, prost::Message)]
struct Number {
    #[prost(int64, tag = "1")]
    value: i64,
}

const ONE: &str = "/test.Doubler/One";
const EACH: &str = "/test.Doubler/Each";

fn codec() -> ProstCodec<Number, Number> {
    ProstCodec::default()
}

fn double(number: Number) -> Result<Number, Status> {
    let value = number.value.checked_mul(2);
    let value = value.ok_or_else(|| Status::out_of_range("too large"))?;
    Ok(Number { value })
}

#[derive(Clone)]
struct Doubler;

impl server::UnaryService<Number> for Doubler {
    type Response = Number;
    type Future = Ready<Result<Response<Number>, Status>>;

    fn call(&mut self, request: Request<Number>) -> Self::Future {
        ready(double(request.into_inner()).map(Response::new))
    }
}

impl server::StreamingService<Number> for Doubler {
    type Response = Number;
    type ResponseStream = BoxStream<Number>;
    type Future = Ready<Result<Response<Self::ResponseStream>, Status>>;

    fn call(&mut self, request: Request<Streaming<Number>>) -> Self::Future {
        let doubled = request.into_inner().map(|number| double(number?));
        ready(Ok(Response::new(Box::pin(doubled))))
    }
}

impl Service<http::Request<Body>> for Doubler {
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<Self::Response, Infallible>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        Box::pin(async move {
            let mut grpc = server::Grpc::new(codec());
            Ok(match request.uri().path() {
                ONE => grpc.unary(Self, request).await,
                _ => grpc.streaming(Self, request).await,
            })
        })
    }
}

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
