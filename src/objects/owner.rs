//! What an object's metadata says about the Application or ApplicationSet that writes it.
//!
//! Helm sets the same label and annotations get copied, so this only suggests an owner.

use super::{Body, Key, Kind, Object};

const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";
const TRACKING_LABELS: [&str; 2] = ["argocd.argoproj.io/instance", "app.kubernetes.io/instance"];

impl Object {
    /// The ApplicationSet that has generated it.
    pub fn generator(&self) -> Option<Key> {
        let owner = self.meta.owner.as_ref()?;
        let kind = Kind::ApplicationSet;
        (owner.kind == kind.as_str()).then(|| Key::new(kind, self.key.namespace(), &owner.name))
    }

    /// The Application that its tracking mark names. A bare name is one in `argocd_namespace`.
    pub fn tracker(&self, argocd_namespace: &str) -> Option<Key> {
        let (key, meta) = (&self.key, &self.meta);
        let by_id = meta.annotation(TRACKING_ID).and_then(|id| {
            let (app, resource) = id.split_once(':')?;
            let own = format!(
                "{}/{}:{}/{}",
                key.kind().group(),
                key.kind(),
                key.namespace(),
                key.name()
            );
            (resource == own).then_some(app)
        });
        let app = by_id.or_else(|| TRACKING_LABELS.iter().find_map(|label| meta.label(label)))?;
        let (namespace, name) = app.split_once('_').unwrap_or((argocd_namespace, app));
        (is_name(namespace) && is_name(name)).then(|| Key::new(Kind::Application, namespace, name))
    }

    /// Whether someone has changed its spec since it was last applied. A server-side apply keeps no
    /// record to tell by.
    pub fn is_patched(&self) -> Option<bool> {
        match &self.body {
            Body::Application(app) => app.is_patched,
            Body::ApplicationSet(set) => set.is_patched,
            _ => None,
        }
    }
}

/// Whether an object could be called this. Names from other objects go into URLs and selectors.
pub fn is_name(name: &str) -> bool {
    name.len() <= 253
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
}
