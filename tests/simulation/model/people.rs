//! What people do to git, Argo CD and the cluster.

use super::{
    Health, SECOND, World,
    application::Request,
    argocd::Depth,
    git::{ByResource, Folder, Hook, Manifest, Release, Resource},
    rollout::{RolloutId, Stage},
};
use crate::{features::Feature, theme::Theme};

/// The version of a manifest that was edited in the cluster.
const DRIFTED: usize = 99;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Push,
    /// A commit that changes nothing for any app.
    PushNothing,
    Revert,
    Refresh,
    EditSpec,
    Sync,
    PartialSync,
    DryRun,
    RollBack,
    /// Removes a running operation's request, as `kubectl replace` does.
    Strand,
    Drift,
    CrashPods,
    CloseWindow,
    Promote,
    Abort,
}

impl Action {
    pub const ALL: [Self; 15] = [
        Self::Push,
        Self::PushNothing,
        Self::Revert,
        Self::Refresh,
        Self::EditSpec,
        Self::Sync,
        Self::PartialSync,
        Self::DryRun,
        Self::RollBack,
        Self::Strand,
        Self::Drift,
        Self::CrashPods,
        Self::CloseWindow,
        Self::Promote,
        Self::Abort,
    ];

    fn feature(self) -> Option<Feature> {
        Some(match self {
            Self::Push | Self::Refresh | Self::Promote => return None,
            Self::PushNothing => Feature::EmptyCommit,
            Self::Revert => Feature::Revert,
            Self::EditSpec => Feature::SpecEdit,
            Self::Sync => Feature::ManualSync,
            Self::PartialSync => Feature::PartialSync,
            Self::DryRun => Feature::DryRun,
            Self::RollBack => Feature::Rollback,
            Self::Strand => Feature::Stranded,
            Self::Drift => Feature::Drift,
            Self::CrashPods => Feature::PodCrash,
            Self::CloseWindow => Feature::Window,
            Self::Abort => Feature::Abort,
        })
    }
}

impl World {
    /// Does this to some app that it can be done to, if there is one.
    pub fn act(&mut self, action: Action) {
        let count = self.apps.len();
        let first = if self.rng.bool() {
            0
        } else {
            self.rng.usize(..count)
        };
        let mut apps = (0..count).map(|offset| (first + offset) % count);
        if let Some(app) = apps.find(|app| self.try_action(action, *app).is_some()) {
            self.trace(|| format!("that was a person: {action:?} of App({app})"));
            self.features.extend(action.feature());
            self.record_truth();
        }
    }

    fn try_action(&mut self, action: Action, app: usize) -> Option<()> {
        let head = self.branch.head();
        let object = self.apps[app].object.as_ref()?;
        let whole = Request {
            commit: head,
            path: Some(object.path),
            prune: self.rng.u8(..4) > 0,
            ..Request::default()
        };
        match action {
            Action::Push => self.push_changes(app),
            Action::PushNothing => self.push(self.branch.commits[head].clone()),
            Action::Revert => {
                let mut folders = self.branch.commits[head.checked_sub(1)?].clone();
                for (folder, last) in folders.iter_mut().zip(&self.branch.commits[head]) {
                    for rollout in Resource::ROLLOUTS {
                        let manifest = &mut folder.manifests[rollout];
                        *manifest = manifest.or(last.manifests[rollout]);
                    }
                }
                self.push(folders);
            }
            Action::Refresh => self.edit(app, |object| object.refresh_requested = true),
            Action::EditSpec => self.edit(app, |object| object.path += 1),
            Action::Sync => self.sync_by_hand(app, whole)?,
            Action::PartialSync => {
                let mut only = ByResource::EMPTY;
                only[self.rng.choice([Resource::Config, Resource::Web])?] = Some(());
                let only = Some(only);
                self.sync_by_hand(app, Request { only, ..whole })?;
            }
            Action::DryRun => self.sync_by_hand(
                app,
                Request {
                    dry_run: true,
                    ..whole
                },
            )?,
            Action::RollBack if self.apps[app].setup.auto_sync => return None,
            Action::RollBack => {
                let last = object.operation.as_ref()?.release;
                let (Release { commit, path }, ..) =
                    *object.history.iter().rfind(|entry| entry.0 != last)?;
                let path = Some(path);
                self.sync_by_hand(
                    app,
                    Request {
                        commit,
                        path,
                        prune: false,
                        ..whole
                    },
                )?;
            }
            Action::Strand => {
                object.request.as_ref().and(object.operation.as_ref())?;
                self.abandon_sync(app);
                self.edit(app, |object| object.request = None);
            }
            Action::Drift => {
                let resource = self.rng.choice([Resource::Config, Resource::Web])?;
                let edited = Manifest {
                    version: DRIFTED,
                    ..self.live(app, resource)?.manifest
                };
                let deletes = self.rng.u8(..3) == 0;
                self.set_live(app, resource, (!deletes).then_some(edited));
            }
            Action::CrashPods => self.crash_pods(app)?,
            Action::CloseWindow => self.set_window(app, true),
            Action::Promote => self.promote(self.paused_rollout(app)?),
            Action::Abort => {
                let id = self.paused_rollout(app)?;
                self.edit_rollout(id, |rollout| rollout.abort = true);
            }
        }
        Some(())
    }

    fn sync_by_hand(&mut self, app: usize, request: Request) -> Option<()> {
        let idle = self.apps[app].object.as_ref()?.request.is_none();
        (idle && !self.apps[app].window_closed).then(|| self.request_sync(app, request, None))
    }

    fn crash_pods(&mut self, app: usize) -> Option<()> {
        let until = self.now + self.rng.choice([SECOND, 10 * SECOND, 50 * SECOND])?;
        let resource = self.rng.choice(&Resource::ALL[1..5]).copied()?;
        let id = RolloutId { app, resource };
        if self.rollout(id).is_some() {
            self.evict_pods(id, until);
            return Some(());
        }
        let resource = if resource == Resource::Worker {
            resource
        } else {
            Resource::Web
        };
        let workload = self.apps[app].workloads[resource].as_mut()?;
        workload.live.health = Some(Health::Degraded);
        workload.settles_at = Some(until);
        Some(())
    }

    fn paused_rollout(&self, app: usize) -> Option<RolloutId> {
        let paused = self.rollouts.iter().find(|controller| {
            let rollout = &controller.object;
            controller.id.app == app && rollout.stage == Stage::Paused && !rollout.abort
        });
        Some(paused?.id)
    }

    fn promote(&mut self, id: RolloutId) {
        self.edit_rollout(id, |rollout| rollout.stage = Stage::Unpausing);
    }

    /// Does what a release waits for a person to do. `syncs` says which apps are theirs to sync.
    pub fn attend(&mut self, promotes: bool, opens_windows: bool, syncs: impl Fn(usize) -> bool) {
        for app in 0..self.apps.len() {
            if opens_windows && self.apps[app].window_closed {
                self.set_window(app, false);
                self.trace(|| format!("the window of App({app}) opens"));
                self.apps[app].due = Some(Depth::Head);
            }
            while promotes && let Some(id) = self.paused_rollout(app) {
                self.promote(id);
            }
            let Some(object) = &self.apps[app].object else {
                continue;
            };
            let (commit, path) = (self.branch.head(), object.path);
            let last = object.operation.as_ref().map(|last| last.release);
            if !self.apps[app].setup.auto_sync
                && syncs(app)
                && last != Some(Release { commit, path })
            {
                self.try_action(Action::Sync, app);
            }
        }
        self.record_truth();
    }

    fn push(&mut self, folders: Vec<Folder>) {
        self.branch.commits.push(folders);
        self.pushed_at.push(self.now);
        self.trace(|| format!("c{} is pushed", self.branch.head()));
        if self.rng.bool() {
            // A webhook.
            for app in 0..self.apps.len() {
                self.edit(app, |object| object.refresh_requested = true);
            }
        }
    }

    fn push_changes(&mut self, first: usize) {
        let mut folders = self.branch.commits[self.branch.head()].clone();
        for (app, folder) in folders.iter_mut().enumerate() {
            folder.renders = true;
            if app == first
                || self.rng.bool()
                || self.theme == Theme::IgnoredLeaf
                || self.theme.is_about_owners()
                || self.theme.is_a_release()
            {
                self.change(app, folder);
            }
        }
        self.push(folders);
    }

    /// What a commit makes of the path that an owner gives an app. Without one there is no app.
    fn next_path(&mut self, path: Option<usize>) -> Option<usize> {
        match (path, self.rng.u8(..10)) {
            (None, 0..6) => Some(0),
            (Some(_), 0) => None,
            (Some(path), 1..3) => Some(path + 1),
            (Some(path), 3..7) if self.theme.is_about_owners() => Some(path + 1),
            _ => path,
        }
    }

    fn change(&mut self, app: usize, folder: &mut Folder) {
        let fresh = Manifest {
            version: self.branch.commits.len(),
            ..Manifest::default()
        };
        let before = *folder;
        for (resource, manifest) in before.manifests.iter() {
            let odds = if Resource::ROLLOUTS.contains(&resource) {
                3
            } else {
                2
            };
            if !resource.is_child() && (manifest.crashes || self.rng.u8(..4) < odds) {
                let is_ignored =
                    self.theme == Theme::IgnoredLeaf && app > 0 && resource == Resource::Web;
                let crashes =
                    is_ignored || (resource != Resource::Config && self.rng.u8(..12) == 0);
                folder.manifests[resource] = Some(Manifest { crashes, ..fresh });
            }
        }
        if folder.hook.is_some() {
            let hooks = [Hook::Fails, Hook::Flaky, Hook::Passes];
            folder.hook = Some(hooks[self.rng.usize(..7).min(2)]);
        }
        match self.rng.u8(..20) {
            0 => folder.renders = false,
            1..4 => {
                let worker = &mut folder.manifests[Resource::Worker];
                *worker = worker.xor(Some(fresh));
            }
            _ => {}
        }
        for child in 1..self.apps.len() {
            if self.apps[child].setup.parent != Some(app) {
                continue;
            }
            let spec = &mut folder.manifests[Resource::Child(child)];
            let path = self.next_path(spec.map(|spec| spec.path));
            *spec = path.map(|path| Manifest {
                path,
                ..Manifest::default()
            });
        }
        if self.apps[app].setup.generated {
            folder.element = self.next_path(folder.element);
        }
        self.features.add_if(!folder.renders, Feature::NoRender);
        self.trace(|| {
            let changes: String = (Resource::ALL.into_iter())
                .filter(|resource| before.manifests[*resource] != folder.manifests[*resource])
                .map(|resource| match folder.manifests[resource] {
                    None => format!(" -{resource:?}"),
                    Some(manifest) if manifest.crashes => format!(" {resource:?}(crashes)"),
                    Some(_) => format!(" {resource:?}"),
                })
                .collect();
            let Folder { hook, renders, element, .. } = folder;
            format!("commit changes App({app}):{changes}, hook {hook:?}, renders {renders}, element {element:?}")
        });
    }
}
