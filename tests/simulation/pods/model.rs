//! One auto-synced app of two Deployments, with the controllers below it. Commit N runs `web:N`.

use std::{collections::BTreeMap, time::Duration};

use argo_wait::objects::Kind;
use fastrand::Rng;
use jiff::Timestamp;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pod {
    Unschedulable,
    Starting,
    Crashing,
    Ready,
}

/// The Deployment `web`.
#[derive(Clone, Debug)]
pub struct Web {
    pub template: u32,
    pub generation: u32,
    /// Whether its status says that the template is rolled out.
    pub is_healthy: bool,
    /// One for each version.
    pub pods: BTreeMap<u32, Pod>,
}

pub struct Write {
    pub kind: Kind,
    pub name: String,
    pub json: Value,
    pub deleted: bool,
}

pub struct World {
    /// A write's resourceVersion is its place here, from 1.
    pub log: Vec<Write>,
    pub web: Web,
    pub is_worker_degraded: bool,
    pub head: u32,
    pub applied: u32,
    /// The generation of `web` at Argo CD's last comparison.
    pub compared_generation: u32,
    pub comparisons: usize,
    pub is_refresh_asked: bool,
    /// Each refresh moves it.
    reconciled_at: Timestamp,
    compared: u32,
    app: Value,
}

pub fn sha(commit: u32) -> String {
    format!("{commit:02}").repeat(20)
}

fn meta(name: &str, owner: Option<(&str, &str)>, revision: u32) -> Value {
    let owner = owner
        .map(|(kind, name)| json!({"kind": kind, "name": name, "uid": name, "controller": true}));
    json!({
        "namespace": "shop", "name": name, "uid": name, "generation": revision, "ownerReferences": Vec::from_iter(owner),
        "annotations": {
            "argocd.argoproj.io/tracking-id": format!("app:apps/Deployment:shop/{name}"),
            "deployment.kubernetes.io/revision": revision.to_string(),
        },
    })
}

fn pod_spec(version: u32) -> Value {
    json!({"containers": [{"name": "main", "image": format!("web:{version}")}]})
}

impl World {
    pub fn new(rng: &mut Rng) -> Self {
        let mut world = Self {
            log: Vec::new(),
            web: Web {
                template: 1,
                generation: 1,
                is_healthy: false,
                pods: BTreeMap::new(),
            },
            is_worker_degraded: rng.bool(),
            head: 1,
            applied: 1,
            compared_generation: 0,
            comparisons: 0,
            is_refresh_asked: false,
            reconciled_at: "2026-01-01T01:00:00Z".parse().unwrap(),
            compared: 1,
            app: Value::Null,
        };
        world.write(
            Kind::Deployment,
            json!({"metadata": meta("worker", None, 1)}),
            false,
        );
        world.run_deployment_controller();
        world.set_pod(1, Some(Pod::Ready));
        world.run_deployment_controller();
        world.compare();
        world
    }

    /// The resourceVersion of each object of a kind after this many writes.
    pub fn versions(&self, kind: Kind, writes: usize) -> BTreeMap<&str, usize> {
        let of_kind = self.log[..writes]
            .iter()
            .zip(1..)
            .filter(|(write, _)| write.kind == kind);
        let mut versions: BTreeMap<_, _> = of_kind
            .map(|(write, version)| (&*write.name, version))
            .collect();
        versions.retain(|_, version| !self.log[*version - 1].deleted);
        versions
    }

    fn write(&mut self, kind: Kind, json: Value, deleted: bool) {
        let name = json["metadata"]["name"].as_str().unwrap().to_owned();
        let last = self
            .log
            .iter()
            .rfind(|last| (last.kind, &last.name) == (kind, &name));
        if last.is_none_or(|last| (&last.json, last.deleted) != (&json, deleted)) {
            self.log.push(Write {
                kind,
                name,
                json,
                deleted,
            });
        }
    }

    fn set_pod(&mut self, version: u32, pod: Option<Pod>) {
        let container = |ready, state| json!({"containerStatuses": [{"name": "main", "ready": ready, "state": state}]});
        let status = match pod {
            Some(Pod::Unschedulable) => {
                json!({"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]})
            }
            Some(Pod::Crashing) => {
                container(false, json!({"waiting": {"reason": "CrashLoopBackOff"}}))
            }
            Some(Pod::Ready) => container(true, json!({"running": {}})),
            Some(Pod::Starting) | None => json!({}),
        };
        let set = format!("web-{version}");
        let metadata = meta(&format!("{set}-a"), Some(("ReplicaSet", &set)), 0);
        self.write(
            Kind::Pod,
            json!({"metadata": metadata, "spec": pod_spec(version), "status": status}),
            pod.is_none(),
        );
        match pod {
            Some(pod) => self.web.pods.insert(version, pod),
            None => self.web.pods.remove(&version),
        };
    }

    fn set_template(&mut self, version: u32) {
        (self.web.template, self.web.generation) = (version, self.web.generation + 1);
        self.web.is_healthy = false;
        let at = self.versions(Kind::Deployment, self.log.len())["web"];
        let mut json = self.log[at - 1].json.clone();
        json["metadata"]["generation"] = self.web.generation.into();
        json["spec"]["template"]["spec"] = pod_spec(version);
        self.write(Kind::Deployment, json, false);
    }

    pub fn run_deployment_controller(&mut self) {
        let Web {
            template,
            generation,
            ..
        } = self.web;

        let spec = json!({"template": {"spec": pod_spec(template)}});
        let metadata = meta(
            &format!("web-{template}"),
            Some(("Deployment", "web")),
            generation,
        );
        self.write(
            Kind::DeploymentReplicaSet,
            json!({"metadata": metadata, "spec": spec}),
            false,
        );
        match self.web.pods.get(&template) {
            None => self.set_pod(template, Some(Pod::Starting)),
            Some(Pod::Ready) => {
                for old in
                    Vec::from_iter(self.web.pods.keys().copied().filter(|it| *it != template))
                {
                    self.set_pod(old, None);
                }
            }
            Some(_) => {}
        }
        self.web.is_healthy = self.web.pods == [(template, Pod::Ready)].into();
        let available = self
            .web
            .pods
            .values()
            .filter(|pod| **pod == Pod::Ready)
            .count();
        let status = json!({
            "observedGeneration": generation, "replicas": self.web.pods.len(), "updatedReplicas": 1, "availableReplicas": available,
        });
        self.write(
            Kind::Deployment,
            json!({"metadata": meta("web", None, generation), "spec": spec, "status": status}),
            false,
        );
    }

    /// Argo CD compares the app, and reads git only for a refresh.
    pub fn compare(&mut self) {
        if std::mem::take(&mut self.is_refresh_asked) {
            self.reconciled_at += Duration::from_secs(1);
            self.compared = self.head;
        }
        (self.compared_generation, self.comparisons) = (self.web.generation, self.comparisons + 1);
        let health = match (self.is_worker_degraded, self.web.is_healthy) {
            (true, _) => "Degraded",
            (false, true) => "Healthy",
            (false, false) => "Progressing",
        };
        let sync = if self.web.template == self.compared {
            "Synced"
        } else {
            "OutOfSync"
        };
        let entry = |name, sync| json!({"group": "apps", "kind": "Deployment", "namespace": "shop", "name": name, "status": sync});
        let source = json!({"repoURL": "https://git.example/shop.git", "targetRevision": "main"});
        let mut spec = json!({"source": source, "destination": {"name": "in-cluster"}});
        let status = json!({
            "sync": {"status": sync, "revision": sha(self.compared), "comparedTo": spec},
            "health": {"status": health}, "reconciledAt": self.reconciled_at,
            "resources": [entry("web", sync), entry("worker", "Synced")], "resourceHealthSource": "appTree",
            "summary": {"images": Vec::from_iter(self.web.pods.keys().map(|version| format!("web:{version}")))},
            "operationState": {
                "phase": "Succeeded", "finishedAt": format!("2026-01-01T00:{:02}:00Z", self.applied),
                "syncResult": {"revision": sha(self.applied), "source": source},
            },
        });
        spec["syncPolicy"] = json!({"automated": {}});
        self.app = json!({"metadata": {"namespace": "argocd", "name": "app", "uid": "app"}, "spec": spec, "status": status});
        self.write(Kind::Application, self.app.clone(), false);
    }

    pub fn ask_for_refresh(&mut self) {
        self.is_refresh_asked = true;
        self.app["metadata"]["annotations"] = json!({"argocd.argoproj.io/refresh": "normal"});
        self.write(Kind::Application, self.app.clone(), false);
    }

    pub fn run_argo_cd(&mut self) {
        self.compare();
        if self.applied != self.compared {
            self.applied = self.compared;
            self.set_template(self.applied);
            self.compare();
        }
    }

    /// One thing that people, nodes or controllers do.
    pub fn step(&mut self, rng: &mut Rng) {
        match rng.u8(..80) {
            0 => self.head = (self.head + 1).min(9),
            // As `kubectl rollout undo`.
            1..3 if self.web.template > 1 => self.set_template(self.web.template - 1),
            3 => self.is_worker_degraded ^= true,
            4..30 => self.run_deployment_controller(),
            30..55 => {
                let version = rng
                    .choice(Vec::from_iter(self.web.pods.keys().copied()))
                    .unwrap();
                let pod = rng.choice([Pod::Unschedulable, Pod::Crashing, Pod::Ready]);
                self.set_pod(version, pod);
            }
            _ => self.run_argo_cd(),
        }
    }
}
