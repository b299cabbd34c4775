//! The waits of a history: what each asks for, chosen at random.

use serde_json::{Value, json};

use crate::{
    features::{Feature, Features},
    model::{
        Health, SECOND, Time, World,
        git::{Manifest, Resource, app_name, sha},
        json::LABEL,
        rollout::RolloutId,
    },
};

pub const TIMEOUT: Time = 330 * SECOND;
pub const GRACE_PERIOD: Time = 30 * SECOND;

#[derive(Clone, Debug)]
pub struct Spec {
    /// Each depends only on earlier ones.
    pub targets: Vec<Target>,
    pub stable_for: Time,
}

#[derive(Clone, Debug)]
pub struct Target {
    pub goal: Goal,
    pub depends_on: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub enum Goal {
    Apps(Subject<usize>, AppGoal),
    Rollouts(Subject<RolloutId>, RolloutGoal),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject<T> {
    Named(T),
    Selector { min_count: usize },
}

#[derive(Clone, Copy, Debug)]
pub struct AppGoal {
    pub pin: Option<usize>,
    pub health: HealthStatus,
    pub any_sync_status: bool,
    pub recursive: bool,
    pub resources: Option<Filter>,
    pub ignore: Option<Filter>,
    pub sync: Option<SyncGoal>,
}

#[derive(Clone, Copy, Debug)]
pub struct SyncGoal {
    pub prune: bool,
    pub resources: Option<Filter>,
    pub override_commit: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub struct RolloutGoal {
    pub until: Until,
    /// Pinned by `images`.
    pub pin: Option<Manifest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    Completed,
    Paused,
    PausedOrCompleted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HealthStatus {
    Healthy,
    Suspended,
    Degraded,
    HealthyOrSuspended,
    HealthyOrDegraded,
    Any,
}

impl HealthStatus {
    pub fn accepts(self, health: Health) -> bool {
        match self {
            Self::Healthy => health == Health::Healthy,
            Self::Suspended => health == Health::Suspended,
            Self::Degraded => health == Health::Degraded,
            Self::HealthyOrSuspended => matches!(health, Health::Healthy | Health::Suspended),
            Self::HealthyOrDegraded => matches!(health, Health::Healthy | Health::Degraded),
            Self::Any => true,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Filter {
    Kind(&'static str),
    Name(&'static str),
}

impl Filter {
    pub fn matches(self, app: usize, resource: Resource) -> bool {
        match self {
            Self::Kind(kind) => resource.kind() == kind,
            Self::Name(name) => resource.name(app) == name,
        }
    }

    fn json(self) -> Value {
        match self {
            Self::Kind(kind) => json!([{"kind": kind}]),
            Self::Name(name) => json!([{"name": name}]),
        }
    }
}

impl AppGoal {
    pub fn judges(&self, app: usize, resource: Resource) -> bool {
        self.resources
            .is_none_or(|filter| filter.matches(app, resource))
            && !self
                .ignore
                .is_some_and(|filter| filter.matches(app, resource))
    }

    pub fn is_filtered(&self) -> bool {
        self.resources.is_some() || self.ignore.is_some()
    }

    pub fn override_commit(&self) -> Option<usize> {
        self.sync?.override_commit
    }

    /// What a tree asks of the apps below its root.
    pub fn for_children(&self) -> Self {
        Self {
            pin: None,
            resources: None,
            sync: None,
            ..*self
        }
    }

    pub fn is_a_pause(&self) -> bool {
        use HealthStatus::*;
        matches!(self.health, Suspended | HealthyOrSuspended)
    }
}

pub fn target_id(target: usize) -> String {
    format!("t{target}")
}

impl Spec {
    pub fn random(world: &mut World) -> Self {
        let mut spec = Self {
            targets: Vec::new(),
            stable_for: world.rng.choice([0, 0, 0, 0, SECOND, 10 * SECOND]).unwrap(),
        };
        for index in 0..world.rng.choice([1, 1, 1, 2, 2, 3]).unwrap() {
            let depends_on = (index > 0 && world.rng.u8(..3) > 0).then(|| world.rng.usize(..index));
            let follows_pause = depends_on.is_some_and(|on| spec.targets[on].is_a_pause());
            let goal = match random_rollouts(world, follows_pause) {
                Some(goal) => goal,
                None => random_apps(world, follows_pause),
            };
            spec.targets.push(Target { goal, depends_on });
            spec.drop_racing_sync(index);
        }
        spec
    }

    /// Waits for the first app, at the head or at the latest commit.
    pub fn plain(world: &mut World) -> Self {
        let sync = SyncGoal {
            prune: true,
            resources: None,
            override_commit: None,
        };
        let goal = AppGoal {
            pin: (world.rng.u8(..3) > 0).then_some(world.branch.head()),
            health: HealthStatus::Healthy,
            any_sync_status: world.rng.u8(..4) == 0,
            recursive: false,
            resources: None,
            ignore: None,
            sync: world.rng.bool().then_some(sync),
        };
        let goal = Goal::Apps(Subject::Named(0), goal);
        Self {
            targets: vec![Target {
                goal,
                depends_on: None,
            }],
            stable_for: 0,
        }
    }

    /// Two syncs of one app make sense only in order.
    fn drop_racing_sync(&mut self, target: usize) {
        let Some(app) = self.targets[target].synced_app() else {
            return;
        };
        let races = (0..target).any(|other| {
            self.targets[other].synced_app() == Some(app) && !self.depends(target, other)
        });
        if races && let Goal::Apps(_, goal) = &mut self.targets[target].goal {
            goal.sync = None;
        }
    }

    /// Whether `target` depends on `other`, directly or not.
    pub fn depends(&self, target: usize, other: usize) -> bool {
        (self.targets[target].depends_on).is_some_and(|on| on == other || self.depends(on, other))
    }

    pub fn add_features(&self, features: &mut Features) {
        features.add_if(self.stable_for > 0, Feature::StableFor);
        for target in &self.targets {
            features.add_if(target.depends_on.is_some(), Feature::DependsOn);
            features.add_if(target.is_a_pause(), Feature::Pause);
            match target.goal {
                Goal::Apps(subject, goal) => {
                    features.add_if(!matches!(subject, Subject::Named(_)), Feature::Selector);
                    features.add_if(goal.pin.is_some(), Feature::Pin);
                    features.add_if(goal.sync.is_some(), Feature::Sync);
                    features.add_if(goal.override_commit().is_some(), Feature::Override);
                    features.add_if(goal.any_sync_status, Feature::AnySyncStatus);
                    features.add_if(goal.health != HealthStatus::Healthy, Feature::OtherHealth);
                    features.add_if(goal.resources.is_some(), Feature::Resources);
                    features.add_if(goal.ignore.is_some(), Feature::IgnoreResources);
                    features.add_if(goal.recursive, Feature::Tree);
                }
                Goal::Rollouts(subject, goal) => {
                    features.add(Feature::Rollout);
                    features.add_if(!matches!(subject, Subject::Named(_)), Feature::Selector);
                    features.add_if(goal.pin.is_some(), Feature::Pin);
                }
            }
        }
    }

    pub fn json(&self) -> Value {
        let mut spec = json!({
            "timeout": format!("{TIMEOUT}ms"),
            "failureGracePeriod": format!("{GRACE_PERIOD}ms"),
            "stableFor": format!("{}ms", self.stable_for),
            "apps": [],
            "rollouts": [],
        });
        for (index, target) in self.targets.iter().enumerate() {
            let (list, mut json) = match target.goal {
                Goal::Apps(subject, goal) => ("apps", goal.json(subject.json(app_name))),
                Goal::Rollouts(subject, goal) => {
                    ("rollouts", goal.json(subject.json(RolloutId::name)))
                }
            };
            json["id"] = target_id(index).into();
            set(
                &mut json,
                "dependsOn",
                target.depends_on.map(|on| vec![target_id(on)]),
            );
            spec[list].as_array_mut().unwrap().push(json);
        }
        spec
    }
}

impl Target {
    pub fn synced_app(&self) -> Option<usize> {
        match self.goal {
            Goal::Apps(Subject::Named(app), goal) => goal.sync.and(Some(app)),
            _ => None,
        }
    }

    fn is_a_pause(&self) -> bool {
        match self.goal {
            Goal::Apps(_, goal) => goal.is_a_pause(),
            Goal::Rollouts(_, goal) => goal.until != Until::Completed,
        }
    }
}

fn set(json: &mut Value, field: &str, value: Option<impl Into<Value>>) {
    if let Some(value) = value {
        json[field] = value.into();
    }
}

impl<T> Subject<T> {
    fn json(self, name: impl Fn(T) -> &'static str) -> Value {
        match self {
            Self::Named(object) => json!({"name": name(object)}),
            Self::Selector { min_count } => {
                json!({"selector": {"matchLabels": {LABEL.0: LABEL.1}}, "minCount": min_count})
            }
        }
    }
}

impl AppGoal {
    fn json(&self, mut json: Value) -> Value {
        json["healthStatus"] = format!("{:?}", self.health).into();
        set(&mut json, "revision", self.pin.map(sha));
        set(
            &mut json,
            "syncStatus",
            self.any_sync_status.then_some("Any"),
        );
        set(&mut json, "recursive", self.recursive.then_some(true));
        set(&mut json, "resources", self.resources.map(Filter::json));
        set(&mut json, "ignoreResources", self.ignore.map(Filter::json));
        if let Some(sync) = self.sync {
            json["sync"] = json!({"prune": sync.prune});
            set(
                &mut json["sync"],
                "resources",
                sync.resources.map(Filter::json),
            );
            set(
                &mut json["sync"],
                "overrideRevision",
                sync.override_commit.map(sha),
            );
        }
        json
    }
}

impl RolloutGoal {
    fn json(&self, mut json: Value) -> Value {
        json["until"] = format!("{:?}", self.until).into();
        set(&mut json, "images", self.pin.map(|pin| vec![pin.image()]));
        json
    }
}

fn random_rollouts(world: &mut World, follows_pause: bool) -> Option<Goal> {
    let rng = &mut world.rng;
    if rng.u8(..10) >= if follows_pause { 7 } else { 4 } {
        return None;
    }
    let id = rng.choice(&world.rollouts)?.id;
    let untils = [
        Until::Paused,
        Until::Paused,
        Until::PausedOrCompleted,
        Until::Completed,
    ];
    let until = if follows_pause {
        Until::Completed
    } else {
        rng.choice(untils)?
    };
    if rng.u8(..4) == 0 {
        let goal = RolloutGoal { until, pin: None };
        return Some(Goal::Rollouts(Subject::Selector { min_count: 1 }, goal));
    }
    let head = &world.branch.commits[world.branch.head()];
    let pin = if rng.bool() {
        head[id.app].manifests[id.resource]
    } else {
        None
    };
    Some(Goal::Rollouts(
        Subject::Named(id),
        RolloutGoal { until, pin },
    ))
}

fn random_apps(world: &mut World, follows_pause: bool) -> Goal {
    let (head, count) = (world.branch.head(), world.apps.len());
    let rng = &mut world.rng;
    let app = if rng.bool() { 0 } else { rng.usize(..count) };
    let named = rng.u8(..6) > 0;
    let has_children = world
        .apps
        .iter()
        .any(|other| other.setup.parent == Some(app));
    let recursive = has_children && rng.u8(..3) > 0;
    let pauses = !follows_pause && world.rollouts.iter().any(|rollout| rollout.id.app == app);
    let health = match rng.u8(..20) {
        0..5 if pauses && !recursive => HealthStatus::Suspended,
        5..10 if pauses => HealthStatus::HealthyOrSuspended,
        10 => HealthStatus::HealthyOrSuspended,
        11 => HealthStatus::Any,
        12 => HealthStatus::HealthyOrDegraded,
        13 if !recursive && rng.bool() => HealthStatus::Degraded,
        _ => HealthStatus::Healthy,
    };
    let mut filter = |app: usize, odds: u8| {
        let listed: Vec<_> = world.branch.commits[head][app].manifests.iter().collect();
        let (resource, _) = rng.choice(listed)?;
        match rng.u8(..odds * 2) {
            0 => Some(Filter::Kind(resource.kind())),
            1 => Some(Filter::Name(resource.name(app))),
            _ => None,
        }
    };
    let resources = if named { filter(app, 4) } else { None };
    let ignore = match resources {
        None if recursive => filter(count - 1, 3),
        None => filter(app, 5),
        Some(_) => None,
    };
    let manual = !world.apps[app].setup.auto_sync;
    let sync = (named && rng.u8(..5) < if manual { 3 } else { 1 }).then(|| SyncGoal {
        prune: rng.u8(..4) > 0,
        resources: if rng.bool() { resources } else { None },
        override_commit: (manual && rng.u8(..4) == 0).then(|| rng.usize(..=head)),
    });
    let pin = match rng.u8(..20) {
        _ if sync.is_some_and(|sync| sync.override_commit.is_some()) => None,
        0..8 => Some(head),
        8 => Some(rng.usize(..=head)),
        _ => None,
    };
    let subject = match named {
        true => Subject::Named(app),
        false => {
            let labelled = world.apps.iter().filter(|app| app.setup.labelled).count();
            let min_count = rng.usize(1..=labelled);
            Subject::Selector { min_count }
        }
    };
    let any_sync_status = rng.u8(..4) == 0;
    Goal::Apps(
        subject,
        AppGoal {
            pin,
            health,
            any_sync_status,
            recursive,
            resources,
            ignore,
            sync,
        },
    )
}
