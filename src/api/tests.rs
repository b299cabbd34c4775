use std::time::Duration;

use jiff::Timestamp;

use super::*;

fn spec(yaml: &str) -> ApplicationWaitSpec {
    serde_saphyr::from_str(yaml).unwrap()
}

fn refusal(yaml: &str) -> String {
    let spec = spec(yaml);
    check_bounds(&spec)
        .and_then(|()| spec.validate())
        .unwrap_err()
        .to_string()
}

#[test]
fn durations_are_read_as_go_reads_them() {
    for (text, millis) in [
        ("0s", 0),
        ("90s", 90_000),
        ("1h30m", 5_400_000),
        ("1.5s", 1500),
        ("20ms", 20),
    ] {
        assert_eq!(
            text.parse::<GoDuration>().unwrap().get(),
            Duration::from_millis(millis)
        );
    }
    for text in [
        "",
        "1d",
        "300",
        "-5s",
        "+5s",
        "8761h",
        "99999999999999999999999h",
        "1.s",
        "5 s",
    ] {
        assert_eq!(
            text.parse::<GoDuration>(),
            Err(ParseDurationError),
            "{text:?}"
        );
    }
}

#[test]
fn the_run_hash_never_changes_between_releases() {
    let hash = spec(
        "{apps: [{name: a, revision: 4f2a9c1, sync: {prune: true}}], rollouts: [{name: b}], runID: x}",
    );
    assert_eq!(hash.run_hash(), "b795ea48fa41f49f");
}

#[test]
fn clocks_and_spelled_out_defaults_keep_the_run() {
    let plain = spec("apps: [{name: a}]").run_hash();
    let same =
        "{apps: [{name: a, refresh: Normal}], healthStatus: Healthy, timeout: 1h, stableFor: 5s}";
    assert_eq!(spec(same).run_hash(), plain);
    assert_ne!(spec("{apps: [{name: a}], runID: b}").run_hash(), plain);
    assert_ne!(spec("apps: [{name: a, revision: main}]").run_hash(), plain);
}

#[test]
fn a_wrong_spec_is_refused_with_its_field() {
    for (yaml, expected) in [
        ("{}", "spec: apps and rollouts must hold 1 to 64"),
        (
            "apps: [{name: A/b}]",
            "spec.apps[0].name: \"A/b\" must match",
        ),
        (
            "{apps: [{name: a}], ttlSecondsAfterFinished: 9}",
            "ttlSecondsAfterFinished: must be at least 10",
        ),
        (
            "apps: [{name: a, sync: {resources: []}}]",
            "spec.apps[0].sync.resources: must be at least 1",
        ),
        (
            "apps: [{selector: {}}]",
            "spec.apps[0]: a target needs a name",
        ),
        (
            "apps: [{id: a, selector: {matchLabels: {a: 'b,c'}}}]",
            "valid label keys",
        ),
        (
            "apps: [{id: a, selector: {}, sync: {}}]",
            "sync with an empty selector",
        ),
        (
            "{apps: [{name: a}], rollouts: [{name: a, step: 1}]}",
            "spec.rollouts[0]: step names a pause",
        ),
        (
            "apps: [{name: a, id: x}, {name: b, id: x}]",
            "spec.apps[1].id: duplicate id \"x\"",
        ),
        (
            "apps: [{name: a, dependsOn: [c]}, {name: b}]",
            "unknown id \"c\"; the ids are a, b",
        ),
        (
            "apps: [{name: a}, {name: a}, {name: b, dependsOn: [a]}]",
            "\"a\" is ambiguous",
        ),
        (
            "apps: [{name: a, dependsOn: [b]}, {name: b, dependsOn: [a]}]",
            "cycle: a -> b -> a",
        ),
    ] {
        assert!(
            refusal(yaml).contains(expected),
            "{yaml}: {}",
            refusal(yaml)
        );
    }
}

#[test]
fn targets_are_ordered_after_their_dependencies() {
    let graph =
        spec("apps: [{name: c, dependsOn: [b]}, {name: b, dependsOn: [a]}, {name: a}, {name: d}]");
    let graph = graph.validate().unwrap();
    assert_eq!(graph.order(), [2, 1, 0, 3]);
    assert_eq!(graph.dependents(2), [1, 0]);
}

#[test]
fn conditions_follow_the_phase() {
    let values = |phase| {
        let status = ApplicationWaitStatus {
            phase,
            started_at: Some(Timestamp::UNIX_EPOCH),
            finished_at: Some(Timestamp::UNIX_EPOCH),
            ..Default::default()
        };
        let conditions = status.with_conditions().conditions;
        conditions
            .iter()
            .map(|c| format!("{}={} ", c.type_, c.status))
            .collect::<String>()
    };
    assert_eq!(
        values(Phase::Waiting),
        "Succeeded=Unknown Ready=Unknown Failed=False Stalled=False Finished=False "
    );
    assert_eq!(
        values(Phase::Succeeded),
        "Succeeded=True Ready=True Failed=False Stalled=False Finished=True "
    );
    assert_eq!(
        values(Phase::Failed),
        "Succeeded=False Ready=False Failed=True Stalled=True Finished=True "
    );
}
