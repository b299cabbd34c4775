//! Two pods of one release, and their Lease.

use testbed::{Controller, Kind, Object, Release, Scenario, Value, Wait, eventually, json};

use crate::operations::{is_unready, metric, reads};
use crate::{BINARY, scenario};

const LEASE: Kind = Kind::new("coordination.k8s.io/v1", "Lease");
const ROLE_BINDING: Kind = Kind::new("rbac.authorization.k8s.io/v1", "RoleBinding");

fn release(s: &Scenario) -> Release {
    s.own_release(json!({"watchNamespaces": [s.namespace]}))
}

/// A leader, and a standby that is ready.
fn pair(s: &Scenario) -> (Controller, Controller) {
    let release = release(s);
    let leader = release.controller(BINARY).start();
    is_leading(&leader, true);
    (leader, release.controller(BINARY).start())
}

#[track_caller]
fn is_leading(controller: &Controller, expected: bool) {
    reads(controller, "argo_wait_leader", expected.into());
}

fn lease(s: &Scenario) -> Object {
    s.object(LEASE, "argo-wait")
}

/// Succeeds as soon as any controller looks at it.
fn easy_wait(s: &Scenario) -> Wait {
    s.wait(json!({"apps": [{"name": s.name("gone"), "until": "Deleted"}]}))
}

/// Succeeds on [`finish`].
fn open_wait(s: &Scenario) -> Wait {
    s.app("old").create();
    let wait = s.wait(json!({"apps": [{"name": s.name("old"), "until": "Deleted"}]}));
    wait.blocks_on("NotDeleted");
    wait
}

fn finish(s: &Scenario) {
    s.app("old").handle().delete();
}

#[test]
fn only_the_leader_acts_and_a_clean_stop_hands_over() {
    let s = scenario();
    let (mut leader, standby) = pair(&s);
    let wait = open_wait(&s);
    let started = wait.status()["startedAt"].clone();
    reads(&standby, "argo_wait_open_waits", 0.0);
    reads(
        &standby,
        r#"argo_wait_watch_healthy{kind="Application"}"#,
        1.0,
    );
    let history = lease(&s).record();

    assert!(leader.stop().success());
    finish(&s);
    assert_eq!(wait.succeeds()["startedAt"], started);

    // Released, so the standby did not have to sit out the lease.
    let is_released = |lease: &Value| lease["spec"]["holderIdentity"].is_null();
    assert!(history.versions().iter().any(is_released));
    assert_eq!(lease(&s).get()["spec"]["leaseTransitions"], 1);
}

#[test]
fn a_frozen_leader_is_replaced_and_stands_by_when_it_thaws() {
    let s = scenario();
    let (mut leader, mut standby) = pair(&s);
    let wait = open_wait(&s);

    leader.freeze();
    finish(&s);
    wait.succeeds();
    leader.thaw();
    is_leading(&leader, false);
    is_leading(&standby, true);

    standby.stop();
    easy_wait(&s).succeeds();
}

#[test]
fn a_leader_that_cannot_renew_stops_acting_until_it_can() {
    let s = scenario();
    let controller = release(&s).controller(BINARY).start();
    is_leading(&controller, true);

    s.object(ROLE_BINDING, &s.name("argo-wait-elect-leader"))
        .delete();
    is_leading(&controller, false);
    is_unready(&controller, r#"cannot get resource "leases""#);
    let wait = easy_wait(&s);
    let refusals = || {
        metric(
            &controller,
            r#"argo_wait_requests_total{request="lease",result="error"}"#,
        )
        .unwrap()
    };
    let so_far = refusals();
    eventually("two more tries for the lease", || {
        (refusals() >= so_far + 2.0).then_some(())
    });
    assert_eq!(wait.status().phase(), "Pending");

    release(&s);
    wait.succeeds();
    assert_eq!(controller.get("/readyz").0, 200);
}

#[test]
fn a_leader_yields_to_another_holder() {
    let s = scenario();
    let mut controller = release(&s).controller(BINARY).start();
    is_leading(&controller, true);

    // By its renewTime this has run out, but clocks of other machines count for nothing.
    let other = json!({
        "holderIdentity": "other", "leaseDurationSeconds": 3600,
        "renewTime": "2001-01-01T00:00:00.000000Z",
    });
    lease(&s).patch(json!({"spec": other}));
    is_leading(&controller, false);
    assert!(controller.stop().success());
    assert_eq!(lease(&s).get()["spec"]["holderIdentity"], "other");
}

#[test]
fn the_chart_sets_how_long_the_lease_lasts() {
    let s = scenario();
    let election = json!({"leaseDurationSeconds": 40});
    let values = json!({"watchNamespaces": [s.namespace], "leaderElection": election});
    let _controller = s.own_release(values).controller(BINARY).start();
    assert_eq!(lease(&s).exists()["spec"]["leaseDurationSeconds"], 40);
}

#[test]
fn deleting_the_lease_makes_no_second_leader() {
    let s = scenario();
    let _pods = pair(&s);
    let holder = lease(&s).get()["spec"]["holderIdentity"].take();

    lease(&s).delete();
    assert_eq!(lease(&s).exists()["spec"]["holderIdentity"], holder);
}
