//! Pins that are names or versions, on apps that track something else.

use testbed::json;
use testbed::manifests::config_map;

use crate::fixtures::web_charts;
use crate::{cli, scenario};

#[test]
fn a_name_that_the_app_does_not_track_says_what_to_write_and_waits_for_a_patch() {
    let s = scenario();
    let commit = s.push("web", &[config_map("web", "v1")]);
    s.repo.git(&["tag", "v1.1.0"]);
    let track = |name| json!({"source": {"targetRevision": name}});
    let app = s.app("web").auto_sync().spec(track("v1.*")).create();
    app.is_ready_at(&commit);

    let mut head = cli::start(&s, &format!("app {} --revision HEAD", app.name));
    let tag = s.wait(json!({"apps": [{"name": app, "revision": "v1.1.0"}]}));

    head.says("for the latest leave revision out").is_running();
    tag.blocks_on("WrongRevision")
        .mentions("give the commit's SHA");
    s.wait(json!({"apps": [{"name": app, "revision": commit}]}))
        .succeeds();
    app.edit(track("v1.1.0"));
    tag.succeeds();
}

#[test]
fn a_chart_version_in_a_tracked_range_passes_and_an_earlier_one_with_or_later() {
    let s = scenario();
    let charts = web_charts(&s, &["1.9.0", "1.10.0"]);
    let app = s
        .app("web")
        .auto_sync()
        .source(charts.source("web", "1.*"))
        .create();
    s.deployment("web").runs("1.10.0");
    let wait = |revision, policy| {
        s.wait(json!({"apps": [{"name": app, "revision": revision, "revisionPolicy": policy}]}))
    };

    wait("v1.10.0", "Exact").succeeds();
    assert_eq!(
        wait("1.9.0", "OrLater").succeeds().target(&app.name)["revision"],
        "1.10.0"
    );
    wait("1.9.0", "Exact").blocks_on("WrongRevision");
    wait("1.11.0", "OrLater").blocks_on("WrongRevision");
}
