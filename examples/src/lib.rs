//! The programs are under `examples/`: run one with `cargo run --example NAME`.

#[cfg(all(doctest, unix))]
#[doc = include_str!("../../docs/terminal.md")]
struct TerminalManual;
