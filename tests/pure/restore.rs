//! etcd is restored from an older copy, or has no room for a status.

use argo_wait::{
    api::{ApplicationWaitStatus, Phase::*, Reason, SyncPhase},
    cache::{Failure, Reply, Request, WatchEvent},
    driver::{Command, Input},
    objects::Version,
    wait::Wait,
};
use serde_json::{Value, json};

use crate::{
    engine::TestEngine,
    fixtures::{B, apps, git, parse, patched, ready, settings, wait},
};

fn web() -> Vec<Value> {
    vec![ready("web", git(), B)]
}

fn syncing() -> Value {
    wait(&json!({"apps": [{"name": "web", "revision": B, "refresh": "None", "sync": {}}]}))
}

fn with_status(wait: &Value, engine: &TestEngine) -> Value {
    patched(wait.clone(), &json!({"status": engine.status}))
}

fn restore(engine: &mut TestEngine, wait: &Value) {
    engine.feed(Input::Objects(apps(), WatchEvent::Rewound));
    assert!(engine.engine.take_start_over());
    engine.syncs.clear();
    engine.list_apps(web());
    engine.list_wait(wait);
}

#[test]
fn a_sync_that_the_copy_does_not_show_as_begun_is_not_requested_again() {
    for has_intent in [false, true] {
        let mut engine = TestEngine::new(&syncing(), web());
        assert_eq!(engine.syncs.len(), 1);
        let copy = match has_intent {
            true => with_status(&syncing(), &engine),
            false => syncing(),
        };

        restore(&mut engine, &copy);
        engine.pass(60);

        engine.expect(Failed, Reason::SyncResultLost, "restored");
        assert!(engine.status.not_retryable && engine.syncs.is_empty());
    }
}

#[test]
fn a_wait_that_comes_back_from_deletion_syncs_nothing() {
    let mut before = TestEngine::new(&syncing(), Vec::new());
    before.expect(Waiting, Reason::NotFound, "");
    let copy = with_status(&syncing(), &before);
    before.feed(Input::Waits(None, WatchEvent::Listed(vec![], Version(9))));

    restore(&mut before, &copy);

    before.expect(Failed, Reason::SyncResultLost, "restored");
    assert!(before.syncs.is_empty());
}

#[test]
fn a_wait_that_comes_back_shows_the_restore_by_itself() {
    let mut engine = TestEngine::new(&syncing(), Vec::new());
    let (wait, status) = Wait::parse(&with_status(&syncing(), &engine).to_string()).unwrap();
    engine.feed(Input::Waits(None, WatchEvent::Listed(vec![], Version(9))));

    let copy = WatchEvent::Listed(vec![(wait, status).into()], Version(20));
    engine.feed(Input::Waits(None, copy));

    assert!(engine.engine.take_start_over());
}

#[test]
fn a_run_that_was_cancelled_or_skipped_stays_so() {
    for (order, value, phase, reason) in [
        ("argo-wait.dev/cancel", "1", Failed, Reason::Cancelled),
        ("argo-wait.dev/skip", "1:web", Succeeded, Reason::Skipped),
    ] {
        let ordered = json!({"metadata": {"annotations": {order: value}}});
        let mut engine = TestEngine::new(&patched(syncing(), &ordered), Vec::new());
        engine.expect(phase, reason, "");

        restore(&mut engine, &syncing());

        engine.expect(phase, reason, "");
        assert!(engine.syncs.is_empty());
    }
}

#[test]
fn a_second_restore_keeps_the_verdict_on_the_first() {
    let mut engine = TestEngine::new(&syncing(), web());
    engine.feed(Input::Leading(false));
    restore(&mut engine, &syncing());
    restore(&mut engine, &syncing());

    engine.feed(Input::Leading(true));
    engine.pass(60);

    engine.expect(Failed, Reason::SyncResultLost, "restored");
    assert!(engine.syncs.is_empty());
}

#[test]
fn a_version_that_the_watch_has_passed_and_never_delivered_proves_nothing() {
    let mut engine = TestEngine::empty(settings());
    engine.held_reads = Some(Vec::new());
    let listed = WatchEvent::Listed(web().iter().map(parse).collect(), Version(1000));
    engine.feed(Input::Objects(apps(), listed));
    engine.list_wait(&wait(
        &json!({"apps": [{"name": "web", "revision": B, "refresh": "None"}]}),
    ));

    let (read, _) = engine.held_reads.as_mut().unwrap().pop().unwrap();
    engine.feed(Input::Answer(read, Ok(Reply::Version(Version(510)))));
    engine.pass(2);

    engine.expect(Waiting, Reason::Observing, "up to date");
}

#[test]
fn a_run_that_has_synced_nothing_carries_on_with_its_deadline() {
    let mut engine = TestEngine::new(&syncing(), Vec::new());
    let started_at = engine.status.started_at;

    restore(&mut engine, &syncing());

    assert_eq!(engine.syncs.len(), 1);
    assert_eq!(engine.status.started_at, started_at);
}

/// An API server that outlives the restore serves its old cache, and only reads reach etcd.
#[test]
fn a_read_that_is_older_than_the_cache_proves_nothing() {
    let pinned = wait(&json!({"apps": [{"name": "web", "revision": B, "refresh": "None"}]}));
    let mut engine = TestEngine::new(&pinned, Vec::new());
    engine.held_reads = Some(Vec::new());
    engine.feed(Input::Waits(None, WatchEvent::Listed(vec![], Version(9))));

    for starts_over in [true, false] {
        engine.list_apps(web());
        engine.list_wait(&pinned);
        let (read, _) = engine.held_reads.as_mut().unwrap().pop().unwrap();
        engine.feed(Input::Answer(read, Ok(Reply::Version(Version(7)))));
        assert_eq!(engine.engine.take_start_over(), starts_over);
    }

    engine.pass(2);
    engine.expect(Waiting, Reason::CannotObserve, "restart it");
}

#[test]
fn a_status_that_outgrows_etcd_keeps_the_record_of_its_sync() {
    let mut engine = TestEngine::new(&syncing(), web());
    let record = engine.status.targets[0].sync.clone();
    assert!(record.is_some());

    let refusal = Failure::new(Some(500), "etcdserver: request is too large");
    engine.next_store_fails = Some(refusal);
    let order = engine.syncs.pop().unwrap();
    engine.feed(Input::Answer(order, Err(Failure::new(Some(403), "no"))));
    engine.pass(5);

    engine.expect(Failed, Reason::TooLarge, "no room");
    assert_eq!(engine.status.targets[0].sync, record);
}

#[test]
fn a_second_restore_keeps_a_cancel_or_skip_that_is_not_stored_again_yet() {
    for (order, value, phase, reason) in [
        ("argo-wait.dev/cancel", "1", Failed, Reason::Cancelled),
        ("argo-wait.dev/skip", "1:web", Succeeded, Reason::Skipped),
    ] {
        let ordered = json!({"metadata": {"annotations": {order: value}}});
        let mut engine = TestEngine::new(&patched(syncing(), &ordered), Vec::new());
        engine.held_stores = Some(Vec::new());
        restore(&mut engine, &syncing());

        engine.held_stores = None;
        restore(&mut engine, &syncing());

        assert!(engine.syncs.is_empty());
        engine.expect(phase, reason, "");
    }
}

fn size(status: &ApplicationWaitStatus) -> usize {
    json!(status.clone().with_conditions()).to_string().len()
}

/// Lets time pass beside an etcd that takes no status of over `room` bytes.
fn pass_with_room(engine: &mut TestEngine, room: usize, seconds: u64) {
    for _ in 0..seconds {
        for store in engine.held_stores.replace(Vec::new()).unwrap_or_default() {
            let Command::Store {
                status, version, ..
            } = &store
            else {
                continue;
            };
            let answer = if size(status) <= room {
                engine.status = ApplicationWaitStatus::clone(status);
                Ok(Reply::Version(Version(version.0 + 1)))
            } else {
                Err(Failure::new(Some(500), "etcdserver: request is too large"))
            };
            engine.feed(Input::Answer(store, answer));
        }
        engine.pass(1);
    }
}

#[test]
fn a_wait_whose_record_of_a_sync_just_fitted_still_ends() {
    let mut engine = TestEngine::new(&syncing(), web());
    let (room, record) = (size(&engine.status), engine.status.targets[0].sync.clone());
    engine.held_stores = Some(Vec::new());
    let order = engine.syncs.pop().unwrap();
    engine.feed(Input::Answer(order, Err(Failure::new(Some(403), "no"))));

    pass_with_room(&mut engine, room, 60);

    engine.expect(Failed, Reason::TooLarge, "");
    assert_eq!(engine.status.targets[0].sync, record);
}

#[test]
fn a_sync_that_a_restore_has_lost_is_not_repeated_after_an_overflow() {
    let mut engine = TestEngine::new(&syncing(), web());
    let room = size(&engine.status);
    engine.held_stores = Some(Vec::new());
    restore(&mut engine, &syncing());
    pass_with_room(&mut engine, room, 20);
    assert_eq!(engine.status.phase, Failed);

    let retry = json!({"metadata": {"generation": 2}, "spec": {"attempt": 1}});
    engine.deliver(&patched(syncing(), &retry), 50, &engine.status.clone());
    pass_with_room(&mut engine, room + 50, 20);

    assert!(engine.syncs.is_empty(), "{:#?}", engine.status);
}

#[test]
fn a_wait_that_was_written_since_the_restore_shows_it_by_its_status() {
    let mut engine = TestEngine::new(&syncing(), web());
    assert_eq!(std::mem::take(&mut engine.syncs).len(), 1);

    engine.deliver(&syncing(), 1000, &ApplicationWaitStatus::default());
    engine.pass(2);

    assert!(engine.syncs.is_empty());
    engine.expect(Failed, Reason::SyncResultLost, "restored");
}

fn rerun() -> Value {
    let edit = json!({"metadata": {"generation": 2}, "spec": {"runID": "2"}});
    patched(syncing(), &edit)
}

#[test]
fn a_new_run_after_a_retry_is_no_restore() {
    let mut engine = TestEngine::new(&syncing(), web());
    let mut retried = engine.status.clone();
    (retried.phase, retried.retries) = (Failed, 1);
    retried.finished_at = Some(engine.now);
    retried.targets[0].sync.as_mut().unwrap().phase = SyncPhase::Failed;
    engine.deliver(&syncing(), 50, &retried);
    engine.patch("web", &json!({}));
    engine.syncs.clear();

    engine.held_stores = Some(Vec::new());
    engine.deliver(&rerun(), 51, &retried);
    let [store] = engine.held_stores.take().unwrap().try_into().unwrap();
    let Command::Store { status, .. } = &store else {
        panic!("{store:?} is no store");
    };
    // The watch is faster than the reply.
    engine.deliver(&rerun(), 52, status);
    engine.feed(Input::Answer(store, Ok(Reply::Version(Version(52)))));
    engine.pass(2);

    assert_eq!(engine.syncs.len(), 1, "{:#?}", engine.status);
}

#[test]
fn a_standby_takes_no_record_that_the_leader_has_dropped_for_a_restore() {
    let mut engine = TestEngine::new(&syncing(), web());
    engine.feed(Input::Leading(false));
    let mut status = engine.status.clone();
    status.retries = 1;
    let record = status.targets[0].sync.as_mut().unwrap();
    (record.phase, record.carried_over) = (SyncPhase::Started, true);
    engine.deliver(&syncing(), 50, &status);
    // The sync of the first attempt has failed, so this attempt is to start its own.
    status.targets[0].sync = None;
    engine.deliver(&syncing(), 51, &status);

    engine.feed(Input::Leading(true));
    engine.pass(2);

    assert_eq!(engine.status.phase, Waiting, "{:#?}", engine.status);
}

#[test]
fn a_copy_from_before_the_run_shows_the_restore_though_it_is_final() {
    let mut engine = TestEngine::new(&rerun(), web());
    assert_eq!(std::mem::take(&mut engine.syncs).len(), 1);
    let mut copy = ApplicationWaitStatus::default();
    (copy.phase, copy.observed_generation) = (Succeeded, 1);
    copy.run_hash = "of the first run".into();

    // Git has set the runID again.
    engine.deliver(&rerun(), 1000, &copy);
    engine.pass(2);

    assert!(engine.syncs.is_empty(), "{:#?}", engine.status);
}

#[test]
fn a_record_that_goes_back_to_intended_shows_the_restore() {
    let mut engine = TestEngine::new(&syncing(), web());
    let copy = engine.status.clone();
    let command = engine.syncs.pop().unwrap();
    let Command::Sync(_, order) = command.clone() else {
        unreachable!()
    };
    let Request::Sync { operation, .. } = order.request else {
        unreachable!()
    };
    engine.feed(Input::Answer(command, Ok(Reply::Version(Version(102)))));
    let begun = json!({"operation": operation, "status": {"operationState": null}});
    engine.patch("web", &begun);
    engine.pass(2);

    let mut before = ready("web", git(), B);
    before["operation"] = Value::Null;
    engine.patch("web", &before);
    engine.deliver(&syncing(), 1000, &copy);
    engine.pass(2);

    assert!(engine.syncs.is_empty(), "{:#?}", engine.status);
}

#[test]
fn a_verdict_that_is_stored_stands_if_a_later_status_does_not_fit() {
    let gate = wait(&json!({"apps": [{"name": "web", "revision": B, "refresh": "None"}]}));
    let mut engine = TestEngine::new(&gate, web());
    engine.expect(Succeeded, Reason::Ready, "");

    engine.next_store_fails = Some(Failure::new(Some(500), "etcdserver: request is too large"));
    let edit = json!({"metadata": {"generation": 2}, "spec": {"ttlSecondsAfterFinished": 600}});
    engine.deliver(&patched(gate, &edit), 50, &engine.status.clone());
    engine.pass(5);

    engine.expect(Succeeded, Reason::Ready, "");
}

/// A run that has synced and finished, so that little is kept of it, and a copy from before its sync.
fn finished() -> (TestEngine, Value) {
    let mut engine = TestEngine::new(&syncing(), web());
    let copy = with_status(&syncing(), &engine);
    let mut status = engine.status.clone();
    (status.phase, status.finished_at) = (Succeeded, Some(engine.now));
    status.targets[0].sync.as_mut().unwrap().phase = SyncPhase::Succeeded;
    engine.deliver(&syncing(), 50, &status);
    engine.status = status;
    engine.syncs.clear();
    assert_eq!(engine.engine.bytes_held(), 0);
    (engine, copy)
}

#[test]
fn a_finished_run_that_a_restore_reopens_syncs_nothing_even_if_the_list_has_no_room_for_it() {
    for room in [0, usize::MAX] {
        let (mut engine, copy) = finished();
        engine.feed(Input::Objects(apps(), WatchEvent::Rewound));
        engine.list_apps(web());
        engine.list_waits(&[copy], room);
        engine.pass(60);

        engine.expect(Failed, Reason::SyncResultLost, "restored");
        assert!(engine.syncs.is_empty());
    }
}

#[test]
fn a_finished_run_shows_a_restore_by_its_status_and_only_then() {
    let (mut engine, copy) = finished();
    let stores = engine.stores;
    engine.deliver(&syncing(), 60, &engine.status.clone());
    let same = with_status(&syncing(), &engine);
    restore(&mut engine, &same);
    assert_eq!(engine.stores, stores);

    engine.put_wait(&patched(
        copy,
        &json!({"metadata": {"resourceVersion": "1000"}}),
    ));
    engine.pass(60);

    engine.expect(Failed, Reason::SyncResultLost, "restored");
    assert!(engine.syncs.is_empty());
}
