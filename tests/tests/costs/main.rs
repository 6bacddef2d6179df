//! What operations cost, in things that can be counted: allocations, bytes and system calls.

mod allocations;
mod bursts;
#[cfg(target_os = "linux")]
mod system_calls;
