//! What answers a refresh. After 3.5.1, Argo CD removes the request in a write of its own, and
//! does so even if it could not write the status.

use argo_wait::{
    api::{Phase::*, Reason},
    cache::{Reply, Request},
    driver::{Command, Input},
    objects::Version,
};
use serde_json::{Value, json};

use crate::{
    engine::TestEngine,
    fixtures::{B, C, git, ready, wait},
};

fn waiting() -> TestEngine {
    let spec = json!({"apps": [{"name": "web"}]});
    TestEngine::new(&wait(&spec), vec![ready("web", git(), B)])
}

fn request(value: Option<&str>) -> Value {
    json!({"metadata": {"annotations": {"argocd.argoproj.io/refresh": value}}})
}

fn compared() -> Value {
    json!({"status": {"reconciledAt": "2026-01-01T00:02:00Z"}})
}

/// Accepts the one refresh that was requested, and makes Argo CD's writes.
#[track_caller]
fn serve(engine: &mut TestEngine, writes: &[Value]) {
    let [refresh] = std::mem::take(&mut engine.writes).try_into().unwrap();
    let Request::Refresh { version, .. } = refresh else {
        panic!("{refresh:?} is no refresh");
    };
    let answer = Ok(Reply::Version(Version(version.0 + 1)));
    engine.feed(Input::Answer(Command::Request(refresh), answer));
    engine.patch("web", &request(Some("normal")));
    for write in writes {
        engine.patch("web", write);
    }
}

#[test]
fn a_request_that_goes_without_a_comparison_is_made_again() {
    let mut engine = waiting();
    for pause in [1, 2, 4] {
        serve(&mut engine, &[request(None)]);
        assert!(engine.writes.is_empty());
        engine.pass(pause);
        engine.expect(Waiting, Reason::Refreshing, "");
    }

    serve(&mut engine, &[compared(), request(None)]);

    engine.expect(Succeeded, Reason::Ready, "");
}

#[test]
fn a_new_revision_shows_a_comparison_within_the_same_second() {
    let mut engine = waiting();
    serve(&mut engine, &[ready("web", git(), C), request(None)]);
    engine.expect(Succeeded, Reason::Ready, "ccccccc");
}

/// Times have whole seconds, so a second comparison can leave the status exactly as it was.
#[test]
fn an_argo_cd_that_answers_in_one_write_is_believed_without_a_new_time() {
    let mut in_one = request(None);
    in_one["status"] = compared()["status"].take();
    let in_two = vec![compared(), request(None)];
    for (answer, is_believed) in [(vec![in_one], true), (in_two, false)] {
        let first = json!({"id": "first", "name": "web"});
        let second = json!({"id": "second", "name": "web", "dependsOn": ["first"]});
        let spec = json!({"apps": [first, second]});
        let mut engine = TestEngine::new(&wait(&spec), vec![ready("web", git(), B)]);
        serve(&mut engine, &answer);

        serve(&mut engine, &[request(None)]);

        assert_eq!(engine.status.phase == Succeeded, is_believed);
    }
}

#[test]
fn a_late_comparison_does_not_pass_for_an_answer_in_one_write() {
    let first = json!({"id": "first", "name": "web"});
    let second = json!({"id": "second", "name": "web", "dependsOn": ["first"]});
    let spec = json!({"apps": [first, second]});
    let mut engine = TestEngine::new(&wait(&spec), vec![ready("web", git(), B)]);
    serve(&mut engine, &[request(None), compared()]);

    serve(&mut engine, &[request(None)]);
    engine.pass(2);

    engine.expect(Waiting, Reason::Refreshing, "");
}
