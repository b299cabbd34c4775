//! The last stage of a pass: the syncs that it starts.

use super::Run;
use crate::{
    api::{Target, TargetStatus},
    reconcile::{Context, members::Summary, preflight::Preflight, report, target::TargetRun},
    verdict::Standing,
};

impl Run {
    /// Starts the syncs that are due, unless something has failed. A refusal replaces a summary.
    pub(super) fn act(
        &mut self,
        summaries: &mut [Option<Summary>],
        targets: &[Target<'_>],
        statuses: &mut [TargetStatus],
        cx: &mut Context<'_>,
    ) {
        if summaries
            .iter()
            .flatten()
            .any(|summary| summary.standing() == Standing::Failed)
        {
            return;
        }
        cx.syncs_recorded = self.targets.iter().map(TargetRun::syncs_recorded).sum();
        let first = self.targets.iter().position(TargetRun::has_app_to_sync);
        if let Some(first) = first.filter(|_| cx.syncs_recorded == 0 && !self.has_passed_preflight)
        {
            let preflight = self
                .preflight
                .get_or_insert_with(|| Box::new(Preflight::new(cx.cache.seq())));
            match preflight.check(statuses, cx) {
                Ok(()) => (self.preflight, self.has_passed_preflight) = (None, true),
                Err((index, refusal)) if refusal.is_refusal => {
                    summaries[index] = Some((*refusal).into());
                    return;
                }
                Err((index, doubt)) if !report::is_quiet(&doubt) => {
                    let detail = format!(
                        "checking the consent of {} before the first sync: {doubt}",
                        targets[index].id()
                    );
                    summaries[first] = Some(doubt.restated(detail).into());
                }
                Err(_) => {}
            }
        }
        cx.may_begin_syncs = cx.syncs_recorded > 0 || self.has_passed_preflight;
        for (index, run) in self.targets.iter_mut().enumerate() {
            if statuses[index].skipped {
                run.withdraw(&mut statuses[index], cx);
            } else if let Err(refusal) = run.start_syncs(&targets[index], cx) {
                summaries[index] = Some(refusal.into());
                return;
            }
        }
    }
}
