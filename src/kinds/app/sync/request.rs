//! The `operation` that starts a sync. Unlike Argo CD's API, its controller fills in nothing from the spec.

use serde_json::{Value, json};

use crate::{
    api::{SyncRecord, SyncSpec},
    kinds::app::Filters,
    objects::{Application, Str, TOKEN_INFO},
    wait::WaitId,
};

/// Absent if `sync.resources` selects nothing, since to Argo CD an empty list means everything.
pub(super) fn operation(
    app: &Application,
    sync: &SyncSpec,
    record: &SyncRecord,
    wait: &WaitId,
) -> Option<Value> {
    let name = |option: &str| option.split('=').next().map(str::to_owned);
    let inherited = (app.sync_options.iter().map(Str::as_str))
        .filter(|own| sync.options.iter().all(|added| name(added) != name(own)));
    let options: Vec<_> = inherited
        .chain(sync.options.iter().map(String::as_str))
        .collect();
    let mut request = json!({"prune": sync.prune, "syncOptions": options, "syncStrategy": {"hook": {"force": sync.force}}});
    // Without the sources, a retry would deploy whatever the spec has been edited to since.
    let sources: Vec<Value> = serde_json::from_str(&app.sources_json).ok()?;
    if app.multi_source {
        request["sources"] = sources.into();
        request["revisions"] = json!(record.revisions);
    } else {
        request["source"] = json!(sources.first());
        request["revision"] = json!(record.revisions.first());
    }
    if let Some(filters) = &sync.resources {
        let resources: Vec<_> = (Filters::choosing(filters).select(app))
            .map(|resource| &resource.id)
            .map(|id| json!({"group": id.group(), "kind": id.kind(), "namespace": id.namespace(), "name": id.name()}))
            .collect();
        if resources.is_empty() {
            return None;
        }
        request["resources"] = resources.into();
    }

    let mut operation = json!({
        "sync": request,
        // A manual sync could pass through a deny window.
        "initiatedBy": {"username": format!("argo-wait:{wait}"), "automated": true},
        "info": [{"name": "ApplicationWait", "value": wait.to_string()}, {"name": TOKEN_INFO, "value": record.token}],
    });
    if let Some(Value::Object(mut retry)) = app.retry.as_deref().cloned() {
        // It would let a retry deploy a later revision than the one that was asked for.
        retry.remove("refresh");
        operation["retry"] = retry.into();
    }
    Some(operation)
}
