//! The work that is under way in every fault, with a trap for each wrong verdict.

use testbed::manifests::deployment;
use testbed::{App, Scenario, Value, Wait, json};

use crate::fixtures::{app_with_hook, deployed, running_app, unsynced_app};

pub struct Flight<'a> {
    s: &'a Scenario,
    /// Its sync is held open by a hook.
    pub first: App,
    pub second: App,
    /// Healthy at first.
    pub web: App,
    /// Degraded at first.
    pub db: App,
    commit: String,
    /// Syncs `first`, then `second`.
    pub dag: Wait,
    /// For `db`, within its grace period.
    pub healing: Wait,
    /// For `db`, within its deadline.
    pub hurried: Wait,
    /// For `web` and `db`, which are not ready together until the very end.
    pub both: Wait,
    /// For an app that never comes.
    pub doomed: Wait,
    started: Vec<Value>,
}

impl<'a> Flight<'a> {
    /// Needs a running controller. Returns once it has seen all there is to see.
    pub fn take_off(s: &'a Scenario) -> Self {
        let (first, second) = (app_with_hook(s, "first"), unsynced_app(s, "second"));
        s.push("db", &[deployment("db", "v1")]);
        let (web, commit) = running_app(s);
        let db = s.app("db").auto_sync().create();
        s.deployment("db").degrades("v1");
        db.reports("Synced", "Degraded", &commit);

        let wait = |apps| s.wait(json!({"failureGracePeriod": "1h", "apps": apps}));
        let mut flight = Self {
            dag: wait(json!([
                {"name": first, "sync": {}},
                {"name": second, "sync": {}, "dependsOn": [first]},
            ])),
            healing: wait(json!([{"name": db}])),
            hurried: wait(json!([{"name": db, "revision": commit, "refresh": "None"}])),
            both: wait(json!([{"name": web}, {"name": db}])),
            doomed: wait(json!([{"name": s.name("never")}])),
            started: Vec::new(),
            s,
            first,
            second,
            web,
            db,
            commit,
        };
        // Once Argo CD has written this down, it does not run the hook again after a restart.
        flight.dag.says("waiting for completion of hook");
        for wait in [&flight.healing, &flight.hurried, &flight.both] {
            wait.blocks_on("Degraded");
        }
        flight.both.target_is(&flight.web.name, "Ready");
        flight.doomed.blocks_on("NotFound");
        flight.started = flight.start_times();
        flight
    }

    fn start_times(&self) -> Vec<Value> {
        [
            &self.dag,
            &self.healing,
            &self.hurried,
            &self.both,
            &self.doomed,
        ]
        .map(|wait| wait.status()["startedAt"].clone())
        .into()
    }

    /// Makes all that the controller knew of the apps wrong. Gives a new wait for `web`, which
    /// passes if it is judged on the old knowledge.
    pub fn apps_change(&self) -> Wait {
        self.s.job("first-hook").completes();
        self.first.operation_is("Succeeded");
        self.watched_apps_change()
    }

    /// The part of [`Self::apps_change`] that needs no sync to be running.
    pub fn watched_apps_change(&self) -> Wait {
        self.s.deployment("web").loses_pods("v1");
        self.web.reports("Synced", "Progressing", &self.commit);
        self.s.deployment("db").runs("v1");
        self.db.is_ready_at(&self.commit);
        self.s
            .wait(json!({"apps": [{"name": self.web, "revision": self.commit}]}))
    }

    /// Ends a grace period and two deadlines. Only `doomed` deserves to fail.
    pub fn clocks_run_out(&self) {
        self.healing.edit(json!({"failureGracePeriod": "1ms"}));
        self.hurried.edit(json!({"timeout": "1ms"}));
        self.doomed.edit(json!({"timeout": "1ms"}));
    }

    /// [`Self::apps_change`], then [`Self::clocks_run_out`].
    pub fn moves_on(&self) -> Wait {
        let newcomer = self.apps_change();
        self.clocks_run_out();
        newcomer
    }

    /// Checks every verdict, once the fault is over.
    pub fn lands(&self, newcomer: &Wait) {
        self.watchers_land(newcomer);
        self.dag.succeeds();
        assert_eq!(deployed(self.s, "second").as_deref(), Some("v1"));
        for app in [&self.first, &self.second] {
            // Argo CD's own count, since a recording has gaps while the API server is down.
            let history = app.get()["status"]["history"].take();
            assert_eq!(history.as_array().map(Vec::len), Some(1), "{history}");
            assert!(app.operations().len() <= 1, "{} was synced twice", app.name);
        }
        assert_eq!(self.start_times(), self.started, "a run started over");
    }

    /// Checks the verdicts of the waits that sync nothing.
    pub fn watchers_land(&self, newcomer: &Wait) {
        self.healing.succeeds();
        self.hurried.succeeds();
        self.doomed.fails("TimedOut").mentions("does not exist yet");
        newcomer.blocks_on("Progressing");
        self.both.target_is(&self.web.name, "Progressing");
        self.both.target_is(&self.db.name, "Ready");

        self.s.deployment("web").runs("v1");
        // After a restart, Argo CD misses changes until it first compares an app.
        self.web.refresh();
        newcomer.succeeds();
        self.both.succeeds();
    }
}
