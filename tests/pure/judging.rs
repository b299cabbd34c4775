//! Judges one version of an Application.

use argo_wait::{
    crd::{AppTarget, Reason, SyncRecord},
    verdict::{
        Verdict,
        application::{Evidence, Findings, Judge, Pins, Wanted},
    },
};
use serde_json::Value;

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

/// If the target has `sync`, the app's last sync counts as the run's own.
pub fn examine(app: &Value, target: &Value, evidence: Evidence<'_>) -> (Verdict, Findings) {
    let target: AppTarget = serde_json::from_value(target.clone()).unwrap();
    let object = parse(app);
    let app = object.application().unwrap();
    let own_sync = target.sync.as_ref().map(|_| {
        let mut record = SyncRecord::default();
        record.revisions = vec![app.applied().unwrap().revisions[0].to_string()];
        record
    });
    let wanted = Wanted {
        health: target.health_status.unwrap_or_default(),
        sync: target.sync_status.unwrap_or_default(),
        pins: Pins::of(&target),
        images: &target.images,
        resources: &target.resources,
        ignored: &target.ignore_resources,
        recursive: target.recursive,
        own_sync: own_sync.as_ref(),
        overridden: target.overrides_revision(),
        ..Wanted::default()
    };
    let mut judge = Judge::new(&object.meta, app, &wanted, evidence);
    (judge.verdict(), judge.findings)
}

pub fn judge(app: &Value, target: &Value, evidence: Evidence<'_>) -> Verdict {
    examine(app, target, evidence).0
}

pub fn reason(app: &Value, target: &Value) -> Reason {
    judge(app, target, refreshed()).reason
}
