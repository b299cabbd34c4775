//! Sync windows, read as Argo CD reads them. 2027-03-01 is a Monday.

use argo_wait::{
    kinds::app::window::{Closure, closure},
    objects::{Kind, Object},
};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::fixtures::{A, git, parse, patched, ready};

const NOON: &str = "2027-03-01T12:00:00";

fn window(kind: &str, schedule: &str, duration: &str) -> Value {
    json!({"kind": kind, "schedule": schedule, "duration": duration, "applications": ["*"]})
}

fn project(windows: &[Value]) -> Object {
    let metadata =
        json!({"namespace": "argocd", "name": "shop", "uid": "1", "resourceVersion": "1"});
    let project = json!({"metadata": metadata, "spec": {"syncWindows": windows}});
    Object::parse(Kind::AppProject, &project.to_string()).unwrap()
}

/// For the app `web`, which deploys to the namespace `shop` of the local cluster. The time is UTC.
fn closure_at(windows: &[Value], time: &str) -> Option<Closure> {
    let app = parse(&patched(
        ready("web", git(), A),
        &json!({"spec": {"project": "shop"}}),
    ));
    let now = format!("{time}Z").parse().unwrap();
    closure(
        project(windows).project().unwrap(),
        "web",
        app.application().unwrap(),
        now,
    )
}

/// `open`, `closed` if no opening is in sight, or the time of the opening.
fn outlook(windows: &[Value], time: &str) -> String {
    let Some(closure) = closure_at(windows, time) else {
        return "open".into();
    };
    let message = closure.holding("it").to_string();
    match message.split_once("allowed again at ") {
        Some((_, time)) => time.trim_end_matches('Z').into(),
        None => "closed".into(),
    }
}

#[test]
fn a_window_is_active_from_its_first_second_until_its_duration_has_passed() {
    for (time, deny, allow) in [
        ("2027-03-01T11:59:59.999", "open", NOON),
        ("2027-03-01T12:00:00.001", "2027-03-01T13:30:00", "open"),
        ("2027-03-01T13:29:59.999", "2027-03-01T13:30:00", "open"),
        ("2027-03-01T13:30:00", "open", "2027-03-02T12:00:00"),
    ] {
        let of = |kind| outlook(&[window(kind, "0 12 * * *", "1h30m")], time);
        assert_eq!([of("deny"), of("allow")], [deny, allow], "{time}");
    }
    let seamless = [window("deny", "* * * * *", "1m")];
    assert_eq!(outlook(&seamless, "2027-03-01T12:00:00.5"), "closed");
}

#[test]
fn a_deny_wins_and_any_active_allow_is_enough() {
    let at = |kind, hour: u8, duration| window(kind, &format!("0 {hour} * * *"), duration);
    let manual = |window| patched(window, &json!({"manualSync": true, "syncOverrun": true}));
    for (windows, expected) in [
        (vec![], "open"),
        (vec![at("deny", 15, "1h")], "open"),
        (vec![at("allow", 11, "2h"), at("allow", 15, "1h")], "open"),
        (
            vec![at("allow", 17, "1h"), at("allow", 15, "1h")],
            "2027-03-01T15:00:00",
        ),
        (
            vec![at("allow", 11, "9h"), at("deny", 11, "2h")],
            "2027-03-01T13:00:00",
        ),
        (vec![at("allow", 11, "2h"), at("deny", 11, "3h")], "closed"),
        (
            vec![at("deny", 11, "2h"), at("deny", 13, "2h")],
            "2027-03-01T15:00:00",
        ),
        (
            vec![at("allow", 14, "4h"), at("deny", 13, "2h")],
            "2027-03-01T15:00:00",
        ),
        (vec![manual(at("deny", 11, "2h"))], "2027-03-01T13:00:00"),
        (vec![manual(at("allow", 15, "1h"))], "2027-03-01T15:00:00"),
        (vec![at("Deny", 11, "2h")], "open"),
    ] {
        assert_eq!(outlook(&windows, NOON), expected, "{windows:?}");
    }
}

#[test]
fn a_schedule_is_in_its_zone_and_an_unknown_zone_is_utc() {
    for (zone, time, expected) in [
        ("Asia/Kolkata", NOON, "2027-03-02T03:30:00"),
        ("America/New_York", NOON, "2027-03-01T14:00:00"),
        (
            "America/New_York",
            "2027-07-01T12:00:00",
            "2027-07-01T13:00:00",
        ),
        // The clocks go forward in between.
        (
            "America/New_York",
            "2027-03-13T20:00:00",
            "2027-03-14T13:00:00",
        ),
        ("america/new_york", NOON, "2027-03-02T09:00:00"),
        ("../../etc/passwd", NOON, "2027-03-02T09:00:00"),
        ("", NOON, "2027-03-02T09:00:00"),
    ] {
        let window = patched(
            window("allow", "0 9 * * *", "2h"),
            &json!({"timeZone": zone}),
        );
        assert_eq!(outlook(&[window], time), expected, "{zone} at {time}");
    }
}

#[test]
fn a_window_applies_by_any_of_its_lists_or_with_and_operator_by_all() {
    let local = "https://kubernetes.default.svc";
    for (lists, by_any, by_all) in [
        (json!({}), false, false),
        (json!({"applications": ["api", "w?b"]}), true, true),
        (json!({"applications": ["{api,web}"]}), true, true),
        (json!({"applications": ["[u-x]e*"]}), true, true),
        (
            json!({"applications": ["[!w]eb", "WEB", "we", "!api", "argocd/web"]}),
            false,
            false,
        ),
        (json!({"applications": ["[", "web"]}), true, true),
        (json!({"clusters": ["https:*.svc"]}), true, true),
        (json!({"clusters": ["in-cluster"]}), false, false),
        (json!({"namespaces": ["sh*"]}), true, true),
        (
            json!({"applications": ["web"], "namespaces": ["other"]}),
            true,
            false,
        ),
        (
            json!({"applications": ["api"], "clusters": [local]}),
            true,
            false,
        ),
        (
            json!({"applications": ["web"], "clusters": ["other"], "namespaces": ["shop"]}),
            true,
            false,
        ),
        (
            json!({"applications": ["web"], "clusters": [local], "namespaces": ["shop"]}),
            true,
            true,
        ),
        (
            json!({"applications": [], "namespaces": ["shop"]}),
            true,
            true,
        ),
    ] {
        let applies = |all: bool| {
            let always = json!({"kind": "deny", "schedule": "* * * * *", "duration": "1h", "andOperator": all});
            closure_at(&[patched(always, &lists)], NOON).is_some()
        };
        assert_eq!([applies(false), applies(true)], [by_any, by_all], "{lists}");
    }
}

#[test]
fn schedules_are_in_argo_cds_dialect() {
    let mut wrong = Vec::new();
    for (schedule, next) in [
        ("30 12 ? * ?", "2027-03-01T12:30"),
        ("  30\t12 * * * ", "2027-03-01T12:30"),
        ("7/20 * * * *", "2027-03-01T12:07"),
        ("10-40/25 13 * * *", "2027-03-01T13:10"),
        ("0 */5 * * *", "2027-03-01T15:00"),
        ("0 0 * * wed,Fri", "2027-03-03T00:00"),
        ("0 0 * * SUN-TUE", "2027-03-02T00:00"),
        ("0 0 * * 0", "2027-03-07T00:00"),
        ("0 0 1 jun-AUG *", "2027-06-01T00:00"),
        ("0 0 1 FEB/3 *", "2027-05-01T00:00"),
        ("0 0 29 2 *", "2028-02-29T00:00"),
        // A week ends on Saturday, so these steps do not reach Sunday.
        ("0 0 * * 1/6", "2027-03-08T00:00"),
        ("0 0 * * MON/6", "2027-03-08T00:00"),
        // Either day field will do, unless one of them is a plain star.
        ("0 0 15 * THU", "2027-03-04T00:00"),
        ("0 0 2 * THU", "2027-03-02T00:00"),
        ("0 0 */2 * THU", "2027-03-03T00:00"),
        ("0 0 15 * */3", "2027-03-03T00:00"),
        ("0 0 20,*/2 * THU", "2027-03-03T00:00"),
        ("0 0 1-31 * THU", "2027-03-02T00:00"),
        ("0 0 */1 * THU", "2027-03-04T00:00"),
        ("0 0 2,* * THU", "2027-03-04T00:00"),
        ("0 0 30 2 THU", "2028-02-03T00:00"),
    ] {
        let found = outlook(&[window("allow", schedule, "1m")], NOON);
        if found != format!("{next}:00") {
            wrong.push((schedule, next, found));
        }
    }
    assert_eq!(wrong, []);
}

#[test]
fn a_schedule_that_never_fires_is_always_active() {
    let of = |kind| outlook(&[window(kind, "0 0 30 2 *", "1h")], NOON);
    assert_eq!([of("deny"), of("allow")], ["closed", "open"]);
}

#[test]
fn a_window_that_cannot_be_read_leaves_the_decision_to_argo_cd() {
    let always = window("deny", "* * * * *", "1h");
    assert!(
        !project(std::slice::from_ref(&always))
            .project()
            .unwrap()
            .has_unread_windows
    );
    for (schedule, duration) in [
        ("", "1h"),
        ("@daily", "1h"),
        ("0 * * * * *", "1h"),
        ("CRON_TZ=UTC * * * * *", "1h"),
        ("60 * * * *", "1h"),
        ("*/0 * * * *", "1h"),
        ("* * * * *", ""),
        ("* * * * *", "1d"),
        ("* * * * *", "-1h"),
        ("* * * * *", "99999999999999999999999h"),
    ] {
        let windows = [always.clone(), window("deny", schedule, duration)];
        assert_eq!(outlook(&windows, NOON), "open", "{schedule} for {duration}");
        assert!(project(&windows).project().unwrap().has_unread_windows);
    }
}

#[test]
fn what_is_too_large_to_read_is_left_to_argo_cd() {
    let always = window("deny", "* * * * *", "1h");
    assert_eq!(outlook(&vec![always.clone(); 128], NOON), "closed");
    let many = vec![always.clone(); 129];
    assert_eq!(outlook(&many, NOON), "open");
    assert!(project(&many).project().unwrap().has_unread_windows);

    for depth in [250, 100_000] {
        let nested = format!("{}api{}", "{".repeat(depth), "}".repeat(depth));
        let window = patched(always.clone(), &json!({"applications": [nested]}));
        assert_eq!(outlook(&[window], NOON), "open");
    }
}

#[test]
fn the_message_names_the_window_as_plain_text() {
    let details = json!({"timeZone": "Europe/Paris", "description": "sale\n\u{1b}[2J"});
    let window = patched(window("deny", "0 12 * * *", "2h"), &details);
    let message = closure_at(&[window], NOON)
        .unwrap()
        .holding("its sync")
        .to_string();
    let name = "its sync is held by the deny window \"0 12 * * *\" for 2h in Europe/Paris (sale";
    assert!(message.starts_with(name), "{message}");
    assert!(
        message.ends_with("of project shop; syncs are allowed again at 2027-03-01T13:00:00Z"),
        "{message}"
    );
    assert!(!message.contains(char::is_control), "{message:?}");
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_schedule_is_open_or_is_looked_at_again_later(
        kind in "allow|deny",
        fields in prop::collection::vec(r"\*|\*|\*|[1-6]|[0-9]{1,2}|[*?0-9][-/,#][0-9]{1,3}|[LW?é+]{1,2}|[0-9][LW]", 5),
        duration in "[0-9]{1,7}[smh]",
    ) {
        let closure = closure_at(&[window(&kind, &fields.join(" "), &duration)], NOON);
        let now: jiff::Timestamp = format!("{NOON}Z").parse().unwrap();
        prop_assert!(closure.and_then(|closure| closure.until).is_none_or(|until| until > now));
    }
}
