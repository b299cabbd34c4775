//! Leader election on a Lease, by client-go's rules.
//!
//! A lease does not fence: a paused leader can act once more before it notices. That is safe
//! because every write of the driver carries a resourceVersion.

use std::{
    convert::Infallible,
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::{Api, api::PostParams};
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until, timeout_at},
};
use tracing::{info, warn};

use super::readiness::Readiness;
use crate::{cache::Failure, cluster::within};

/// How long a standby waits for a silent leader, in seconds. The other periods follow from it.
#[derive(Clone, Copy, Debug)]
pub struct Term(pub u16);

impl Term {
    pub const DEFAULT: Self = Self(8);

    fn length(self) -> Duration {
        Duration::from_secs(self.0.into())
    }

    /// How long a leader acts without renewing. Shorter than the lease, so that it stops first.
    fn renew_deadline(self) -> Duration {
        self.length() * 2 / 3
    }

    /// Leaves room for a second request within the deadline.
    fn request_timeout(self) -> Duration {
        self.renew_deadline() / 2
    }

    /// It does not grow past 2 s, so that a clean stop always hands over quickly.
    fn retry(self) -> Duration {
        (self.length() * 2 / 15).min(Duration::from_secs(2))
    }
}

/// One process's part in the election on one Lease.
pub struct Election {
    leases: Api<Lease>,
    name: String,
    identity: String,
    term: Term,
    readiness: Arc<Readiness>,
    /// The record as last read, and since when it has been so. Other machines' clocks are never
    /// compared with ours.
    seen: Option<(LeaseSpec, Instant)>,
    /// The Lease as this process last wrote it, so that a renewal takes one request.
    held: Option<Lease>,
    /// The end of the last `Retry-After`.
    not_before: Instant,
}

impl Election {
    pub fn new(
        leases: Api<Lease>,
        name: &str,
        host: &str,
        term: Term,
        readiness: Arc<Readiness>,
    ) -> Self {
        readiness.set_pending(name_of(name), "not read yet");
        Self {
            leases,
            name: name.to_owned(),
            // Two processes can share a host name.
            identity: format!("{host}_{:08x}", random()),
            term,
            readiness,
            seen: None,
            held: None,
            not_before: Instant::now(),
        }
    }

    /// Leads whenever it can and stands by otherwise, until nobody listens to `leading` any more.
    /// Nobody acts then either, so it releases the lease.
    pub async fn run(mut self, leading: watch::Sender<bool>) {
        tokio::select! {
            never = self.campaign(&leading) => match never {},
            () = leading.closed() => {}
        }
        if let Err(error) = within(self.term.request_timeout(), self.release()).await {
            warn!(lease = self.name, %error, "cannot release the lease, so it will run out");
        }
    }

    async fn campaign(&mut self, leading: &watch::Sender<bool>) -> Infallible {
        info!(lease = self.name, identity = self.identity, "standing by");
        loop {
            let mut renewed = self.acquire().await;
            self.announce(true, leading);
            info!(lease = self.name, "leading");
            while let Ok(Some(at)) =
                timeout_at(renewed + self.term.renew_deadline(), self.renew(renewed)).await
            {
                renewed = at;
            }
            self.announce(false, leading);
            // A log that nobody reads may be what the engine hangs on.
            while self.readiness.pulse.has_stopped() {
                sleep(self.term.retry()).await;
            }
            warn!(lease = self.name, "lost the lease, standing by");
        }
    }

    fn announce(&self, is_leader: bool, leading: &watch::Sender<bool>) {
        leading.send_replace(is_leader);
        self.readiness.metrics.set_leader(is_leader);
    }

    async fn release(&self) -> Result<(), Failure> {
        while let Some(mut lease) = self.leases.get_opt(&self.name).await?
            && let Some(spec) = &mut lease.spec
            && holder(spec) == Some(&self.identity)
        {
            spec.holder_identity = None;
            spec.lease_duration_seconds = Some(1);
            let params = PostParams::default();
            let written = self.leases.replace(&self.name, &params, &lease).await;
            match written.map(drop).map_err(Failure::from) {
                // Our last renewal was still on its way.
                Err(failure) if failure.is_conflict() => {}
                result => {
                    return result.inspect(|()| info!(lease = self.name, "released the lease"));
                }
            }
        }
        Ok(())
    }

    async fn acquire(&mut self) -> Instant {
        loop {
            if let Attempt::Won(at) = self.attempt().await {
                return at;
            }
            // Jittered downwards, so that a released lease is taken within one period.
            let jitter = f64::from(random()) / f64::from(u32::MAX);
            let now = Instant::now();
            let next = now + self.term.retry().mul_f64(1.0 - jitter / 2.0);
            let expiry = (self.seen.as_ref()).map(|(spec, since)| *since + duration(spec));
            sleep_until(expiry.filter(|at| (now..next).contains(at)).unwrap_or(next)).await;
        }
    }

    /// Like [`acquire`](Self::acquire), but gives up when another process holds the lease.
    async fn renew(&mut self, mut last: Instant) -> Option<Instant> {
        loop {
            sleep_until(last + self.term.retry()).await;
            last = Instant::now();
            match self.attempt().await {
                Attempt::Won(at) => return Some(at),
                Attempt::HeldByAnother => return None,
                Attempt::Undecided => {}
            }
        }
    }

    async fn attempt(&mut self) -> Attempt {
        sleep_until(self.not_before).await;
        // A process that cannot work leaves the lease to one that can, such as an older pod.
        if self.readiness.pulse.has_stopped() || !self.readiness.has_current_crd() {
            return Attempt::Undecided;
        }
        let result = self.claim().await;
        self.readiness
            .metrics
            .count_request("lease", result.as_ref().map(drop));
        let problem = result
            .as_ref()
            .err()
            .filter(|failure| !failure.is_conflict());
        self.not_before = Instant::now() + problem.map_or(Duration::ZERO, Failure::retry_after);
        self.readiness
            .set_problem(name_of(&self.name), problem.map(Failure::to_string));
        result.unwrap_or(Attempt::Undecided)
    }

    async fn claim(&mut self) -> Result<Attempt, Failure> {
        if let Some(held) = self.held.take() {
            match self.write(held).await {
                Err(failure) if failure.is_conflict() || failure.is_not_found() => {}
                result => return result,
            }
        }
        let found = within(self.term.request_timeout(), self.leases.get_opt(&self.name)).await?;
        if let Some(lease) = &found {
            self.note(lease);
        }
        // A deleted Lease does not stop its holder, who creates it again on the next renewal.
        if let Some((last, since)) = &self.seen
            && !may_claim(last, &self.identity, since.elapsed())
        {
            return Ok(Attempt::HeldByAnother);
        }
        let mut lease = found.unwrap_or_default();
        lease.metadata.name = Some(self.name.clone());
        self.write(lease).await
    }

    /// The resourceVersion in `lease`, or the lack of one, lets only one of two candidates win.
    async fn write(&mut self, mut lease: Lease) -> Result<Attempt, Failure> {
        let (began, limit) = (Instant::now(), self.term.request_timeout());
        let spec = lease.spec.take().unwrap_or_default();
        lease.spec = Some(claimed(spec, &self.identity, self.term, Timestamp::now()));
        let params = PostParams::default();
        let written = match lease.metadata.resource_version {
            Some(_) => within(limit, self.leases.replace(&self.name, &params, &lease)).await?,
            None => within(limit, self.leases.create(&params, &lease)).await?,
        };
        self.note(&written);
        self.held = Some(written);
        Ok(Attempt::Won(began))
    }

    fn note(&mut self, lease: &Lease) {
        let spec = lease.spec.clone().unwrap_or_default();
        self.seen.take_if(|(last, _)| *last != spec);
        self.seen.get_or_insert((spec, Instant::now()));
    }
}

enum Attempt {
    /// With when the write began: a standby's clock cannot have started earlier.
    Won(Instant),
    HeldByAnother,
    Undecided,
}

fn name_of(lease: &str) -> String {
    format!("Lease {lease}")
}

fn random() -> u32 {
    RandomState::new().hash_one(()) as u32
}

fn holder(spec: &LeaseSpec) -> Option<&str> {
    spec.holder_identity
        .as_deref()
        .filter(|holder| !holder.is_empty())
}

fn duration(spec: &LeaseSpec) -> Duration {
    let seconds = spec
        .lease_duration_seconds
        .unwrap_or(Term::DEFAULT.0.into());
    Duration::from_secs(seconds.try_into().unwrap_or(0))
}

fn may_claim(spec: &LeaseSpec, identity: &str, unchanged_for: Duration) -> bool {
    holder(spec).is_none_or(|holder| holder == identity || unchanged_for >= duration(spec))
}

fn claimed(mut spec: LeaseSpec, identity: &str, term: Term, now: Timestamp) -> LeaseSpec {
    if holder(&spec) != Some(identity) {
        spec.holder_identity = Some(identity.to_owned());
        spec.acquire_time = Some(MicroTime(now));
        spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |n| n.saturating_add(1)));
    }
    spec.renew_time = Some(MicroTime(now));
    spec.lease_duration_seconds = Some(term.0.into());
    spec
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn held_by(identity: &str) -> LeaseSpec {
        claimed(LeaseSpec::default(), identity, Term::DEFAULT, at(0))
    }

    #[test]
    fn a_standby_takes_over_within_ten_seconds_by_default() {
        // It sees the last renewal one period late at most, and looks again as the lease runs out.
        assert!(Term::DEFAULT.length() + Term::DEFAULT.retry() < Duration::from_millis(9500));
    }

    #[test]
    fn the_periods_of_client_gos_term_are_those_of_client_go() {
        let term = Term(15);
        let periods = [term.length(), term.renew_deadline(), term.retry()];
        assert_eq!(periods, [15, 10, 2].map(Duration::from_secs));
    }

    #[test]
    fn a_held_lease_is_claimed_only_after_its_own_duration_of_silence() {
        // Its renewTime, in 1970, counts for nothing.
        let mut spec = held_by("a");
        spec.lease_duration_seconds = Some(60);
        assert!(!may_claim(&spec, "b", Duration::from_secs(59)));
        assert!(may_claim(&spec, "b", Duration::from_secs(60)));
    }

    #[test]
    fn an_own_or_released_lease_is_claimed_at_once() {
        for spec in [held_by("a"), held_by(""), LeaseSpec::default()] {
            assert!(may_claim(&spec, "a", Duration::ZERO), "{spec:?}");
        }
    }

    #[test]
    fn only_a_takeover_counts_as_a_transition() {
        let renewed = claimed(held_by("a"), "a", Term::DEFAULT, at(2));
        assert_eq!(renewed.renew_time, Some(MicroTime(at(2))));
        assert_eq!(renewed.acquire_time, Some(MicroTime(at(0))));
        assert_eq!(renewed.lease_transitions, Some(0));

        let taken = claimed(renewed, "b", Term::DEFAULT, at(20));
        assert_eq!(holder(&taken), Some("b"));
        assert_eq!(taken.acquire_time, Some(MicroTime(at(20))));
        assert_eq!(taken.lease_transitions, Some(1));
    }
}
