//! The one ApplicationSet, whose git generator reads the branch through the repo server's cache.

use super::{Body, Id, SECOND, Time, World};

pub const SET_NAME: &str = "set-0";

/// As the API server stores it.
#[derive(Clone, Debug, Default)]
pub struct ApplicationSet {
    /// Whether `status.resources` has an entry that the controller did not write.
    pub marked: bool,
    pub nudge: Option<String>,
    pub refresh_requested: bool,
    /// Answering a refresh writes the spec back without its defaults, which a parent sees as drift.
    pub rewritten: bool,
}

#[derive(Debug, Default)]
pub struct SetController {
    pub object: ApplicationSet,
    /// Whether the first app applies the set.
    pub managed: bool,
    /// Whether waits have the right to patch its status.
    pub may_mark: bool,
    /// Before Argo CD 3.4, a reconcile writes the status and then the apps.
    pub writes_status_first: bool,
    /// When it gets round to the set.
    pub(super) due_at: Option<Time>,
    /// What is left of the running reconcile, last step first.
    pub(super) steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    /// With the path that the generator gave it, if it gave any.
    WriteApp(usize, Option<usize>),
    WriteStatus,
    AnswerRefresh,
}

impl SetController {
    pub fn new(managed: bool, may_mark: bool, writes_status_first: bool) -> Self {
        Self {
            managed,
            may_mark,
            writes_status_first,
            ..Self::default()
        }
    }

    pub(super) fn is_ready(&self, now: Time) -> bool {
        self.due_at.is_some_and(|at| at <= now) || !self.steps.is_empty()
    }
}

impl World {
    pub fn set_is_managed(&self) -> bool {
        self.set.as_ref().is_some_and(|set| set.managed)
    }

    /// A change to anything but the status starts a reconcile.
    pub fn edit_set(&mut self, change: impl FnOnce(&mut ApplicationSet)) {
        let set = self.set.as_mut().unwrap();
        let before = set.object.clone();
        change(&mut set.object);
        let after = set.object.clone();
        let wakes_it =
            before.nudge != after.nudge || (after.refresh_requested && !before.refresh_requested);
        if set.managed && before.rewritten != after.rewritten {
            self.notice_live_change(0);
        }
        if wakes_it {
            self.wake_set();
        }
        self.write(Id::Set, Body::Set(after));
    }

    pub(super) fn wake_set(&mut self) {
        if let Some(set) = &mut self.set {
            let delay = self.rng.choice([0, SECOND, 4 * SECOND]).unwrap();
            set.due_at.get_or_insert(self.now + delay);
        }
    }

    pub(super) fn reconcile_set(&mut self) {
        let set = self.set.as_mut().unwrap();
        match set.steps.pop() {
            None => self.generate(),
            Some(Step::WriteStatus) if set.object.marked => self.edit_set(|set| set.marked = false),
            Some(Step::WriteStatus) => {}
            Some(Step::AnswerRefresh) => self.edit_set(|set| {
                set.refresh_requested = false;
                set.rewritten = true;
            }),
            Some(Step::WriteApp(app, Some(path))) => self.write_spec(app, path),
            Some(Step::WriteApp(app, None)) => self.delete_app(app),
        }
    }

    fn generate(&mut self) {
        let set = self.set.as_mut().unwrap();
        set.due_at = None;
        if set.object.refresh_requested {
            self.cached_head = self.branch.head();
            set.steps.push(Step::AnswerRefresh);
        }
        let status_at = set.steps.len();
        for (index, app) in self.apps.iter().enumerate() {
            let wanted = self.branch.commits[self.cached_head][index].element;
            if app.setup.generated && wanted != app.object.as_ref().map(|object| object.path) {
                set.steps.push(Step::WriteApp(index, wanted));
            }
        }
        match set.writes_status_first {
            true => set.steps.push(Step::WriteStatus),
            false => set.steps.insert(status_at, Step::WriteStatus),
        }
        self.trace(|| format!("the set generates from c{}", self.cached_head));
    }
}
