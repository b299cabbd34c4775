//! The tour that `scripts/demo` gives.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};
use testbed::manifests::{blue_green, deployment};
use testbed::{
    App, ArgoCd, Cluster, Component, ControllerBuilder, History, Node, Options, Picture, Scenario,
    Status, Value, Wait, eventually, json, source, tools,
};

const PICTURE: &str = "docs/live-view.svg";

fn main() -> Result<()> {
    let keep = std::env::args().any(|argument| argument == "--keep");
    let draws = std::env::args().any(|argument| argument == "--picture");
    // Cargo puts examples one folder below binaries.
    let demo = std::env::current_exe()?;
    let binary = demo
        .ancestors()
        .nth(2)
        .context("not in a target folder")?
        .join("argo-wait");

    println!("Starting etcd, kube-apiserver, Redis, Argo CD and argo-wait on loopback.");
    println!("There is no kubelet and no Rollouts controller: the demo plays both.");
    let started = Instant::now();
    let cluster = Cluster::start(Options {
        argocd: Some(ArgoCd {
            persist_resource_health: true,
            application_sets: keep,
            renderers: keep,
            ..ArgoCd::default()
        }),
        ..Options::default()
    })?;
    cluster.install_wait_crd(&binary);
    let _controller = ControllerBuilder::new(&cluster, &binary).start();
    println!("Up after {:.0?}.", started.elapsed());

    let s = Scenario::in_namespace(&cluster, "shop");
    let first = s.push("web", &[deployment("web", "v1")]);
    let web = s.app("web").auto_sync().create();
    s.deployment("web").runs("v1");
    web.is_ready_at(&first);

    a_good_commit(&s, &web);
    backend_then_frontend(&s);
    a_blue_green_pause(&s);
    println!(
        "\nKubernetes' own controllers run the workloads from here on. Only the node is played."
    );
    cluster.launch(&[Component::WorkloadControllers])?;
    let _node = Node::start(&s);
    a_bad_commit(&s, &web);
    let picture = the_live_view(&s, &binary);
    if draws {
        std::fs::write(source(PICTURE), picture.svg())?;
        println!("\nDrew that as {PICTURE}.");
    }

    if keep {
        stay_up(&s)?;
    }
    println!("\nDone. Run scripts/demo --keep to try things yourself.");
    Ok(())
}

fn a_good_commit(s: &Scenario, web: &App) {
    heading("A good commit");
    let commit = s.push("web", &[deployment("web", "v2")]);
    let old = web.get()["status"].take();
    println!(
        "Pushed {commit:.7}. Argo CD has not noticed, and still says {} and {}.",
        old["sync"]["status"], old["health"]["status"]
    );
    let mut story = Story::begin(s, "good-commit", json!({"apps": [{"name": web}]}));
    story.until(|wait| wait.blocks_on("Progressing"));
    println!("The new pods become ready.");
    s.deployment("web").runs("v2");
    story.until(Wait::succeeds);
}

fn a_bad_commit(s: &Scenario, web: &App) {
    heading("A bad commit");
    let commit = s.push("web", &[deployment("web", "typo")]);
    println!("Pushed {commit:.7}, with an image that does not exist.");
    let spec = json!({
        "apps": [{"name": web, "revision": commit[..7]}],
        "podFailureGracePeriod": "3s",
    });
    let mut story = Story::begin(s, "bad-commit", spec);
    story.until(|wait| wait.fails("PodFailing"));
    println!(
        "Argo CD still says {}, and will for ten minutes.",
        web.get()["status"]["health"]["status"]
    );
}

fn the_live_view(s: &Scenario, binary: &Path) -> Picture {
    const ROWS: u16 = 12;
    const COLUMNS: u16 = 104;
    heading("The same trouble in the command, which needs no controller");
    let arguments = "app shop-backend shop-web shop-frontend --in-order";
    let line = format!(
        "stty rows {ROWS} cols {COLUMNS}; echo '$ argo-wait {arguments}'; exec {binary:?} {arguments}"
    );
    let mut command = s.cluster.command("script");
    command.args(["--quiet", "--flush", "--command", &line, "/dev/null"]);
    command.env("SHELL", "/bin/sh").env("TERM", "xterm");
    let mut terminal = s.spawn(command.env_remove("NO_COLOR"));
    let picture = eventually("the live view to show the cause", || {
        let picture = Picture::of(&terminal.log(), ROWS, COLUMNS);
        let is_whole =
            |text: String| text.contains("shop/web:typo") && text.ends_with("waiting for shop-web");
        is_whole(picture.text()).then_some(picture)
    });
    terminal.stop();
    println!("{}", picture.text());
    picture
}

fn backend_then_frontend(s: &Scenario) {
    heading("The backend, then the frontend");
    let [backend, frontend] = ["backend", "frontend"].map(|name| {
        s.push(name, &[deployment(name, "v1")]);
        s.app(name).allow_sync().create()
    });
    println!("Neither app has auto-sync. The wait syncs both, with no Argo CD token.");
    let spec = json!({"apps": [
        {"name": backend, "sync": {}},
        {"name": frontend, "sync": {}, "dependsOn": [backend]},
    ]});
    let mut story = Story::begin(s, "in-order", spec);
    story.until(|wait| wait.target_is(&backend.name, "Progressing"));
    println!(
        "Syncs of the frontend so far: {}. The backend's pods become ready.",
        frontend.operations().len()
    );
    s.deployment("backend").runs("v1");
    story.until(|wait| wait.target_is(&frontend.name, "Progressing"));
    println!("The frontend's pods become ready.");
    s.deployment("frontend").runs("v1");
    story.until(Wait::succeeds);
}

fn a_blue_green_pause(s: &Scenario) {
    heading("A blue-green preview, then its promotion");
    s.apply(blue_green("cart", "v1"));
    let cart = s.rollout("cart");
    cart.settles();
    let target = |until| json!({"name": cart, "until": until, "images": ["shop/cart:v2"]});
    let mut story = Story::begin(s, "preview", json!({"rollouts": [target("Paused")]}));
    story.until(|wait| wait.blocks_on("WrongImage"));
    println!("The Rollout gets the new image, and one of its pods becomes ready.");
    cart.deploy("v2");
    cart.limit_ready_pods(1);
    cart.settles();
    story.until(|wait| wait.says("1/3 pods"));
    println!("The other two become ready, and the Rollout pauses.");
    cart.limit_ready_pods(None);
    cart.settles();
    story.until(Wait::succeeds);

    println!("\nSmoke tests would run against the preview now.");
    let mut story = Story::begin(s, "live", json!({"rollouts": [target("Completed")]}));
    story.until(|wait| wait.blocks_on("AwaitingPromotion"));
    println!("Someone promotes it.");
    cart.promote();
    cart.settles();
    story.until(Wait::succeeds);
}

fn stay_up(s: &Scenario) -> Result<()> {
    let kubectl = tools::folder("kubectl")?;
    heading("Your turn");
    println!("In another terminal:\n");
    println!("  export KUBECONFIG='{}'", s.cluster.kubeconfig().display());
    println!("  export PATH='{}':$PATH", kubectl.display());
    println!("  kubectl get applicationwaits --all-namespaces -o wide\n");
    println!("The apps deploy what you commit to {}.", s.repo.url());
    println!("The logs are in {}.", s.cluster.logs().display());
    println!("Ctrl-C stops everything and removes those files.");
    loop {
        std::thread::park();
    }
}

fn heading(title: &str) {
    println!("\n== {title}");
}

/// A wait whose changes of status are printed.
struct Story {
    wait: Wait,
    history: History,
    lines_shown: usize,
}

impl Story {
    fn begin(s: &Scenario, name: &str, spec: Value) -> Self {
        println!("ApplicationWait {name}:\n");
        let yaml = serde_saphyr::to_string(&json!({"spec": spec})).expect("JSON is YAML");
        yaml.lines().for_each(|line| println!("  {line}"));
        println!();
        let history = s.object(testbed::Kind::WAIT, name).record();
        let mut manifest = s.wait_manifest(spec);
        manifest["metadata"]["name"] = name.into();
        Self {
            wait: Wait(s.apply(manifest)),
            history,
            lines_shown: 0,
        }
    }

    fn until(&mut self, expect: impl FnOnce(&Wait) -> Status) {
        expect(&self.wait);
        let mut lines: Vec<_> = (self.history.versions().into_iter())
            .map(|mut wait| Status(wait["status"].take()))
            .filter(|status| !status.reason().is_empty())
            .map(|status| {
                format!(
                    "{:<9} {:<17} {}",
                    status.phase(),
                    status.reason(),
                    status.message()
                )
            })
            .collect();
        lines.dedup();
        for line in &lines[self.lines_shown..] {
            println!("  {line}");
        }
        self.lines_shown = lines.len();
    }
}
