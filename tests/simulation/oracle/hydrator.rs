//! Under the source hydrator, several dry commits can be one to Argo CD, and a hydration can fail.

use super::{Check, require, view::Member};
use crate::model::{git::Release, hydrator::HydrationPhase};

impl Member<'_> {
    pub fn is_same_commit(&self, one: usize, other: usize) -> bool {
        self.view.world.is_same_commit(self.app, one, other)
    }

    /// What the comparison stands for. A later hydration that changed nothing needs no other.
    pub fn newest_compared(&self) -> Release {
        let compared = self.comparison.release;
        let hydrated = self.object.hydration.last_success.map(|(dry, _)| dry);
        match hydrated {
            Some(commit)
                if commit > compared.commit && self.is_same_commit(commit, compared.commit) =>
            {
                Release { commit, ..compared }
            }
            _ => compared,
        }
    }

    pub fn hydration_has_failed(&self) -> bool {
        self.object.hydration.phase == Some(HydrationPhase::Failed)
    }

    /// The failure must be of the wanted commit or a later one, or of an outage in this run.
    pub fn has_failed_hydration(&self) -> Check {
        let (view, world) = (&self.view, self.view.world);
        require(self.hydration_has_failed(), "the status shows no failure")?;
        let oldest = self.goal.pin.unwrap_or(self.latest());
        let is_broken = (oldest..=world.head_at(view.at)).any(|commit| !world.hydrates(commit));
        let since = world.pushed_at[oldest];
        let was_cut_off = (world.hydrator.outages.iter()).any(|at| (since..=view.at).contains(at));
        require(is_broken || was_cut_off, "that is of an old commit")
    }
}
