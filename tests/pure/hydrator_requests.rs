//! When the source hydrator has answered a refresh, and how often it is asked. Its writes are played.

use argo_wait::{
    cache::{Reply, Request},
    crd::{Phase::*, Reason},
    driver::{Command, Input},
    objects::RefreshRequest,
};
use serde_json::{Value, json};

use crate::{
    engine::TestEngine,
    fixtures::{A, B, C, git, health, lists, patched, ready, wait},
    hydrator::{D, has_seen_c, hydrated, operation},
};

const REFRESH: &str = RefreshRequest::APPLICATION;
const HYDRATE: &str = RefreshRequest::HYDRATE;

type Annotations = Vec<(&'static str, &'static str)>;

fn before_3_5(patch: &Value) -> Value {
    let older = json!({"status": {"sourceHydrator": {"lastComparedDryRevision": null}}});
    patched(patched(hydrated(), &older), patch)
}

fn without_requests(mut patch: Value) -> Value {
    let removal = json!({REFRESH: null, HYDRATE: null});
    patch["metadata"]["annotations"] = removal;
    patch
}

/// Writes the next request for a refresh, if there is one.
fn accept(engine: &mut TestEngine) -> Option<(String, Annotations)> {
    let is_refresh = |request: &Request| matches!(request, Request::Refresh { .. });
    let request = (engine.writes).remove(engine.writes.iter().position(is_refresh)?);
    let Request::Refresh {
        key, annotations, ..
    } = request.clone()
    else {
        unreachable!();
    };
    let written = Value::from_iter(annotations.iter().copied());
    let version = engine.patch(key.name(), &json!({"metadata": {"annotations": written}}));
    let answer = Ok(Reply::Version(version));
    engine.feed(Input::Answer(Command::Request(request), answer));
    Some((key.name().into(), annotations))
}

fn compare(engine: &mut TestEngine, app: &str) {
    let compared = json!({"status": {"reconciledAt": engine.now}});
    engine.patch(app, &without_requests(compared));
}

/// Its start drops both commits from `currentOperation`.
fn begin_hydration(engine: &mut TestEngine, app: &str) {
    let begun =
        json!({"phase": "Hydrating", "startedAt": engine.now, "drySHA": null, "hydratedSHA": null});
    engine.patch(app, &without_requests(operation(begun)));
    engine.pass(1);
}

fn hydrated_to(dry: &str, result: &str) -> Value {
    let ended = json!({"phase": "Hydrated", "drySHA": dry, "hydratedSHA": result});
    json!({"status": {"sourceHydrator": {"currentOperation": ended, "lastSuccessfulOperation": ended}}})
}

/// A whole hydration, and the refresh that the hydrator asks for after it.
fn hydrate(engine: &mut TestEngine, app: &str, dry: &str, result: &str) {
    begin_hydration(engine, app);
    engine.patch(app, &hydrated_to(dry, result));
    engine.patch(
        app,
        &json!({"metadata": {"annotations": {REFRESH: "normal"}}}),
    );
    compare(engine, app);
}

/// Plays a sound Argo CD 3.4 for 100 rounds in which nobody pushes. Counts the hydrations.
fn serve_3_4(engine: &mut TestEngine, result: &str) -> usize {
    let mut hydrations = 0;
    for _ in 0..100 {
        match accept(engine) {
            Some((app, asked)) if asked.iter().any(|(name, _)| *name == HYDRATE) => {
                hydrations += 1;
                hydrate(engine, &app, A, result);
            }
            Some((app, _)) => compare(engine, &app),
            None => {}
        }
        engine.pass(1);
    }
    hydrations
}

#[track_caller]
fn expect_a_pass(mut engine: TestEngine) {
    let hydrations = serve_3_4(&mut engine, B);
    assert!(
        engine.status.phase == Succeeded && hydrations < 5,
        "{:?} after {hydrations} hydrations: {}",
        engine.status.phase,
        engine.status.message
    );
}

fn of(target: Value, apps: Vec<Value>) -> TestEngine {
    TestEngine::new(&wait(&json!({"apps": [target]})), apps)
}

/// A hydrated `root`, and the plain `web` that it writes.
fn family(root: Value) -> TestEngine {
    let name = json!({"metadata": {"name": "root", "uid": "uid-root"}});
    let root = patched(patched(root, &name), &lists(&["web"]));
    let mark = json!({"argocd.argoproj.io/tracking-id": "root:argoproj.io/Application:argocd/web"});
    let web = patched(
        ready("web", git(), A),
        &json!({"metadata": {"annotations": mark}}),
    );
    of(json!({"name": "web"}), vec![root, web])
}

fn synced_to_d() -> Value {
    json!({"status": {"sync": {"revision": D}, "operationState": {"syncResult": {"revision": D}}}})
}

#[test]
fn an_app_and_a_child_pass_at_the_hydrated_commit() {
    expect_a_pass(of(json!({"name": "web"}), vec![before_3_5(&json!({}))]));
    expect_a_pass(family(before_3_5(&json!({}))));
}

#[test]
fn an_app_passes_that_runs_a_later_commit_of_the_synced_branch() {
    for revision in [None, Some(A)] {
        let target = json!({"name": "web", "revision": revision});
        expect_a_pass(of(target, vec![before_3_5(&synced_to_d())]));
    }
}

#[test]
fn a_hydrated_app_passes_on_its_images() {
    let app = before_3_5(&json!({"status": {"summary": {"images": ["web:2"]}}}));
    expect_a_pass(of(json!({"name": "web", "images": ["web:2"]}), vec![app]));
}

#[test]
fn a_child_passes_whose_parent_compares_a_later_commit_of_the_synced_branch() {
    let later = json!({"status": {"sync": {"revision": D}}});
    expect_a_pass(family(before_3_5(&later)));
}

fn staged() -> Value {
    let to = json!({"sourceHydrator": {"hydrateTo": {"targetBranch": "next"}}});
    let mut patch = operation(to.clone());
    patch["spec"] = to;
    patch
}

#[test]
fn a_parents_staged_commit_holds_back_its_child_and_is_not_hydrated_for_ever() {
    let mut engine = family(patched(before_3_5(&staged()), &hydrated_to(A, D)));

    assert!(serve_3_4(&mut engine, D) < 5);
    engine.expect(Waiting, Reason::OwnerPending, "does not sync yet");

    engine.patch("root", &synced_to_d());
    serve_3_4(&mut engine, D);
    engine.expect(Succeeded, Reason::Ready, "");
}

/// 3.5 removes a request at once, and marks the app `Hydrating` when a worker is free.
fn queue_on_3_5(engine: &mut TestEngine, hydrated_app: &str) {
    for _ in 0..20 {
        if let Some((app, asked)) = accept(engine) {
            if app == hydrated_app {
                assert!(asked.contains(&(HYDRATE, "hard")), "{asked:?}");
                engine.patch(&app, &has_seen_c());
            }
            compare(engine, &app);
        }
        engine.pass(1);
    }
}

#[test]
fn a_queued_dry_commit_passes_only_once_it_runs() {
    for revision in [None, Some(C)] {
        let mut engine = of(
            json!({"name": "web", "revision": revision}),
            vec![hydrated()],
        );
        queue_on_3_5(&mut engine, "web");
        engine.expect(Waiting, Reason::Refreshing, "source hydrator");

        let drift = json!([{"kind": "Secret", "name": "web", "status": "OutOfSync"}]);
        engine.patch("web", &json!({"spec": {"syncPolicy": {"automated": {}}}}));
        begin_hydration(&mut engine, "web");
        let compared = json!({"status": {"sync": {"revision": D, "status": "OutOfSync"}, "resources": drift, "reconciledAt": engine.now}});
        engine.patch("web", &patched(hydrated_to(C, D), &compared));
        engine.pass(1);
        engine.expect(Waiting, Reason::OutOfSync, "");

        engine.patch(
            "web",
            &json!({"status": {"sync": {"status": "Synced"}, "resources": []}}),
        );
        engine.expect(Succeeded, Reason::Ready, "ccccccc");
    }
}

#[test]
fn a_dry_commit_that_changes_nothing_passes_once_it_is_hydrated() {
    let mut engine = of(json!({"name": "web"}), vec![hydrated()]);
    queue_on_3_5(&mut engine, "web");

    hydrate(&mut engine, "web", C, B);

    engine.expect(Succeeded, Reason::Ready, "ccccccc");
}

#[test]
fn a_child_waits_while_its_parents_dry_commit_is_queued() {
    let mut engine = family(hydrated());

    queue_on_3_5(&mut engine, "root");
    engine.expect(Waiting, Reason::OwnerPending, "root");

    hydrate(&mut engine, "root", C, B);
    engine.pass(2);
    engine.expect(Succeeded, Reason::Ready, "");
}

#[test]
fn a_dry_commit_that_is_seen_later_is_asked_for_after_a_while() {
    let app = patched(hydrated(), &health("Progressing"));
    let mut engine = of(json!({"name": "web"}), vec![app]);
    accept(&mut engine).unwrap();
    hydrate(&mut engine, "web", A, B);

    engine.patch("web", &patched(has_seen_c(), &health("Healthy")));
    engine.pass(6);

    engine.expect(
        Waiting,
        Reason::StaleStatus,
        "has seen ccccccc and not hydrated it",
    );
    assert!(accept(&mut engine).unwrap().1.contains(&(HYDRATE, "hard")));
}

/// A wait whose request a comparison has removed before the hydrator saw it.
fn overlooked(revision: Option<&str>) -> TestEngine {
    let mut engine = of(
        json!({"name": "web", "revision": revision}),
        vec![before_3_5(&json!({}))],
    );
    assert_eq!(
        accept(&mut engine).unwrap().1,
        [(REFRESH, "normal"), (HYDRATE, "normal")]
    );
    compare(&mut engine, "web");
    engine.pass(2);
    engine.expect(Waiting, Reason::Refreshing, "source hydrator");
    engine
}

#[test]
fn a_comparison_alone_does_not_answer_for_the_hydrator() {
    for revision in [None, Some(C)] {
        let mut engine = overlooked(revision);

        engine.pass(2);

        assert_eq!(accept(&mut engine).unwrap().1, [(HYDRATE, "normal")]);
        hydrate(&mut engine, "web", C, B);
        engine.expect(Succeeded, Reason::Ready, "ccccccc");
    }
}

#[test]
fn a_hydration_that_begins_after_the_comparison_needs_no_second_request() {
    let mut engine = overlooked(None);

    hydrate(&mut engine, "web", C, B);

    engine.expect(Succeeded, Reason::Ready, "ccccccc");
    assert!(engine.writes.is_empty());
}

#[test]
fn a_hydration_restarts_neither_a_grace_period_nor_a_stability_period() {
    for (phase, end, reason) in [
        ("Failed", Failed, Reason::HydrationFailed),
        ("Hydrated", Succeeded, Reason::Ready),
    ] {
        let spec = json!({"apps": [{"name": "web", "refresh": "None"}], "failureGracePeriod": "30s", "stableFor": "30s"});
        let at_rest = operation(json!({"phase": phase, "drySHA": A, "hydratedSHA": B}));
        let mut engine = TestEngine::new(&wait(&spec), vec![before_3_5(&at_rest)]);
        engine.pass(20);

        begin_hydration(&mut engine, "web");
        engine.expect(Waiting, Reason::StaleStatus, "hydrator");
        engine.patch("web", &at_rest);
        engine.pass(10);

        engine.expect(end, reason, "");
    }
}

/// With the hydrator off, Argo CD 3.4 removes both requests at each comparison.
#[test]
fn hard_refreshes_slow_down_while_the_hydrator_is_off() {
    let target = json!({"name": "web", "refresh": "Hard"});
    let mut engine = of(target, vec![before_3_5(&json!({}))]);

    let mut hard = 0;
    for _ in 0..280 {
        if let Some((app, asked)) = accept(&mut engine)
            && asked.contains(&(REFRESH, "hard"))
        {
            hard += 1;
            compare(&mut engine, &app);
        }
        engine.pass(1);
    }

    assert!(
        (2..10).contains(&hard),
        "{hard} in 280 s: {}",
        engine.status.message
    );
}

#[test]
fn a_pin_that_runs_passes_though_a_later_commit_is_staged() {
    let app = patched(before_3_5(&staged()), &health("Progressing"));
    let mut engine = of(json!({"name": "web", "revision": A}), vec![app]);
    engine.pass(2);

    hydrate(&mut engine, "web", C, D);
    engine.patch("web", &health("Healthy"));
    for _ in 0..30 {
        if accept(&mut engine).is_some() {
            hydrate(&mut engine, "web", C, D);
        }
        engine.pass(1);
    }

    engine.expect(Succeeded, Reason::Ready, "bbbbbbb");
}

/// Argo CD 3.1's hydrator skips an app that its project forbids, so it stays `Hydrating`.
#[test]
fn an_app_that_the_hydrator_skips_shows_its_error() {
    let error = json!({"type": "InvalidSpecError", "message": "application repo is not permitted in project 'shop'"});
    let mut patch = operation(json!({"phase": "Hydrating", "drySHA": null, "hydratedSHA": null}));
    patch["status"]["conditions"] = json!([error]);
    let mut engine = of(json!({"name": "web"}), vec![before_3_5(&patch)]);

    for _ in 0..200 {
        if accept(&mut engine).is_some() {
            compare(&mut engine, "web");
        }
        engine.pass(1);
    }

    let message = &engine.status.message;
    assert!(message.contains("not permitted"), "{message}");
}

/// The hydrator patches every app of a branch as it listed them. So a sibling's
/// hydration that listed `web` as Failed, and read `A` before the push, ends the one that is queued.
#[test]
fn a_siblings_earlier_hydration_is_no_answer_after_a_failure() {
    let failed = json!({"phase": "Failed", "drySHA": null, "hydratedSHA": null, "message": "git push timed out"});
    let mut engine = of(json!({"name": "web"}), vec![before_3_5(&operation(failed))]);

    accept(&mut engine).unwrap();
    hydrate(&mut engine, "web", A, B);
    engine.pass(2);

    engine.expect(Waiting, Reason::Refreshing, "");

    hydrate(&mut engine, "web", C, B);
    engine.pass(2);
    accept(&mut engine).unwrap();
    hydrate(&mut engine, "web", C, B);
    engine.expect(Succeeded, Reason::Ready, "ccccccc");
}
