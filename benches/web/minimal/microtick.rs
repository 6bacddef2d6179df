//! The least that a program does: one task, with one sleep.

fn main() {
    #[cfg(target_family = "wasm")]
    {
        microtick_web::attach();
        microtick::spawn(microtick::time::sleep(std::time::Duration::from_secs(1)));
    }
}
