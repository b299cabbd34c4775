//! Environment variables that look like the controller's, and are not.

use super::Args;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Stray {
    Misspelt {
        set: String,
        meant: String,
    },
    /// It may be the user's own, so it stops nothing.
    Unknown(String),
}

pub(super) fn strays(set: impl IntoIterator<Item = String>) -> Vec<Stray> {
    let command = <Args as clap::Args>::augment_args(clap::Command::default());
    let known: Vec<_> = command
        .get_arguments()
        .filter_map(|flag| flag.get_env()?.to_str())
        .collect();
    let stray = |name: String| {
        let distance = |known: &&&str| strsim::osa_distance(&name, known);
        let nearest = known.iter().min_by_key(distance)?;
        match distance(&nearest) {
            0 => None,
            1..=2 => Some(Stray::Misspelt {
                set: name,
                meant: nearest.to_string(),
            }),
            _ => (name.starts_with("ARGO_WAIT_") && !is_service_link(&name))
                .then_some(Stray::Unknown(name)),
        }
    };
    set.into_iter().filter_map(stray).collect()
}

/// Kubernetes sets these for each Service whose name begins with ours.
fn is_service_link(name: &str) -> bool {
    name.contains("_PORT") || name.ends_with("_SERVICE_HOST")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_near_miss_is_a_misspelling_and_a_service_link_is_nothing() {
        let set =
            "WATCH_NAMESPACE SELECTOR WATCH_NAMESPACES LEASE_NAME PORT B_PORT_80_TCP SERVICE_HOST";
        let set = set.split(' ').map(|name| format!("ARGO_WAIT_{name}"));
        assert_eq!(
            strays(set.chain(["HOME".into()])),
            [
                Stray::Misspelt {
                    set: "ARGO_WAIT_WATCH_NAMESPACE".into(),
                    meant: "ARGO_WAIT_WATCH_NAMESPACES".into(),
                },
                Stray::Unknown("ARGO_WAIT_SELECTOR".into()),
            ]
        );
    }
}
