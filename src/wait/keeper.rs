//! Whether a GitOps tool keeps a wait, and would create it again if its TTL deleted it.

use serde::Deserialize;

use crate::objects::Meta;

/// The mark by which a wait is taken to be in git.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keeper {
    ArgoCdAnnotation,
    ArgoCdLabel,
    /// Argo CD can track by it, but many charts and people set it too.
    CommonLabel,
    FluxKustomization,
    FluxRelease,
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
        let labelled = |keeper: Self| meta.label(keeper.key()).map(|_| keeper);
        // A Kustomization knows no hooks.
        if let Some(keeper) = labelled(Self::FluxKustomization) {
            return Some(keeper);
        }
        if helm.hook.is_some() {
            return None;
        }
        if let Some(keeper) = labelled(Self::FluxRelease) {
            return Some(keeper);
        }
        if meta.annotation("argocd.argoproj.io/hook").is_some() {
            return None;
        }
        match meta.annotation(Self::ArgoCdAnnotation.key()) {
            // Argo CD ignores an annotation that was copied from another object.
            Some(id) => {
                let own = format!("/ApplicationWait:{}/{}", meta.namespace, meta.name);
                id.ends_with(&own).then_some(Self::ArgoCdAnnotation)
            }
            None => labelled(Self::ArgoCdLabel)
                .or(labelled(Self::CommonLabel).filter(|_| helm.release.is_none())),
        }
    }

    fn key(self) -> &'static str {
        match self {
            Self::ArgoCdAnnotation => "argocd.argoproj.io/tracking-id",
            Self::ArgoCdLabel => "argocd.argoproj.io/instance",
            Self::CommonLabel => "app.kubernetes.io/instance",
            Self::FluxKustomization => "kustomize.toolkit.fluxcd.io/name",
            Self::FluxRelease => "helm.toolkit.fluxcd.io/name",
        }
    }

    /// Why the TTL spares the wait. A mark proves nothing, so this also says how to undo a wrong guess.
    pub fn explanation(self) -> String {
        let (mark, tool) = match self {
            Self::ArgoCdAnnotation => ("annotation", "Argo CD"),
            Self::ArgoCdLabel | Self::CommonLabel => ("label", "Argo CD"),
            Self::FluxKustomization | Self::FluxRelease => ("label", "Flux"),
        };
        let key = self.key();
        format!(
            "ttlSecondsAfterFinished does not delete this wait, since its {mark} {key} suggests that {tool} \
             would create it again, which starts a new run; if {tool} tracks it, remove the TTL or remove the wait \
             from git; if not, remove the {mark}, and the TTL applies"
        )
    }
}
