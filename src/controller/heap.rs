use std::{convert::Infallible, time::Duration};

use tokio::sync::Notify;

const DELAY: Duration = Duration::from_secs(10);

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
