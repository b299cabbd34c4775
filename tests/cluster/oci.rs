//! Apps whose source is an OCI artifact, which Argo CD has had since 3.1.

use testbed::manifests::{deployment, merged};
use testbed::tools::argocd_is_at_least;
use testbed::{App, Registry, Scenario, eventually, json};

use crate::scenario;

/// An auto-synced app that tracks the tag `stable` and runs `v1`, and that artifact's digest.
fn running_app(s: &Scenario, registry: &Registry) -> (App, String) {
    let digest = registry.push("stable", &[deployment("web", "v1")]);
    let app = s.app("web").auto_sync();
    let app = app.source(registry.source("stable")).create();
    eventually("Argo CD to learn of the registry", || {
        (app.refresh()["status"]["sync"]["revision"] == digest).then_some(())
    });
    app.is_compared_after_its_sync();
    s.deployment("web").runs("v1");
    app.is_ready_at(&digest);
    (app, digest)
}

#[test]
fn a_tag_that_has_moved_is_waited_for_as_the_latest_by_name_and_by_digest() {
    if !argocd_is_at_least(3, 1) {
        return;
    }
    let s = scenario();
    let registry = s.registry();
    let (app, _) = running_app(&s, &registry);

    for (version, pin) in [("v2", None), ("v3", Some("stable")), ("v4", Some("digest"))] {
        let digest = registry.push("stable", &[deployment("web", version)]);
        let revision = pin.map(|pin| if pin == "digest" { &digest } else { pin });
        let target = merged(json!({"name": app}), json!({"revision": revision}));
        let wait = s.wait(json!({"apps": [target]}));

        wait.blocks_on("Progressing");
        s.deployment("web").runs(version);

        assert_eq!(wait.succeeds().target(&app.name)["revision"], digest);
    }
}

#[test]
fn a_digest_or_a_tag_blocks_until_the_app_tracks_it() {
    if !argocd_is_at_least(3, 1) {
        return;
    }
    let s = scenario();
    let registry = s.registry();
    let (app, first) = running_app(&s, &registry);
    app.edit(json!({"syncPolicy": null}));
    app.annotate("argo-wait.dev/allow-sync-from", s.namespace.as_str());
    let digest = registry.push("next", &[deployment("web", "v2")]);
    s.wait(json!({"apps": [{"name": app, "revision": "next"}]}))
        .blocks_on("WrongRevision")
        .mentions("give the digest");
    let wait = s.wait(json!({"apps": [{"name": app, "revision": digest, "sync": {}}]}));
    wait.blocks_on("WrongRevision").mentions(&first);

    app.edit(json!({"source": {"targetRevision": digest}}));
    s.deployment("web").runs("v2");

    assert_eq!(wait.succeeds().target(&app.name)["revision"], digest);
}
