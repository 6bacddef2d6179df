//! Cancelling all that a future has started.

use microtick_common::{AsyncContext, Scope};

use super::members::cancel;
use super::within::{Layer, Within};

/// Runs `future`, and when that finishes or is dropped, cancels all that was started inside it.
///
/// That is, at any depth: tasks, spawned promises, blocking jobs, timers, queued callbacks, promise
/// handlers, listeners, observers and inner scopes. None of them runs again. As with
/// [`abort`](crate::JoinHandle::abort), what they hold is dropped in the next checkpoint, and what
/// those destructors start is cancelled too. The scope waits for nothing.
///
/// [Keep-alive tasks](crate::spawn_keepalive), and what is started in [`outside_scope`], go on.
///
/// ```
/// use std::time::Duration;
/// use microtick::{EventLoop, cancel_scope, spawn, time};
///
/// let event_loop = EventLoop::new()?;
/// let panel = spawn(cancel_scope(async {
///     time::set_interval(Duration::from_secs(1), |_| println!("refreshing"));
///     spawn(async { spawn(time::sleep(Duration::MAX)).await });
///     std::future::pending::<()>().await;
/// }));
/// time::set_timeout(Duration::from_millis(1), move || panel.abort());
/// event_loop.run(); // It returns, since nothing of the panel is left.
/// # std::io::Result::Ok(())
/// ```
///
/// It is inside the scope in which it is first polled. Only what `future` starts while it is polled
/// counts: in `cancel_scope(spawn(task))`, the spawn has come before.
pub fn cancel_scope<F: IntoFuture>(future: F) -> impl Future<Output = F::Output> {
    Within::new(NewScope, future.into_future())
}

/// Calls `f`, so that what it starts belongs to no [`cancel_scope`], however many are round it.
///
/// It is for work that others share, such as filling a cache. [`AsyncLocal`](crate::AsyncLocal)s
/// keep their values.
///
/// ```
/// use microtick::{block_on, cancel_scope, outside_scope, spawn};
///
/// block_on(async {
///     let start = async { [spawn(async { 1 }), outside_scope(|| spawn(async { 2 }))] };
///     let [inside, outside] = cancel_scope(start).await;
///     assert!(inside.await.unwrap_err().is_cancelled());
///     assert_eq!(outside.await.unwrap(), 2);
/// });
/// ```
pub fn outside_scope<R>(f: impl FnOnce() -> R) -> R {
    let _entered = AsyncContext::current().outside_scope().enter();
    f()
}

struct NewScope;

impl Layer for NewScope {
    fn begin(self, outer: &AsyncContext) -> AsyncContext {
        outer.with_scope(Scope::inside(outer.scope()))
    }

    fn end(inner: &AsyncContext) {
        let scope = inner.scope().expect("`begin` gave it one");
        scope.cancel().for_each(cancel);
    }
}
