//! Single reads and writes. Every write names the one version of the object that it may change.

use std::time::Duration;

use kube::{
    Resource,
    api::{DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{
    Cluster, Collection, PATIENCE,
    collection::url,
    list::{LIST_PATIENCE, Versioned},
    within,
};
use crate::{
    api::{ApplicationWait, ApplicationWaitStatus},
    argo::{Key, Object, Version},
    world::{Failure, Reply, Request, Topic},
};

const FIELD_MANAGER: &str = "argo-wait";
const NUDGE: &str = "argo-wait.dev/refresh-nudge";

#[derive(Deserialize)]
pub(super) struct Marked {
    pub metadata: Versioned,
}

impl From<Marked> for Reply {
    fn from(object: Marked) -> Self {
        Self::Version(object.metadata.version)
    }
}

impl Cluster {
    pub async fn request(&self, request: &Request) -> Result<Reply, Failure> {
        match request {
            Request::Read { topic, .. } => match self.read(topic).await {
                Err(failure) if failure.is_not_found() => Ok(Reply::Absent),
                other => other,
            },
            Request::Refresh {
                key,
                version,
                annotations,
                ..
            } => {
                let annotations: Value = annotations.iter().copied().collect();
                self.patch(
                    key,
                    *version,
                    json!({"metadata": {"annotations": annotations}}),
                )
                .await
            }
            Request::Nudge { key, version } => {
                self.patch(
                    key,
                    *version,
                    json!({"metadata": {"annotations": {NUDGE: version.to_string()}}}),
                )
                .await
            }
            // Without the null, the last operation's results merge into this one's, and it applies nothing.
            Request::Sync {
                key,
                version,
                operation,
            } => {
                self.patch(
                    key,
                    *version,
                    json!({"operation": operation, "status": {"operationState": null}}),
                )
                .await
            }
            Request::Watch(_) | Request::Reconnect => Ok(Reply::Absent),
        }
    }

    pub async fn store(
        &self,
        namespace: &str,
        name: &str,
        version: Version,
        status: &ApplicationWaitStatus,
    ) -> Result<Reply, Failure> {
        let wait = json!({
            "apiVersion": ApplicationWait::api_version(&()),
            "kind": ApplicationWait::kind(&()),
            "metadata": {"name": name, "resourceVersion": version.to_string()},
            "status": status,
        });
        let params = PostParams {
            field_manager: Some(FIELD_MANAGER.into()),
            ..PostParams::default()
        };
        let url = Collection::waits(Some(namespace), None, None).url;
        let request = url.replace_subresource("status", name, &params, wait.to_string().into())?;
        self.call::<Marked>(request, PATIENCE)
            .await
            .map(Reply::from)
    }

    pub async fn delete(
        &self,
        namespace: &str,
        name: &str,
        version: Version,
    ) -> Result<Reply, Failure> {
        let preconditions = Preconditions {
            resource_version: Some(version.to_string()),
            uid: None,
        };
        let url = Collection::waits(Some(namespace), None, None).url;
        let request = url.delete(name, &DeleteParams::default().preconditions(preconditions))?;
        self.call::<serde::de::IgnoredAny>(request, PATIENCE)
            .await
            .map(|_| Reply::Absent)
    }

    async fn read(&self, topic: &Topic) -> Result<Reply, Failure> {
        #[derive(Deserialize)]
        struct Listed {
            items: Option<Vec<Marked>>,
        }
        let (kind, namespace) = topic.scope();
        let url = url(kind, Some(namespace));
        match topic {
            // A name from someone else's object may be one that no object can have.
            Topic::Object(key) | Topic::Unwatched(key)
                if !is_name(key.name()) || !is_name(namespace) =>
            {
                Ok(Reply::Absent)
            }
            Topic::Object(key) => self
                .call::<Marked>(
                    url.get_metadata(key.name(), &GetParams::default())?,
                    PATIENCE,
                )
                .await
                .map(Reply::from),
            Topic::Unwatched(key) => {
                let json: Box<serde_json::value::RawValue> = self
                    .call(url.get(key.name(), &GetParams::default())?, PATIENCE)
                    .await?;
                Ok(Reply::Object(Box::new(Object::parse(kind, json.get())?)))
            }
            Topic::Matching(selection) => {
                let request =
                    url.list_metadata(&ListParams::default().labels(&selection.selector))?;
                let Listed { items } = self.call(request, LIST_PATIENCE).await?;
                let newest = items
                    .into_iter()
                    .flatten()
                    .map(|item| item.metadata.version)
                    .max();
                Ok(Reply::Version(newest.unwrap_or_default()))
            }
        }
    }

    async fn patch(&self, key: &Key, version: Version, mut patch: Value) -> Result<Reply, Failure> {
        patch["metadata"]["resourceVersion"] = version.to_string().into();
        let params = PatchParams {
            field_manager: Some(FIELD_MANAGER.into()),
            ..PatchParams::default()
        };
        let request = url(key.kind(), Some(key.namespace())).patch_metadata(
            key.name(),
            &params,
            &Patch::Merge(patch),
        )?;
        self.call::<Marked>(request, PATIENCE)
            .await
            .map(Reply::from)
    }

    async fn call<T: DeserializeOwned>(
        &self,
        request: http::Request<Vec<u8>>,
        limit: Duration,
    ) -> Result<T, Failure> {
        let began = tokio::time::Instant::now();
        let reply = within(limit, self.client.request_text(request)).await;
        if began.elapsed() >= limit {
            self.reconnect();
        }
        Ok(serde_json::from_str(&reply?)?)
    }
}

fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
}
