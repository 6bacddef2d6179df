//! Looking up machines' names, which tokio does on a blocking job's thread.

use std::ffi::{CStr, CString, c_char, c_int};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Mutex;

use libc::addrinfo;

use crate::explore::isolate::escape::escape;
use crate::explore::isolate::run;

/// By the machines' numbers.
static NAMES: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub(in crate::explore::isolate) fn add_machine(name: &str) {
    NAMES
        .lock()
        .expect("nothing panics under the lock")
        .push(name.to_owned());
}

fn ips_of(name: &str) -> Option<[IpAddr; 2]> {
    let is_named = |other: &str| other.eq_ignore_ascii_case(name.trim_end_matches('.'));
    let names = NAMES.lock().expect("nothing panics under the lock");
    match names.iter().position(|it| is_named(it)) {
        Some(machine) => Some(microtick_io::sim::ips_of(machine as u32)),
        None if is_named("localhost") => {
            Some([Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()])
        }
        None => name.parse().ok().map(|ip| [ip; 2]),
    }
}

/// libc is given the address in place of the name, and so makes a list that it can free.
pub unsafe fn getaddrinfo(
    name: *const c_char,
    service: *const c_char,
    hints: *const addrinfo,
    found: *mut *mut addrinfo,
) -> Option<c_int> {
    if !run::is_inside() || name.is_null() {
        return None;
    }
    // SAFETY: the caller gives a C string, and hints or a null pointer. Zeros are no hints.
    let (name, mut hints) = unsafe {
        (
            CStr::from_ptr(name).to_string_lossy(),
            hints.as_ref().copied().unwrap_or(std::mem::zeroed()),
        )
    };
    let Some(ips) = ips_of(&name) else {
        if name.ends_with(".invalid") || hints.ai_flags & libc::AI_NUMERICHOST != 0 {
            return Some(libc::EAI_NONAME);
        }
        escape(
            &format!("looking up the real address of {name:?}"),
            "give that name to a `sim::machine` first, or to test a look-up that fails, end it in `.invalid`",
        );
    };
    let ip = CString::new(ips[usize::from(hints.ai_family == libc::AF_INET6)].to_string()).ok()?;
    // With several results, libc would make sockets to sort them.
    hints.ai_flags = libc::AI_NUMERICHOST;
    hints.ai_socktype = hints.ai_socktype.max(libc::SOCK_STREAM);
    // SAFETY: the rest are the caller's arguments.
    Some(run::outside(|| unsafe {
        libc::getaddrinfo(ip.as_ptr(), service, &hints, found)
    }))
}
