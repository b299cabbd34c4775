//! What a process costs, as Linux counts it.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::Duration;

#[derive(Clone, Copy)]
pub struct Usage(pub u32);

impl Usage {
    pub fn resident_mib(self) -> f64 {
        self.mib("VmRSS:")
    }

    /// The same for a controller, which gives freed memory back within ten seconds.
    pub fn steady_mib(self) -> f64 {
        sleep(Duration::from_secs(10));
        self.resident_mib()
    }

    pub fn peak_mib(self) -> f64 {
        self.mib("VmHWM:")
    }

    fn mib(self, field: &str) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0)).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix(field));
        let kib = line.expect("a live process").trim_end_matches("kB");
        kib.trim().parse::<f64>().unwrap() / 1024.0
    }

    /// The processor time that it uses while `work` runs.
    pub fn cpu_during(self, work: impl FnOnce()) -> Duration {
        let meter = self.meter();
        work();
        meter()
    }

    /// Gives the processor time that it has used since this call.
    pub fn meter(self) -> impl Fn() -> Duration {
        let before = self.thread_times();
        move || {
            let used = |(thread, time)| time - before.get(&thread).unwrap_or(&0);
            Duration::from_nanos(self.thread_times().into_iter().map(used).sum())
        }
    }

    /// Only threads have their time in nanoseconds. The process's own is in ticks of 10 ms.
    fn thread_times(self) -> HashMap<PathBuf, u64> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.0)).unwrap();
        let time = |thread: PathBuf| {
            let counts = fs::read_to_string(thread.join("schedstat")).ok()?;
            Some((thread, counts.split(' ').next()?.parse().ok()?))
        };
        threads
            .flatten()
            .filter_map(|thread| time(thread.path()))
            .collect()
    }

    /// Waits until it has nothing left to do, not even a status that it holds back for a second.
    pub fn settle(self) {
        let mut quiet = 0;
        while quiet < 6 {
            let used = self.cpu_during(|| sleep(Duration::from_millis(200)));
            quiet = if used < Duration::from_millis(2) {
                quiet + 1
            } else {
                0
            };
        }
    }
}

/// What this process has allocated and not freed, with the allocator's own headers.
pub fn heap_mib() -> f64 {
    #[expect(unsafe_code)]
    // SAFETY: it takes no pointers, and only reads the allocator's counters.
    let heap = unsafe { libc::mallinfo2() };
    (heap.uordblks + heap.hblkhd) as f64 / 1024.0 / 1024.0
}
