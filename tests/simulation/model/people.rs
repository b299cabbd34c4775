//! What people do to git, Argo CD and the cluster.

use super::{
    SECOND, World,
    application::{Application, Request},
    argocd::Depth,
    deployment::DeploymentId,
    git::{ByResource, Manifest, Release, Resource},
    rollout::{RolloutId, Stage},
};
use crate::features::Feature;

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
    /// `kubectl rollout undo`, of a Deployment.
    Undo,
    /// Argo CD's application controller is down for a while.
    StopArgo,
    /// Someone else commits to the hydrator's branch, and changes nothing for the apps.
    PushHydrated,
    /// The hydrator's next look at git fails.
    CutOffHydrator,
}

impl Action {
    pub const ALL: [Self; 17] = [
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
        Self::Undo,
        Self::StopArgo,
    ];

    fn feature(self) -> Option<Feature> {
        Some(match self {
            Self::Push
            | Self::Refresh
            | Self::Promote
            | Self::PushHydrated
            | Self::CutOffHydrator => return None,
            Self::Undo => Feature::Undo,
            Self::StopArgo => Feature::StoppedArgo,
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
        let (commit, hydrated) = self.resolve(app);
        let whole = Request {
            commit,
            hydrated,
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
            Action::Refresh => self.edit(app, Application::ask_for_refresh),
            // The hydrator does not render a commit again after such an edit.
            Action::EditSpec if self.is_hydrated(app) => return None,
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
                let earlier = *object.history.iter().rfind(|entry| entry.release != last)?;
                let Release { commit, path } = earlier.release;
                let path = Some(path);
                self.sync_by_hand(
                    app,
                    Request {
                        commit,
                        hydrated: earlier.hydrated,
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
            Action::Undo => {
                let resource = Resource::Web;
                let web = self.deployment(DeploymentId { app, resource })?;
                let earlier = web
                    .templates
                    .iter()
                    .rfind(|old| **old != web.object.template);
                self.set_live(app, resource, Some(*earlier?));
            }
            Action::StopArgo if self.argo_is_stopped() => return None,
            Action::StopArgo => {
                let seconds = self.rng.choice([5, 20, 50])?;
                self.stop_argo(self.now + seconds * SECOND);
            }
            Action::PushHydrated => self.hydrator.branch.push(*self.hydrator.branch.last()?),
            Action::CutOffHydrator => self.hydrator.is_outage_due = true,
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
        self.crash_pod(DeploymentId { app, resource }, until)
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
            let (commit, path) = (self.resolve(app).0, object.path);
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
}
