//! What operations cost, in things that can be counted: allocations, bytes and system calls.

mod allocations;
#[cfg(target_os = "linux")]
mod system_calls;
