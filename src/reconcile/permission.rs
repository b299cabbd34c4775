//! Who may read and sync what.

use super::Wait;
use crate::{
    api::{ALLOW_OVERRIDE_FROM, ALLOW_SYNC_FROM, Reason, SyncSpec},
    objects::Meta,
    policy::Namespaces,
    verdict::{Check, Verdict},
};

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

pub(super) fn require_consent(
    wait: &Wait,
    app: &Meta,
    project: Option<&Meta>,
    sync: Option<&SyncSpec>,
) -> Check {
    let (from, needed) = (wait.id.namespace(), needed_for(sync));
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
