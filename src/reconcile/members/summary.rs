//! One verdict for all the members, and what the status says of them.

use jiff::Timestamp;

use super::{MAX_DEPTH, MAX_MEMBERS, Members, Roots};
use crate::{
    crd::{Goal, Reason, Seen, Target, TargetStatus},
    objects::Key,
    reconcile::{clocks::Certainty, report},
    verdict::{Standing, Verdict},
};

const BLOCKERS_SHOWN: usize = 5;

pub(in crate::reconcile) struct Summary {
    pub verdict: Verdict,
    /// Whether the target has ceased to hold, or may have done so unseen.
    pub interrupted: bool,
}

impl Members {
    pub fn summary(&self, target: &Target<'_>) -> Summary {
        let (worst, whole) = (self.ledger.worst(), self.verdict_on_whole(target));
        let verdict = match worst.map(|key| self.verdict_of(key, target)) {
            Some(worst)
                if worst.standing > whole.standing
                    || (worst.standing == whole.standing && whole.reason == Reason::NoMatch) =>
            {
                worst
            }
            _ => whole,
        };
        let blind = worst.is_some_and(|key| self.members[key].sight.is_blind());
        Summary {
            interrupted: verdict.standing >= Standing::Blocked || blind,
            verdict,
        }
    }

    /// The verdict but for the members that have not passed.
    fn verdict_on_whole(&self, target: &Target<'_>) -> Verdict {
        if self.too_large {
            let message = format!(
                "it has more than {MAX_MEMBERS} objects or {MAX_DEPTH} levels; split it among several targets"
            );
            return Verdict::failed(Reason::TooLarge, message);
        }
        let of_roots = match &self.roots {
            Roots::Named(key) => (self.members.len() == 1 && self.ledger.worst().is_none())
                .then(|| self.members[key].sight.verdict.clone()),
            Roots::Selected(selection) => selection.verdict(target),
        };
        of_roots.unwrap_or_else(|| {
            let reason = match (target.goal, self.members.values().next()) {
                (Goal::Rollout(_), Some(member)) => member.sight.verdict.reason,
                _ => Reason::Ready,
            };
            Verdict::passed(reason, format!("all {} are ready", self.members.len()))
        })
    }

    pub fn oldest_fault(&self) -> Option<Timestamp> {
        let of_members = self.ledger.oldest_fault().map(|(since, _)| *since);
        match &self.roots {
            Roots::Selected(selection) => of_members.or(selection.fault_since),
            Roots::Named(_) => of_members,
        }
    }

    /// The verdict once the oldest fault has outlasted the grace period.
    pub fn blame(&self, target: &Target<'_>) -> Verdict {
        let verdict = match self.ledger.oldest_fault() {
            Some((_, key)) => self.verdict_of(key, target),
            None => self.summary(target).verdict,
        };
        Verdict {
            standing: Standing::Failed,
            ..verdict
        }
    }

    pub fn certainty(&self) -> Certainty {
        match (self.ledger.worst(), &self.roots) {
            (Some(key), _) => self.members[key].sight.certainty,
            (None, Roots::Selected(selection)) => selection.certainty(),
            (None, Roots::Named(_)) => Certainty::Proven,
        }
    }

    /// Writes down what a restarted run must know.
    pub fn remember(&self, seen: &mut Seen) {
        match &self.roots {
            Roots::Named(key) => seen.clone_from(&self.members[key].sight.seen),
            Roots::Selected(selection) => seen.uid.clone_from(&selection.first_uid),
        }
    }

    /// Writes down what was reached, the counts and the first few blockers.
    pub fn report(&self, target: &Target<'_>, status: &mut TargetStatus) {
        if let Roots::Named(key) = &self.roots {
            self.members[key].sight.reached.write_to(status);
        }
        if is_set(target) {
            status.progress = self.progress();
            let blockers = self.ledger.open().take(BLOCKERS_SHOWN);
            status.blockers = blockers
                .map(|key| report::line(&self.locate(key)))
                .collect();
        }
    }

    fn verdict_of(&self, key: &Key, target: &Target<'_>) -> Verdict {
        let mut verdict = self.members[key].sight.verdict.clone();
        if is_set(target) {
            let count = if target.awaits_deletion() {
                format!("{} left", self.members.len())
            } else {
                format!("{} ready", self.progress())
            };
            verdict.message = format!("{} ({count})", self.locate(key));
        }
        verdict
    }

    /// A member's message, after the path to it.
    fn locate(&self, key: &Key) -> String {
        let upward = std::iter::successors(Some(key), |key| self.members.get(key)?.parent.as_ref());
        let mut names: Vec<_> = upward.take(MAX_DEPTH + 1).map(Key::name).collect();
        names.reverse();
        let message = &self.members[key].sight.verdict.message;
        format!("{}: {message}", names.join(" > "))
    }

    fn progress(&self) -> String {
        let all = self.members.len();
        format!("{}/{all}", all - self.ledger.open().len())
    }
}

fn is_set(target: &Target<'_>) -> bool {
    target.name.is_none() || target.app().is_some_and(|app| app.recursive)
}
