//! Credentials that stop working before they expire.

use std::fs;
use std::path::Path;

use testbed::manifests::{deployment, parse};
use testbed::{Kind, Scenario, eventually, json};

use crate::fixtures::running_app;
use crate::{BINARY, beside_others, prints};

/// Creates the account `ci`, and writes a token for it where the plugin finds it.
fn log_in(s: &Scenario, credential: &Path) -> testbed::Value {
    let config = parse(&fs::read_to_string(s.service_account("ci")).unwrap()).remove(0);
    let output = json!({
        "apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
        "status": {"token": config["users"][0]["user"]["token"]},
    });
    fs::write(credential, output.to_string()).unwrap();
    config
}

#[test]
fn a_credential_plugin_is_run_again_once_its_token_is_rejected() {
    beside_others(|s| {
        let [credential, first, kubeconfig] =
            ["credential", "first", "kubeconfig"].map(|name| s.cluster.path(s.name(name)));
        let rules = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]);
        s.grant("ci", rules);
        let mut config = log_in(s, &credential);
        fs::write(&first, config.to_string()).unwrap();
        config["users"][0]["user"] = json!({"exec": {
            "apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never",
            "command": "cat", "args": [credential],
        }});
        fs::write(&kubeconfig, config.to_string()).unwrap();

        let (app, _) = running_app(s);
        s.push("web", &[deployment("web", "v2")]);
        let _controller = s.own_controller(BINARY).kubeconfig(&kubeconfig).start();
        let wait = s.wait(json!({"apps": [{"name": app}]}));
        let mut command = s.cluster.command(BINARY);
        // The end of a stability period takes a read.
        command.args(["app", &app.name, "--stable-for", "1s"]);
        let mut cli = s.spawn(command.env("KUBECONFIG", &kubeconfig));
        prints(&mut cli, "Progressing");
        wait.blocks_on("Progressing");

        s.object(Kind::new("v1", "ServiceAccount"), "ci").delete();
        log_in(s, &credential);
        eventually("the first token to be rejected", || {
            let mut kubectl = s.kubectl();
            kubectl
                .env("KUBECONFIG", &first)
                .args(["get", "--raw=/api"]);
            (!kubectl.output().unwrap().status.success()).then_some(())
        });
        s.deployment("web").runs("v2");

        assert!(cli.exits().success(), "{}", cli.log());
        wait.succeeds();
    });
}
