//! Releases on a real Argo CD under random faults, for half an hour. It runs only when it is named.

mod faults;
mod history;
mod promises;
mod releases;

use std::time::{Duration, Instant};
use std::{env, fs, thread};

use fastrand::Rng;
use testbed::{ArgoCd, Cluster, Options};

use faults::Replicas;
use history::History;
use releases::{Lane, Shape};

const BINARY: &str = env!("CARGO_BIN_EXE_argo-wait");
const TICK: Duration = Duration::from_millis(500);

fn setting(name: &str) -> Option<u64> {
    let number = |text: String| {
        text.parse()
            .unwrap_or_else(|_| panic!("{name} is no number"))
    };
    env::var(name).ok().map(number)
}

fn start_cluster() -> Cluster {
    let options = Options {
        argocd: Some(ArgoCd::lean()),
        controller_manager: false,
        api_server_flags: history::audit_flags(),
        ..Options::default()
    };
    let cluster = Cluster::start(options).expect("the cluster for the soak");
    cluster.install_wait_crd(BINARY);
    cluster
}

#[test]
fn the_promises_hold_and_memory_is_flat() {
    let length = Duration::from_mins(setting("SOAK_MINUTES").unwrap_or(30));
    let seed = setting("SOAK_SEED").unwrap_or_else(|| fastrand::u64(..1_000_000));
    println!("SOAK_SEED={seed}");
    let (mut rng, cluster) = (Rng::with_seed(seed), start_cluster());
    // A build in the meantime must not change what a restart runs.
    let binary = cluster.path("argo-wait");
    fs::copy(BINARY, &binary).unwrap();
    let mut replicas = Replicas::start(&cluster, &binary, rng.fork());
    let mut lanes = [[Shape::Watched, Shape::Chain], [Shape::Fleet, Shape::Tree]]
        .map(|shapes| Lane::new(&cluster, shapes, rng.fork()));

    let (mut history, end) = (History::default(), Instant::now() + length);
    while Instant::now() < end || lanes.iter().any(Lane::is_busy) {
        let goes_on = Instant::now() < end;
        replicas.advance(goes_on, &mut history);
        for lane in &mut lanes {
            history.releases.extend(lane.advance(goes_on));
        }
        history.memory.push(replicas.survivors_memory());
        thread::sleep(TICK);
    }
    history.read_writes(&cluster);

    println!("{history}");
    let breaches = promises::breaches(&history);
    assert!(breaches.is_empty(), "{}", breaches.join("\n"));
    promises::each_check_can_fail(&history);
}
