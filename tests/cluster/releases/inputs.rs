//! Releases that the API server refuses.

use testbed::json;
use testbed::manifests::merged;

use crate::scenario;

#[test]
fn a_wrong_release_is_refused_with_the_field_at_fault() {
    let s = scenario();
    let cases = [
        (json!({"selector": {"matchLabels": null}}), "empty selector"),
        (
            json!({"selector": {"matchLabels": {"fleet": null}, "matchExpressions": []}}),
            "empty selector",
        ),
        (json!({"maxFailed": "150%"}), "spec.apps[0].maxFailed"),
        (json!({"maxFailed": -1}), "spec.apps[0].maxFailed"),
        (json!({"maxFailed": "some"}), "spec.apps[0].maxFailed"),
        (
            json!({"sync": {"maxParallel": 0}}),
            "spec.apps[0].sync.maxParallel",
        ),
        (
            json!({"sync": {"recursive": true}}),
            "sync.recursive needs recursive",
        ),
        (
            json!({"recursive": true, "sync": {"recursive": true, "overrideRevision": "v1"}}),
            "sync.overrideRevision cannot go with sync.recursive",
        ),
        (
            json!({"operationStatus": "Any"}),
            "operationStatus: Any cannot go with sync",
        ),
    ];
    let selector = json!({"matchLabels": {"fleet": s.namespace}});
    let target = json!({"id": "fleet", "selector": selector, "sync": {}});
    s.wait(json!({"apps": [target]}));

    for (mistake, words) in cases {
        let spec = json!({"apps": [merged(target.clone(), mistake.clone())]});
        let Err(refusal) = s.try_wait(spec) else {
            panic!("{mistake} was accepted");
        };
        assert!(refusal.contains(words), "{mistake}: {refusal}");
    }
}
