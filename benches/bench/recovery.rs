//! How soon verdicts flow again once a fault has ended.

use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use testbed::Component::{ApiServer, Etcd};
use testbed::{Controller, ControllerBuilder, Fault, Kind, Proxy, Wait};

use crate::rig::{Rig, settled};
use crate::table::{Table, Target::AtMost};

pub fn measure(rig: &Rig, table: &mut Table) {
    // Long enough for requests to time out, and for pauses between tries to reach their longest.
    let outage = Duration::from_secs(rig.size.of(12) as u64);
    let faults = [
        ("a stall", Fault::Stall),
        ("dropped connections", Fault::Drop),
        ("429s", Fault::Refuse(429)),
        ("504s", Fault::Refuse(504)),
        ("expired watches", Fault::ExpireWatches),
    ];
    let mut results = scope(|scope| {
        let mut trials = Vec::new();
        for (number, (what, fault)) in faults.into_iter().enumerate() {
            let trial = move || behind_a_proxy(rig, &format!("fault-{number}"), fault, outage);
            trials.push((what, scope.spawn(trial)));
        }
        trials.push((
            "the controller's death and restart",
            scope.spawn(|| restart(rig)),
        ));
        trials.push((
            "the leader's clean stop",
            scope.spawn(|| handover(rig, "stop", |leader| assert!(leader.stop().success()))),
        ));
        trials.push((
            "the leader's death, with the default lease",
            scope.spawn(|| handover(rig, "death", |leader| leader.kill())),
        ));
        let join =
            |(what, trial): (_, std::thread::ScopedJoinHandle<_>)| (what, trial.join().unwrap());
        trials.into_iter().map(join).collect::<Vec<_>>()
    });
    results.push((
        "the death of etcd and the API server",
        control_plane(rig, outage),
    ));

    for (what, took) in results {
        let seconds = (took.as_secs_f64(), " s");
        table.check(
            format!("First verdict after {what}"),
            seconds,
            AtMost(10.0),
            "one trial",
        );
    }
}

/// An open wait, with a namespace, an app and controllers of its own.
struct Trial<'a> {
    rig: &'a Rig,
    name: [String; 1],
}

impl<'a> Trial<'a> {
    fn new(rig: &'a Rig, name: &str) -> Self {
        let name = [name.to_owned()];
        rig.create_apps(&name, 5);
        rig.create_waits(&name[0], &name);
        Self { rig, name }
    }

    fn start(&self, adjust: impl FnOnce(ControllerBuilder) -> ControllerBuilder) -> Controller {
        let builder = self
            .rig
            .controller()
            .args(["--watch-namespaces", &self.name[0]]);
        let controller = adjust(builder).start();
        self.wait().blocks_on("Progressing");
        settled(&controller);
        controller
    }

    fn wait(&self) -> Wait {
        Wait(
            self.rig
                .cluster
                .object(Kind::WAIT, &self.name[0], &self.name[0]),
        )
    }

    /// The time from `since` until the wait has succeeded, to a tenth of a second.
    fn verdict(&self, since: Instant) -> Duration {
        self.rig.set_health(&self.name, "Healthy");
        self.wait().succeeds();
        since.elapsed()
    }
}

fn behind_a_proxy(rig: &Rig, name: &str, fault: Fault, outage: Duration) -> Duration {
    let (trial, proxy) = (Trial::new(rig, name), Proxy::new(&rig.cluster));
    let _controller = trial.start(|builder| builder.kubeconfig(proxy.kubeconfig()));
    proxy.inject(fault);
    sleep(outage);
    proxy.heal();
    trial.verdict(Instant::now())
}

fn restart(rig: &Rig) -> Duration {
    let trial = Trial::new(rig, "restart");
    let mut controller = trial.start(|builder| builder);
    let began = Instant::now();
    controller.restart();
    trial.verdict(began)
}

fn handover(rig: &Rig, name: &str, end: fn(&mut Controller)) -> Duration {
    let trial = Trial::new(rig, name);
    let flags = ["--leader-elect", "--lease-namespace", name];
    let candidate = || trial.start(|builder| builder.args(flags));
    let (mut leader, _standby) = (candidate(), candidate());
    let began = Instant::now();
    end(&mut leader);
    trial.verdict(began)
}

fn control_plane(rig: &Rig, outage: Duration) -> Duration {
    let trial = Trial::new(rig, "control-plane");
    let _controller = trial.start(|builder| builder);
    rig.cluster.kill(ApiServer);
    rig.cluster.kill(Etcd);
    sleep(outage);
    for component in [Etcd, ApiServer] {
        rig.cluster.launch(&[component]).expect("a restart");
    }
    trial.verdict(Instant::now())
}
