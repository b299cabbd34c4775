//! Whether an app's owner allows a wait to sync it, on the app or on its AppProject.

use super::context::Context;
use crate::{
    api::{ALLOW_OVERRIDE_FROM, ALLOW_SYNC_FROM, Reason, SyncSpec},
    objects::{Application, Key, Kind, Meta, Object},
    policy::{Namespaces, Policy},
    proof::View,
    verdict::{Check, Verdict},
};

pub(super) fn project_key(app: &Application, policy: &Policy) -> Key {
    let namespace = app.argocd_namespace_or(&policy.argocd_namespace);
    Key::new(Kind::AppProject, namespace, &app.project)
}

/// One that may not be read says nothing.
pub(super) fn project<'a>(app: &Application, view: &View<'a>) -> Check<Option<&'a Object>> {
    view.setting(&project_key(app, view.policy()))
}

/// Requires the consent of the app's owner to a sync, or without one to a hard refresh.
pub(super) fn require(
    object: &Object,
    app: &Application,
    sync: Option<&SyncSpec>,
    cx: &Context<'_>,
) -> Check {
    let check = |project| check(cx.plan.wait.id.namespace(), &object.meta, project, sync);
    if cx.plan.policy.is_caller() || check(None).is_ok() {
        return Ok(());
    }
    check(project(app, cx.view)?.map(|project| &project.meta))
}

/// The namespaces that an annotation names. An app's own, even an empty one, replaces its project's.
pub(super) fn listed(annotation: &str, app: &Meta, project: Option<&Meta>) -> Namespaces {
    let list = (app.annotation(annotation)).or_else(|| project?.annotation(annotation));
    list.unwrap_or_default().split(',').collect()
}

/// The annotations that a sync needs, or without one a hard refresh.
pub(super) fn needed_for(sync: Option<&SyncSpec>) -> &'static [&'static str] {
    if sync.is_some_and(SyncSpec::overrides) {
        &[ALLOW_SYNC_FROM, ALLOW_OVERRIDE_FROM]
    } else {
        &[ALLOW_SYNC_FROM]
    }
}

fn check(from: &str, app: &Meta, project: Option<&Meta>, sync: Option<&SyncSpec>) -> Check {
    let needed = needed_for(sync);
    let mut grants = String::new();
    for annotation in needed {
        if let Namespaces::Only(mut names) = listed(annotation, app, project)
            && names.insert(from.into())
        {
            // The line is meant to be pasted into a shell, so it repeats only real names.
            names.retain(|name| {
                name.bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
            });
            grants += &format!(" {annotation}={}", Vec::from_iter(names).join(","));
        }
    }
    if grants.is_empty() {
        return Ok(());
    }
    let act = if sync.is_some() {
        "this sync"
    } else {
        "a hard refresh"
    };
    let detail = format!("it does not allow {act} from namespace {from}");
    // A set strips what is added to its apps by hand.
    let has_own = needed
        .iter()
        .any(|annotation| app.annotation(annotation).is_some());
    let (kind, object) = match project.filter(|_| app.owner.is_some() && !has_own) {
        Some(project) => ("appproject", project),
        None => ("application", app),
    };
    Err(
        Verdict::refused(Reason::NotAllowed, detail).advising(format!(
            "its owner can, with: kubectl annotate {kind} -n {} {}{grants} --overwrite",
            object.namespace, object.name
        )),
    )
}
