//! A high-resolution timer that ends the poller's wait.
//!
//! A completion port's own timeout is in milliseconds, and ends only on a tick of the system's
//! clock, which by default come 15.6 ms apart.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
use std::sync::atomic::AtomicPtr;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Duration;
use std::{io, ptr};

use polling::Poller;
use windows_sys::Win32::System::Threading::{
    CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, CancelWaitableTimer, CreateWaitableTimerExW, INFINITE,
    RegisterWaitForSingleObject, SetWaitableTimer, TIMER_ALL_ACCESS, UnregisterWait,
    WT_EXECUTEINWAITTHREAD,
};

/// The system's timers count in this many nanoseconds.
const UNIT: u128 = 100;

/// The pollers that have an alarm, by their address.
///
/// The system's callback is given that number and no pointer, so a drop need not wait for it. From
/// a thread-local's destructor, such a wait might never end.
fn pollers() -> MutexGuard<'static, BTreeMap<usize, Weak<Poller>>> {
    static POLLERS: Mutex<BTreeMap<usize, Weak<Poller>>> = Mutex::new(BTreeMap::new());
    super::lock(&POLLERS)
}

extern "system" fn ring(address: *mut c_void, _: bool) {
    let poller = pollers().get(&address.addr()).and_then(Weak::upgrade);
    if let Some(poller) = poller {
        _ = poller.notify();
    }
}

#[derive(Debug)]
pub(super) struct Alarm {
    timer: OwnedHandle,
    /// The handle of the system's wait for the timer. It is an atomic only to be `Send` and `Sync`.
    wait: AtomicPtr<c_void>,
    address: usize,
}

impl Alarm {
    pub(super) fn new(poller: &Arc<Poller>) -> io::Result<Self> {
        let (flags, access) = (CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, TIMER_ALL_ACCESS);
        // SAFETY: Both pointers may be null. The result is null, or a handle that nothing else owns.
        let timer = unsafe {
            let timer = CreateWaitableTimerExW(ptr::null(), ptr::null(), flags, access);
            HandleOrNull::from_raw_handle(timer)
        };
        let timer = OwnedHandle::try_from(timer).map_err(|_| io::Error::last_os_error())?;
        let (mut wait, address) = (ptr::null_mut(), Arc::as_ptr(poller).addr());
        // SAFETY: The timer stays open until `drop` has ended the wait, and `ring` follows no pointer.
        let is_registered = unsafe {
            RegisterWaitForSingleObject(
                &mut wait,
                timer.as_raw_handle(),
                Some(ring),
                ptr::without_provenance(address),
                INFINITE,
                WT_EXECUTEINWAITTHREAD,
            ) != 0
        };
        if !is_registered {
            return Err(io::Error::last_os_error());
        }
        pollers().insert(address, Arc::downgrade(poller));
        Ok(Self {
            timer,
            wait: AtomicPtr::new(wait),
            address,
        })
    }

    /// Notifies the poller after `delay`, unless the result has been dropped by then.
    pub(super) fn set(&self, delay: Duration) -> Armed<'_> {
        // A negative time counts from now. The system adds the present to it, which must fit too.
        let due = -(delay.as_nanos().div_ceil(UNIT).min(1 << 62) as i64);
        // SAFETY: The timer is open, `due` outlives the call, and there is no routine to call.
        unsafe { SetWaitableTimer(self.timer.as_raw_handle(), &due, 0, None, ptr::null(), 0) };
        Armed(self)
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        // SAFETY: The wait was registered by `new`, and only this ends it.
        unsafe { UnregisterWait(*self.wait.get_mut()) };
        pollers().remove(&self.address);
    }
}

pub(super) struct Armed<'a>(&'a Alarm);

impl Drop for Armed<'_> {
    fn drop(&mut self) {
        // SAFETY: The timer is open.
        unsafe { CancelWaitableTimer(self.0.timer.as_raw_handle()) };
    }
}

#[cfg(test)]
mod tests {
    use polling::Events;

    use super::*;

    /// Whether something ends a wait before `limit` does.
    fn rings(poller: &Poller, limit: Duration) -> bool {
        let start = std::time::Instant::now();
        poller.wait(&mut Events::new(), Some(limit)).unwrap();
        start.elapsed() < limit
    }

    #[test]
    fn an_alarm_ends_one_wait_each_time_that_it_is_set_and_no_more() {
        let poller = Arc::new(Poller::new().unwrap());
        let alarm = Alarm::new(&poller).unwrap();
        for delay in [1, 200_000, 2_000_000].map(Duration::from_nanos) {
            let _armed = alarm.set(delay);
            assert!(rings(&poller, Duration::from_secs(120)));
        }
        let armed = alarm.set(Duration::MAX);
        assert!(!rings(&poller, Duration::from_millis(50)));
        let address = alarm.address;
        drop(armed);
        drop(alarm);
        assert!(!pollers().contains_key(&address));
    }
}
