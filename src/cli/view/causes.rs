//! What the last screen says of a target's pods.

use crate::{
    api::{Cause, TargetStatus},
    cli::{outcome::safe, syntax::shell_line},
};

/// The causes beside the first, which is in the target's message.
pub fn others(target: &TargetStatus) -> impl Iterator<Item = String> {
    (target.causes.iter().skip(1)).map(|cause| safe(&cause.to_string()))
}

/// The command that shows more of a cause.
pub fn lookup(cause: &Cause) -> String {
    let (kind, container) = (cause.kind.to_lowercase(), &*cause.container);
    let object = [&cause.name, "-n", &cause.namespace];
    let words = match (cause.exit_code, cause.restart_count) {
        (None, _) => [&["describe", &kind], &object[..]].concat(),
        (Some(_), 0) => [&["logs"], &object[..], &["-c", container]].concat(),
        (Some(_), _) => [&["logs"], &object[..], &["-c", container, "--previous"]].concat(),
    };
    format!("kubectl {}", shell_line(words))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_suits_the_cause_and_its_words_stay_words() {
        for (cause, command) in [
            (
                "kind: ReplicaSet, name: web-1",
                "kubectl describe replicaset web-1 -n shop",
            ),
            (
                "kind: Pod, name: p, container: '$(x)', exitCode: 1",
                "kubectl logs p -n shop -c '$(x)'",
            ),
        ] {
            let cause = format!("{{namespace: shop, reason: R, {cause}}}");
            assert_eq!(lookup(&serde_saphyr::from_str(&cause).unwrap()), command);
        }
    }
}
