//! The recipe that gates a CI job.

use testbed::manifests::deployment;

use super::start_script;
use crate::fixtures::running_app;
use crate::{examples, scenario};

#[test]
fn a_ci_job_goes_on_only_once_its_commit_is_running() {
    let s = scenario();
    let (app, _) = running_app(&s);
    let commit = s.push("web", &[deployment("web", "v2")]);
    let recipe = examples::path("ci/gate.sh");
    let script = format!(
        r#"PATH="${{0%/*}}:$PATH" exec '{}' {} {commit}"#,
        recipe.display(),
        app.name
    );

    let mut job = start_script(&s, &s.cluster.kubeconfig(), &script);
    job.says("Progressing").is_running();
    s.deployment("web").runs("v2");
    job.exits(0).says(&commit[..7]);
}
