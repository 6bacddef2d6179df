//! What operations cost, in things that can be counted: allocations, bytes and system calls.

mod allocations;
mod bursts;
mod scopes;
// seccompiler knows only 64-bit processors.
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod system_calls;
