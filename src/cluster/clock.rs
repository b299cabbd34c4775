//! How the API server's clock stands to this process's, by the `Date` of its replies.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use http::{HeaderMap, header::DATE};
use jiff::{SignedDuration, Timestamp, fmt::rfc2822::DateTimeParser};

#[derive(Debug, Default)]
pub(super) struct ServerClock {
    /// How far this process is ahead. A `Date` is rounded down and arrives late, so it is never too small.
    lead_millis: AtomicI64,
}

impl ServerClock {
    pub fn observe(&self, headers: &HeaderMap, now: Timestamp) {
        let date = headers.get(DATE).map(http::HeaderValue::as_bytes);
        if let Some(Ok(date)) = date.map(|date| DateTimeParser::new().parse_timestamp(date)) {
            let lead = now.as_millisecond() - date.as_millisecond();
            self.lead_millis.store(lead, Relaxed);
        }
    }

    pub fn to_own(&self, at: Timestamp) -> Timestamp {
        let lead = SignedDuration::from_millis(self.lead_millis.load(Relaxed));
        at.saturating_add(lead).unwrap_or(at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_of_the_server_keeps_its_age_whichever_clock_is_ahead() {
        let time = |text: &str| format!("2030-01-01T{text}Z").parse::<Timestamp>().unwrap();
        let date = "Tue, 01 Jan 2030 12:00:00 GMT".parse().unwrap();
        let headers = HeaderMap::from_iter([(DATE, date)]);
        for (now, own) in [("15:00:00", "14:59:50"), ("09:00:00", "08:59:50")] {
            let clock = ServerClock::default();
            clock.observe(&headers, time(now));
            clock.observe(&HeaderMap::new(), time("00:00:00"));
            assert_eq!(clock.to_own(time("11:59:50")), time(own));
        }
    }
}
