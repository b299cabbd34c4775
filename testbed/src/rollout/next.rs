//! Which write comes next.

use serde_json::{Value, json};

use super::state::{REVISION, State, count, hash_of, revision};
use crate::kubelet::now;
use crate::manifests::merged;
use crate::object::text;

const WORKLOAD_GENERATION: &str = "rollout.argoproj.io/workload-generation";

/// A kind of write, in the order of an update.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Write {
    /// An annotation of the Rollout or a ReplicaSet.
    Annotated,
    ReplicaSetCreated,
    /// A condition alone.
    Noted,
    /// `observedGeneration` and the phase, over the fields of the previous version.
    Partial,
    /// `currentPodHash` is the new one.
    Begun,
    Scaled,
    /// A ReplicaSet's status.
    Pods,
    Counted,
    StepDone,
    Analysis,
    Paused,
    /// The answer to a promotion or a retry.
    Resumed,
    /// `activeSelector` has moved, and `stableRS` has not.
    Switched,
    /// `stableRS` is the new hash.
    Promoted,
    Aborted,
    Restarted,
}

pub(super) enum Change {
    Annotate(&'static str, String),
    Status(Value),
    NewSet,
    Set(String, Value),
    Pods(String, Value),
}

pub(super) type Move = (Write, Change);

const UPDATING: [&str; 4] = ["Progressing", "True", "ReplicaSetUpdated", ""];

/// Where the status keeps an analysis run, and what an abort calls it.
struct Analysis {
    strategy: &'static str,
    field: &'static str,
    name: &'static str,
}

const STEP: Analysis = Analysis {
    strategy: "canary",
    field: "currentStepAnalysisRunStatus",
    name: "Step-based",
};
const PRE_PROMOTION: Analysis = Analysis {
    strategy: "blueGreen",
    field: "prePromotionAnalysisRunStatus",
    name: "Blue/green pre-promotion",
};
const POST_PROMOTION: Analysis = Analysis {
    strategy: "blueGreen",
    field: "postPromotionAnalysisRunStatus",
    name: "Blue/green post-promotion",
};

fn name(set: &Value) -> String {
    text(&set["metadata"]["name"]).to_owned()
}

fn paused(status: &'static str) -> [&'static str; 4] {
    ["Paused", status, "RolloutPaused", "Rollout is paused"]
}

impl State {
    pub fn next_move(&self) -> Option<Move> {
        let stages = [
            Self::take_template,
            Self::begin,
            Self::answer_abort,
            Self::note_pause,
            Self::restart,
            Self::answer_promotion,
            Self::recount,
            Self::run_pods,
            Self::scale,
            Self::advance,
        ];
        stages.iter().find_map(|stage| stage(self))
    }

    fn full(&self, write: Write, change: Value) -> Move {
        self.partial(write, self.counted(change))
    }

    fn partial(&self, write: Write, change: Value) -> Move {
        (write, Change::Status(self.stamped(change)))
    }

    fn take_template(&self) -> Option<Move> {
        let annotate = |key, value: String| {
            (self.rollout["metadata"]["annotations"][key] != value)
                .then_some((Write::Annotated, Change::Annotate(key, value)))
        };
        let announce = self.workload.as_ref().and_then(|workload| {
            let generation = workload["metadata"]["generation"].to_string();
            annotate(WORKLOAD_GENERATION, generation)
        });
        let last = self.last_revision();
        announce.or_else(|| match self.current_set() {
            None => Some((Write::ReplicaSetCreated, Change::NewSet)),
            // A rollback reuses the ReplicaSet under a new number.
            Some(set) if revision(set) < last => {
                let patch =
                    json!({"metadata": {"annotations": {REVISION: (last + 1).to_string()}}});
                Some((Write::Annotated, Change::Set(name(set), patch)))
            }
            Some(_) => annotate(REVISION, last.to_string()),
        })
    }

    fn begin(&self) -> Option<Move> {
        if self.status["currentPodHash"] == self.hash {
            return None;
        }
        let is_observed =
            self.status["observedGeneration"] == self.stamped(json!({}))["observedGeneration"];
        if !is_observed && self.progress_reason() != "NewReplicaSetCreated" {
            let created = ["Progressing", "True", "NewReplicaSetCreated", ""];
            let change = json!({"conditions": self.conditions_with(&[created])});
            return Some((Write::Noted, Change::Status(change)));
        }
        let was_paused = self.condition("Paused")["status"] == "True";
        if !is_observed && (was_paused || self.replicas() < count(&self.status["updatedReplicas"]))
        {
            return Some(self.partial(Write::Partial, json!({})));
        }
        let mut change = json!({
            "currentPodHash": self.hash,
            "pauseConditions": null, "controllerPause": null, "abort": null, "abortedAt": null,
            "conditions": self.conditions_with(&[
                UPDATING,
                ["Completed", "False", "RolloutCompleted", ""],
                ["Healthy", "False", "RolloutHealthy", ""],
            ]),
        });
        if self.blue_green().is_some() {
            change["blueGreen"] = json!({
                "previewSelector": self.hash, "scaleUpPreviewCheckPoint": null,
                PRE_PROMOTION.field: null, POST_PROMOTION.field: null,
            });
        } else {
            let skipped = self.is_fast_tracked().then(|| self.steps().len());
            change["currentStepIndex"] = skipped.unwrap_or(0).into();
            change["canary"] = json!({STEP.field: null});
        }
        Some(self.full(Write::Begun, change))
    }

    fn answer_abort(&self) -> Option<Move> {
        let was_aborted = self.status["abortedAt"].is_string();
        if self.is_set("abort") && !self.is_fast_tracked() {
            if !was_aborted {
                return Some(self.full(Write::Aborted, self.abortion("")));
            }
            let back = json!({"blueGreen": {"activeSelector": self.status["stableRS"]}});
            return self.is_active().then(|| self.full(Write::Switched, back));
        }
        if !self.is_set("abort") && self.progress_reason() == "RolloutAborted" {
            let retry = ["Progressing", "Unknown", "RolloutRetry", ""];
            let change = json!({"conditions": self.conditions_with(&[retry])});
            return Some(self.partial(Write::Noted, change));
        }
        (was_aborted || self.is_set("abort")).then(|| {
            let mut change = json!({"abort": null, "abortedAt": null});
            if was_aborted {
                change["conditions"] = self.conditions_with(&[UPDATING]);
                change["canary"] = json!({STEP.field: null});
                change["blueGreen"] =
                    json!({PRE_PROMOTION.field: null, POST_PROMOTION.field: null});
            }
            self.full(Write::Resumed, change)
        })
    }

    fn abortion(&self, cause: &str) -> Value {
        let revision = self.last_revision();
        let message = format!("Rollout aborted update to revision {revision}{cause}");
        json!({
            "abort": true, "abortedAt": now(), "pauseConditions": null, "controllerPause": null,
            "currentStepIndex": self.blue_green().is_none().then_some(0),
            "conditions": self.conditions_with(&[
                ["Progressing", "False", "RolloutAborted", &message],
            ]),
        })
    }

    /// The `Paused` condition follows the pause one write later.
    fn note_pause(&self) -> Option<Move> {
        let is_paused = self.has_pause() || self.spec["paused"] == true;
        if self.is_set("abort") || is_paused == (self.condition("Paused")["status"] == "True") {
            return None;
        }
        let progress = |reason| ["Progressing", "Unknown", reason, ""];
        let conditions = match (is_paused, self.progress_reason()) {
            (true, _) => vec![paused("True"), progress("RolloutPaused")],
            (false, "RolloutPaused") => vec![paused("False"), progress("RolloutResumed")],
            (false, _) => vec![paused("False")],
        };
        let change = json!({"conditions": self.conditions_with(&conditions)});
        Some(self.partial(Write::Noted, change))
    }

    /// `restartedAt` is set as the last old pod is evicted, before the counts show it.
    fn restart(&self) -> Option<Move> {
        let (at, set) = (&self.spec["restartAt"], self.current_set()?);
        if *at == self.status["restartedAt"] || text(at) > now().as_str() {
            return None;
        }
        let all = count(&set["spec"]["replicas"]);
        Some(if self.status["phase"] == "Healthy" {
            self.full(Write::Counted, json!({}))
        } else if count(&set["status"]["availableReplicas"]) == all {
            Self::pods(set, all - 1)
        } else {
            self.partial(Write::Restarted, json!({"restartedAt": at}))
        })
    }

    fn answer_promotion(&self) -> Option<Move> {
        if self.is_set("promoteFull") {
            let end = self.blue_green().is_none().then(|| self.steps().len());
            let change =
                json!({"pauseConditions": null, "controllerPause": null, "currentStepIndex": end});
            return (self.has_pause() || self.step_index() < end.unwrap_or(0))
                .then(|| self.full(Write::Resumed, change));
        }
        (self.is_set("controllerPause") && !self.has_pause()).then(|| self.end_pause())
    }

    pub fn end_pause(&self) -> Move {
        // This write starts from the conditions as they were, so `Paused` flaps back.
        let change = json!({
            "pauseConditions": null, "controllerPause": null,
            "conditions": self.conditions_with(&[UPDATING, paused("True")]),
        });
        match self.blue_green() {
            None => self.leave_step(Write::Resumed, change),
            Some(_) => self.leave_preview(change),
        }
    }

    fn leave_step(&self, write: Write, mut change: Value) -> Move {
        change["currentStepIndex"] = (self.step_index() + 1).into();
        change["canary"] = json!({STEP.field: null});
        self.full(write, change)
    }

    fn recount(&self) -> Option<Move> {
        let mut change = self.counted(json!({}));
        let has_moved = merged(self.status.clone(), change.clone()) != self.status;
        let is_late = self.progress_reason() == "ProgressDeadlineExceeded";
        if (is_late && has_moved) || self.condition("InvalidSpec").is_object() {
            change["conditions"] = self.conditions_with(&[UPDATING]);
        }
        let change = self.stamped(change);
        (merged(self.status.clone(), change.clone()) != self.status)
            .then_some((Write::Counted, Change::Status(change)))
    }

    /// Pods are created in one write, and become ready in another.
    fn run_pods(&self) -> Option<Move> {
        self.sets.iter().find_map(|set| {
            let all = count(&set["spec"]["replicas"]);
            let ready = count(&set["status"]["availableReplicas"]);
            if set["status"]["observedGeneration"] != set["metadata"]["generation"] {
                return Some(Self::pods(set, ready.min(all)));
            }
            let limit = self.ready_limit.filter(|_| hash_of(set) == self.hash);
            let can_be_ready = limit.unwrap_or(all).min(all);
            (ready != can_be_ready).then(|| Self::pods(set, can_be_ready))
        })
    }

    fn pods(set: &Value, ready: i64) -> Move {
        let status = json!({
            "observedGeneration": set["metadata"]["generation"],
            "replicas": set["spec"]["replicas"], "readyReplicas": ready, "availableReplicas": ready,
        });
        (Write::Pods, Change::Pods(name(set), status))
    }

    /// The new version grows before an old one shrinks.
    fn scale(&self) -> Option<Move> {
        let may_shrink = self.has_its_pods() || self.is_set("abort");
        let old = self.sets.iter().filter(|_| may_shrink);
        self.current_set().into_iter().chain(old).find_map(|set| {
            let wanted = self.wanted_pods(set);
            let patch = json!({"spec": {"replicas": wanted}});
            (self.spec["paused"] != true && count(&set["spec"]["replicas"]) != wanted)
                .then(|| (Write::Scaled, Change::Set(name(set), patch)))
        })
    }

    fn has_its_pods(&self) -> bool {
        self.current_set()
            .is_some_and(|set| count(&set["status"]["availableReplicas"]) == self.wanted_pods(set))
    }

    fn advance(&self) -> Option<Move> {
        let is_halted = self.spec["paused"] == true || self.has_pause() || self.is_set("abort");
        if is_halted || self.is_stable() {
            return None;
        }
        // The first version is stable before any of its pods is ready.
        if self.status["stableRS"].is_null() {
            return Some(self.promotion(json!({})));
        }
        if !self.has_its_pods() {
            return None;
        }
        match self.blue_green() {
            _ if self.is_fast_tracked() => Some(self.promotion(json!({}))),
            Some(strategy) => self.advance_blue_green(strategy),
            None => self.advance_canary(),
        }
    }

    fn advance_canary(&self) -> Option<Move> {
        match self.steps().get(self.step_index()) {
            None => Some(self.promotion(json!({}))),
            Some(step) if step["pause"].is_object() => Some(self.pause("CanaryPauseStep")),
            Some(step) if step["analysis"].is_object() && self.run(&STEP) != "Successful" => {
                self.start(&STEP)
            }
            Some(_) => Some(self.leave_step(Write::StepDone, json!({}))),
        }
    }

    fn advance_blue_green(&self, strategy: &Value) -> Option<Move> {
        let is_past_preview = self.status["blueGreen"]["scaleUpPreviewCheckPoint"] == true;
        let pauses = strategy["autoPromotionEnabled"] == false
            || count(&strategy["autoPromotionSeconds"]) > 0;
        if self.is_active() {
            match self.run(&POST_PROMOTION) {
                "Successful" => Some(self.promotion(json!({}))),
                _ => self.start(&POST_PROMOTION),
            }
        } else if strategy["prePromotionAnalysis"].is_object()
            && self.run(&PRE_PROMOTION) != "Successful"
        {
            self.start(&PRE_PROMOTION)
        } else if pauses && !is_past_preview {
            Some(self.pause("BlueGreenPause"))
        } else {
            Some(self.leave_preview(json!({})))
        }
    }

    fn leave_preview(&self, mut change: Value) -> Move {
        let strategy = &self.spec["strategy"]["blueGreen"];
        if strategy["previewReplicaCount"].is_number()
            && self.status["blueGreen"]["scaleUpPreviewCheckPoint"] != true
        {
            change["blueGreen"] = json!({"scaleUpPreviewCheckPoint": true});
            self.full(Write::Resumed, change)
        } else if strategy["postPromotionAnalysis"].is_object() {
            change["blueGreen"] = json!({"activeSelector": self.hash});
            self.full(Write::Switched, change)
        } else {
            self.promotion(change)
        }
    }

    fn promotion(&self, mut change: Value) -> Move {
        let mut conditions = vec![
            ["Progressing", "True", "NewReplicaSetAvailable", ""],
            ["Completed", "True", "RolloutCompleted", ""],
            ["Healthy", "True", "RolloutHealthy", ""],
        ];
        conditions.extend(self.is_set("controllerPause").then(|| paused("True")));
        change["conditions"] = self.conditions_with(&conditions);
        change["stableRS"] = self.hash.as_str().into();
        change["promoteFull"] = Value::Null;
        if self.blue_green().is_some() {
            change["blueGreen"] = json!({"activeSelector": self.hash});
        }
        self.full(Write::Promoted, change)
    }

    fn pause(&self, reason: &str) -> Move {
        self.full(Write::Paused, pause_for(reason))
    }

    fn run(&self, analysis: &Analysis) -> &str {
        text(&self.status[analysis.strategy][analysis.field]["status"])
    }

    fn start(&self, analysis: &Analysis) -> Option<Move> {
        let run = match &self.status[analysis.strategy][analysis.field] {
            Value::Null => json!({"name": format!("{}-analysis", self.set_name()), "status": ""}),
            run if run["status"] == "" => json!({"status": "Running"}),
            _ => return None,
        };
        let change = json!({analysis.strategy: {analysis.field: run}});
        Some(self.full(Write::Analysis, change))
    }

    pub fn end_analysis(&self, outcome: &str) -> Move {
        let mut analyses = [STEP, PRE_PROMOTION, POST_PROMOTION].into_iter();
        let analysis = analyses.find(|analysis| self.run(analysis) == "Running");
        let analysis = analysis.expect("an analysis that runs");
        let why = format!("Metric \"success-rate\" assessed {outcome}");
        let mut change = match outcome {
            "Successful" => json!({}),
            "Inconclusive" => pause_for("InconclusiveAnalysisRun"),
            _ => self.abortion(&format!(
                ": {} analysis phase error/failed: {why}",
                analysis.name
            )),
        };
        change[analysis.strategy] = json!({analysis.field: {"status": outcome, "message": why}});
        self.full(Write::Analysis, change)
    }

    pub fn miss_deadline(&self) -> Move {
        let message = format!(
            "ReplicaSet {:?} has timed out progressing.",
            self.set_name()
        );
        let late = ["Progressing", "False", "ProgressDeadlineExceeded", &message];
        let change = json!({"conditions": self.conditions_with(&[late])});
        self.full(Write::Noted, change)
    }

    pub fn refuse(&self, why: &str) -> Move {
        let message = format!("The Rollout {:?} is invalid: {why}", self.name());
        let invalid = ["InvalidSpec", "True", "InvalidSpec", &message];
        let change = json!({"conditions": self.conditions_with(&[invalid])});
        self.partial(Write::Partial, change)
    }
}

fn pause_for(reason: &str) -> Value {
    json!({"pauseConditions": [{"reason": reason, "startTime": now()}], "controllerPause": true})
}
