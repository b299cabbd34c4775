//! The cache by itself: watches that overlap, and the ways to refresh an ApplicationSet.

use std::time::Duration;

use argo_wait::{
    cache::{
        Cache, Failure, Lane, Need, RefreshKind, Reply, Request, Seq, Subscription, WatchEvent,
        WatchScope, WatchState,
    },
    objects::{ApplicationSet, Key, Kind, Object, Version},
};
use serde_json::{Value, json};

use crate::fixtures::{A, START, apps, git, parse, patched, ready, settings};

fn watching(scopes: &[&WatchScope]) -> Cache {
    let mut cache = Cache::new(settings().refresh_rate);
    for scope in scopes {
        cache.ask(Need::Watch((*scope).clone()), Lane::default(), START);
    }
    cache.take_requests(START);
    cache
}

fn app(version: u64, metadata: Value) -> Object {
    let metadata = patched(metadata, &json!({"resourceVersion": version.to_string()}));
    parse(&patched(
        ready("web", git(), A),
        &json!({"metadata": metadata}),
    ))
}

#[test]
fn a_second_watch_takes_over_once_it_has_listed_and_never_goes_back_in_time() {
    let selected = WatchScope {
        selector: Some("team=shop".into()),
        ..apps()
    };
    let whole = WatchScope {
        optional: true,
        ..apps()
    };
    let mut cache = watching(&[&selected, &whole]);
    let at = |version| app(version, json!({}));
    let key = at(0).key;
    let mut after = |scope, event| {
        cache.observe(scope, event, START);
        let state = cache
            .watch_state(&Subscription::Object(key.clone()))
            .cloned();
        cache.get(&key).map(|app| (app.meta.version.0, state))
    };
    let live = |version| Some((version, Some(WatchState::Live)));

    assert_eq!(
        after(&selected, WatchEvent::Listed(vec![at(5)], Version(5))),
        live(5)
    );
    let refused = WatchState::Broken(Failure::new(Some(403), "forbidden"));
    assert_eq!(after(&whole, WatchEvent::State(refused)), live(5));
    assert_eq!(after(&selected, WatchEvent::Applied(at(7))), live(7));
    assert_eq!(
        after(&whole, WatchEvent::Listed(vec![], Version(4))),
        live(7)
    );
    assert_eq!(after(&whole, WatchEvent::Applied(at(5))), live(7));
    // To a watch with a selector, an object that loses its label is deleted.
    assert_eq!(after(&selected, WatchEvent::Deleted(at(8))), live(7));
    assert_eq!(after(&whole, WatchEvent::Applied(at(8))), live(8));
    assert_eq!(after(&whole, WatchEvent::Deleted(at(9))), None);
    assert_eq!(after(&selected, WatchEvent::Applied(at(7))), None);
}

/// A cache with one set, and the API server's part for it.
struct Set {
    cache: Cache,
    key: Key,
    version: u64,
    has_mark: bool,
    nudge: Option<String>,
    marks: usize,
}

impl Set {
    fn scope() -> WatchScope {
        WatchScope::of(Kind::ApplicationSet, None)
    }

    fn new() -> Self {
        let mut set = Self {
            cache: watching(&[&Self::scope(), &apps()]),
            key: Key::new(Kind::ApplicationSet, "argocd", "shops"),
            version: 0,
            has_mark: false,
            nudge: None,
            marks: 0,
        };
        set.write();
        set
    }

    fn write(&mut self) {
        self.version += 1;
        let entries = Vec::from_iter(self.has_mark.then(|| json!({"name": ApplicationSet::MARK})));
        let set = json!({
            "metadata": {"namespace": "argocd", "name": "shops", "uid": "uid", "resourceVersion": self.version.to_string()},
            "status": {"resources": entries},
        });
        let set = Object::parse(Kind::ApplicationSet, &set.to_string()).unwrap();
        self.cache
            .observe(&Self::scope(), WatchEvent::Applied(set), START);
    }

    fn ask(&mut self, since: Seq) {
        let set = self.key.clone();
        self.cache
            .ask(Need::Reconcile { set, since }, Lane::default(), START);
    }

    /// Carries out the requests that are due.
    fn serve(&mut self) {
        for request in self.cache.take_requests(START) {
            match &request {
                Request::Mark { version, .. } => {
                    assert_eq!(version.0, self.version);
                    self.has_mark = true;
                    self.marks += 1;
                }
                Request::Wake { value, .. } => self.nudge.clone_from(value),
                other => panic!("{other:?}"),
            }
            self.write();
            self.cache
                .answer(&request, Ok(Reply::Version(Version(self.version))), START);
        }
    }

    /// Has each of these waits ask until nothing is left to do, and then reconciles the set.
    fn round(&mut self, waits: &[Seq]) {
        for _ in 0..5 {
            waits.iter().for_each(|since| self.ask(*since));
            self.serve();
        }
        assert!(self.has_mark && self.nudge.is_none());
        self.has_mark = false;
        self.write();
    }

    fn has_reconciled(&self, since: Seq) -> bool {
        self.cache.answers().has_reconciled(&self.key, since)
    }
}

#[test]
fn a_set_has_reconciled_after_three_rounds_which_waits_share() {
    let mut set = Set::new();
    let early = set.cache.seq();
    set.round(&[early]);
    let late = set.cache.seq();
    set.round(&[early, late]);
    assert!(!set.has_reconciled(early));

    set.round(&[early, late]);
    assert!(set.has_reconciled(early) && !set.has_reconciled(late));

    set.round(&[late]);
    assert!(set.has_reconciled(late));
    assert_eq!(set.marks, 4);
}

#[test]
fn a_nudge_is_removed_even_if_its_wait_has_ended() {
    let mut set = Set::new();
    for _ in ["mark", "nudge"] {
        set.ask(Seq::default());
        set.serve();
    }
    assert!(set.nudge.is_some());

    set.cache.forget(&Subscription::Object(set.key.clone()));
    set.serve();

    assert_eq!(set.nudge, None);
}

#[test]
fn a_refused_mark_counts_only_for_the_waits_that_had_asked() {
    let mut set = Set::new();
    let early = set.cache.seq();
    set.ask(early);
    let mark = set.cache.take_requests(START).remove(0);

    set.cache
        .answer(&mark, Err(Failure::new(Some(403), "forbidden")), START);

    assert!(
        set.cache
            .answers()
            .reconcile_refusal(&set.key, early)
            .is_some()
    );
    assert!(
        set.cache
            .answers()
            .reconcile_refusal(&set.key, set.cache.seq())
            .is_none()
    );
}

#[test]
fn a_sets_annotation_waits_for_its_apps_to_rest_and_holds_their_refreshes_for_a_while() {
    let Set {
        mut cache,
        key: set,
        ..
    } = Set::new();
    let owner = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "name": "shops", "uid": "uid", "controller": true});
    let child = app(1, json!({"ownerReferences": [owner]}));
    let keys = [set.clone(), child.key.clone()];
    cache.observe(&apps(), WatchEvent::Applied(child), START);
    let mut refreshed_after = |seconds| {
        let now = START + Duration::from_secs(seconds);
        for key in keys.clone() {
            cache.ask(
                Need::Refresh {
                    key,
                    kind: RefreshKind::Normal,
                    optional: true,
                },
                Lane::default(),
                now,
            );
        }
        let name = |request| match request {
            Request::Refresh { key, .. } => key.name().to_owned(),
            other => panic!("{other:?}"),
        };
        cache
            .take_requests(now)
            .into_iter()
            .map(name)
            .collect::<Vec<_>>()
    };

    assert!(refreshed_after(0).is_empty());
    assert_eq!(refreshed_after(1), ["shops"]);
    assert!(refreshed_after(9).is_empty());
    assert_eq!(refreshed_after(10), ["web"]);
}
