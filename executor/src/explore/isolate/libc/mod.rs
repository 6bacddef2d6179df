//! What `intercept_libc!` expands to. Not a public API.
//!
//! Each function here and below stands for libc's of its name, and has its contract. It returns `None`
//! to have the call passed on to libc.

#![expect(clippy::missing_safety_doc, reason = "the contracts are libc's")]
#![expect(missing_docs, reason = "so are the meanings")]

pub(super) mod clocks;
mod descriptors;
pub(super) mod entropy;
mod futex;
pub(super) mod names;
mod options;
mod processes;
mod sockets;

use std::ffi::{CStr, c_void};
use std::io;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

pub use ::libc as c;
pub use clocks::{clock_gettime, clock_nanosleep, gettimeofday, nanosleep, time};
pub use descriptors::{close, epoll_create1, epoll_ctl, epoll_wait, eventfd, fcntl, ioctl, poll};
pub use entropy::{getentropy, getrandom};
pub use names::getaddrinfo;
pub use options::{getsockopt, setsockopt};
pub use processes::{exit, fork, popen, posix_spawn, posix_spawnp, pthread_create, system};
pub use sockets::*;

/// libc's own function of some name.
#[derive(Debug)]
pub struct Real(&'static CStr, AtomicPtr<c_void>);

impl Real {
    pub const fn new(name: &'static CStr) -> Self {
        Self(name, AtomicPtr::new(std::ptr::null_mut()))
    }

    #[inline]
    pub fn address(&self) -> *mut c_void {
        if self.1.load(Relaxed).is_null() {
            // SAFETY: the name is a C string.
            self.1
                .store(unsafe { c::dlsym(c::RTLD_NEXT, self.0.as_ptr()) }, Relaxed);
        }
        self.1.load(Relaxed)
    }
}

pub unsafe fn before_main() {
    // SAFETY: the caller runs before `main`, and so before there are threads.
    unsafe { super::copy::before_main() }
}

/// getrandom 0.2 and std's futexes come this way.
pub unsafe fn syscall(
    number: i64,
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
) -> Option<i64> {
    // SAFETY: the arguments are those of the system call.
    unsafe {
        match number {
            c::SYS_getrandom => getrandom(a as _, b, c as _).map(|it| it as _),
            c::SYS_futex => futex::futex([a, b, c, d, e, f]),
            _ => None,
        }
    }
}

/// Gives a result as C does. The simulated network's errors have only their kinds.
fn to_c<T: From<i8>>(result: io::Result<T>) -> Option<T> {
    Some(result.unwrap_or_else(|error| {
        // SAFETY: each thread has an `errno`.
        unsafe { *c::__errno_location() = errno_of(&error) };
        T::from(-1)
    }))
}

fn errno_of(error: &io::Error) -> i32 {
    // std maps the other way. `EPERM` has the kind of `EACCES`, which is the one that sockets give.
    let has_kind = |&errno: &i32| io::Error::from_raw_os_error(errno).kind() == error.kind();
    let found = || {
        [c::EAGAIN]
            .into_iter()
            .chain(c::ENOENT..=c::EINPROGRESS)
            .find(has_kind)
    };
    error.raw_os_error().or_else(found).unwrap_or(c::EIO)
}

/// Lets [`Explorer::isolate`](crate::Explorer::isolate) and `Explorer::tokio` control std's clocks, all
/// entropy, and the sockets of std and tokio. Write it once in a test binary, outside any function.
///
/// It defines about forty of libc's functions. Outside an isolated run each goes straight to libc's
/// own, so the binary's other tests are as they were. On other systems than 64-bit Linux with glibc it
/// defines nothing.
#[doc(hidden)]
#[macro_export]
macro_rules! __intercept_libc {
    () => {
        const _: () = {
            use $crate::__private::libc::c::{
                addrinfo, c_char, c_int, c_uint, c_void, epoll_event, iovec, msghdr, pollfd, sockaddr, timespec, timeval,
            };
            $crate::__intercept_libc! {
                clock_gettime(clock: c_int, time: *mut timespec) -> c_int;
                gettimeofday(time: *mut timeval, zone: *mut c_void) -> c_int;
                time(time: *mut i64) -> i64;
                nanosleep(time: *const timespec, left: *mut timespec) -> c_int;
                clock_nanosleep(clock: c_int, flags: c_int, time: *const timespec, left: *mut timespec) -> c_int;
                getrandom(buf: *mut u8, length: usize, flags: c_uint) -> isize;
                getentropy(buf: *mut u8, length: usize) -> c_int;
                syscall(number: i64, a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> i64;
                getaddrinfo(name: *const c_char, service: *const c_char, hints: *const addrinfo, found: *mut *mut addrinfo) -> c_int;

                socket(domain: c_int, kind: c_int, protocol: c_int) -> c_int;
                socketpair(domain: c_int, kind: c_int, protocol: c_int, pair: *mut [c_int; 2]) -> c_int;
                bind(fd: c_int, address: *const sockaddr, length: u32) -> c_int;
                listen(fd: c_int, backlog: c_int) -> c_int;
                accept(fd: c_int, address: *mut sockaddr, length: *mut u32) -> c_int;
                accept4(fd: c_int, address: *mut sockaddr, length: *mut u32, flags: c_int) -> c_int;
                connect(fd: c_int, address: *const sockaddr, length: u32) -> c_int;
                shutdown(fd: c_int, how: c_int) -> c_int;
                getsockname(fd: c_int, address: *mut sockaddr, length: *mut u32) -> c_int;
                getpeername(fd: c_int, address: *mut sockaddr, length: *mut u32) -> c_int;
                getsockopt(fd: c_int, level: c_int, name: c_int, value: *mut u8, length: *mut u32) -> c_int;
                setsockopt(fd: c_int, level: c_int, name: c_int, value: *const u8, length: u32) -> c_int;
                read(fd: c_int, buf: *mut u8, room: usize) -> isize;
                readv(fd: c_int, bufs: *const iovec, count: c_int) -> isize;
                recv(fd: c_int, buf: *mut u8, room: usize, flags: c_int) -> isize;
                recvfrom(fd: c_int, buf: *mut u8, room: usize, flags: c_int, address: *mut sockaddr, length: *mut u32) -> isize;
                recvmsg(fd: c_int, message: *mut msghdr, flags: c_int) -> isize;
                write(fd: c_int, buf: *const u8, count: usize) -> isize;
                writev(fd: c_int, bufs: *const iovec, count: c_int) -> isize;
                send(fd: c_int, buf: *const u8, count: usize, flags: c_int) -> isize;
                sendto(fd: c_int, buf: *const u8, count: usize, flags: c_int, address: *const sockaddr, length: u32) -> isize;
                sendmsg(fd: c_int, message: *const msghdr, flags: c_int) -> isize;

                close(fd: c_int) -> c_int;
                fcntl(fd: c_int, command: c_int, argument: usize) -> c_int;
                ioctl(fd: c_int, request: u64, argument: *mut c_int) -> c_int;
                poll(fds: *mut pollfd, count: u64, timeout: c_int) -> c_int;
                eventfd(count: c_uint, flags: c_int) -> c_int;
                epoll_create1(flags: c_int) -> c_int;
                epoll_ctl(epoll: c_int, operation: c_int, fd: c_int, event: *mut epoll_event) -> c_int;
                epoll_wait(epoll: c_int, events: *mut epoll_event, room: c_int, timeout: c_int) -> c_int;

                pthread_create(thread: *mut c_void, attributes: *const c_void, start: *const c_void, argument: *mut c_void) -> c_int;
                posix_spawn(pid: *mut c_int, path: *const c_char, actions: *const c_void, attributes: *const c_void, arguments: *const c_void, environment: *const c_void) -> c_int;
                posix_spawnp(pid: *mut c_int, path: *const c_char, actions: *const c_void, attributes: *const c_void, arguments: *const c_void, environment: *const c_void) -> c_int;
                system(command: *const c_char) -> c_int;
                popen(command: *const c_char, mode: *const c_char) -> *mut c_void;
                fork() -> c_int;
                exit(status: c_int) -> ();
            }
        };
    };
    ($($name:ident($($argument:ident: $type:ty),*) -> $output:ty;)+) => {
        $(
            #[allow(non_camel_case_types)]
            enum $name {}

            impl $name {
                fn real() -> *mut c_void {
                    use $crate::__private::libc::Real;
                    static REAL: Real = match ::core::ffi::CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()) {
                        Ok(name) => Real::new(name),
                        Err(_) => unreachable!(),
                    };
                    REAL.address()
                }
            }

            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($argument: $type),*) -> $output {
                // SAFETY: both have the contract of this function, and libc's has its signature.
                unsafe {
                    $crate::__private::libc::$name($($argument),*).unwrap_or_else(|| {
                        let real: unsafe extern "C" fn($($type),*) -> $output = ::core::mem::transmute($name::real());
                        real($($argument),*)
                    })
                }
            }
        )+

        #[used]
        #[unsafe(link_section = ".init_array")]
        static BEFORE_MAIN: extern "C" fn() = {
            extern "C" fn before_main() {
                // The first call may come from a signal's handler, where a symbol cannot be looked up.
                $($name::real();)+
                // SAFETY: the loader calls this before `main`.
                unsafe { $crate::__private::libc::before_main() }
            }
            before_main
        };
    };
}
