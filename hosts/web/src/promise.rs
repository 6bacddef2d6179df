//! Between microtick's promises and JavaScript's.

use js_sys::Function;
use microtick::Promise;
use wasm_bindgen::prelude::*;

use crate::global::Thenable;
use crate::work::let_js_microtasks_run;

/// A promise that settles as JavaScript's does.
///
/// Its handlers and awaits run in the browser's checkpoint, before the next event. If `promise` has
/// settled already, that is also before the loop's next macrotask. A rejection that nothing here
/// observes is a `Diagnostic::UnobservedRejection`.
#[track_caller]
pub fn from_js<T, E>(promise: &js_sys::Promise<T, E>) -> Promise<T, E>
where
    T: JsCast + Clone + 'static,
    E: JsCast + Clone + 'static,
{
    let (ours, resolver) = Promise::with_resolvers();
    let rejecter = resolver.clone();
    let promise: &JsValue = promise.as_ref();
    promise.unchecked_ref::<Thenable>().then(
        &reaction(move |value| resolver.resolve(value.unchecked_into())),
        &reaction(move |error| rejecter.reject(error.unchecked_into())),
    );
    let_js_microtasks_run();
    ours
}

/// One of the two is never called, so they are left to the garbage collector.
fn reaction(f: impl Fn(JsValue) + 'static) -> JsValue {
    Closure::<dyn Fn(JsValue)>::new(f).into_js_value()
}

/// A JavaScript promise that settles as `promise` does. For a future, pass `Promise::spawn` of it.
///
/// Its reactions run before the loop's next macrotask. If `promise` is abandoned, it is rejected with
/// an `Error` that says so.
///
/// # Panics
///
/// If `promise` has settled and there is no event loop.
#[track_caller]
pub fn to_js<T, E>(promise: &Promise<T, E>) -> js_sys::Promise
where
    T: Into<JsValue> + Clone + 'static,
    E: Into<JsValue> + Clone + 'static,
{
    let mut settler = Settler(None);
    let theirs = js_sys::Promise::new(&mut |resolve, reject| settler.0 = Some((resolve, reject)));
    promise.transform(move |outcome| {
        settler.settle(outcome.map(T::into).map_err(E::into));
        Ok::<(), ()>(())
    });
    theirs
}

/// A JavaScript promise's `resolve` and `reject`, until one has been called.
struct Settler(Option<(Function, Function)>);

impl Settler {
    fn settle(&mut self, outcome: Result<JsValue, JsValue>) {
        if let Some((resolve, reject)) = self.0.take() {
            let called = match outcome {
                Ok(value) => resolve.call1(&JsValue::UNDEFINED, &value),
                Err(error) => reject.call1(&JsValue::UNDEFINED, &error),
            };
            called.expect("a promise's resolving functions never throw");
            let_js_microtasks_run();
        }
    }
}

impl Drop for Settler {
    fn drop(&mut self) {
        if self.0.is_some() {
            let text = "the Rust promise was abandoned: nothing is left that could settle it";
            self.settle(Err(JsError::new(text).into()));
        }
    }
}
