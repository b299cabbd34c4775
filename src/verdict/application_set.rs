//! The verdict on an ApplicationSet: has it generated its Applications?

use super::{Doubt, Verdict, application::RefreshAccess};
use crate::{api::Reason, objects::ApplicationSet};

/// `refreshed` says that it has generated from its present spec since the run began.
pub fn evaluate(set: &ApplicationSet, refreshed: bool, access: RefreshAccess<'_>) -> Verdict {
    let needs_refresh = !refreshed && access != RefreshAccess::Off;
    if set.has_lost_a_race() {
        let detail = "the ApplicationSet controller met a conflict, and will try again";
        Verdict::blocked(Reason::Progressing, detail)
    } else if let Some(error) = set.error() {
        // A set that fails never answers a refresh, so its error counts without one.
        let detail = "the ApplicationSet cannot generate its Applications";
        Verdict::faulty(Reason::GenerationFailed, detail).quoting(&error.message)
    } else if !set.has_generated() {
        let detail = "the ApplicationSet has not generated its Applications yet";
        Verdict::blocked(Reason::Progressing, detail)
    } else if !needs_refresh {
        Verdict::passed(Reason::Ready, "generated")
    } else if let RefreshAccess::Denied(refusal) = access {
        Verdict::blocked(Reason::Forbidden, "cannot ask for a refresh")
            .quoting(refusal)
            .advising("allow patch on ApplicationSets or set refresh to None (--refresh none)")
    } else {
        let detail = "waiting for the ApplicationSet controller to answer a refresh";
        Verdict::unsure(Doubt::Refreshing, Reason::Refreshing, detail)
    }
}
