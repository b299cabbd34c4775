//! Something with a pod template: a ReplicaSet, or what a Rollout's `workloadRef` names.

use serde::Deserialize;

use super::{Body, Meta, Rollout, Str, object};

#[derive(Clone, Debug)]
pub struct Workload {
    pub images: Box<[Str]>,
    pub replicas: i64,
    pub available: i64,
    /// The `replicas` of its Rollout when the Rollouts controller last scaled it.
    pub scaled_for: Option<i64>,
    /// Whether the counts describe the present spec.
    pub observed: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Wire {
    metadata: Meta,
    spec: WireSpec,
    status: WireStatus,
    /// A PodTemplate has its template here.
    template: WireTemplate,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireSpec {
    replicas: Option<i64>,
    template: Option<WireTemplate>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireStatus {
    observed_generation: i64,
    available_replicas: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WireTemplate {
    spec: WirePod,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WirePod {
    init_containers: Vec<WireContainer>,
    containers: Vec<WireContainer>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireContainer {
    image: Str,
}

impl WireTemplate {
    pub(super) fn images(self) -> Box<[Str]> {
        let containers = self
            .spec
            .containers
            .into_iter()
            .chain(self.spec.init_containers);
        containers.map(|container| container.image).collect()
    }
}

impl object::Wire for Wire {
    fn split(self) -> (Meta, Body) {
        let scaled_for = self.metadata.annotation(Rollout::DESIRED_REPLICAS);
        let workload = Workload {
            images: self.spec.template.unwrap_or(self.template).images(),
            replicas: self.spec.replicas.unwrap_or(1),
            available: self.status.available_replicas,
            scaled_for: scaled_for.and_then(|replicas| replicas.parse().ok()),
            observed: self.status.observed_generation >= self.metadata.generation,
        };
        (self.metadata, Body::Workload(Box::new(workload)))
    }
}
