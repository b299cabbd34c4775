//! Waits as earlier releases stored them. The files are never edited.
//!
//! Each file in a folder of `stored` is what that release's controller left on a real cluster. It
//! is a list of the wait and, if that is open, of the objects that it was looking at.

use std::{collections::HashMap, fs, path::Path, time::Duration};

use argo_wait::{
    api::{ApplicationWaitStatus, Phase, Reason, SyncPhase},
    cache::{Reply, Request, Subscription, WatchEvent, WatchScope},
    driver::{Command, Delivery, Engine, Input},
    objects::{Key, Kind, Object, Version},
    wait::Wait,
};
use serde_json::{Value, json};

use crate::{
    engine::TestEngine,
    fixtures::{B, START, apps, git, health, parse, patched, ready, settings},
    pods,
};

struct Fixture {
    name: String,
    wait: Value,
    objects: Vec<Value>,
}

/// The folders of `stored`: the first release, and the commit that has releases of fleets and trees.
const FORMATS: [&str; 2] = ["v0.1", "ae3e4bc"];

/// The files whose paths end in this way.
fn fixtures(ending: &str) -> Vec<Fixture> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/pure/stored");
    let mut found = Vec::new();
    let files = FORMATS.map(|format| fs::read_dir(folder.join(format)).unwrap());
    for file in files.into_iter().flatten().map(Result::unwrap) {
        let name = (file.path().strip_prefix(&folder).unwrap().display()).to_string();
        if name.ends_with(ending) {
            let text = fs::read(file.path()).unwrap();
            let mut objects: Vec<Value> = serde_json::from_slice(&text).unwrap();
            let wait = objects.remove(0);
            found.push(Fixture {
                name,
                wait,
                objects,
            });
        }
    }
    assert!(!found.is_empty(), "no file ends in {ending}");
    found
}

/// What a controller that starts on a fixture does in its first minute.
#[derive(Debug, Default)]
struct Restart {
    statuses: Vec<ApplicationWaitStatus>,
    syncs: Vec<Request>,
    other_writes: usize,
}

impl Fixture {
    fn parse(&self) -> (Wait, ApplicationWaitStatus) {
        Wait::parse(&self.wait.to_string()).expect(&self.name)
    }

    fn objects(&self, kind: Kind) -> impl Iterator<Item = (Object, &Value)> {
        let is_of_kind = move |json: &&Value| json["kind"] == kind.to_string();
        (self.objects.iter().filter(is_of_kind))
            .map(move |json| (Object::parse(kind, &json.to_string()).unwrap(), json))
    }

    fn find(&self, key: &Key) -> Option<(Object, &Value)> {
        self.objects(key.kind())
            .find(|(object, _)| object.key == *key)
    }

    /// The objects keep their versions, which the records in the status refer to. Argo CD answers
    /// a refresh without finding anything new.
    fn restart(&self) -> Restart {
        let (wait, status) = self.parse();
        let mut now = status.started_at.unwrap() + Duration::from_mins(1);
        let (end, mut restart) = (now + Duration::from_mins(1), Restart::default());
        let mut settings = settings();
        let kinds = [Kind::Application, Kind::Rollout, Kind::ReplicaSet];
        settings.watches = kinds.map(|kind| WatchScope::of(kind, None)).into();
        let mut engine = Engine::new(settings, now);
        let listed = WatchEvent::Listed(
            vec![Delivery::from((wait, status)).listed(&mut { usize::MAX })],
            Version(1),
        );
        engine.handle(Input::Leading(true), now);
        engine.handle(Input::Waits(None, listed), now);
        let (mut version, mut refreshed) = (1_000_000, HashMap::new());
        while now < end {
            let commands = engine.poll(now);
            if commands.is_empty() {
                now += Duration::from_secs(1);
            }
            for command in commands {
                restart.note(&command);
                for input in self.answer(command, &mut version, &mut refreshed) {
                    engine.handle(input, now);
                }
            }
        }
        restart
    }

    /// `refreshed` has the version that each app's last refresh left.
    fn answer(
        &self,
        command: Command,
        latest: &mut u64,
        refreshed: &mut HashMap<Key, Version>,
    ) -> Vec<Input> {
        let reply = |reply| Input::Answer(command.clone(), Ok(reply));
        match &command {
            Command::Store { version, .. } => vec![reply(Reply::Version(Version(version.0 + 1)))],
            Command::Request(Request::Watch(scope)) => {
                let objects = self.objects(scope.kind).map(|(object, _)| object);
                let listed = WatchEvent::Listed(objects.collect(), Version(*latest));
                vec![Input::Objects(scope.clone(), listed)]
            }
            Command::Request(Request::Read { subscription, .. }) => {
                vec![reply(match subscription {
                    Subscription::Object(key) => {
                        self.find(key).map_or(Reply::Absent, |(found, _)| {
                            Reply::Version(*refreshed.get(key).unwrap_or(&found.meta.version))
                        })
                    }
                    Subscription::Unwatched(key) => (self.find(key))
                        .map_or(Reply::Absent, |(found, _)| Reply::Object(Box::new(found))),
                    Subscription::Matching(_) => Reply::Version(Version(1)),
                })]
            }
            Command::Request(Request::Refresh { key, .. }) => {
                let requested = reply(Reply::Version(Version(*latest + 1)));
                let served = [json!("normal"), json!(null)].map(|request| {
                    *latest += 1;
                    let patch = json!({"metadata": {
                        "resourceVersion": latest.to_string(),
                        "annotations": {"argocd.argoproj.io/refresh": request},
                    }, "status": {"reconciledAt": START + Duration::from_secs(*latest)}});
                    let app = patched(self.find(key).unwrap().1.clone(), &patch);
                    let app = WatchEvent::Applied(parse(&app));
                    Input::Objects(apps(), app)
                });
                refreshed.insert(key.clone(), Version(*latest));
                [requested].into_iter().chain(served).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl Restart {
    fn note(&mut self, command: &Command) {
        match command {
            Command::Store { status, .. } => self.statuses.push((**status).clone()),
            Command::Sync(_, order) => self.syncs.push(order.request.clone()),
            Command::Request(request) if !request.writes() => {}
            _ => self.other_writes += 1,
        }
    }
}

#[test]
fn every_wait_is_read_whole_and_keeps_its_run_hash() {
    for fixture in [".open.json", ".finished.json"]
        .into_iter()
        .flat_map(fixtures)
    {
        let (name, (wait, status)) = (&fixture.name, fixture.parse());
        let spec = wait.spec.as_ref().expect(name);
        assert_eq!(json!(spec), fixture.wait["spec"], "{name}");
        assert_eq!(spec.run_hash(), status.run_hash, "{name}");
        assert_eq!(
            json!(status.with_conditions()),
            fixture.wait["status"],
            "{name}"
        );
    }
}

#[test]
fn an_open_run_keeps_its_grace_period() {
    let stored: Value = serde_json::from_str(include_str!("stored/v1alpha1.json")).unwrap();
    let (_, status) = Wait::parse(&stored.to_string()).unwrap();
    assert_eq!(json!(status), stored["status"]);

    let mut engine = TestEngine::empty(settings());
    let web = patched(ready("web", git(), B), &health("Degraded"));
    engine.list_apps(vec![ready("db", git(), B), web]);
    engine.put(Kind::Deployment, pods::deployment(1, 0));
    let db = json!({"metadata": {"name": "db"}});
    engine.put(Kind::Deployment, patched(pods::deployment(1, 1), &db));
    engine.list_wait(&stored);
    engine.serve_refreshes(28);
    engine.expect(Phase::Waiting, Reason::Degraded, "web: Degraded");
    assert!(engine.syncs.is_empty());
    engine.pass(1);
    engine.expect(Phase::Failed, Reason::Degraded, "web: Degraded");
}

#[test]
fn a_finished_wait_causes_no_write() {
    for fixture in fixtures(".finished.json") {
        let restart = fixture.restart();
        let writes = restart.statuses.len() + restart.syncs.len() + restart.other_writes;
        assert_eq!(writes, 0, "{}: {restart:#?}", fixture.name);
    }
}

#[test]
fn an_open_run_carries_on_and_syncs_only_what_it_had_intended() {
    let records = |status: &ApplicationWaitStatus| -> Vec<_> {
        let targets = status.targets.iter();
        targets
            .map(|target| (target.sync.clone(), target.syncs.clone(), target.passed_at))
            .collect()
    };
    for fixture in fixtures(".open.json") {
        let (name, stored, restart) = (&fixture.name, fixture.parse().1, fixture.restart());
        for status in &restart.statuses {
            assert_eq!(status.started_at, stored.started_at, "{name}");
            assert_eq!(status.run_hash, stored.run_hash, "{name}");
            assert_eq!(status.retries, stored.retries, "{name}");
            assert_eq!(records(status), records(&stored), "{name}");
        }

        let syncs = || {
            stored
                .targets
                .iter()
                .filter_map(|target| target.sync.as_ref())
        };
        let last = restart.statuses.last().unwrap_or(&stored);
        let expected = match syncs().any(|sync| sync.blames_child) {
            // The hooks that this sync never reached leave no trace, so it cannot be excused.
            true => (Phase::Failed, Some(Reason::SyncFailed)),
            false => (Phase::Waiting, stored.reason),
        };
        assert_eq!((last.phase, last.reason), expected, "{name}: {last:#?}");

        // The same version as before, so that at most one of the two requests takes effect.
        let intended = syncs().filter(|sync| sync.phase == SyncPhase::Intended);
        let intended = Vec::from_iter(intended.map(|sync| sync.resource_version.clone()));
        let requested = restart.syncs.iter().map(|request| match request {
            Request::Sync { version, .. } => version.to_string(),
            other => panic!("{name}: {other:?}"),
        });
        assert_eq!(Vec::from_iter(requested), intended, "{name}");
    }
}

/// An open run that meets a cluster in which what it was waiting for has happened.
fn unblocked(name: &str) -> Fixture {
    let mut fixture = fixtures(&format!("ae3e4bc/{name}.open.json")).remove(0);
    let running = json!({"status": {
        "observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1,
    }});
    for object in &mut fixture.objects {
        if object["kind"] == "Deployment" {
            *object = patched(object.take(), &running);
        } else if object["status"]["health"]["status"] == "Progressing" {
            *object = patched(object.take(), &health("Healthy"));
        }
    }
    fixture
}

#[test]
fn an_open_release_syncs_only_the_next_app_and_at_the_runs_commit() {
    for (name, next) in [
        ("fleet", "-c"),
        ("tree", "-dns"),
        ("revision-from", "-prod"),
    ] {
        let fixture = unblocked(name);
        let commit = &fixture.wait["status"]["targets"][0]["chosen"][0]["revision"];

        let restart = fixture.restart();

        let [Request::Sync { key, operation, .. }] = &restart.syncs[..] else {
            panic!("{name}: {restart:#?}");
        };
        assert!(key.name().ends_with(next), "{name}: {key:?}");
        assert!(commit.is_string(), "{name}");
        assert_eq!(&operation["sync"]["revision"], commit, "{name}");
    }
}

#[test]
fn a_retried_run_succeeds_on_the_sync_that_it_had_made() {
    let restart = unblocked("retried").restart();

    let last = restart.statuses.last().unwrap();
    assert_eq!((last.phase, last.retries), (Phase::Succeeded, 1));
    assert_eq!(restart.syncs, []);
}

#[test]
fn a_trees_deletion_ends_with_the_last_app_that_it_had_seen() {
    let mut fixture = fixtures("tree-deleted.open.json").remove(0);
    fixture
        .objects
        .retain(|object| object["kind"] != "Application");

    let restart = fixture.restart();

    let last = restart.statuses.last().unwrap();
    let expected = (Phase::Succeeded, Some(Reason::Deleted));
    assert_eq!((last.phase, last.reason), expected);
}

#[test]
fn an_erased_status_starts_no_run_once_its_spec_can_be_read() {
    let mut fixture = fixtures("erased.json").remove(0);
    let erased = fixture.parse().1;
    assert_eq!(
        json!(erased.clone().with_conditions()),
        fixture.wait["status"]
    );
    // Without the field that neither release knows, this one stands for the release that does.
    fixture.wait = patched(fixture.wait, &json!({"spec": {"later": null}}));

    let restart = fixture.restart();

    let [status] = &restart.statuses[..] else {
        panic!("{restart:#?}");
    };
    assert_eq!(status.run_hash, fixture.parse().0.run_hash());
    assert_eq!(
        (status.phase, status.started_at),
        (Phase::Failed, erased.started_at)
    );
    assert_eq!((restart.syncs.len(), restart.other_writes), (0, 0));
}
