//! One verdict for all the members, and what the status says of them.

use std::fmt;

use jiff::Timestamp;

use super::{MAX_DEPTH, Members, Roots, Toll};
use crate::{
    api::{Goal, Reason, Target, TargetStatus},
    objects::Key,
    reconcile::{object::CAUSES_SHOWN, report},
    text,
    verdict::{Doubt, Standing, Verdict, workloads::Cause},
};

const BLOCKERS_SHOWN: usize = 5;
const NOTES_SHOWN: usize = 3;

/// The verdict on a target.
#[derive(Clone, Debug)]
pub(in crate::reconcile) struct Summary {
    pub verdict: Verdict,
    pub count: Option<Count>,
    pub notes: Vec<String>,
    pub causes: Vec<Cause>,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::reconcile) enum Count {
    Ready { ready: usize, of: usize },
    Left(usize),
}

impl Summary {
    pub fn standing(&self) -> Standing {
        self.verdict.standing
    }
}

impl From<Verdict> for Summary {
    fn from(verdict: Verdict) -> Self {
        Self {
            verdict,
            count: None,
            notes: Vec::new(),
            causes: Vec::new(),
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.verdict.fmt(f)?;
        match self.count {
            Some(Count::Ready { ready, of }) => write!(f, " ({ready}/{of} ready)")?,
            Some(Count::Left(left)) => write!(f, " ({left} left)")?,
            None => {}
        }
        self.notes.iter().try_for_each(|note| write!(f, "; {note}"))
    }
}

impl Members {
    pub fn summary(&self, target: &Target<'_>) -> Summary {
        let is_faulty = |key: &Key| self.members[key].state.verdict.standing >= Standing::Faulty;
        if self.blockers.worst().is_some_and(is_faulty)
            && let Some(doubt) = self.doubt_about_set(target)
        {
            return doubt.into();
        }
        let is_failed = |key: &&Key| self.members[*key].state.verdict.standing == Standing::Failed;
        if let Some(key) = self.blockers.worst().filter(is_failed) {
            return self.summary_of(key, target);
        }
        let whole = self.verdict_on_whole(target);
        let is_none_left = whole.standing == Standing::Passed
            && self.blockers.failed == self.members.len()
            && !target.awaits_deletion()
            && !matches!(&self.roots, Roots::Selected(selection) if selection.is_shrinking());
        if let Some(key) = (self.failures.latest.as_ref()).or(self.failures.verdicts.keys().next())
            && (is_none_left || self.toll(target) == Toll::Over)
        {
            return self.summary_of(key, target);
        }
        // A doubt about the whole explains the members' doubts, but a member's blocker says more than a count.
        let is_worse = |key: &&Key| {
            let standing = self.members[*key].state.verdict.standing;
            standing > whole.standing
                || (standing == Standing::Blocked
                    && whole.standing == standing
                    && whole.doubt.is_none())
        };
        match self.blockers.worst().filter(is_worse) {
            Some(key) => self.cause_of(key, target),
            None => Summary {
                notes: self.notes(target),
                ..whole.into()
            },
        }
    }

    /// A member that only waits for its turn says nothing of the unanswered refresh that it waits behind.
    fn cause_of(&self, worst: &Key, target: &Target<'_>) -> Summary {
        let state = |key: &Key| &self.members[key].state;
        let unsure = (self.blockers.iter().rev()).take_while(|key| {
            state(worst).to_sync.is_some() && state(key).verdict.standing == Standing::Unsure
        });
        let unanswered = unsure.filter(|key| state(key).verdict.doubt == Some(Doubt::Refreshing));
        let Some(key) = unanswered.last() else {
            return self.summary_of(worst, target);
        };
        let mut summary = self.summary_of(key, target);
        (summary.verdict.standing, summary.verdict.doubt) = (Standing::Blocked, None);
        summary
    }

    /// The verdict but for the members that do not hold.
    fn verdict_on_whole(&self, target: &Target<'_>) -> Verdict {
        if self.too_large {
            let detail = format!(
                "it has more than {} objects or {MAX_DEPTH} levels",
                self.limit
            );
            return Verdict::refused(Reason::TooLarge, detail)
                .advising("split it among several waits");
        }
        let of_roots = match &self.roots {
            Roots::Named(key) => ((self.members.len() == 1 || target.awaits_deletion())
                && self.blockers.worst().is_none())
            .then(|| self.members[key].state.verdict.clone()),
            Roots::Selected(selection) => selection.verdict(target),
        };
        of_roots.unwrap_or_else(|| {
            if !self.failures.verdicts.is_empty() {
                let detail = format!("{} of {} are ready", self.ready(), self.members.len());
                return Verdict::passed(Reason::Tolerated, detail);
            }
            let reason = match (target.goal, self.members.iter().next()) {
                (Goal::Rollout(_), Some((_, member))) => member.state.verdict.reason,
                _ => Reason::Ready,
            };
            match self.members.len() {
                1 => Verdict::passed(reason, "the only one is ready"),
                all => Verdict::passed(reason, format!("all {all} are ready")),
            }
        })
    }

    /// Whether something has happened since the last call that starts `stableFor` over.
    pub fn take_interruption(&mut self) -> bool {
        let is_listing =
            matches!(&self.roots, Roots::Selected(selection) if selection.is_listing());
        std::mem::take(&mut self.is_interrupted) || self.blockers.unwatched > 0 || is_listing
    }

    pub fn has_released(&self) -> bool {
        self.blockers.released > 0
    }

    pub fn are_all_released(&self) -> bool {
        self.has_released() && self.blockers.released + self.blockers.failed == self.members.len()
    }

    pub fn oldest_fault(&self) -> Option<Timestamp> {
        let of_members = self.blockers.oldest_fault().map(|(since, _)| *since);
        match &self.roots {
            Roots::Selected(selection) => of_members.or(selection.fault_since),
            Roots::Named(_) => of_members,
        }
    }

    /// The summary once the oldest fault has outlasted the grace period.
    pub fn blame(&self, target: &Target<'_>) -> Summary {
        let mut summary = match self.blockers.oldest_fault() {
            Some((_, key)) => self.summary_of(key, target),
            None => self.summary(target),
        };
        summary.verdict.standing = Standing::Failed;
        summary
    }

    /// Writes down what a restarted run must know.
    pub fn remember(&mut self, target: &Target<'_>, status: &mut TargetStatus) {
        match &self.roots {
            Roots::Named(key) => status.seen.clone_from(&self.members[key].state.seen),
            Roots::Selected(selection) => status.seen.uid.clone_from(&selection.first_uid),
        }
        self.failures.remember(status);
        if target.awaits_deletion() && target.is_recursive() {
            let is_root = |key: &Key| match &self.roots {
                Roots::Named(root) => root == key,
                Roots::Selected(selection) => selection.matched.contains(key),
            };
            let remaining = self
                .states()
                .filter(|(key, state)| state.verdict.standing != Standing::Passed && !is_root(key));
            status.remaining = remaining.map(|(key, _)| key.to_path()).collect();
        }
    }

    /// Writes down what was reached, the counts and the first few blockers.
    pub fn report(&self, target: &Target<'_>, status: &mut TargetStatus) {
        if let Roots::Named(key) = &self.roots {
            report::reached(status, &self.members[key].state.reached);
        }
        if target.is_set() {
            status.progress = format!("{}/{}", self.ready(), self.members.len());
            let room = BLOCKERS_SHOWN - self.blockers.count().min(BLOCKERS_SHOWN / 2);
            let failed = self.failures.verdicts.keys().take(room);
            status.blockers = failed
                .chain(self.blockers.iter())
                .take(BLOCKERS_SHOWN)
                .map(|key| report::line(&self.verdict_of(key, target)))
                .collect();
        }
    }

    fn summary_of(&self, key: &Key, target: &Target<'_>) -> Summary {
        let count = match target.awaits_deletion() {
            true => Count::Left(self.blockers.count()),
            false => Count::Ready {
                ready: self.ready(),
                of: self.members.len(),
            },
        };
        let others = self
            .blockers
            .iter()
            .take(CAUSES_SHOWN)
            .filter(|other| *other != key);
        let members = [key]
            .into_iter()
            .chain(others)
            .filter_map(|key| self.members.get(key));
        Summary {
            causes: members
                .flat_map(|member| member.state.causes())
                .take(CAUSES_SHOWN)
                .cloned()
                .collect(),
            verdict: self.verdict_of(key, target),
            count: target.is_set().then_some(count),
            notes: self.notes(target),
        }
    }

    fn verdict_of(&self, key: &Key, target: &Target<'_>) -> Verdict {
        let failure = self.failures.verdicts.get(key);
        let mut verdict = failure
            .unwrap_or_else(|| &self.members[key].state.verdict)
            .clone();
        if target.is_set() {
            let upward =
                std::iter::successors(Some(key), |key| self.members.get(key)?.parent.as_ref());
            verdict.path = upward.take(MAX_DEPTH + 1).cloned().collect();
            verdict.path.reverse();
        }
        verdict
    }

    /// Members that share an owner share its note, which is shown once.
    fn notes(&self, target: &Target<'_>) -> Vec<String> {
        let mut notes = match &self.roots {
            Roots::Selected(selection) => selection.notes.clone(),
            Roots::Named(_) => Vec::new(),
        };
        if let Some(budget) = target
            .max_failed
            .filter(|_| !self.failures.verdicts.is_empty())
        {
            let failed = &self.failures.verdicts;
            let names = text::some_of(failed.keys().map(Key::name));
            notes.insert(
                0,
                format!(
                    "{} failed ({names}), and maxFailed is {budget}",
                    failed.len()
                ),
            );
        }
        for key in self.blockers.noted.keys().take(BLOCKERS_SHOWN) {
            for note in &self.members[key].state.notes {
                if !notes.iter().any(|shown| shown.ends_with(note)) {
                    notes.push(if target.is_set() && !note.starts_with(&key.to_string()) {
                        format!("{}: {note}", key.name())
                    } else {
                        note.clone()
                    });
                }
            }
        }
        notes.truncate(NOTES_SHOWN);
        notes
    }

    fn ready(&self) -> usize {
        self.members.len() - self.blockers.count() - self.blockers.failed
    }
}
