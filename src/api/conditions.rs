//! The conditions, which all derive from the phase.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use super::{ApplicationWaitStatus, Phase, Reason};

impl ApplicationWaitStatus {
    /// This status as it is published: with the conditions that follow from its phase.
    #[must_use]
    pub fn with_conditions(mut self) -> Self {
        const TYPES: [&str; 5] = ["Succeeded", "Ready", "Failed", "Stalled", "Finished"];
        const WAITING: [&str; 5] = ["Unknown", "Unknown", "False", "False", "False"];
        let values = match self.phase {
            Phase::Pending | Phase::Waiting => WAITING,
            Phase::Succeeded => ["True", "True", "False", "False", "True"],
            Phase::Failed => ["False", "False", "True", "True", "True"],
        };
        let condition = |index: usize| {
            let since = if values[index] == WAITING[index] {
                self.started_at
            } else {
                self.finished_at
            };
            Some(Condition {
                type_: TYPES[index].into(),
                status: values[index].into(),
                reason: self.reason.unwrap_or(Reason::Observing).to_string(),
                message: self.message.clone(),
                observed_generation: Some(self.observed_generation),
                last_transition_time: Time(since?),
            })
        };
        self.conditions = (0..TYPES.len()).filter_map(condition).collect();
        self
    }
}
