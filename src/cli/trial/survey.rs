//! Asks a cluster for what the controller needs. What the user may not read is taken to be there.

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use super::roles::Right;
use crate::{
    api,
    cache::Failure,
    cli::{Error, access::Access, connect::Connected},
    cluster::{REQUEST_TIMEOUT, within},
};

const ARGO: &str = "/apis/argoproj.io/v1alpha1";
/// There are about ninety, and each one in flight opens a connection.
const REVIEWS_AT_ONCE: usize = 4;

pub struct Survey {
    pub user: String,
    pub crd: Crd,
    pub has_namespace: bool,
    pub argo_cd: ArgoCd,
    pub has_rollouts: bool,
    pub denied: Vec<Right>,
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
