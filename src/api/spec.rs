//! What a user asks for.

use std::time::Duration;

use super::{
    AppUntil, GoDuration, Graph, InvalidSpec, LabelSelector, RefreshMode, ResourceFilter,
    RolloutUntil, SourcePin, WantedHealth, WantedSync,
    frozen::{each, frozen, optional},
};
use crate::crd;

frozen! {
    /// What to wait for.
    ApplicationWaitSpec {
        apps: Vec<AppTarget> => each,
        rollouts: Vec<RolloutTarget> => each,
        health_status: WantedHealth,
        sync_status: WantedSync,
        run_id: String,
        timeout: Option<GoDuration>,
        failure_grace_period: Option<GoDuration>,
        stable_for: Option<GoDuration>,
        ttl_seconds_after_finished: Option<i32>,
    }
}

frozen! {
    /// An entry of `spec.apps`.
    AppTarget {
        name: Option<String>,
        selector: Option<LabelSelector>,
        namespace: Option<String>,
        min_count: Option<i32>,
        id: Option<String>,
        depends_on: Vec<String>,
        images: Vec<String>,
        until: AppUntil,
        revision: Option<String>,
        sources: Vec<SourcePin>,
        health_status: Option<WantedHealth>,
        sync_status: Option<WantedSync>,
        refresh: RefreshMode,
        recursive: bool,
        resources: Vec<ResourceFilter>,
        ignore_resources: Vec<ResourceFilter>,
        sync: Option<SyncSpec> => optional,
    }
}

frozen! {
    /// An entry of `spec.rollouts`.
    RolloutTarget {
        name: Option<String>,
        selector: Option<LabelSelector>,
        namespace: Option<String>,
        min_count: Option<i32>,
        id: Option<String>,
        depends_on: Vec<String>,
        images: Vec<String>,
        until: RolloutUntil,
        step: Option<i32>,
        pod_hash: Option<String>,
    }
}

frozen! {
    /// How to sync an app.
    SyncSpec {
        prune: bool,
        resources: Option<Vec<ResourceFilter>>,
        force: bool,
        options: Vec<String>,
        override_revision: Option<String>,
    }
}

impl ApplicationWaitSpec {
    /// Checks the rules between fields and returns the order of the targets.
    pub fn validate(&self) -> Result<Graph, InvalidSpec> {
        self.thaw().validate()
    }

    /// The time limit of a run, if it has one.
    pub fn time_limit(&self) -> Option<GoDuration> {
        self.thaw().time_limit()
    }

    pub fn grace_period(&self) -> Duration {
        self.thaw().grace_period()
    }

    pub fn stability_period(&self) -> Duration {
        self.thaw().stability_period()
    }

    /// The `status.runHash` of a wait with this spec.
    pub fn run_hash(&self) -> String {
        self.thaw().run_hash()
    }
}

impl AppTarget {
    /// Whether its sync deploys something other than the tracked revision.
    pub fn overrides_revision(&self) -> bool {
        self.thaw().overrides_revision()
    }
}

impl SyncSpec {
    /// Whether this sync needs [`ALLOW_OVERRIDE_FROM`](super::ALLOW_OVERRIDE_FROM).
    pub fn overrides(&self) -> bool {
        self.thaw().overrides()
    }
}

/// Checks the lengths, ranges and patterns of single fields, as the API server would.
pub fn check_bounds(spec: &ApplicationWaitSpec) -> Result<(), InvalidSpec> {
    crd::check_bounds(&spec.thaw())
}
