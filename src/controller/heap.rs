use std::{convert::Infallible, time::Duration};

use tokio::sync::Notify;

const DELAY: Duration = Duration::from_secs(10);

/// Has all threads share one heap, and so must come before the second starts. Watches allocate on
/// one thread what the engine replaces on another, and the room would otherwise never be used again.
pub fn share() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code)]
    // SAFETY: it takes no pointers, and no other thread allocates yet.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// Trims the heap a little after each spell of `work`, so an idle controller never wakes for it.
pub async fn trim_after(work: &Notify) -> Infallible {
    loop {
        work.notified().await;
        tokio::time::sleep(DELAY).await;
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        #[expect(unsafe_code)]
        // SAFETY: it takes no pointers, and locks each arena as `free` does.
        unsafe {
            libc::malloc_trim(0);
        }
    }
}
