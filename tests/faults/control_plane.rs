//! Faults of Kubernetes itself.

use testbed::Component::{ApiServer, ApplicationController, Etcd};

use crate::flight::Flight;
use crate::{BINARY, alone, reports_blindness};

#[test]
fn the_api_server_and_etcd_are_killed() {
    alone(|s| {
        let mut controller = s.own_controller(BINARY).start();
        let flight = Flight::take_off(s);

        // The news is in etcd, but has not been acted on, when the lights go out.
        controller.freeze();
        let newcomer = flight.apps_change();
        s.cluster.kill(ApiServer);
        s.cluster.kill(Etcd);
        controller.thaw();
        reports_blindness(&controller, "no answer from the API server");
        for component in [Etcd, ApiServer] {
            s.cluster.launch(&[component]).unwrap();
        }

        flight.clocks_run_out();
        flight.healing.succeeds();
        flight.hurried.succeeds();
        // Argo CD would come back by itself, but takes up to a minute. It comes after those two
        // verdicts, since 2.12 can call every app invalid for a moment as it starts.
        s.cluster.launch(&[ApplicationController]).unwrap();
        flight.lands(&newcomer);
        controller.is_ready();
    });
}

/// The API server keeps its watches open, and lets every other request hang.
#[test]
fn etcd_alone_is_killed() {
    alone(|s| {
        let mut controller = s.own_controller(BINARY).start();
        let flight = Flight::take_off(s);

        controller.freeze();
        let newcomer = flight.apps_change();
        s.cluster.kill(Etcd);
        controller.thaw();
        testbed::eventually("the controller to log a request that hangs", || {
            controller.log().contains("no answer").then_some(())
        });
        s.cluster.launch(&[Etcd]).unwrap();

        flight.healing.succeeds();
        flight.clocks_run_out();
        flight.lands(&newcomer);
    });
}
