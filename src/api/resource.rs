//! The resource as a whole, with the traits that `kube` needs.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    CustomResourceExt, Resource,
    core::{
        ApiResource, ObjectMeta,
        object::{HasSpec, HasStatus},
    },
};

use super::{
    ApplicationWaitSpec, ApplicationWaitStatus,
    frozen::{delegate_format, optional},
};
use crate::crd;

/// Waits until Argo CD Applications and Argo Rollouts are really running.
#[derive(Clone, Debug, Resource)]
#[resource(inherit = crd::ApplicationWait)]
pub struct ApplicationWait {
    pub metadata: ObjectMeta,
    pub spec: ApplicationWaitSpec,
    pub status: Option<ApplicationWaitStatus>,
}

delegate_format!(ApplicationWait);

impl ApplicationWait {
    pub fn new(name: &str, spec: ApplicationWaitSpec) -> Self {
        crd::ApplicationWait::new(name, spec.into()).into()
    }
}

impl From<crd::ApplicationWait> for ApplicationWait {
    fn from(wait: crd::ApplicationWait) -> Self {
        Self {
            metadata: wait.metadata,
            spec: wait.spec.into(),
            status: optional(wait.status),
        }
    }
}

impl From<ApplicationWait> for crd::ApplicationWait {
    fn from(wait: ApplicationWait) -> Self {
        Self {
            metadata: wait.metadata,
            spec: wait.spec.into(),
            status: optional(wait.status),
        }
    }
}

impl CustomResourceExt for ApplicationWait {
    fn crd() -> CustomResourceDefinition {
        crd::ApplicationWait::crd()
    }

    fn crd_name() -> &'static str {
        crd::ApplicationWait::crd_name()
    }

    fn api_resource() -> ApiResource {
        crd::ApplicationWait::api_resource()
    }

    fn shortnames() -> &'static [&'static str] {
        crd::ApplicationWait::shortnames()
    }
}

impl HasSpec for ApplicationWait {
    type Spec = ApplicationWaitSpec;

    fn spec(&self) -> &Self::Spec {
        &self.spec
    }

    fn spec_mut(&mut self) -> &mut Self::Spec {
        &mut self.spec
    }
}

impl HasStatus for ApplicationWait {
    type Status = ApplicationWaitStatus;

    fn status(&self) -> Option<&Self::Status> {
        self.status.as_ref()
    }

    fn status_mut(&mut self) -> &mut Option<Self::Status> {
        &mut self.status
    }
}
