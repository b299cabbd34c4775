//! Whatever the cluster holds, reading and judging it never panics.

use std::mem::discriminant;

use argo_wait::{
    api::{GoDuration, Phase, Reason, RolloutTarget, RolloutUntil},
    kinds::rollout,
    objects::{Body, Kind, Object, same_image},
    policy::Namespaces,
};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{
    engine::TestEngine,
    fixtures::{B, git, patched, ready, wait},
};

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        prop_oneof![Just(i64::MAX), Just(i64::MIN), Just(0), any::<i64>()].prop_map(Value::from),
        ".{0,8}".prop_map(Value::from),
    ];
    leaf.prop_recursive(2, 8, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::btree_map("[a-z]{1,4}", inner, 0..3)
                .prop_map(|members| members.into_iter().collect()),
        ]
    })
}

fn pointers(value: &Value, at: String) -> Vec<String> {
    let below: Vec<_> = match value {
        Value::Object(members) => members
            .iter()
            .flat_map(|(key, member)| pointers(member, format!("{at}/{key}")))
            .collect(),
        Value::Array(items) => (0..)
            .zip(items)
            .flat_map(|(index, item)| pointers(item, format!("{at}/{index}")))
            .collect(),
        _ => Vec::new(),
    };
    [below, vec![at]].concat()
}

/// A real shape with a few parts of its spec and status replaced by anything at all.
fn mangled(object: Value) -> impl Strategy<Value = Value> {
    let places = ["/spec", "/status"]
        .into_iter()
        .filter_map(|at| Some(pointers(object.pointer(at)?, at.into())));
    let edit = (
        prop::sample::select(places.flatten().collect::<Vec<_>>()),
        any_json(),
    );
    prop::collection::vec(edit, 1..4).prop_map(move |edits| {
        let mut object = object.clone();
        for (place, value) in edits {
            object
                .pointer_mut(&place)
                .map(|slot| std::mem::replace(slot, value));
        }
        object
    })
}

fn canary() -> Value {
    json!({
        "metadata": {"namespace": "shop", "name": "web", "uid": "r", "generation": 2},
        "spec": {"replicas": 4, "strategy": {"canary": {
            "trafficRouting": {"maxTrafficWeight": 100}, "minPodsPerReplicaSet": 1,
            "steps": [{"setWeight": 25}, {"setCanaryScale": {"weight": 50}}, {"pause": {}}],
        }}},
        "status": {
            "observedGeneration": "2", "phase": "Paused", "currentPodHash": "b", "stableRS": "a", "currentStepIndex": 2,
            "pauseConditions": [{"reason": "CanaryPauseStep"}], "controllerPause": true,
        },
    })
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_mangled_application_gets_a_verdict(app in mangled(ready("web", git(), B))) {
        let engine = TestEngine::new(&wait(&json!({"apps": [{"name": "web", "revision": B, "recursive": true}]})), vec![app]);
        prop_assert!(engine.status.phase != Phase::Pending && !engine.status.message.is_empty());
    }

    #[test]
    fn a_mangled_rollout_gets_a_verdict(json in mangled(canary())) {
        let pods = json!({
            "metadata": {"labels": {"rollouts-pod-template-hash": "b"}, "ownerReferences": [{"uid": "r", "controller": true}]},
            "spec": {"replicas": 2}, "status": {"availableReplicas": 2},
        });
        let pods = Object::parse(Kind::ReplicaSet, &pods.to_string()).unwrap();
        let object = Object::parse(Kind::Rollout, &json.to_string()).unwrap();
        let target = RolloutTarget { until: RolloutUntil::Paused, ..Default::default() };
        let evidence = rollout::Evidence { replica_set: Some(&pods), ..Default::default() };
        let told = match &object.body {
            Body::Rollout(body) => rollout::evaluate(&object.meta, body, &target, evidence).verdict.to_string(),
            Body::Unreadable(problem) => problem.to_string(),
            _ => String::new(),
        };
        prop_assert!(!told.is_empty());
    }

    #[test]
    fn a_value_of_the_wrong_type_in_a_wait_is_refused_by_its_field(
        (pointer, field) in prop::sample::select(&[
            ("/spec/apps", "spec.apps"),
            ("/spec/apps/0/name", "spec.apps[0].name"),
            ("/spec/apps/0/sync/prune", "spec.apps[0].sync.prune"),
            ("/spec/timeout", "spec.timeout"),
        ][..]),
        value in any_json(),
    ) {
        let mut json = wait(&json!({"apps": [{"name": "a", "sync": {"prune": true}}], "timeout": "5m"}));
        let slot = json.pointer_mut(pointer).unwrap();
        prop_assume!(!value.is_null() && discriminant(&value) != discriminant(slot));
        *slot = value;
        let engine = TestEngine::new(&json, Vec::new());
        engine.expect(Phase::Failed, Reason::InvalidSpec, &format!("{field}: "));
    }

    #[test]
    fn durations_add_their_parts(hours in 0..100_u64, minutes in 0..1000_u64, seconds in 0..1000_u64) {
        let duration: GoDuration = format!("{hours}h{minutes}m{seconds}s").parse().unwrap();
        prop_assert_eq!(duration.get().as_secs(), hours * 3600 + minutes * 60 + seconds);
    }

    #[test]
    fn a_duration_that_is_accepted_is_bounded_and_kept_as_typed(text in "[-+0-9.hmsdµe ]{0,8}|[0-9]{1,30}[hms]") {
        if let Ok(duration) = text.parse::<GoDuration>() {
            prop_assert!(duration.get().as_secs() <= 8760 * 3600 && !text.contains(['-', 'd', 'e', ' ']));
            prop_assert_eq!(duration.to_string(), text);
        }
    }

    #[test]
    fn an_image_is_itself_and_no_other_tag(image in "[a-zé:/@.]{0,12}", name in "[a-z]{1,6}(/[a-z]{1,6})?", tag in "[0-9]{1,3}") {
        let tagged = format!("{name}:{tag}");
        let (qualified, other) = (format!("docker.io/{tagged}"), format!("{tagged}0"));
        prop_assert!(same_image(&image, &image));
        prop_assert!(same_image(&tagged, &qualified) && !same_image(&tagged, &other));
    }

    #[test]
    fn a_consent_list_allows_exactly_its_names(names in prop::collection::vec("[ab-]{1,3}", 0..4), asked in "[ab-]{1,3}", gap in " ?, ?") {
        let list: Namespaces = names.join(&gap).split(',').collect();
        prop_assert_eq!(list.contains(&asked), names.contains(&asked));
    }
}

#[test]
fn a_huge_message_with_control_characters_comes_out_short_and_plain() {
    let message = format!("\u{1b}[2J\r\nboom\0{}", "é".repeat(500_000));
    let app = patched(
        ready("web", git(), B),
        &json!({"status": {"conditions": [{"type": "ComparisonError", "message": message}]}}),
    );
    let engine = TestEngine::new(
        &wait(&json!({"apps": [{"name": "web", "refresh": "None"}]})),
        vec![app],
    );
    engine.expect(Phase::Waiting, Reason::ComparisonError, "[2J boom é");
    assert!(
        engine.status.message.len() <= 1000 && !engine.status.message.contains(char::is_control)
    );
}

#[test]
fn an_unreadable_application_is_named_with_the_field() {
    let app = patched(ready("web", git(), B), &json!({"status": {"resources": 7}}));
    let engine = TestEngine::new(&wait(&json!({"apps": [{"name": "web"}]})), vec![app]);
    engine.expect(
        Phase::Waiting,
        Reason::InvalidApplication,
        "status.resources",
    );
}
