//! Reads the files under `examples/`.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use testbed::{Kind, Scenario, Value, Wait, eventually, manifests, run, source};

pub fn path(example: &str) -> PathBuf {
    source("examples").join(example)
}

/// An example's documents, with names changed as a user would change them.
#[track_caller]
pub fn read(example: &str, renames: &[(&str, &str)]) -> Vec<Value> {
    let mut yaml = fs::read_to_string(path(example)).unwrap();
    for (old, new) in renames {
        assert!(yaml.contains(old), "{example} does not mention {old}");
        yaml = yaml.replace(old, new);
    }
    manifests::parse(&yaml)
}

/// The settings of `argocd-cm` that hold the health check.
pub fn health_check() -> BTreeMap<String, String> {
    serde_json::from_value(read("argocd/argocd-cm.yaml", &[])[0]["data"].take()).unwrap()
}

/// The wait that an example creates under a name of its own choosing.
#[track_caller]
pub fn only_wait(s: &Scenario) -> Wait {
    let name = eventually("a wait to appear", || {
        let names =
            run(s
                .kubectl()
                .args(["get", "appwait", "-o=jsonpath={.items[*].metadata.name}"]));
        (!names.is_empty()).then_some(names)
    });
    Wait(s.object(Kind::WAIT, &name))
}
