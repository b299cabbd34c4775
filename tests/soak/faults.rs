//! Two replicas, each behind a proxy, and one random fault after another.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use fastrand::Rng;
use testbed::Component::{ApiServer, ApplicationController};
use testbed::{
    ARGOCD_NAMESPACE, Cluster, Controller, ControllerBuilder, Fault, Kind, Proxy, Scenario, Value,
    json,
};

use super::history::{ACCOUNT, History};

/// A kill would hide a leak, so this replica meets only the other faults.
const SURVIVOR: usize = 0;
const MORTAL: usize = 1;

#[derive(Clone, Copy)]
enum Blow {
    Kill,
    Stop,
    Freeze,
    Cut,
    Network(Fault),
    RestartApiServer,
}

const BLOWS: [(&str, Blow); 12] = [
    ("kills", Blow::Kill),
    ("kills", Blow::Kill),
    ("clean stops", Blow::Stop),
    ("freezes", Blow::Freeze),
    ("cuts", Blow::Cut),
    ("drops", Blow::Network(Fault::Drop)),
    ("stalls", Blow::Network(Fault::Stall)),
    ("429s", Blow::Network(Fault::Throttle(2))),
    ("504s", Blow::Network(Fault::Refuse(504))),
    ("expired watches", Blow::Network(Fault::ExpireWatches)),
    (
        "lost replies",
        Blow::Network(Fault::LoseReplies(is_status_or_sync, None)),
    ),
    ("API server restarts", Blow::RestartApiServer),
];

fn is_status_or_sync(write: &Value) -> bool {
    write["status"].is_object()
}

pub struct Replicas {
    home: Scenario,
    pods: [(Proxy, Controller); 2],
    rng: Rng,
    /// Dealt from a shuffled deck, so that even a short run meets every kind.
    deck: Vec<(&'static str, Blow)>,
    current: Option<Blow>,
    leader: Option<usize>,
    until: Instant,
}

impl Replicas {
    pub fn start(cluster: &Cluster, binary: &Path, rng: Rng) -> Self {
        let home = Scenario::new(cluster);
        let rules = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]);
        home.grant(ACCOUNT, rules);
        let pods = [(); 2].map(|()| {
            let proxy = Proxy::new(cluster);
            let controller = ControllerBuilder::new(cluster, binary)
                .args(["--leader-elect", "--lease-namespace", &home.namespace])
                .kubeconfig(proxy.kubeconfig_as(&home.namespace, ACCOUNT));
            (proxy, controller.start())
        });
        Self {
            home,
            pods,
            rng,
            deck: Vec::new(),
            current: None,
            leader: None,
            until: Instant::now(),
        }
    }

    /// Begins or ends a fault, if it is time.
    pub fn advance(&mut self, may_begin: bool, history: &mut History) {
        if Instant::now() < self.until {
            return;
        }
        if let Some(blow) = self.current.take() {
            self.mend(blow);
        } else if may_begin {
            if self.deck.is_empty() {
                self.deck = BLOWS.into();
            }
            let (name, blow) = self.deck.swap_remove(self.rng.usize(..self.deck.len()));
            let leads = |pod: &(_, Controller)| pod.1.get("/metrics").1.contains("_leader 1\n");
            let leader = self.pods.iter().position(leads);
            if self.leader.zip(leader).is_some_and(|(old, new)| old != new) {
                history.faults.push("changes of leader".into());
            }
            self.leader = leader.or(self.leader);
            println!("{:.0} {name}, led by {leader:?}", jiff::Timestamp::now());
            history.faults.push(name.into());
            self.strike(blow);
        }
        self.until = Instant::now() + Duration::from_secs(self.rng.u64(2..15));
    }

    fn strike(&mut self, blow: Blow) {
        self.current = Some(blow);
        let (leader, spares_standby) = (self.leader.unwrap_or(MORTAL), self.rng.bool());
        match blow {
            Blow::Kill => self.pods[MORTAL].1.kill(),
            Blow::Stop => assert!(self.pods[MORTAL].1.stop().success()),
            Blow::Freeze => self.pods[leader].1.freeze(),
            Blow::Cut => self.pods.iter().for_each(|(proxy, _)| proxy.hang_up()),
            Blow::Network(fault) if spares_standby => self.pods[leader].0.inject(fault),
            Blow::Network(fault) => self.pods.iter().for_each(|(proxy, _)| proxy.inject(fault)),
            Blow::RestartApiServer => self.restart_api_server(),
        }
    }

    fn mend(&mut self, blow: Blow) {
        if matches!(blow, Blow::Kill | Blow::Stop) {
            self.pods[MORTAL].1.restart();
        }
        for (proxy, controller) in &mut self.pods {
            proxy.heal();
            controller.thaw();
            assert_eq!(controller.exit_status(), None, "a replica has exited");
        }
    }

    fn restart_api_server(&self) {
        let cluster = &self.home.cluster;
        // A sync that lost the API server would really fail. One that loses Argo CD is resumed.
        cluster.kill(ApplicationController);
        for component in [ApiServer, ApplicationController] {
            cluster.launch(&[component]).unwrap();
        }
        // After a restart, Argo CD misses changes until it first compares an app.
        for app in cluster.list(Kind::APPLICATION, ARGOCD_NAMESPACE) {
            let name = app["metadata"]["name"].as_str().unwrap();
            let app = cluster.object(Kind::APPLICATION, ARGOCD_NAMESPACE, name);
            app.annotate("argocd.argoproj.io/refresh", "normal");
        }
    }

    /// In KiB, without the program's own code, which the kernel pages in and out.
    pub fn survivors_memory(&self) -> u64 {
        let path = format!("/proc/{}/status", self.pods[SURVIVOR].1.id());
        let status = fs::read_to_string(path).unwrap();
        let line = status.lines().find_map(|it| it.strip_prefix("RssAnon:"));
        let kib = line.expect("a live replica").trim_end_matches("kB");
        kib.trim().parse().unwrap()
    }
}
