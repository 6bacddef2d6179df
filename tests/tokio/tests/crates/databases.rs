//! sqlx and the `redis` crate, against the real servers.

use std::cell::RefCell;
use std::rc::Rc;

use futures_util::StreamExt;
use microtick::spawn;
use microtick::time::timeout;
use redis::AsyncCommands;
use sqlx::postgres::{PgListener, PgPoolOptions};

use crate::servers::Server;
use crate::{ms, payload, run};

#[test]
fn sqlx_with_a_pool_transactions_and_notifications() {
    run(&[], async || {
        let server = Server::postgres();
        let url = format!("postgres://test@127.0.0.1:{}/postgres", server.port);
        let pool = PgPoolOptions::new().max_connections(3).connect(&url).await;
        let pool = pool.unwrap();
        let create = sqlx::query("CREATE TABLE numbers (n INT)");
        create.execute(&pool).await.unwrap();

        // More tasks than connections, and none of them `Send`.
        let committed = Rc::new(RefCell::new(vec![]));
        let tasks = Vec::from_iter((1..=10).map(|n| {
            let (pool, committed) = (pool.clone(), committed.clone());
            spawn(async move {
                let mut transaction = pool.begin().await.unwrap();
                let insert = sqlx::query("INSERT INTO numbers VALUES ($1)").bind(n);
                insert.execute(&mut *transaction).await.unwrap();
                if n % 2 == 0 {
                    transaction.commit().await.unwrap();
                    committed.borrow_mut().push(n);
                }
            })
        }));
        for task in tasks {
            task.await.unwrap();
        }
        let select = sqlx::query_scalar("SELECT n FROM numbers ORDER BY n");
        let stored: Vec<i32> = select.fetch_all(&pool).await.unwrap();
        assert_eq!((stored, committed.take().len()), (vec![2, 4, 6, 8, 10], 5));

        let mut listener = PgListener::connect_with(&pool).await.unwrap();
        listener.listen("news").await.unwrap();
        timeout(ms(10), listener.recv()).await.unwrap_err();
        let notify = sqlx::query("NOTIFY news, 'hello'");
        notify.execute(&pool).await.unwrap();
        assert_eq!(listener.recv().await.unwrap().payload(), "hello");

        // Its destructor calls `tokio::spawn`, here while the loop is being dropped.
        let connection = pool.acquire().await.unwrap();
        spawn(async move {
            let _held = connection;
            std::future::pending::<()>().await;
        });
    });
}

#[test]
fn redis_with_a_shared_connection_and_a_subscription() {
    run(&[], async || {
        let server = Server::redis();
        let client = redis::Client::open(("127.0.0.1", server.port)).unwrap();
        let patient = redis::AsyncConnectionConfig::new()
            .set_connection_timeout(None)
            .set_response_timeout(None);
        let connecting = client.get_multiplexed_async_connection_with_config(&patient);
        let mut connection = connecting.await.unwrap();
        let () = connection.set("large", payload()).await.unwrap();
        assert!(connection.get::<_, Vec<u8>>("large").await.unwrap() == payload());

        let tasks = Vec::from_iter((0..50).map(|_| {
            let mut connection = connection.clone();
            spawn(async move { connection.incr::<_, _, u32>("count", 1).await.unwrap() })
        }));
        for (task, count) in tasks.into_iter().zip(1..) {
            assert_eq!(task.await.unwrap(), count);
        }

        let mut subscriber = client.get_async_pubsub().await.unwrap();
        subscriber.subscribe("news").await.unwrap();
        let () = connection.publish("news", "hello").await.unwrap();
        let message = subscriber.on_message().next().await.unwrap();
        assert_eq!(message.get_payload::<String>().unwrap(), "hello");
    });
}
