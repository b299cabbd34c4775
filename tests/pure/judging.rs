//! Judges one version of an Application.

use argo_wait::{
    api::{AppTarget, Reason, RevisionPolicy, SyncRecord},
    kinds::app::rules::{self, Evaluation, Evidence, Filters, Pins, Wanted},
    objects::TOKEN_INFO,
    verdict::Verdict,
};
use serde_json::{Value, json};

use crate::fixtures::{B, git, parse, patched, ready};

/// An app that is ready at `B`, but for the patch.
pub fn web(patch: &Value) -> Value {
    patched(ready("web", git(), B), patch)
}

pub fn refreshed() -> Evidence<'static> {
    Evidence {
        refreshed: true,
        ..Evidence::default()
    }
}

/// If the target has `sync`, the app's last sync is made the run's own.
pub fn examine(app: &Value, target: &Value, evidence: Evidence<'_>) -> Evaluation {
    let target: AppTarget = serde_json::from_value(target.clone()).unwrap();
    let mut app = app.clone();
    let state = &mut app["status"]["operationState"];
    let own_sync = target.sync.as_ref().map(|_| -> SyncRecord {
        state["operation"]["info"] = json!([{"name": TOKEN_INFO, "value": "own"}]);
        let phase = if state["phase"] == "Running" { "Started" } else { "Succeeded" };
        let revisions = [&state["syncResult"]["revision"]];
        let record = json!({"phase": phase, "token": "own", "appUID": "", "resourceVersion": "1", "revisions": revisions});
        serde_json::from_value(record).unwrap()
    });
    let wanted = Wanted {
        health: target.health_status.unwrap_or_default(),
        sync_status: target.sync_status.unwrap_or_default(),
        pins: Pins::of(&target),
        or_later: target.revision_policy == RevisionPolicy::OrLater,
        images: &target.images,
        filters: Filters::of(&target, true),
        recursive: target.recursive,
        sync: target.sync.as_ref(),
        ..Wanted::default()
    };
    let own_sync = own_sync.as_ref();
    evaluate(
        &app,
        &wanted,
        Evidence {
            own_sync,
            ..evidence
        },
    )
}

pub fn evaluate(app: &Value, wanted: &Wanted<'_>, evidence: Evidence<'_>) -> Evaluation {
    let object = parse(app);
    rules::evaluate(
        &object.meta,
        object.application().unwrap(),
        wanted,
        evidence,
    )
}

pub fn judge(app: &Value, target: &Value, evidence: Evidence<'_>) -> Verdict {
    examine(app, target, evidence).verdict
}

pub fn reason(app: &Value, target: &Value) -> Reason {
    judge(app, target, refreshed()).reason
}
