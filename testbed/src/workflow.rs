//! A Workflow, on the real controller if the cluster has one. Otherwise the controller and the
//! executor are played, as far as the examples use them.
//!
//! A resource step runs the kubectl commands that the executor would, under the Workflow's service
//! account. A container step is handed to the test. Anything else is a panic.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::object::text;
use crate::scenario::next_number;
use crate::{Scenario, Submitted, eventually, manifests, run, strings};

/// Variables by their full name, such as `inputs.parameters.spec`.
type Scope = BTreeMap<String, String>;

/// A Workflow, with the WorkflowTemplate that it refers to.
pub struct Workflow<'a> {
    scenario: &'a Scenario,
    manifest: Value,
    library: Value,
    globals: Scope,
    kubeconfig: PathBuf,
}

/// What a Workflow did.
#[derive(Debug, Default)]
pub struct Outcome {
    pub succeeded: bool,
    /// Only the real controller has one.
    pub message: String,
    /// `NAME: STATUS` for each step, in the order in which they ended.
    pub steps: Vec<String>,
    /// Output parameters, as `STEP.PARAMETER`.
    pub outputs: BTreeMap<String, String>,
}

/// Takes a container's command, and says whether it succeeds.
type Containers<'a> = dyn FnMut(&[&str]) -> bool + 'a;

impl<'a> Workflow<'a> {
    /// Its service account must exist.
    pub fn new(scenario: &'a Scenario, manifest: Value, library: Value) -> Self {
        let spec = &manifest["spec"];
        let name = format!(
            "{}{}",
            text(&manifest["metadata"]["generateName"]),
            next_number()
        );
        let mut globals = arguments(spec, "workflow.parameters");
        for variable in ["workflow.name", "workflow.uid"] {
            globals.insert(variable.into(), name.clone());
        }
        let account = text(&spec["serviceAccountName"]);
        Self {
            kubeconfig: scenario
                .cluster
                .service_account_kubeconfig(&scenario.namespace, account),
            scenario,
            manifest,
            library,
            globals,
        }
    }

    /// As `argo submit --parameter`.
    #[must_use]
    pub fn parameter(mut self, name: &str, value: &str) -> Self {
        let parameters = self.manifest["spec"]["arguments"]["parameters"].as_array_mut();
        let parameter = parameters
            .into_iter()
            .flatten()
            .find(|it| it["name"] == name);
        parameter.expect("a parameter of the Workflow")["value"] = value.into();
        self.globals
            .insert(format!("workflow.parameters.{name}"), value.into());
        self
    }

    /// Hands it to the real controller.
    pub fn submit(self) -> Submitted<'a> {
        Submitted::new(self.scenario, self.manifest, self.library)
    }

    /// Runs it to its end, exit handler included.
    pub fn run(mut self, mut containers: impl FnMut(&[&str]) -> bool) -> Outcome {
        if self.scenario.cluster.real.get().is_some() {
            return self.submit().finishes(containers);
        }
        let (spec, mut played) = (&self.manifest["spec"], Outcome::default());
        let entry = json!({"template": spec["entrypoint"]});
        let handler = match spec.get("onExit") {
            Some(name) => json!({"template": name}),
            None => spec["hooks"]["exit"].clone(),
        };
        let result = self.call(&entry, &mut played, &mut containers);
        self.globals
            .insert("workflow.status".into(), status(&result).into());
        let handled = self.call(&handler, &mut played, &mut containers);
        played.succeeded = result.and(handled).is_some();
        played
    }

    /// Runs the template that `step` names. Gives its outputs, which exist only on success.
    fn call(
        &self,
        step: &Value,
        played: &mut Outcome,
        containers: &mut Containers,
    ) -> Option<Scope> {
        let template = self.template(step);
        let mut scope = self.globals.clone();
        for input in list(&template["inputs"]["parameters"]) {
            if let Some(default) = input["default"].as_str() {
                scope.insert(
                    format!("inputs.parameters.{}", text(&input["name"])),
                    default.into(),
                );
            }
        }
        scope.extend(arguments(step, "inputs.parameters"));

        if template["steps"].is_array() {
            return self.steps(&template["steps"], scope, played, containers);
        }
        let template = substituted(template, &scope);
        match template.get("container") {
            Some(container) => containers(&strings(&container["command"])).then(Scope::new),
            None => self.resource(&template),
        }
    }

    fn template(&self, step: &Value) -> &Value {
        let (spec, name) = match step.get("templateRef") {
            Some(reference) => {
                assert_eq!(reference["name"], self.library["metadata"]["name"]);
                (&self.library["spec"], &reference["template"])
            }
            None => (&self.manifest["spec"], &step["template"]),
        };
        let found = list(&spec["templates"]).find(|template| template["name"] == *name);
        found.unwrap_or_else(|| panic!("no template {name}"))
    }

    fn steps(
        &self,
        groups: &Value,
        mut scope: Scope,
        played: &mut Outcome,
        containers: &mut Containers,
    ) -> Option<Scope> {
        for step in list(groups).flat_map(list) {
            // A played Workflow is never cut short, which is what this step is for.
            if step["name"] == "delete-waits" {
                continue;
            }
            let step = substituted(step, &scope);
            let name = text(&step["name"]);
            if step
                .get("when")
                .is_some_and(|when| !compares(text(when), str::to_owned))
            {
                continue;
            }
            let outcome = self.call(&step, played, containers);
            played.steps.push(format!("{name}: {}", status(&outcome)));
            scope.insert(format!("steps.{name}.status"), status(&outcome).into());
            if outcome.is_none() && step["continueOn"]["failed"] != true {
                return None;
            }
            for (parameter, value) in outcome.unwrap_or_default() {
                scope.insert(
                    format!("steps.{name}.outputs.parameters.{parameter}"),
                    value.clone(),
                );
                played.outputs.insert(format!("{name}.{parameter}"), value);
            }
        }
        Some(Scope::new())
    }

    fn resource(&self, template: &Value) -> Option<Scope> {
        let resource = &template["resource"];
        let object: Value = serde_json::from_str(&run(&mut self.action(resource))).expect("JSON");
        let (metadata, kind) = (&object["metadata"], text(&object["kind"]).to_lowercase());
        // The executor guesses the plural, and does not ask the API server.
        let path = format!(
            "/apis/{}/namespaces/{}/{kind}s/{}",
            text(&object["apiVersion"]),
            text(&metadata["namespace"]),
            text(&metadata["name"]),
        );
        let (success, failure) = (&resource["successCondition"], &resource["failureCondition"]);
        if !(success.is_null() && failure.is_null()) {
            eventually(&format!("the step that polls {path}"), || {
                let polled = run(self.kubectl().args(["get", "--raw", &path]));
                let polled = serde_json::from_str(&polled).expect("JSON");
                if terms(failure, &polled).any(|holds| holds) {
                    return Some(None);
                }
                terms(success, &polled)
                    .all(|holds| holds)
                    .then_some(Some(()))
            })?;
        }
        let output = |parameter: &Value| {
            let format = format!(
                "--output=jsonpath={}",
                text(&parameter["valueFrom"]["jsonPath"])
            );
            let value = run(self
                .kubectl()
                .args(["get", &kind, text(&metadata["name"]), &format]));
            (text(&parameter["name"]).to_owned(), value)
        };
        Some(
            list(&template["outputs"]["parameters"])
                .map(output)
                .collect(),
        )
    }

    fn action(&self, resource: &Value) -> Command {
        let (action, manifest) = (text(&resource["action"]), text(&resource["manifest"]));
        let mut kubectl = self.kubectl();
        kubectl
            .args([action, "--output=json"])
            .args(strings(&resource["flags"]));
        match action {
            "get" => &mut kubectl,
            "patch" => kubectl.args(["--type", text(&resource["mergeStrategy"]), "-p", manifest]),
            "create" => {
                let mut object = manifests::parse(manifest).remove(0);
                if resource["setOwnerReference"] == true {
                    let name = &self.globals["workflow.name"];
                    object["metadata"]["ownerReferences"] = json!([{
                        "apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow",
                        "name": name, "uid": name, "controller": true, "blockOwnerDeletion": true,
                    }]);
                }
                let file = self
                    .scenario
                    .cluster
                    .path(format!("step-{}.json", next_number()));
                fs::write(&file, object.to_string()).expect("a writable scratch folder");
                kubectl.arg("--filename").arg(file)
            }
            other => panic!("the action {other:?} is not played"),
        };
        kubectl
    }

    fn kubectl(&self) -> Command {
        let mut kubectl = self.scenario.cluster.kubectl();
        kubectl.env("KUBECONFIG", &self.kubeconfig);
        kubectl
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn status(outcome: &Option<Scope>) -> &'static str {
    if outcome.is_some() {
        "Succeeded"
    } else {
        "Failed"
    }
}

fn arguments(caller: &Value, prefix: &str) -> Scope {
    list(&caller["arguments"]["parameters"])
        .map(|it| {
            (
                format!("{prefix}.{}", text(&it["name"])),
                text(&it["value"]).to_owned(),
            )
        })
        .collect()
}

/// `value` with each `{{variable}}` replaced, as text, by what it stands for.
fn substituted(value: &Value, scope: &Scope) -> Value {
    let source = value.to_string();
    let mut parts = source.split("{{");
    let mut result = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (name, rest) = part.split_once("}}").expect("closing braces");
        let quoted = json!(
            scope
                .get(name)
                .unwrap_or_else(|| panic!("no variable {name}"))
        )
        .to_string();
        result.extend([&quoted[1..quoted.len() - 1], rest]);
    }
    serde_json::from_str(&result).expect("JSON with only its strings changed")
}

/// Whether each term of a condition, a label selector over dotted paths, holds for `object`.
fn terms(condition: &Value, object: &Value) -> impl Iterator<Item = bool> {
    let field = |path: &str| {
        let found = object.pointer(&format!("/{}", path.replace('.', "/")));
        found.map_or("", text).to_owned()
    };
    text(condition)
        .split_terminator(',')
        .map(move |term| compares(term, field))
}

/// Evaluates `LEFT == WORD` or `LEFT != WORD`. Either side may be in single quotes.
fn compares(expression: &str, left: impl Fn(&str) -> String) -> bool {
    let words = expression.split_whitespace();
    match Vec::from_iter(words.map(|word| word.trim_matches('\'')))[..] {
        [subject, operator @ ("==" | "!="), word] if word.chars().all(char::is_alphanumeric) => {
            (left(subject) == word) == (operator == "==")
        }
        _ => panic!("the expression {expression:?} is not played"),
    }
}
