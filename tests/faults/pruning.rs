//! Waits that were written while an older CRD pruned a field of theirs.

use testbed::{Kind, eventually, json, run};

use crate::fixtures::unsynced_app;
use crate::{BINARY, alone};

const TARGET: &str =
    "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/apps/items/properties";

#[test]
fn a_spec_that_has_lost_a_field_starts_no_run_and_its_run_goes_on_once_it_is_applied_again() {
    alone(|s| {
        let mut controller = s.own_controller(BINARY).start();
        let app = unsynced_app(s, "web");
        let ignored = json!([{"kind": "Secret"}]);
        let done = s.wait(json!({"apps": [{"name": app, "ignoreResources": ignored, "sync": {}}]}));
        let outcome = done.succeeds();
        let later = json!({"apps": [{"name": s.name("later"), "ignoreResources": ignored}]});
        let open = s.wait(later.clone());
        let began = open.blocks_on("NotFound");
        controller.stop();

        let crd = s.cluster.install_wait_crd(BINARY).name;
        let older = json!([{"op": "remove", "path": format!("{TARGET}/ignoreResources")}]);
        run(s.kubectl().args([
            "patch",
            "crd",
            &crd,
            "--type=json",
            "-p",
            &older.to_string(),
        ]));
        for wait in [&done, &open] {
            eventually("the field to be pruned", || {
                wait.get()["spec"]["apps"][0]["ignoreResources"]
                    .is_null()
                    .then_some(())
            });
            wait.annotate("example.com/note", "written under the older CRD");
        }
        s.cluster.install_wait_crd(BINARY);
        s.push("web", &[testbed::manifests::config_map("web", "untested")]);
        controller.restart();

        let events = Kind::new("v1", "Event");
        eventually("the Event SpecPruned", || {
            s.list(events)
                .into_iter()
                .find(|event| event["reason"] == "SpecPruned")
        });
        assert_eq!(open.status(), began);
        open.edit(later);
        assert_eq!(open.blocks_on("NotFound")["startedAt"], began["startedAt"]);
        assert_eq!((done.status(), app.operations().len()), (outcome, 1));
    });
}
