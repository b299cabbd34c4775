//! Whether a GitOps tool keeps a wait, and would create it again if its TTL deleted it.

use std::fmt;

use serde::Deserialize;

use crate::objects::Meta;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keeper {
    ArgoCd,
    Flux,
}

/// Helm's annotations, which [`Meta`] does not keep.
#[derive(Default, Deserialize)]
pub(super) struct HelmMarks {
    #[serde(rename = "helm.sh/hook")]
    hook: Option<String>,
    /// Only Helm's own installs set it. Argo CD renders a chart, and applies the result itself.
    #[serde(rename = "meta.helm.sh/release-name")]
    release: Option<String>,
}

impl Keeper {
    /// A hook has none, since it is created again only by the next sync or upgrade.
    pub(super) fn of(meta: &Meta, helm: &HelmMarks) -> Option<Self> {
        let has_label = |name: &str| meta.label(name).is_some();
        // A Kustomization knows no hooks.
        if has_label("kustomize.toolkit.fluxcd.io/name") {
            return Some(Self::Flux);
        }
        if helm.hook.is_some() {
            return None;
        }
        if has_label("helm.toolkit.fluxcd.io/name") {
            return Some(Self::Flux);
        }
        if meta.annotation("argocd.argoproj.io/hook").is_some() {
            return None;
        }
        let is_tracked = match meta.annotation("argocd.argoproj.io/tracking-id") {
            // Argo CD ignores an annotation that was copied from another object.
            Some(id) => id.ends_with(&format!(
                "/ApplicationWait:{}/{}",
                meta.namespace, meta.name
            )),
            None => {
                has_label("argocd.argoproj.io/instance")
                    || (has_label("app.kubernetes.io/instance") && helm.release.is_none())
            }
        };
        is_tracked.then_some(Self::ArgoCd)
    }
}

impl fmt::Display for Keeper {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ArgoCd => "Argo CD",
            Self::Flux => "Flux",
        })
    }
}
