//! Makes a world in which every app runs the first commit.

use fastrand::Rng;

use super::{
    App, SECOND, Setup, World,
    application::Request,
    git::{APPS, Branch, ByResource, Folder, Hook, Manifest, Resource},
    project::Consent,
    set::SetController,
};
use crate::{
    features::{Feature, Features},
    theme::Theme,
};

impl World {
    pub fn new(mut rng: Rng, theme: Theme, traces: bool) -> Self {
        let count = match theme {
            Theme::Plain | Theme::TwoPauses => 1,
            Theme::IgnoredLeaf => 2,
            Theme::Fleet => APPS,
            Theme::SyncedTree => rng.usize(3..=APPS),
            Theme::Children | Theme::Generated | Theme::BusyBranch => rng.usize(2..=APPS),
            Theme::Anything => rng.choice([1, 1, 2, 2, 3, APPS]).unwrap(),
        };
        let (nested, has_set) = match theme {
            Theme::Generated => (true, true),
            Theme::Children | Theme::IgnoredLeaf => (true, false),
            Theme::Fleet => (false, rng.u8(..4) == 0),
            Theme::SyncedTree => (true, rng.u8(..8) == 0),
            Theme::BusyBranch => (rng.u8(..4) == 0, false),
            _ => (rng.u8(..4) > 0, count > 1 && rng.u8(..5) == 0),
        };
        let has_rollouts = theme == Theme::Anything && rng.bool();
        let set = has_set.then(|| SetController::new(rng.bool(), rng.u8(..4) > 0, rng.bool()));
        let setups: Vec<_> = (0..count)
            .map(|app| {
                let generated = has_set && app > 0 && (app == 1 || rng.u8(..4) > 0);
                let parent = (nested && app > 0 && !generated).then(|| {
                    if has_set || (theme == Theme::SyncedTree && app < 3) {
                        0
                    } else {
                        rng.usize(..app)
                    }
                });
                let auto_sync = rng.u8(..4)
                    < match theme {
                        Theme::TwoPauses | Theme::IgnoredLeaf => 4,
                        Theme::Fleet => (rng.u8(..3) == 0).into(),
                        Theme::BusyBranch | Theme::SyncedTree => 1,
                        _ if parent.is_some() => 3,
                        _ => 2,
                    };
                Setup {
                    parent,
                    generated,
                    labelled: match theme {
                        Theme::Children | Theme::Generated => {
                            app == count - 1 || (app > 0 && rng.u8(..4) > 0)
                        }
                        Theme::Fleet => app > 0,
                        _ => app == 0 || rng.bool(),
                    },
                    consent: match rng.u8(..40) {
                        0 if theme.is_a_release() => Consent::Refused,
                        1..6 if theme.is_a_release() => Consent::Inherited,
                        _ => Consent::Own,
                    },
                    auto_sync,
                    self_heal: auto_sync && rng.bool(),
                    auto_prune: rng.u8(..4) > 0,
                    retries: rng.bool(),
                    skips_a_resource: rng.u8(..5) == 0,
                    late: ByResource::from_fn(|resource| match (theme, resource) {
                        (Theme::SyncedTree, Resource::Child(child)) => (child == 1).then_some(()),
                        _ => (rng.u8(..3) == 0).then_some(()),
                    }),
                }
            })
            .collect();
        let folders = (0..count)
            .map(|app| Folder {
                manifests: ByResource::from_fn(|resource| {
                    let present = match resource {
                        Resource::Config | Resource::Web => true,
                        Resource::Set => app == 0 && set.as_ref().is_some_and(|set| set.managed),
                        Resource::Db | Resource::Edge if theme == Theme::TwoPauses => true,
                        Resource::Worker => rng.bool(),
                        Resource::Db | Resource::Edge => {
                            has_rollouts && rng.u8(..4) < if app == 0 { 3 } else { 1 }
                        }
                        Resource::Child(child) => {
                            child < count && setups[child].parent == Some(app) && rng.u8(..5) > 0
                        }
                    };
                    present.then(Manifest::default)
                }),
                hook: (rng.u8(..5) < 2).then_some(Hook::Passes),
                renders: true,
                element: (setups[app].generated && rng.u8(..5) > 0).then_some(0),
            })
            .collect();
        let mut world = Self {
            now: 0,
            theme,
            shows_project: rng.u8(..3) > 0,
            cached_head: 0,
            set,
            server_side_apply: rng.u8(..6) == 0,
            branch: Branch {
                commits: vec![folders],
            },
            pushed_at: vec![0],
            apps: setups.into_iter().map(App::new).collect(),
            rollouts: Vec::new(),
            persists_health: rng.bool() || theme == Theme::IgnoredLeaf,
            checks_children: rng.bool() || theme == Theme::IgnoredLeaf,
            log: Vec::new(),
            syncs: Vec::new(),
            features: Features::default(),
            pod_delay: 0,
            traces: false,
            rng,
        };
        world.deploy_first_commit();
        world.pod_delay = world.rng.choice([0, SECOND, 8 * SECOND]).unwrap();
        world.traces = traces;
        world.note_setup();
        world
    }

    fn deploy_first_commit(&mut self) {
        for app in 0..self.apps.len() {
            let Setup {
                parent, generated, ..
            } = self.apps[app].setup;
            if parent.is_none() && generated == self.branch.commits[0][app].element.is_some() {
                self.write_spec(app, 0);
            }
        }
        self.write_project();
        if self.set.is_some() {
            self.edit_set(|_| {});
        }
        self.record_truth();
        // Parents come first, so that each child exists when its turn comes.
        for app in 0..self.apps.len() {
            if self.apps[app].object.is_some() {
                let request = Request {
                    path: Some(0),
                    ..Request::default()
                };
                self.request_sync(app, request, None);
                self.settle();
            }
        }
        self.now = 10 * SECOND;
        self.poll_git();
        self.settle();
        self.now = 20 * SECOND;
        self.settle();
        self.now = 60 * SECOND;
    }

    fn settle(&mut self) {
        loop {
            let mut next = None;
            self.ready(|process| next = Some(process));
            let Some(process) = next else { return };
            self.run(process);
        }
    }

    fn note_setup(&mut self) {
        let (persists, checks) = (self.persists_health, self.checks_children);
        self.features.add_if(!persists, Feature::NoResourceHealth);
        self.trace(|| format!("resource health: {persists}, Lua check: {checks}"));
        self.trace(|| {
            format!(
                "server-side apply: {}, {:?}",
                self.server_side_apply, self.set
            )
        });
        for (index, app) in self.apps.iter().enumerate() {
            let (setup, hook) = (app.setup, self.branch.commits[0][index].hook);
            let features = &mut self.features;
            features.add_if(checks && setup.parent.is_some(), Feature::LuaCheck);
            features.add_if(setup.parent.is_some(), Feature::Parent);
            features.add_if(setup.generated, Feature::Generated);
            features.add_if(setup.auto_sync, Feature::AutoSync);
            features.add_if(setup.skips_a_resource, Feature::SkipHook);
            features.add_if(hook.is_some(), Feature::PostSync);
            self.trace(|| {
                let flags = [
                    (setup.generated, " generated"),
                    (!self.consents(index), " no-consent"),
                    (setup.labelled, " labelled"),
                    (setup.auto_sync, " auto-sync"),
                    (setup.auto_sync && setup.auto_prune, " prune"),
                    (setup.self_heal, " self-heal"),
                    (setup.retries, " retries"),
                    (setup.skips_a_resource, " skip-hook"),
                    (hook.is_some(), " PostSync"),
                ];
                let flags: String = flags
                    .iter()
                    .filter(|flag| flag.0)
                    .map(|flag| flag.1)
                    .collect();
                let late: Vec<_> = setup.late.iter().map(|(resource, ())| resource).collect();
                let live = super::describe(&app.truth().live);
                format!("App({index}){flags}, wave 1 {late:?}, runs{live}")
            });
        }
    }
}

impl App {
    fn new(setup: Setup) -> Self {
        Self {
            setup,
            object: None,
            window_closed: false,
            truths: Vec::new(),
            workloads: ByResource::EMPTY,
            applied: ByResource::EMPTY,
            due: None,
            comparing: None,
        }
    }
}
