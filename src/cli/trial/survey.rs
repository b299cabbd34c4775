//! Asks a cluster for what the controller needs. What the user may not read is taken to be there.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use super::{SHARD, roles::Right};
use crate::{
    api,
    cache::Failure,
    cli::{Error, access::Access, connect::Connected},
    cluster::{REQUEST_TIMEOUT, within},
};

const ARGO: &str = "/apis/argoproj.io/v1alpha1";
/// There are about ninety, and each one in flight opens a connection.
const REVIEWS_AT_ONCE: usize = 4;
/// Enough to find who serves a namespace, where each wait can be a megabyte.
const WAITS_READ: usize = 50;

pub struct Survey {
    pub user: String,
    pub crd: Crd,
    pub has_namespace: bool,
    pub argo_cd: ArgoCd,
    pub has_rollouts: bool,
    pub denied: Vec<Right>,
    /// The sign that an installed controller serves the namespace.
    pub installed: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Crd {
    Absent,
    /// It would drop fields that this release writes.
    Older,
    Present,
}

pub enum ArgoCd {
    Absent,
    /// In this namespace, and not the expected one.
    Elsewhere(String),
    Present,
}

enum Answer {
    Found(Value),
    Absent,
    Forbidden,
}

impl Answer {
    fn at(&self, pointer: &str) -> Option<&Value> {
        match self {
            Self::Found(object) => object.pointer(pointer),
            Self::Absent | Self::Forbidden => None,
        }
    }

    fn items(&self) -> impl Iterator<Item = &Value> {
        list(self.at("/items").unwrap_or(&Value::Null))
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

impl Survey {
    /// With no Argo CD, the served namespace takes the place of its own.
    pub async fn of(connected: &mut Connected) -> Result<Self, Error> {
        let review = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
        let identity = ask(connected, review, Some(json!({}))).await?;
        let user = identity
            .at("/status/userInfo/username")
            .and_then(Value::as_str);
        let argo = ask(connected, ARGO, None).await?;
        let serves = |resource: &str| {
            let resources = argo.at("/resources").and_then(Value::as_array);
            resources.is_some_and(|all| all.iter().any(|one| one["name"] == resource))
        };
        let argo_cd = if serves("applications") {
            find_argo_cd(connected).await?
        } else {
            connected.argocd_namespace = connected.namespace.clone();
            ArgoCd::Absent
        };
        let namespace = format!("/api/v1/namespaces/{}", connected.namespace);
        Ok(Self {
            user: user.unwrap_or("USER").into(),
            crd: find_crd(connected).await?,
            has_namespace: !matches!(ask(connected, &namespace, None).await?, Answer::Absent),
            argo_cd,
            has_rollouts: serves("rollouts"),
            denied: denied(connected).await?,
            installed: match find_deployment(connected).await? {
                None => find_writer(connected).await?,
                found => found,
            },
        })
    }
}

/// A POST if there is a body.
async fn ask(connected: &Connected, path: &str, body: Option<Value>) -> Result<Answer, Error> {
    let request = match body {
        Some(body) => http::Request::post(path)
            .header(http::header::CONTENT_TYPE, "application/json")
            .body(body.to_string().into_bytes()),
        None => http::Request::get(path).body(Vec::new()),
    };
    let reply = connected
        .cluster
        .client()
        .request(request.map_err(Error::new)?);
    match within(REQUEST_TIMEOUT, reply).await {
        Ok(object) => Ok(Answer::Found(object)),
        Err(Failure {
            code: Some(404), ..
        }) => Ok(Answer::Absent),
        Err(Failure {
            code: Some(403), ..
        }) => Ok(Answer::Forbidden),
        Err(failure) => {
            Err(Access::new(connected.server.clone()).explain(&format!("ask for {path}"), &failure))
        }
    }
}

/// An Argo CD's projects are always in its own namespace.
async fn find_argo_cd(connected: &Connected) -> Result<ArgoCd, Error> {
    let expected = format!(
        "{ARGO}/namespaces/{}/appprojects?limit=1",
        connected.argocd_namespace
    );
    if ask(connected, &expected, None).await?.at("/items") != Some(&json!([])) {
        return Ok(ArgoCd::Present);
    }
    let anywhere = ask(connected, &format!("{ARGO}/appprojects?limit=1"), None).await?;
    let namespace = anywhere
        .at("/items/0/metadata/namespace")
        .and_then(Value::as_str);
    Ok(namespace.map_or(ArgoCd::Present, |namespace| {
        ArgoCd::Elsewhere(namespace.into())
    }))
}

async fn find_crd(connected: &Connected) -> Result<Crd, Error> {
    const SCHEMA: &str = "/spec/versions/0/schema/openAPIV3Schema";
    if matches!(
        ask(connected, "/apis/argo-wait.dev/v1alpha1", None).await?,
        Answer::Absent
    ) {
        return Ok(Crd::Absent);
    }
    let path =
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/applicationwaits.argo-wait.dev";
    let installed = ask(connected, path, None).await?;
    Ok(match installed.at(SCHEMA).and_then(api::missing_field) {
        Some(_) => Crd::Older,
        None => Crd::Present,
    })
}

/// Looks in the whole cluster, and in the likely namespaces for a user who may not.
async fn find_deployment(connected: &Connected) -> Result<Option<String>, Error> {
    let likely = [
        "argo-wait",
        &connected.namespace,
        &connected.argocd_namespace,
    ];
    let scopes = likely.map(|namespace| format!("/namespaces/{namespace}"));
    for scope in [String::new()].into_iter().chain(scopes) {
        let path = format!(
            "/apis/apps/v1{scope}/deployments?labelSelector=app.kubernetes.io/name%3Dargo-wait"
        );
        let answer = ask(connected, &path, None).await?;
        if let Some(found) = answer.items().find(|it| serves(it, &connected.namespace)) {
            let [namespace, name] = ["namespace", "name"]
                .map(|key| found["metadata"][key].as_str().unwrap_or_default());
            return Ok(Some(format!("the Deployment {namespace}/{name} runs it")));
        }
        if scope.is_empty() && matches!(answer, Answer::Found(_)) {
            break;
        }
    }
    Ok(None)
}

/// A `--wait-selector` makes no difference, since a trial would take those waits too.
fn serves(deployment: &Value, namespace: &str) -> bool {
    let spec = &deployment["spec"];
    let is_serving = |container: &Value| {
        let args = Vec::from_iter(list(&container["args"]).filter_map(Value::as_str));
        let watched = (args.iter()).find_map(|arg| arg.strip_prefix("--watch-namespaces="));
        args.first() == Some(&"controller")
            && watched.is_none_or(|all| all.split(',').any(|it| it == namespace || it == "*"))
    };
    spec["replicas"] != 0 && list(&spec["template"]["spec"]["containers"]).any(is_serving)
}

/// A tenant sees no Deployment, but a wait's status names the Lease of the controller that wrote it.
async fn find_writer(connected: &Connected) -> Result<Option<String>, Error> {
    let path = format!(
        "/apis/argo-wait.dev/v1alpha1/namespaces/{}/applicationwaits?limit={WAITS_READ}",
        connected.namespace
    );
    let waits = ask(connected, &path, None).await?;
    let writers = waits.items().filter_map(|wait| {
        let shard = wait["status"]["shard"].as_str()?;
        Some((shard.split_once('/')?, wait["metadata"]["name"].as_str()?))
    });
    for ((namespace, lease), wait) in BTreeMap::from_iter(writers) {
        let is_name = |it: &str| {
            it.chars()
                .all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
        };
        if lease.starts_with(&format!("{SHARD}-")) || !is_name(namespace) || !is_name(lease) {
            continue;
        }
        let path = format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/{lease}");
        let answer = ask(connected, &path, None).await?;
        // A controller that stops gives up its Lease.
        let holder = answer.at("/spec/holderIdentity").and_then(Value::as_str);
        if matches!(answer, Answer::Forbidden) || holder.is_some_and(|it| !it.is_empty()) {
            return Ok(Some(format!(
                "{namespace}/{lease} wrote the status of the wait {wait}"
            )));
        }
    }
    Ok(None)
}

async fn denied(connected: &Connected) -> Result<Vec<Right>, Error> {
    let review = async |right: Right| {
        let (resource, subresource) = right
            .resource
            .split_once('/')
            .unwrap_or((right.resource, ""));
        let body = json!({"spec": {"resourceAttributes": {
            "namespace": right.namespace, "group": right.group, "verb": right.verb,
            "resource": resource, "subresource": subresource,
        }}});
        let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
        let answer = ask(connected, path, Some(body)).await?;
        Ok::<_, Error>((answer.at("/status/allowed") == Some(&json!(false))).then_some(right))
    };
    let rights = Right::all(&connected.namespace, &connected.argocd_namespace);
    let answers: Vec<_> = stream::iter(rights)
        .map(review)
        .buffered(REVIEWS_AT_ONCE)
        .try_collect()
        .await?;
    Ok(answers.into_iter().flatten().collect())
}
