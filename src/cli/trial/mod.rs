//! `try`: says what a cluster lacks, or else runs the controller on it from the user's kubeconfig.

mod roles;
mod survey;

use clap::{Args, FromArgMatches};

use super::{
    Error, Exit,
    connect::{Connected, Connection},
    outcome::safe,
    output::{self, Format},
    syntax::shell_line,
};
use crate::{api::ALLOW_READ_FROM, controller, text};
use roles::Right;
use survey::{ArgoCd, Crd, Survey};

const INSTALL_ARGO_CD: &str =
    "https://raw.githubusercontent.com/argoproj/argo-cd/stable/manifests/install.yaml";

/// Begins the name that a trial leaves in `status.shard`, so that it is not taken for an installed controller.
const SHARD: &str = "argo-wait-try";

#[derive(Debug, clap::Args)]
#[command(after_help = "\
It serves the waits of one namespace until Ctrl-C, with your own rights, and installs nothing.

Example:
  argo-wait try --context staging -n shop")]
pub struct TryArgs {
    /// Only say what is missing
    #[arg(long)]
    check: bool,
    /// Print the Roles and RoleBindings that give a user the controller's rights
    #[arg(long, value_name = "USER", conflicts_with = "check")]
    print_roles: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

/// One thing that the cluster lacks.
struct Gap {
    what: String,
    remedy: String,
    /// No wait could run.
    is_fatal: bool,
}

pub async fn run(args: &TryArgs) -> Result<Exit, Error> {
    let mut connected = args.connection.open().await?;
    if let Some(user) = &args.print_roles {
        let manifests = roles::manifests(user, &connected.namespace, &connected.argocd_namespace);
        return output::print(Format::Yaml.render(&manifests)?.as_bytes());
    }
    let survey = Survey::of(&mut connected).await?;
    let Connected {
        source,
        server,
        namespace,
        ..
    } = &connected;
    let flags = args.connection.flags();
    tell(&format!(
        "Using {source} ({server}) as {}, for the waits in namespace {namespace}",
        survey.user
    ));

    if let Some(sign) = &survey.installed {
        let cause = format!(
            "an installed controller serves namespace {namespace}: {sign}. A trial would run the same waits with your rights"
        );
        return Err(Error::new(safe(&cause))
            .advise("give your waits to that controller, or choose another namespace with -n"));
    }

    let gaps = gaps(&survey, &connected, &flags);
    for gap in &gaps {
        let label = if gap.is_fatal {
            "Missing"
        } else {
            "Missing, which some waits need"
        };
        tell(&format!("{label}: {}", gap.what));
        output::tell(&format!("  {}", safe(&gap.remedy)));
    }
    if gaps.iter().any(|gap| gap.is_fatal) {
        return Err(Error::new(
            "the controller cannot run here until that is mended",
        ));
    }
    if args.check {
        tell("The controller can run here");
        return Ok(Exit::Succeeded);
    }

    let target = match &survey.argo_cd {
        ArgoCd::Absent => "rollout NAME".into(),
        _ => format!("app {}/NAME", connected.argocd_namespace),
    };
    tell("Starting the controller. Ctrl-C stops it. In another terminal, give it a wait:");
    for line in [
        format!(
            "argo-wait {target} -n {namespace} --run-id 1 --dry-run | kubectl apply -f -{flags}"
        ),
        format!("argo-wait follow wait-for-NAME -n {namespace}{flags}"),
    ] {
        output::tell(&format!("  {}", safe(&line)));
    }
    if !matches!(survey.argo_cd, ArgoCd::Absent) && *namespace != connected.argocd_namespace {
        tell(&format!(
            "An app that does not deploy to {namespace} must first allow that:"
        ));
        let line = format!(
            "kubectl annotate application NAME -n {} {ALLOW_READ_FROM}={namespace}{flags}",
            connected.argocd_namespace
        );
        output::tell(&format!("  {}", safe(&line)));
    }
    let result = controller::run_on(controller_args(&connected)?, Some(connected.config)).await;
    result.map(|()| Exit::Succeeded).map_err(Error::new)
}

fn tell(line: &str) {
    output::tell(&safe(line));
}

fn gaps(survey: &Survey, connected: &Connected, flags: &str) -> Vec<Gap> {
    let Connected {
        namespace,
        argocd_namespace,
        ..
    } = connected;
    let fatal = |what: &str, remedy| Gap {
        what: what.into(),
        remedy,
        is_fatal: true,
    };
    let mut gaps = Vec::new();
    let apply_crd = format!("argo-wait crd | kubectl apply --server-side -f -{flags}");
    match survey.crd {
        Crd::Absent => gaps.push(fatal("the ApplicationWait CRD", apply_crd)),
        Crd::Older => gaps.push(fatal(
            "this release's ApplicationWait CRD, in place of an older one",
            format!("{apply_crd} --force-conflicts"),
        )),
        Crd::Present => {}
    }
    if !survey.has_namespace {
        let remedy = format!("kubectl create namespace {namespace}{flags}");
        gaps.push(fatal(&format!("the namespace {namespace}"), remedy));
    }
    match &survey.argo_cd {
        ArgoCd::Present => {}
        ArgoCd::Absent => gaps.push(Gap {
            what: "Argo CD. Choose its cluster with --context, or install it".into(),
            remedy: format!(
                "kubectl create namespace argocd{flags} && kubectl apply -n argocd --server-side -f {INSTALL_ARGO_CD}{flags}"
            ),
            is_fatal: !survey.has_rollouts,
        }),
        ArgoCd::Elsewhere(other) => gaps.push(fatal(
            &format!("Argo CD in namespace {argocd_namespace}. Its projects are in {other}"),
            format!("argo-wait try -n {namespace} --argocd-namespace {other}{flags}"),
        )),
    }
    if !survey.denied.is_empty() {
        let user = shell_line([&survey.user]);
        gaps.push(Gap {
            what: format!("the right to {}. An administrator can grant all that is needed", text::some_of(&survey.denied)),
            remedy: format!(
                "argo-wait try -n {namespace} --argocd-namespace {argocd_namespace} --print-roles {user}{flags} | kubectl apply -f -{flags}"
            ),
            is_fatal: survey.denied.iter().any(Right::is_essential),
        });
    }
    gaps
}

/// It stays out of other teams' namespaces, and takes any free port for its metrics.
fn controller_args(connected: &Connected) -> Result<controller::Args, Error> {
    let matches = controller::Args::augment_args(clap::Command::default()).try_get_matches_from([
        "controller",
        "--admin-addr=127.0.0.1:0",
        &format!("--lease-name={SHARD}"),
        &format!("--watch-namespaces={}", connected.namespace),
        &format!("--argocd-namespace={}", connected.argocd_namespace),
    ]);
    controller::Args::from_arg_matches(&matches.map_err(Error::new)?).map_err(Error::new)
}
