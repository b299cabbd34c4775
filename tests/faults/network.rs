//! Faults between the controller and the API server.

use std::time::Duration;

use jiff::SignedDuration;
use testbed::{Controller, Fault, Proxy, Scenario, Value, eventually, json};

use crate::fixtures::running_app;
use crate::flight::Flight;
use crate::{BINARY, beside_others, reports_blindness};

fn behind_a_proxy(s: &Scenario) -> (Proxy, Controller) {
    let proxy = Proxy::new(&s.cluster);
    let controller = s.own_controller(BINARY).kubeconfig(proxy.kubeconfig());
    (proxy, controller.start())
}

fn survives_an_outage(fault: Fault, cause: &str) {
    beside_others(|s| {
        let (proxy, mut controller) = behind_a_proxy(s);
        let flight = Flight::take_off(s);

        proxy.inject(fault);
        let newcomer = flight.moves_on();
        reports_blindness(&controller, cause);
        proxy.heal();

        flight.lands(&newcomer);
        controller.is_ready();
    });
}

#[test]
fn dropped_connections() {
    survives_an_outage(Fault::Drop, "no answer from the API server");
}

#[test]
fn too_many_requests() {
    survives_an_outage(Fault::Refuse(429), "the proxy answers 429");
}

#[test]
fn nothing_is_sent_again_before_its_retry_after() {
    beside_others(|s| {
        let (proxy, seconds) = (Proxy::new(&s.cluster), 3);
        let is_patient = |method, ending| {
            let pause = proxy.pause_between(method, ending);
            let is_long_enough = pause >= Duration::from_secs(seconds);
            assert!(is_long_enough, "{method} {ending} came again in {pause:?}");
        };
        proxy.inject(Fault::Throttle(seconds));
        let standby = s.own_controller(BINARY).kubeconfig(proxy.kubeconfig());
        let flags = ["--leader-elect", "--lease-namespace", &s.namespace];
        let mut standby = standby.args(flags).spawn();
        is_patient("GET", "/openapi/v3/apis/argo-wait.dev/v1alpha1");
        proxy.heal();
        standby.is_ready();
        proxy.inject(Fault::Throttle(seconds));
        is_patient("GET", "/leases/argo-wait");
        drop(standby);

        proxy.heal();
        let controller = s.own_controller(BINARY).kubeconfig(proxy.kubeconfig());
        let _controller = controller.start();
        proxy.inject(Fault::Throttle(seconds));
        let gone = s.name("gone");
        let wait = s.wait(json!({"apps": [{"name": gone, "until": "Deleted"}]}));
        is_patient("GET", &gone);
        is_patient("PUT", "/status");
        proxy.hang_up();
        is_patient("GET", "/applications");
        proxy.heal();

        wait.succeeds();
    });
}

/// As by a load balancer that limits the age of connections.
#[test]
fn watches_that_are_cut_and_resume_do_not_restart_stable_for() {
    beside_others(|s| {
        let (proxy, _controller) = behind_a_proxy(s);
        let (app, _) = running_app(s);
        let wait = s.wait(json!({"stableFor": "7s", "apps": [{"name": app}]}));
        wait.blocks_on("Stabilizing");

        eventually("the period to end", || {
            proxy.hang_up();
            std::thread::sleep(Duration::from_secs(3));
            wait.status().is_finished().then_some(())
        });

        wait.succeeds();
    });
}

#[test]
fn gateway_timeouts() {
    survives_an_outage(Fault::Refuse(504), "the proxy answers 504");
}

#[test]
fn a_stall_that_ends_unnoticed() {
    beside_others(|s| {
        let (proxy, _controller) = behind_a_proxy(s);
        let flight = Flight::take_off(s);

        proxy.inject(Fault::Stall);
        let newcomer = flight.moves_on();
        proxy.heal();

        flight.lands(&newcomer);
    });
}

/// The controller's own timer fires while its cache still shows the fault that has healed.
#[test]
fn a_grace_period_that_ends_in_a_stall() {
    beside_others(|s| {
        let (proxy, controller) = behind_a_proxy(s);
        let flight = Flight::take_off(s);
        let apps = json!([{"name": flight.db}]);
        let gracious = s.wait(json!({"failureGracePeriod": "15s", "apps": apps}));
        gracious.blocks_on("Degraded");

        proxy.inject(Fault::Stall);
        let newcomer = flight.moves_on();
        reports_blindness(&controller, "no answer from the API server in");
        proxy.heal();

        gracious.succeeds();
        flight.lands(&newcomer);
    });
}

#[test]
fn expired_watches() {
    beside_others(|s| {
        let (proxy, controller) = behind_a_proxy(s);
        let flight = Flight::take_off(s);
        let old = s.app("old").create();
        let deletion = s.wait(json!({"apps": [{"name": old, "until": "Deleted"}]}));
        deletion.blocks_on("NotDeleted");

        proxy.inject(Fault::Drop);
        let newcomer = flight.apps_change();
        old.delete();
        flight.clocks_run_out();
        proxy.inject(Fault::ExpireWatches);
        eventually("the watch of Applications to expire", || {
            controller.log().contains("/applications").then_some(())
        });
        proxy.heal();

        // No event tells of it, so only a new list can.
        assert_eq!(deletion.succeeds().reason(), "Deleted");
        flight.lands(&newcomer);
    });
}

fn survives_lost_replies(instead: Option<u16>) {
    beside_others(|s| {
        let (proxy, _controller) = behind_a_proxy(s);
        // A sync's request names `status` too.
        let is_status_or_sync = |write: &Value| write["status"].is_object();
        proxy.inject(Fault::LoseReplies(is_status_or_sync, instead));

        let flight = Flight::take_off(s);
        flight.lands(&flight.moves_on());
        proxy.has_hit(10);
    });
}

#[test]
fn lost_replies_to_every_status_write_and_sync() {
    survives_lost_replies(None);
}

#[test]
fn a_504_for_every_status_write_and_sync_that_took_effect() {
    survives_lost_replies(Some(504));
}

#[test]
fn lost_replies_to_refreshes() {
    beside_others(|s| {
        let (proxy, _controller) = behind_a_proxy(s);
        let flight = Flight::take_off(s);
        let is_refresh = |write: &Value| write["metadata"]["annotations"].is_object();

        proxy.inject(Fault::LoseReplies(is_refresh, None));
        let newcomer = flight.apps_change();
        proxy.has_hit(2);
        proxy.heal();

        flight.clocks_run_out();
        flight.lands(&newcomer);
    });
}

#[test]
fn argo_cds_clock_is_ahead_or_behind() {
    for hours in [2, -2] {
        beside_others(|s| {
            let proxy = Proxy::new(&s.cluster);
            proxy.inject(Fault::SkewArgoClock(SignedDuration::from_hours(hours)));
            let controller = s.own_controller(BINARY).kubeconfig(proxy.kubeconfig());
            let _controller = controller.start();

            let flight = Flight::take_off(s);
            flight.lands(&flight.moves_on());
            proxy.has_hit(1);
        });
    }
}

fn may(groups: &[&str]) -> Value {
    json!([{"apiGroups": groups, "resources": ["*"], "verbs": ["*"]}])
}

/// `kept` are the API groups that the controller may still use.
fn survives_a_revocation(kept: &[&str], meanwhile: fn(&Flight)) {
    beside_others(|s| {
        s.service_account("controller");
        s.grant("controller", may(&["*"]));
        let proxy = Proxy::new(&s.cluster);
        let kubeconfig = proxy.kubeconfig_as(&s.namespace, "controller");
        let mut controller = s.own_controller(BINARY).kubeconfig(kubeconfig).start();
        let flight = Flight::take_off(s);

        s.grant("controller", may(kept));
        // Rights are checked only when a watch begins.
        eventually("a watch to be forbidden", || {
            proxy.hang_up();
            controller.log().contains("forbidden").then_some(())
        });
        let newcomer = flight.apps_change();
        reports_blindness(&controller, "forbidden");
        meanwhile(&flight);
        s.grant("controller", may(&["*"]));

        controller.is_ready();
        flight.clocks_run_out();
        flight.lands(&newcomer);
    });
}

#[test]
fn all_rights_are_revoked_and_restored() {
    survives_a_revocation(&["nothing.invalid"], |flight| flight.clocks_run_out());
}

#[test]
fn the_rights_to_argos_kinds_are_revoked_and_restored() {
    survives_a_revocation(&["argo-wait.dev", "events.k8s.io", "apps"], |flight| {
        flight.healing.edit(json!({"failureGracePeriod": "1ms"}));
        for wait in [&flight.healing, &flight.both, &flight.dag] {
            wait.blocks_on("CannotObserve");
            wait.says("allow get, list and watch");
        }
    });
}
