//! Who may read and sync what.

use std::collections::BTreeSet;

use super::Wait;
use crate::{
    crd::{ALLOW_OVERRIDE_FROM, ALLOW_SYNC_FROM, Goal, Reason, SyncSpec, Target},
    objects::{Kind, Meta},
    verdict::{Check, Verdict},
};

#[derive(Clone, Debug)]
pub struct Policy {
    /// Where an app is looked for when its target names no namespace.
    pub argocd_namespace: String,
    pub authority: Authority,
    /// Whether waits look at workloads and pods.
    pub diagnoses: bool,
}

#[derive(Clone, Debug)]
pub enum Authority {
    /// The controller acts for others with rights that they lack, so it limits what they get.
    Controller { readable: Namespaces },
    /// The caller's own RBAC is the only limit.
    Caller,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Namespaces {
    All,
    Only(BTreeSet<String>),
}

impl Namespaces {
    pub fn contains(&self, namespace: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(namespaces) => namespaces.contains(namespace),
        }
    }
}

/// A `*` among the names stands for all.
impl<S: AsRef<str>> FromIterator<S> for Namespaces {
    fn from_iter<I: IntoIterator<Item = S>>(names: I) -> Self {
        let names: BTreeSet<_> = names
            .into_iter()
            .map(|name| name.as_ref().trim().to_owned())
            .filter(|name| !name.is_empty())
            .collect();
        if names.contains("*") {
            Self::All
        } else {
            Self::Only(names)
        }
    }
}

impl Policy {
    pub fn namespace_of<'a>(&'a self, wait: &'a Wait, target: &Target<'a>) -> &'a str {
        target.namespace.unwrap_or(match target.goal {
            Goal::App(_) => &self.argocd_namespace,
            Goal::Rollout(_) => wait.id.namespace(),
        })
    }

    /// Whether the wait may read everything in this namespace.
    pub(super) fn may_read(&self, wait: &Wait, namespace: &str) -> bool {
        match &self.authority {
            Authority::Controller { readable } => {
                namespace == wait.id.namespace() || readable.contains(namespace)
            }
            Authority::Caller => true,
        }
    }

    /// Whether objects of this kind and namespace may be looked at for the wait. In Argo CD's
    /// namespace, each app and set then decides what the wait is told.
    pub(super) fn may_consult(&self, wait: &Wait, kind: Kind, namespace: &str) -> bool {
        let is_shared = matches!(kind, Kind::Application | Kind::ApplicationSet)
            && namespace == self.argocd_namespace;
        is_shared || self.may_read(wait, namespace)
    }

    /// Looks at no object, so its refusal cannot tell whether one exists.
    pub(super) fn require_in_reach(&self, wait: &Wait, kind: Kind, namespace: &str) -> Check {
        if self.may_consult(wait, kind, namespace) {
            return Ok(());
        }
        let from = wait.id.namespace();
        let detail = format!("a wait in {from} may not read namespace {namespace}");
        Err(Verdict::refused(Reason::NotAllowed, detail).advising(
            "create it there, or have that namespace added to the controller's --readable-namespaces",
        ))
    }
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
