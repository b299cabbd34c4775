use std::process::ExitCode;

use argo_wait::{api, controller};
use clap::Parser;

/// Wait until Argo CD Applications and Argo Rollouts are really running
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Run the ApplicationWaits that are stored in a cluster
    Controller(controller::Args),
    /// Print the CustomResourceDefinition
    Crd,
}

#[tokio::main(worker_threads = 2)]
async fn main() -> ExitCode {
    match Command::parse() {
        Command::Crd => print!("{}", api::crd_yaml()),
        Command::Controller(args) => {
            if let Err(error) = controller::run(args).await {
                eprintln!("argo-wait: {error}");
                return ExitCode::from(2);
            }
        }
    }
    ExitCode::SUCCESS
}
