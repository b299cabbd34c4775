//! The host for waits that are stored in a cluster.

use std::{collections::BTreeSet, net::SocketAddr, num::NonZeroU32, time::Duration};

use tokio::signal::unix::{SignalKind, signal};

use crate::{
    argo::Kind,
    cluster::Cluster,
    driver::{self, Observer, Settings, Stored, Waits},
    run::{Authority, Namespaces, Policy},
    world::{Feed, FeedState},
};

const STORE_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Where Applications are, unless a target says otherwise
    #[arg(
        long,
        env = "ARGO_WAIT_ARGOCD_NAMESPACE",
        default_value = "argocd",
        value_name = "NAMESPACE"
    )]
    argocd_namespace: String,
    /// Namespaces that every wait may read beside its own, or * for all [default: Argo CD's]
    #[arg(
        long,
        env = "ARGO_WAIT_READABLE_NAMESPACES",
        value_delimiter = ',',
        value_name = "NAMESPACES"
    )]
    readable_namespaces: Option<Vec<String>>,
    /// Run only the waits in these namespaces [default: all]
    #[arg(
        long,
        env = "ARGO_WAIT_WATCH_NAMESPACES",
        value_delimiter = ',',
        value_name = "NAMESPACES"
    )]
    watch_namespaces: Vec<String>,
    /// Run only the waits that match this label selector
    #[arg(long, env = "ARGO_WAIT_WAIT_SELECTOR", value_name = "SELECTOR")]
    wait_selector: Option<String>,
    /// The most refreshes to ask of Argo CD in a second
    #[arg(
        long,
        env = "ARGO_WAIT_REFRESH_RATE",
        default_value = "20",
        value_name = "N"
    )]
    refresh_rate: NonZeroU32,
    /// Where to serve /metrics, /healthz and /readyz
    #[arg(
        long,
        env = "ARGO_WAIT_ADMIN_ADDR",
        default_value = "127.0.0.1:8080",
        value_name = "IP:PORT"
    )]
    admin_addr: SocketAddr,
    /// How to write logs
    #[arg(long, env = "ARGO_WAIT_LOG_FORMAT", default_value = "text")]
    log_format: LogFormat,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl Args {
    fn watched(&self) -> Namespaces {
        match self.watch_namespaces.iter().collect() {
            Namespaces::Only(none) if none.is_empty() => Namespaces::All,
            watched => watched,
        }
    }

    fn waits(&self) -> Waits {
        let namespaces = match self.watched() {
            Namespaces::All => None,
            Namespaces::Only(namespaces) => Some(namespaces.into_iter().collect()),
        };
        Waits::Stored {
            namespaces,
            selector: self.wait_selector.clone(),
        }
    }

    fn settings(&self) -> Settings {
        let readable = self
            .readable_namespaces
            .as_deref()
            .unwrap_or(std::slice::from_ref(&self.argocd_namespace));
        let readable: Namespaces = readable.iter().collect();
        let scopes: BTreeSet<_> = match (self.watched(), &readable) {
            (Namespaces::Only(watched), Namespaces::Only(readable)) => {
                watched.union(readable).cloned().map(Some).collect()
            }
            _ => [None].into(),
        };
        let kinds = [
            Kind::Application,
            Kind::ApplicationSet,
            Kind::Rollout,
            Kind::ReplicaSet,
        ];
        Settings {
            feeds: scopes
                .iter()
                .flat_map(|scope| kinds.map(|kind| Feed::of(kind, scope.as_deref())))
                .collect(),
            policy: Policy {
                argocd_namespace: self.argocd_namespace.clone(),
                authority: Authority::Controller { readable },
            },
            refresh_rate: self.refresh_rate,
            store_interval: STORE_INTERVAL,
        }
    }
}

/// Runs the controller until SIGTERM or SIGINT.
pub async fn run(args: Args) -> Result<(), Box<dyn std::error::Error>> {
    let logs = tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_ansi(false);
    match args.log_format {
        LogFormat::Text => logs.init(),
        LogFormat::Json => logs.json().init(),
    }
    let cluster = Cluster::connect(kube::Config::infer().await?)?;
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    let stop = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    let (_leader, leading) = tokio::sync::watch::channel(true);
    Ok(driver::drive(
        cluster,
        args.settings(),
        args.waits(),
        leading,
        &mut Log,
        stop,
    )
    .await?)
}

struct Log;

impl Observer for Log {
    fn stored(&mut self, Stored { id, new, .. }: &Stored) {
        tracing::info!(wait = %id, phase = ?new.phase, reason = new.reason.map(|reason| reason.as_str()), "{}", new.message);
    }

    fn watch_changed(&mut self, name: &str, _kind: &'static str, state: &FeedState) {
        tracing::info!(watch = name, ?state);
    }
}
