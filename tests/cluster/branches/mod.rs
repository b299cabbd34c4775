//! Branches that other people push to while a wait is open.

mod checkouts;
mod names;
mod or_later;
mod promotion;

use std::path::PathBuf;

use testbed::manifests::{config_map, deployment};
use testbed::{App, Scenario};

/// Clones the scenario's repository as it is, with these options.
fn clone(s: &Scenario, name: &str, options: &[&str]) -> PathBuf {
    let folder = s.cluster.path(s.name(name));
    let (url, to) = (s.repo.url(), folder.to_str().unwrap());
    s.repo.git(&[&["clone"], options, &[&url, to]].concat());
    folder
}

/// Pushes `v1` of the folders `dev` and `prod`. Dev is healthy once its Deployment is played.
fn push_stages(s: &Scenario) -> String {
    s.push("dev", &[deployment("dev", "v1")]);
    s.push("prod", &[config_map("prod", "v1")])
}

/// The apps `dev` and `prod`, which have never been synced, and the commit of `v1`.
fn stages(s: &Scenario) -> (App, App, String) {
    let commit = push_stages(s);
    let [dev, prod] = ["dev", "prod"].map(|name| s.app(name).allow_sync().create());
    (dev, prod, commit)
}

/// Someone pushes `v2` of prod while dev is on its way.
fn push_in_between(s: &Scenario) -> String {
    s.deployment("dev").is_applied("v1");
    s.push("prod", &[config_map("prod", "v2")])
}
