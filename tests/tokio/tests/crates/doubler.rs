//! A gRPC service, written as tonic's generator would write it, which spares the tests `protoc`.

use std::convert::Infallible;
use std::future::{Ready, ready};
use std::task::{Context, Poll};

use futures_util::StreamExt;
use tonic::body::Body;
use tonic::codegen::{BoxFuture, BoxStream, Service, http};
use tonic::{Request, Response, Status, Streaming, server};
use tonic_prost::ProstCodec;

#[derive(Clone, PartialEq, prost::Message)]
pub struct Number {
    #[prost(int64, tag = "1")]
    pub value: i64,
}

pub const ONE: &str = "/test.Doubler/One";
pub const EACH: &str = "/test.Doubler/Each";

pub fn codec() -> ProstCodec<Number, Number> {
    ProstCodec::default()
}

fn double(number: Number) -> Result<Number, Status> {
    let value = number.value.checked_mul(2);
    let value = value.ok_or_else(|| Status::out_of_range("too large"))?;
    Ok(Number { value })
}

#[derive(Clone)]
pub struct Doubler;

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
