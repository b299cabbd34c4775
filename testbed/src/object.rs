//! Any Kubernetes object, as JSON.

use std::fmt;

use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams};
use kube::{Api, Client};
use serde_json::{Value, json};

use crate::block_on;
use crate::history::History;
use crate::patience::{PATIENCE, eventually, poll};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    pub api_version: &'static str,
    pub kind: &'static str,
}

impl Kind {
    pub const WAIT: Self = Self::new("argo-wait.dev/v1alpha1", "ApplicationWait");
    pub const APPLICATION: Self = Self::new("argoproj.io/v1alpha1", "Application");
    pub const APPLICATION_SET: Self = Self::new("argoproj.io/v1alpha1", "ApplicationSet");
    pub const APP_PROJECT: Self = Self::new("argoproj.io/v1alpha1", "AppProject");
    pub const ROLLOUT: Self = Self::new("argoproj.io/v1alpha1", "Rollout");
    pub const WORKFLOW: Self = Self::new("argoproj.io/v1alpha1", "Workflow");
    pub const CONFIG_MAP: Self = Self::new("v1", "ConfigMap");
    pub const SECRET: Self = Self::new("v1", "Secret");
    pub const SERVICE: Self = Self::new("v1", "Service");
    pub const POD: Self = Self::new("v1", "Pod");
    pub const DEPLOYMENT: Self = Self::new("apps/v1", "Deployment");
    pub const REPLICA_SET: Self = Self::new("apps/v1", "ReplicaSet");
    pub const JOB: Self = Self::new("batch/v1", "Job");

    pub const fn new(api_version: &'static str, kind: &'static str) -> Self {
        Self { api_version, kind }
    }

    pub fn resource(self) -> ApiResource {
        resource(self.api_version, self.kind)
    }
}

fn resource(api_version: &str, kind: &str) -> ApiResource {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind))
}

/// A handle on one object, which need not exist.
#[derive(Clone)]
pub struct Object {
    pub name: String,
    pub namespace: String,
    kind: String,
    pub(crate) api: Api<DynamicObject>,
}

impl Object {
    pub(crate) fn new(client: Client, resource: ApiResource, namespace: &str, name: &str) -> Self {
        Self {
            name: name.to_owned(),
            namespace: namespace.to_owned(),
            api: match namespace {
                "" => Api::all_with(client, &resource),
                _ => Api::namespaced_with(client, namespace, &resource),
            },
            kind: resource.kind,
        }
    }

    pub(crate) fn apply(client: Client, manifest: &Value) -> Result<Self, String> {
        let field = |pointer| text(manifest.pointer(pointer).unwrap_or(&Value::Null));
        let object = Self::new(
            client,
            resource(field("/apiVersion"), field("/kind")),
            field("/metadata/namespace"),
            field("/metadata/name"),
        );
        let params = PatchParams::apply("testbed").force();
        block_on(
            object
                .api
                .patch(&object.name, &params, &Patch::Apply(manifest)),
        )
        .map_err(describe)?;
        Ok(object)
    }

    /// The object as it is now, or `None` if there is none.
    #[track_caller]
    pub fn find(&self) -> Option<Value> {
        self.must("read", block_on(self.api.get_opt(&self.name)))
            .map(|object| json!(object))
    }

    #[track_caller]
    pub fn get(&self) -> Value {
        json!(self.must("read", block_on(self.api.get(&self.name))))
    }

    /// A merge patch. Gives the new version.
    #[track_caller]
    pub fn patch(&self, patch: Value) -> Value {
        self.must("patch", self.try_patch(patch))
    }

    /// As [`Self::patch`], but gives the API server's refusal.
    pub fn try_patch(&self, patch: Value) -> Result<Value, String> {
        let params = PatchParams::default();
        block_on(self.api.patch(&self.name, &params, &Patch::Merge(patch)))
            .map(|object| json!(object))
            .map_err(describe)
    }

    /// Merges `status` into the status subresource. Gives the new version.
    #[track_caller]
    pub fn patch_status(&self, status: Value) -> Value {
        self.must("write the status of", self.try_patch_status(status))
    }

    pub(crate) fn try_patch_status(&self, status: Value) -> Result<Value, String> {
        let (params, patch) = (PatchParams::default(), json!({"status": status}));
        let patched = block_on(
            self.api
                .patch_status(&self.name, &params, &Patch::Merge(patch)),
        );
        patched.map(|object| json!(object)).map_err(describe)
    }

    /// Sets an annotation, or removes it with `None`.
    #[track_caller]
    pub fn annotate<'a>(&self, key: &str, value: impl Into<Option<&'a str>>) {
        self.patch(json!({"metadata": {"annotations": {key: value.into()}}}));
    }

    /// Asks for deletion; see [`Self::is_gone`].
    #[track_caller]
    pub fn delete(&self) {
        let deleted = block_on(self.api.delete(&self.name, &Default::default()));
        self.must("delete", deleted);
    }

    /// Waits until the object exists and `holds`, and gives that version. `what` completes the
    /// sentence "waited until the object…". Failing reads are tried again.
    #[track_caller]
    pub fn until(&self, what: &str, mut holds: impl FnMut(&Value) -> bool) -> Value {
        let mut last = Err("nothing".to_owned());
        let found = poll(|| {
            last = block_on(self.api.get(&self.name))
                .map(|object| json!(object))
                .map_err(describe);
            last.as_ref().ok().filter(|object| holds(object)).cloned()
        });
        let Some(object) = found else {
            let last = last.map_or_else(|error| error, |object| brief(&object));
            panic!("waited {PATIENCE:?} in vain until {self} {what}; last seen:\n{last}");
        };
        object
    }

    #[track_caller]
    pub fn exists(&self) -> Value {
        self.until("exists", |_| true)
    }

    #[track_caller]
    pub fn is_gone(&self) {
        eventually(&format!("{self} to go"), || {
            self.find().is_none().then_some(())
        });
    }

    /// Starts to record every version of the object.
    pub fn record(&self) -> History {
        History::start(self.clone())
    }

    #[track_caller]
    fn must<T>(&self, verb: &str, result: Result<T, impl fmt::Display>) -> T {
        match result {
            Ok(value) => value,
            Err(error) => panic!("cannot {verb} {self}: {error}"),
        }
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}

fn describe(error: kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message,
        other => other.to_string(),
    }
}

/// A JSON string's text; anything else is empty.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A JSON list's items; anything else has none.
pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// An object on one line, without the bookkeeping that explains no failure.
pub(crate) fn brief(object: &Value) -> String {
    let mut object = object.clone();
    for (parent, noise) in [("metadata", "managedFields"), ("status", "history")] {
        if let Some(parent) = object[parent].as_object_mut() {
            parent.remove(noise);
        }
    }
    object.to_string()
}
