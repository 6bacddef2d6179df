//! The networking examples, each run as a process against loopback.

#![cfg(not(loom))]

mod chat;
mod echo;
mod fetch;
mod http_server;
mod process;
