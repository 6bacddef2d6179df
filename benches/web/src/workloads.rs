//! Each is written once, with nothing of either runtime but its `spawn` and `sleep`.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Poll, Waker};

use wasm_bindgen::JsValue;
use wasm_bindgen_futures::JsFuture;

use crate::Runtime;

pub(crate) async fn run<R: Runtime>(workload: &str, count: u32) {
    match workload {
        "spawn" => {
            for _ in 0..count / 1000 {
                all::<R, _>(1000, |_| async {}).await;
            }
        }
        "spawn-one" => {
            for _ in 0..count {
                all::<R, _>(1, |_| async {}).await;
            }
        }
        "wake-pair" => ping_pong::<R>(count).await,
        "wake-many" => all::<R, _>(1000, |_| wake_self(count / 1000)).await,
        "timer-fire" => {
            all::<R, _>(count, |task| async move { R::sleep(1 + task % 4).await }).await
        }
        "timer-cancel" => set_and_cancel::<R>(count).await,
        "js-promise" => {
            for _ in 0..count {
                let resolved = js_sys::Promise::resolve(&JsValue::NULL);
                JsFuture::from(resolved).await.unwrap();
            }
        }
        _ => panic!("there is no workload {workload}"),
    }
}

/// A count that one task can wait to see at zero.
#[derive(Default)]
struct Latch {
    left: Cell<u32>,
    waiter: Cell<Option<Waker>>,
}

impl Latch {
    fn count_down(&self) {
        self.left.update(|left| left - 1);
        if self.left.get() == 0
            && let Some(waiter) = self.waiter.take()
        {
            waiter.wake();
        }
    }

    fn wait(&self) -> impl Future<Output = ()> {
        poll_fn(|cx| {
            if self.left.get() == 0 {
                return Poll::Ready(());
            }
            self.waiter.set(Some(cx.waker().clone()));
            Poll::Pending
        })
    }
}

/// Spawns `count` tasks, and waits for them all.
async fn all<R: Runtime, F: Future<Output = ()> + 'static>(count: u32, make: impl Fn(u32) -> F) {
    let latch = Rc::new(Latch::default());
    latch.left.set(count);
    for task in 0..count {
        let (latch, future) = (latch.clone(), make(task));
        R::spawn(async move {
            future.await;
            latch.count_down();
        });
    }
    latch.wait().await;
}

/// Two tasks wake each other, `count` times in all.
async fn ping_pong<R: Runtime>(count: u32) {
    let other = Rc::new(Cell::new(None::<Waker>));
    let left = Rc::new(Cell::new(count));
    let player = |_| {
        let (other, left) = (other.clone(), left.clone());
        poll_fn(move |cx| {
            if let Some(other) = other.replace(Some(cx.waker().clone())) {
                other.wake();
            }
            left.update(|left| left.saturating_sub(1));
            match left.get() {
                0 => Poll::Ready(()),
                _ => Poll::Pending,
            }
        })
    };
    all::<R, _>(2, player).await;
}

fn wake_self(mut times: u32) -> impl Future<Output = ()> {
    poll_fn(move |cx| {
        if times == 0 {
            return Poll::Ready(());
        }
        times -= 1;
        cx.waker().wake_by_ref();
        Poll::Pending
    })
}

/// What a timeout costs when its future wins.
fn set_and_cancel<R: Runtime>(count: u32) -> impl Future<Output = ()> {
    poll_fn(move |cx| {
        for _ in 0..count {
            assert!(Pin::new(&mut R::sleep(60_000)).poll(cx).is_pending());
        }
        Poll::Ready(())
    })
}
