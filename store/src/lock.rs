//! Keeps other processes out of a file where redb cannot.

use std::fs::{File, TryLockError};
use std::io::ErrorKind;

/// Holds the file until its last descriptor closes. False if someone else has it.
pub(crate) fn try_hold(file: &File) -> std::io::Result<bool> {
    // There redb takes the lock, and would be kept out by one of ours.
    if cfg!(windows) {
        return Ok(true);
    }
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        // Rust has no `flock` on Android, and redb then opens the file unlocked.
        Err(TryLockError::Error(cause)) if cause.kind() == ErrorKind::Unsupported => Ok(try_hold_range(file)),
        Err(TryLockError::Error(cause)) => Err(cause),
    }
}

/// Unlike a process's lock, that of an open file survives the close of another descriptor.
#[cfg(any(target_os = "linux", target_os = "android"))]
fn try_hold_range(file: &File) -> bool {
    use std::os::fd::AsRawFd;

    let whole = libc::flock64 { l_type: libc::F_WRLCK as _, l_whence: 0, l_start: 0, l_len: 0, l_pid: 0 };
    // SAFETY: the descriptor is open, and this command only reads the description that it is given.
    let result = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLK, &raw const whole) };
    // Any other error means a file system without locks, which is still usable by one process.
    result == 0
        || !matches!(std::io::Error::last_os_error().raw_os_error(), Some(libc::EAGAIN | libc::EACCES))
}

#[cfg(not(any(target_os = "linux", target_os = "android")))]
fn try_hold_range(_: &File) -> bool {
    true
}
