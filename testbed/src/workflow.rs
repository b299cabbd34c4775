//! A Workflow, on the real controller if the cluster has one. Otherwise the controller and the
//! executor are played, as far as the examples use them.
//!
//! A resource step runs the kubectl commands that the executor would, under the Workflow's service
//! account. A container step is handed to the test. Anything else is a panic.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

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
    evictor: Evictor,
}

/// Evicts pods of a running Workflow.
#[derive(Clone, Default)]
pub struct Evictor(Arc<AtomicBool>);

impl Evictor {
    /// Ends the pod that waits for a wait's outcome, as soon as there is one.
    #[track_caller]
    pub fn evicts(&self) {
        self.0.store(true, Ordering::SeqCst);
        eventually("a pod to evict", || {
            (!self.0.load(Ordering::SeqCst)).then_some(())
        });
    }

    /// True once for each eviction.
    pub(crate) fn is_due(&self) -> bool {
        self.0.swap(false, Ordering::SeqCst)
    }
}

/// What a Workflow did.
#[derive(Debug, Default)]
pub struct Outcome {
    pub succeeded: bool,
    /// Only the real controller has one.
    pub message: String,
    /// `NAME: STATUS` for each step that is a pod, in the order in which they ended. A call of the
    /// template `wait` counts as one.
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
            evictor: Evictor::default(),
        }
    }

    pub fn evictor(&self) -> Evictor {
        self.evictor.clone()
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
        Submitted::new(self.scenario, self.manifest, self.library, self.evictor)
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
        let result = self.call(&entry, "main", &mut played, &mut containers);
        self.globals
            .insert("workflow.status".into(), status(&result).into());
        let failed = played.steps.iter().filter(|it| it.ends_with("Failed"));
        let failures: Value = failed.map(|_| json!({"phase": "Failed"})).collect();
        self.globals
            .insert("workflow.failures".into(), failures.to_string());
        let handled = if handler.is_null() {
            Some(Scope::new())
        } else {
            self.call(&handler, "onExit", &mut played, &mut containers)
        };
        played.succeeded = result.and(handled).is_some();
        played
    }

    /// Runs the template that `step` names. Gives its outputs, which exist only on success.
    fn call(
        &self,
        step: &Value,
        node: &str,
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
        scope.insert("node.name".into(), node.into());

        let default = &self.manifest["spec"]["templateDefaults"]["retryStrategy"];
        let limit = template.get("retryStrategy").unwrap_or(default)["limit"].as_u64();
        (0..=limit.unwrap_or(0)).find_map(|retries| {
            let mut scope = scope.clone();
            scope.extend(limit.map(|_| ("retries".into(), retries.to_string())));
            let node = format!("{node}({retries})");
            self.try_once(template, &node, scope, played, containers)
        })
    }

    fn try_once(
        &self,
        template: &Value,
        node: &str,
        scope: Scope,
        played: &mut Outcome,
        containers: &mut Containers,
    ) -> Option<Scope> {
        if template["steps"].is_array() {
            let scope = self.steps(&template["steps"], node, scope, played, containers)?;
            let outputs = substituted(&template["outputs"]["parameters"], &scope);
            let output = |it: &Value| {
                let value = text(&it["valueFrom"]["parameter"]);
                (text(&it["name"]).to_owned(), value.to_owned())
            };
            return Some(list(&outputs).map(output).collect());
        }
        let template = substituted(template, &scope);
        match template.get("container") {
            Some(container) => containers(&strings(&container["command"])).then(Scope::new),
            None => self.resource(&template),
        }
    }

    fn template(&self, step: &Value) -> &Value {
        let own = list(&self.manifest["spec"]["templates"]);
        let mut shared = list(&self.library["spec"]["templates"]);
        let found = match step.get("templateRef") {
            Some(reference) => {
                assert_eq!(reference["name"], self.library["metadata"]["name"]);
                shared.find(|it| it["name"] == reference["template"])
            }
            // The library's steps name its other templates in this way too.
            None => own.chain(shared).find(|it| it["name"] == step["template"]),
        };
        found.unwrap_or_else(|| panic!("no template for {step}"))
    }

    /// Gives `scope` with the variables of the steps.
    fn steps(
        &self,
        groups: &Value,
        node: &str,
        mut scope: Scope,
        played: &mut Outcome,
        containers: &mut Containers,
    ) -> Option<Scope> {
        for step in list(groups).flat_map(list) {
            let when = substituted(&step["when"], &scope);
            if when.as_str().is_some_and(|when| !holds(when)) {
                continue;
            }
            let step = substituted(step, &scope);
            let name = text(&step["name"]);
            let (node, earlier) = (format!("{node}.{name}"), played.steps.len());
            let outcome = self.call(&step, &node, played, containers);
            let is_wait = step["templateRef"]["template"] == "wait";
            if is_wait {
                played.steps.truncate(earlier);
            }
            if is_wait || self.template(&step)["steps"].is_null() {
                played.steps.push(format!("{name}: {}", status(&outcome)));
            }
            scope.insert(format!("steps.{name}.status"), status(&outcome).into());
            let hook = &step["hooks"]["exit"];
            let variable = |name: &str| evaluated(name, &scope);
            if !hook.is_null() && compares(text(&hook["expression"]), variable) {
                // The step's group waits for the hook, and takes no notice of its outcome.
                self.call(hook, &format!("{node}.onExit"), played, containers);
            }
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
        Some(scope)
    }

    fn resource(&self, template: &Value) -> Option<Scope> {
        let resource = &template["resource"];
        let output = self.action(resource).output().expect("kubectl");
        if !output.status.success() {
            eprintln!("a step failed: {}", String::from_utf8_lossy(&output.stderr));
            return None;
        }
        if resource["action"] == "delete" {
            return Some(Scope::new());
        }
        let object: Value = serde_json::from_slice(&output.stdout).expect("JSON");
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
                if text(success).contains("status.phase") && self.evictor.is_due() {
                    return Some(None);
                }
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
        let output = if action == "delete" { "name" } else { "json" };
        kubectl
            .args([action, "--output", output])
            .args(strings(&resource["flags"]));
        match action {
            "get" | "delete" => &mut kubectl,
            "patch" => kubectl.args(["--type", text(&resource["mergeStrategy"]), "-p", manifest]),
            "create" | "apply" => {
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
        let quoted = json!(evaluated(name, scope)).to_string();
        result.extend([&quoted[1..quoted.len() - 1], rest]);
    }
    serde_json::from_str(&result).expect("JSON with only its strings changed")
}

/// The value of `VARIABLE`, `=VARIABLE contains 'WORD'` or `=sprig.sha1sum(VARIABLE)`.
fn evaluated(tag: &str, scope: &Scope) -> String {
    let expression = tag.strip_prefix('=');
    if let Some((name, word)) = expression.and_then(|it| it.split_once(" contains ")) {
        let value = evaluated(name, scope);
        return value.contains(word.trim_matches('\'')).to_string();
    }
    if let Some(name) = tag.strip_prefix("=sprig.sha1sum(") {
        // Any digest will do, since nothing else computes it.
        let mut hasher = DefaultHasher::new();
        evaluated(name.trim_end_matches(')'), scope).hash(&mut hasher);
        return format!("{:040x}", hasher.finish());
    }
    let value = scope.get(tag);
    value.unwrap_or_else(|| panic!("no variable {tag}")).clone()
}

/// Evaluates a step's `when`.
fn holds(when: &str) -> bool {
    when.parse()
        .unwrap_or_else(|_| compares(when, str::to_owned))
}

/// Whether each term of a condition, a label selector over dotted paths, holds for `object`.
fn terms(condition: &Value, object: &Value) -> impl Iterator<Item = bool> {
    let field = |path: &str| {
        let found = object.pointer(&format!("/{}", path.replace('.', "/")));
        match found {
            Some(Value::Number(number)) => number.to_string(),
            other => other.map_or("", text).to_owned(),
        }
    };
    // A comma in brackets separates values, not terms.
    let mut is_in_set = false;
    let terms = text(condition).split(move |it| {
        is_in_set = it == '(' || (is_in_set && it != ')');
        it == ',' && !is_in_set
    });
    terms
        .filter(|term| !term.is_empty())
        .map(move |term| compares(term, field))
}

/// Evaluates `LEFT == WORD`, `LEFT != WORD` or `LEFT in (WORD,WORD)`. Either side may be in single quotes.
fn compares(expression: &str, left: impl Fn(&str) -> String) -> bool {
    let words = expression.split_whitespace();
    match Vec::from_iter(words.map(|word| word.trim_matches('\'')))[..] {
        [subject, operator @ ("==" | "!="), word]
            if word.chars().all(|it| it.is_alphanumeric() || it == '-') =>
        {
            (left(subject) == word) == (operator == "==")
        }
        [subject, "in", set] => {
            let mut words = set.trim_matches(['(', ')']).split(',');
            words.any(|word| word == left(subject))
        }
        _ => panic!("the expression {expression:?} is not played"),
    }
}
