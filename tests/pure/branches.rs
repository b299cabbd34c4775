//! What counts as evidence that a pin was the head of a branch.

use argo_wait::{
    api::{Reason, SourceRevision, SyncSpec, WantedSync},
    kinds::app::rules::{Ancestry, Evaluation, Evidence, Objects, Pins, Wanted},
    objects::{Key, Source},
    proof::Lookup,
};
use serde_json::{Value, json};

use crate::{
    fixtures::{A, B, C, git, patched, ready},
    hydrator::hydrated,
    judging::{self, refreshed, web},
};

/// The run found `A` as the head of `main`, between the app's last sync and its last comparison.
fn head(patch: &Value) -> SourceRevision {
    let head = json!({
        "origin": Source::from(git()).origin(), "branch": "main", "revision": A,
        "namespace": "argocd", "comparedAt": "2026-01-01T00:00:30Z",
    });
    serde_json::from_value(patched(head, patch)).unwrap()
}

/// Judges an app that is pinned to `A`.
fn evaluate(app: &Value, wanted: Wanted<'_>, evidence: Evidence<'_>) -> Evaluation {
    let target = serde_json::from_value(json!({"revision": A})).unwrap();
    let wanted = Wanted {
        pins: Pins::of(&target),
        ..wanted
    };
    let evidence = Evidence {
        argocd_namespace: "argocd",
        ..evidence
    };
    judging::evaluate(app, &wanted, evidence)
}

fn or_later() -> Wanted<'static> {
    Wanted {
        or_later: true,
        ..Wanted::default()
    }
}

/// The revision that a sync would deploy, or the reason why none starts.
fn to_sync(app: &Value, head: SourceRevision) -> Result<String, Reason> {
    let wanted = Wanted {
        sync: Some(&SyncSpec::default()),
        ..Wanted::default()
    };
    let evaluation = evaluate(
        app,
        wanted,
        Evidence {
            heads: &[head],
            ..refreshed()
        },
    );
    let revisions = evaluation.to_sync.ok_or(evaluation.verdict.reason)?;
    Ok(revisions[0].to_string())
}

/// It runs `B`, and the head is `C`.
fn behind(patch: &Value) -> Value {
    patched(
        web(&json!({"status": {"sync": {"revision": C, "status": "OutOfSync"}}})),
        patch,
    )
}

fn foreign_heads() -> [Value; 4] {
    [
        json!({"namespace": "tenant"}),
        json!({"branch": "feature"}),
        json!({"origin": "fork"}),
        json!({"revision": B}),
    ]
}

#[test]
fn a_pin_is_synced_behind_the_head_on_evidence_of_the_same_branch_and_tenant() {
    let app = behind(&json!({}));
    assert_eq!(to_sync(&app, head(&json!({}))), Ok(A.into()));
    for patch in foreign_heads() {
        assert_eq!(
            to_sync(&app, head(&patch)),
            Err(Reason::WrongRevision),
            "{patch}"
        );
    }
    let tenants = behind(&json!({"metadata": {"namespace": "tenant"}}));
    for namespace in ["tenant", "argocd"] {
        assert_eq!(
            to_sync(&tenants, head(&json!({"namespace": namespace}))),
            Ok(A.into())
        );
    }
}

#[test]
fn a_pin_is_not_synced_over_a_later_deployment_nor_under_auto_sync_or_the_hydrator() {
    for at in ["2026-01-01T00:00:30Z", "2026-01-01T00:00:40Z"] {
        let since = json!({"startedAt": at, "finishedAt": at});
        let deployed = behind(&json!({"status": {"operationState": since}}));
        assert_eq!(
            to_sync(&deployed, head(&json!({}))),
            Err(Reason::Superseded)
        );
    }
    let automated = behind(&json!({"spec": {"syncPolicy": {"automated": {}}}}));
    assert_eq!(
        to_sync(&automated, head(&json!({}))),
        Err(Reason::WrongRevision)
    );
    let later = json!({"currentOperation": {"drySHA": C}, "lastComparedDryRevision": C});
    let hydrated = patched(hydrated(), &json!({"status": {"sourceHydrator": later}}));
    for branch in ["main", "live"] {
        assert_eq!(
            to_sync(&hydrated, head(&json!({"branch": branch}))),
            Err(Reason::WrongRevision)
        );
    }
}

#[test]
fn or_later_takes_another_apps_head_only_if_this_one_was_refreshed_afterwards() {
    let reason = |patch: &Value, settled| {
        let evidence = Evidence {
            heads: &[head(patch)],
            settled,
            ..refreshed()
        };
        evaluate(&ready("web", git(), C), or_later(), evidence)
            .verdict
            .reason
    };
    assert_eq!(reason(&json!({}), true), Reason::Ready);
    assert_eq!(reason(&json!({}), false), Reason::Refreshing);
    for patch in &foreign_heads() {
        assert_eq!(reason(patch, true), Reason::WrongRevision, "{patch}");
    }
}

#[test]
fn or_later_does_not_forget_that_the_pins_own_sync_failed() {
    let failed = |sync: &str, sync_status| {
        let state =
            json!({"phase": "Failed", "message": "a test failed", "syncResult": {"revision": A}});
        let status = json!({"operationState": state, "sync": {"status": sync}, "resources": [{"kind": "Service", "name": "web", "status": sync}]});
        let evidence = Evidence {
            heads: &[head(&json!({}))],
            settled: true,
            ..refreshed()
        };
        let wanted = Wanted {
            sync_status,
            ..or_later()
        };
        evaluate(&web(&json!({"status": status})), wanted, evidence)
            .verdict
            .reason
    };
    assert_eq!(failed("Synced", WantedSync::Synced), Reason::SyncFailed);
    assert_eq!(failed("OutOfSync", WantedSync::Any), Reason::SyncFailed);
    assert_eq!(
        failed("OutOfSync", WantedSync::Synced),
        Reason::OutOfSync,
        "a sync of the head may yet mend it"
    );
}

#[test]
fn a_sync_of_the_pin_from_other_sources_is_not_the_pin() {
    let reason = |path: &str| {
        let status = json!({
            "sync": {"status": "OutOfSync"},
            "resources": [{"kind": "Service", "name": "web", "status": "OutOfSync"}],
            "operationState": {"syncResult": {"source": {"path": path}}},
        });
        judging::reason(
            &web(&json!({"status": status})),
            &json!({"revision": B, "syncStatus": "Any"}),
        )
    };
    assert_eq!(reason("web"), Reason::Ready);
    assert_eq!(reason("old"), Reason::OutOfSync);
}

fn auto_synced(revision: &str) -> Value {
    json!({"revision": revision, "source": git(), "initiatedBy": {"automated": true}})
}

#[test]
fn or_later_takes_only_earlier_auto_syncs_of_the_same_branch_from_the_history() {
    let reason = |earlier: &[Value]| {
        let history = [earlier, &[auto_synced(B)]].concat();
        let app = web(&json!({"status": {"history": history}}));
        evaluate(&app, or_later(), refreshed()).verdict.reason
    };
    assert_eq!(reason(&[auto_synced(A)]), Reason::Ready);
    let by_a_person = json!({"initiatedBy": {"automated": null, "username": "someone"}});
    let of_another_branch = json!({"source": {"targetRevision": "feature"}});
    for patch in [by_a_person, of_another_branch] {
        assert_eq!(
            reason(&[patched(auto_synced(A), &patch)]),
            Reason::WrongRevision
        );
    }
    let reset = [auto_synced(B), auto_synced(A)];
    assert_eq!(reason(&reset), Reason::WrongRevision);
}

/// A checkout that has this to say of `B`, and knows no other commit.
struct Git(Ancestry);

impl Objects for Git {
    fn lookup(&self, _: &Key) -> Lookup<'_> {
        Lookup::Unknown
    }

    fn ancestry(&self, revision: &str, _pin: &str) -> Ancestry {
        if revision == B {
            self.0
        } else {
            Ancestry::Unknown
        }
    }
}

#[test]
fn gits_answer_wins_for_every_source_and_nothing_is_remembered_before_it() {
    let one = web(&json!({"status": {"history": [auto_synced(A), auto_synced(B)]}}));
    let other = patched(git(), &json!({"repoURL": "https://git.example/other.git"}));
    let sources = json!({"source": null, "sources": [git(), other]});
    let revisions = json!({"revision": null, "revisions": [B, C]});
    let two = json!({"spec": sources, "status": {
        "sync": patched(json!({"comparedTo": sources}), &revisions),
        "operationState": {"syncResult": patched(sources.clone(), &revisions)},
    }});
    for app in [patched(one.clone(), &two), one] {
        for (answer, passes) in [
            (Ancestry::Contains, true),
            (Ancestry::Unknown, true),
            (Ancestry::Lacks, false),
            (Ancestry::Pending, false),
        ] {
            let evidence = Evidence {
                objects: Some(&Git(answer)),
                ..refreshed()
            };
            let evaluation = evaluate(&app, or_later(), evidence);
            assert_eq!(
                evaluation.verdict.reason == Reason::Ready,
                passes,
                "{answer:?}"
            );
            assert_eq!(evaluation.pin.is_some(), passes, "{answer:?}");
        }
    }
}
