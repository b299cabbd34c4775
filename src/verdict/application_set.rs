//! The verdict on an ApplicationSet: has it generated its Applications?

use super::Verdict;
use crate::{crd::Reason, objects::ApplicationSet, text};

/// `refreshed` says that it has answered a refresh, or that none may be asked for.
/// `refusal` is what the API server said, if it refused the request for one.
pub fn judge(set: &ApplicationSet, refreshed: bool, refusal: Option<&str>) -> Verdict {
    if set.has_lost_a_race() {
        Verdict::blocked(
            Reason::Progressing,
            "the ApplicationSet controller met a conflict, and will try again",
        )
    } else if let Some(error) = set.error() {
        // A set that fails never answers a refresh, so its error counts without one.
        let message = text::detailed(
            "the ApplicationSet cannot generate its Applications",
            &error.message,
        );
        Verdict::faulty(Reason::GenerationFailed, message)
    } else if !set.has_generated() {
        Verdict::blocked(
            Reason::Progressing,
            "the ApplicationSet has not generated its Applications yet",
        )
    } else if let Some(refusal) = refusal.filter(|_| !refreshed) {
        let message = format!(
            "cannot ask for a refresh; allow patch on ApplicationSets or set refresh to None: {refusal}"
        );
        Verdict::blocked(Reason::Forbidden, message)
    } else if !refreshed {
        Verdict::unsure(
            Reason::Refreshing,
            "waiting for the ApplicationSet controller to answer a refresh",
        )
    } else {
        Verdict::passed(Reason::Ready, "generated")
    }
}
