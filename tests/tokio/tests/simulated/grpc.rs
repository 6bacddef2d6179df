//! tonic.

use futures_util::stream;
use microtick::sim::{self, Machine};
use tokio::sync::mpsc;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::transport::{Endpoint, Server};
use tonic::{Request, client};

use crate::doubler::{Doubler, EACH, Number, ONE, codec};
use crate::{Outcome, check_on_a_whole_network, check_with_faults};

fn start() -> Machine {
    sim::machine("doubler", || async {
        Server::builder()
            .serve("0.0.0.0:50051".parse().unwrap(), Doubler)
            .await
            .unwrap();
    })
}

async fn call_and_stream() -> Outcome {
    let mut client = client::Grpc::new(
        Endpoint::from_static("http://doubler:50051")
            .connect()
            .await?,
    );
    client.ready().await?;
    let answer = client.unary(
        Request::new(Number { value: 21 }),
        PathAndQuery::from_static(ONE),
        codec(),
    );
    assert_eq!(answer.await?.into_inner().value, 42);

    // Each number is sent only once the last has been answered.
    let (numbers, mut queue) = mpsc::channel(1);
    let request = Request::new(stream::poll_fn(move |cx| queue.poll_recv(cx)));
    client.ready().await?;
    let mut answers = client
        .streaming(request, PathAndQuery::from_static(EACH), codec())
        .await?
        .into_inner();
    for value in 0..3 {
        numbers.send(Number { value }).await?;
        assert_eq!(
            answers.message().await?.ok_or("it has ended")?.value,
            2 * value
        );
    }
    drop(numbers);
    assert_eq!(answers.message().await?, None);
    Ok(())
}

#[test]
fn a_client_calls_a_server_and_streams_both_ways() {
    check_on_a_whole_network(start, call_and_stream);
    check_with_faults(start, call_and_stream);
}
