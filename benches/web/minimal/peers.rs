//! `microtick.rs` on wasm-bindgen-futures and gloo-timers.

fn main() {
    #[cfg(target_family = "wasm")]
    wasm_bindgen_futures::spawn_local(gloo_timers::future::TimeoutFuture::new(1000));
}
