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
use kube::{
    Api,
    api::{ObjectMeta, PostParams},
};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout_at},
};
use tracing::{info, warn};

use super::readiness::Readiness;
use crate::{cache::Failure, cluster::within};

/// How long a standby waits for a silent leader, in seconds. The other periods follow from it.
#[derive(Clone, Copy, Debug)]
pub struct Term(pub u16);

impl Term {
    pub const DEFAULT: Self = Self(15);

    fn length(self) -> Duration {
        Duration::from_secs(self.0.into())
    }

    /// How long a leader acts without renewing. Shorter than the lease, so that it stops first.
    fn renew_deadline(self) -> Duration {
        self.length() * 2 / 3
    }

    /// Leaves room for a second attempt within the deadline.
    fn attempt_timeout(self) -> Duration {
        self.renew_deadline() / 2
    }

    /// It does not grow past the default's, so that a clean stop always hands over quickly.
    fn retry(self) -> Duration {
        self.length().min(Self::DEFAULT.length()) * 2 / 15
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
        }
    }

    /// Leads whenever it can and stands by otherwise, until nobody listens to `leading` any more.
    /// Nobody acts then either, so it releases the lease.
    pub async fn run(mut self, leading: watch::Sender<bool>) {
        tokio::select! {
            never = self.campaign(&leading) => match never {},
            () = leading.closed() => {}
        }
        if let Err(error) = within(self.term.attempt_timeout(), self.release()).await {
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
                timeout_at(renewed + self.term.renew_deadline(), self.renew()).await
            {
                renewed = at;
            }
            self.announce(false, leading);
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
            match self.replace(&lease).await {
                // Our last renewal was still on its way.
                Err(failure) if failure.is_conflict() => {}
                result => {
                    return result.inspect(|()| info!(lease = self.name, "released the lease"));
                }
            }
        }
        Ok(())
    }

    /// Returns when the winning attempt began: a standby's clock cannot have started earlier.
    async fn acquire(&mut self) -> Instant {
        loop {
            let began = Instant::now();
            if self.attempt().await == Attempt::Won {
                return began;
            }
            // Jittered downwards, so that a released lease is taken within one period.
            let jitter = f64::from(random()) / f64::from(u32::MAX);
            sleep(self.term.retry().mul_f64(1.0 - jitter / 2.0)).await;
        }
    }

    /// Like [`acquire`](Self::acquire), but gives up when another process holds the lease.
    async fn renew(&mut self) -> Option<Instant> {
        loop {
            sleep(self.term.retry()).await;
            let began = Instant::now();
            match self.attempt().await {
                Attempt::Won => return Some(began),
                Attempt::HeldByAnother => return None,
                Attempt::Undecided => {}
            }
        }
    }

    async fn attempt(&mut self) -> Attempt {
        let result = within(self.term.attempt_timeout(), self.claim()).await;
        self.readiness
            .metrics
            .count_request("lease", result.as_ref().map(drop));
        let problem = result
            .as_ref()
            .err()
            .filter(|failure| !failure.is_conflict());
        self.readiness
            .set_problem(name_of(&self.name), problem.map(Failure::to_string));
        result.unwrap_or(Attempt::Undecided)
    }

    async fn claim(&mut self) -> Result<Attempt, Failure> {
        let Some(mut lease) = self.leases.get_opt(&self.name).await? else {
            return self.create().await;
        };
        let spec = lease.spec.take().unwrap_or_default();
        let unchanged_for = self.note(&spec);
        if !may_claim(&spec, &self.identity, unchanged_for) {
            return Ok(Attempt::HeldByAnother);
        }
        lease.spec = Some(claimed(spec, &self.identity, self.term, Timestamp::now()));
        self.replace(&lease).await?;
        Ok(Attempt::Won)
    }

    async fn create(&self) -> Result<Attempt, Failure> {
        // A deleted Lease does not stop its holder, who creates it again on the next renewal.
        if let Some((last, since)) = &self.seen
            && !may_claim(last, &self.identity, since.elapsed())
        {
            return Ok(Attempt::HeldByAnother);
        }
        let lease = Lease {
            metadata: ObjectMeta {
                name: Some(self.name.clone()),
                ..ObjectMeta::default()
            },
            spec: Some(claimed(
                LeaseSpec::default(),
                &self.identity,
                self.term,
                Timestamp::now(),
            )),
        };
        self.leases.create(&PostParams::default(), &lease).await?;
        Ok(Attempt::Won)
    }

    /// The resourceVersion in `lease` lets only one of two candidates win.
    async fn replace(&self, lease: &Lease) -> Result<(), Failure> {
        self.leases
            .replace(&self.name, &PostParams::default(), lease)
            .await?;
        Ok(())
    }

    /// Returns how long the record has been as it is now.
    fn note(&mut self, spec: &LeaseSpec) -> Duration {
        self.seen.take_if(|(last, _)| last != spec);
        let (_, since) = self
            .seen
            .get_or_insert_with(|| (spec.clone(), Instant::now()));
        since.elapsed()
    }
}

#[derive(PartialEq)]
enum Attempt {
    Won,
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

fn may_claim(spec: &LeaseSpec, identity: &str, unchanged_for: Duration) -> bool {
    let seconds = spec
        .lease_duration_seconds
        .unwrap_or(Term::DEFAULT.0.into());
    let duration = Duration::from_secs(seconds.try_into().unwrap_or(0));
    holder(spec).is_none_or(|holder| holder == identity || unchanged_for >= duration)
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
    fn the_default_periods_are_those_of_client_go() {
        let term = Term::DEFAULT;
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
