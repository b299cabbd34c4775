//! Wrong specs, unreadable objects and clusters that lack something.

use testbed::{
    Cluster, ControllerBuilder, Options, Scenario, Value, eventually, json, manifests::merged,
};

use crate::fixtures::{running_app, unsynced_app};
use crate::{BINARY, scenario};

#[test]
fn the_api_server_refuses_a_wrong_spec_and_names_the_field_and_its_form() {
    let s = scenario();
    let too_many: Vec<_> = (0..65)
        .map(|n| json!({"name": format!("app-{n}")}))
        .collect();
    let cases = [
        (json!({"apps": []}), ["apps", "1 to 64"]),
        (json!({"apps": too_many}), ["spec.apps", "64"]),
        (json!({"apps": [{}]}), ["spec.apps[0]", "name"]),
        (
            json!({"apps": [{"name": "Web App"}]}),
            ["spec.apps[0].name", "[a-z0-9]"],
        ),
        (json!({"timeout": "1d"}), ["spec.timeout", "1h30m"]),
        (json!({"timeout": "300"}), ["spec.timeout", "1h30m"]),
        (json!({"timeout": 300}), ["spec.timeout", "string"]),
        (json!({"timeout": "-5s"}), ["spec.timeout", "1h30m"]),
        (
            json!({"timeout": "99999999999999999999h"}),
            ["spec.timeout", "1h30m"],
        ),
        (json!({"stableFor": ""}), ["spec.stableFor", "1h30m"]),
        (
            json!({"healthStatus": "Green"}),
            ["spec.healthStatus", "HealthyOrSuspended"],
        ),
        (
            json!({"ttlSecondsAfterFinished": 9}),
            ["spec.ttlSecondsAfterFinished", "10"],
        ),
        (
            json!({"ttlSecondsAfterFinished": 1_u64 << 40}),
            ["ttlSecondsAfterFinished", "2147483647"],
        ),
        (
            json!({"apps": [{"name": "web", "sync": {"resources": []}}]}),
            ["spec.apps[0].sync.resources", "at least 1"],
        ),
    ];

    for (mistake, words) in cases {
        let spec = merged(json!({"apps": [{"name": "web"}]}), mistake.clone());
        let Err(refusal) = s.try_wait(spec) else {
            panic!("{mistake} was accepted");
        };
        assert!(
            words.iter().all(|word| refusal.contains(word)),
            "{mistake}: {refusal}"
        );
    }
}

#[test]
fn a_wrong_graph_is_an_invalid_spec_before_anything_starts() {
    let s = scenario();
    let app = unsynced_app(&s, "web");
    let after = |id: &str, other: &str| json!({"id": id, "name": app, "dependsOn": [other]});
    let cases: [(Vec<Value>, &str); 5] = [
        (vec![after("a", "b"), after("b", "a")], "a -> b -> a"),
        (vec![after("a", "a")], "a -> a"),
        (vec![after("a", "nobody")], "unknown id \"nobody\""),
        (
            vec![
                json!({"name": "twin"}),
                json!({"name": "twin"}),
                after("a", "twin"),
            ],
            "ambiguous",
        ),
        (
            vec![json!({"id": "first", "name": app})],
            "duplicate id \"first\"",
        ),
    ];

    for (mut apps, words) in cases {
        apps.insert(0, json!({"id": "first", "name": app, "sync": {}}));
        s.wait(json!({"apps": apps}))
            .fails("InvalidSpec")
            .mentions(words);
    }

    assert_eq!(app.operations(), [] as [Value; 0]);
    assert!(!app.was_refreshed("normal"));
}

#[test]
fn a_namespace_that_the_wait_may_not_read_gives_nothing_away() {
    let (s, other) = (scenario(), scenario());
    let elsewhere = json!({"metadata": {"name": "web", "namespace": other.namespace}});
    let spec = json!({"apps": [{"name": "web", "namespace": other.namespace}]});
    let while_absent = s.wait(spec.clone()).fails("NotAllowed");
    while_absent.mentions("--readable-namespaces");

    let app = other.app("web").with(elsewhere).create();
    let while_present = s.wait(spec).fails("NotAllowed");

    assert_eq!(while_present.message(), while_absent.message());
    assert!(!app.was_refreshed("normal"));
    app.delete();
}

#[test]
fn a_missing_permission_is_named_and_picked_up_once_granted() {
    let s = scenario();
    let (app, _) = running_app(&s);
    let waits = json!({"apiGroups": ["argo-wait.dev"], "resources": ["*"], "verbs": ["*"]});
    let apps = |verbs: &[&str]| json!({"apiGroups": ["argoproj.io"], "resources": ["applications"], "verbs": verbs});
    let kubeconfig = s.service_account("controller");
    s.grant("controller", json!([waits]));
    let _controller = s.own_controller(BINARY).kubeconfig(kubeconfig).spawn();

    let wait = s.wait(json!({"apps": [{"name": app}]}));
    wait.says("list").mentions("applications");
    s.wait(json!({"apps": [{"name": app}], "timeout": "1s"}))
        .fails("CannotObserve");

    s.grant(
        "controller",
        json!([waits, apps(&["get", "list", "watch"])]),
    );
    wait.blocks_on("Forbidden").mentions("patch");

    s.grant(
        "controller",
        json!([waits, apps(&["get", "list", "watch", "patch"])]),
    );
    wait.succeeds();
}

#[test]
fn a_cluster_without_our_crd_or_argo_cd_says_what_to_install() {
    let options = Options {
        crds: Vec::new(),
        ..Options::api_server_only()
    };
    let cluster = Cluster::start(options).unwrap();
    let s = Scenario::new(&cluster);
    let mut controller = ControllerBuilder::new(&cluster, BINARY).spawn();
    eventually("advice on the CRD", || {
        controller.log().contains("argo-wait crd").then_some(())
    });

    cluster.install_wait_crd(BINARY);
    controller.restart();
    let wait = s.wait(json!({"apps": [{"name": "web"}], "failureGracePeriod": "0s"}));

    wait.fails("NotInstalled").mentions("Argo CD");
}

/// On a cluster of its own, since such an Application stops Argo CD's controllers altogether.
#[test]
fn an_unreadable_wait_or_application_disturbs_no_other() {
    let cluster = Cluster::start(Options::api_server_only()).unwrap();
    let s = Scenario::new(&cluster);
    // As if the CRD were a later release's, which accepts more than this controller knows.
    let crd = cluster.install_wait_crd(BINARY);
    let mut versions = crd.get()["spec"]["versions"].take();
    versions[0]["schema"]["openAPIV3Schema"]["properties"]["spec"] =
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    crd.patch(json!({"spec": {"versions": versions}}));
    let unreadable_wait = eventually("the looser schema", || {
        s.try_wait(json!({"apps": [{"name": "web"}], "timeout": "1d"}))
            .ok()
    });
    let garbage = json!({"spec": {"source": 7}, "status": {"sync": "yes", "resources": {}}});
    let unreadable_app = s.app("garbage").allow_read().with(garbage).create();
    let _controller = ControllerBuilder::new(&cluster, BINARY).start();

    unreadable_wait.fails("InvalidSpec").mentions("timeout");
    let spec = json!({"apps": [{"name": unreadable_app}], "failureGracePeriod": "0s"});
    s.wait(spec)
        .fails("InvalidApplication")
        .mentions(&unreadable_app.name);

    let neighbour = s.app("web").create();
    let wait = s.wait(json!({"apps": [{"name": neighbour, "until": "Deleted"}]}));
    wait.blocks_on("NotDeleted");
    neighbour.delete();
    wait.succeeds();
}
