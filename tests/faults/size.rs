//! Waits that leave etcd no room for their status.

use testbed::{Value, json};

use crate::{BINARY, beside_others};

/// What etcd takes in one request, by default.
const LIMIT: usize = 1536 * 1024;

/// A valid spec of about this many bytes, whose status takes tens of kilobytes.
fn spec_of(bytes: usize, namespace: &str) -> Value {
    let target = |index| json!({"name": format!("{namespace}-{index:0200}"), "images": []});
    let mut spec = json!({"apps": Vec::from_iter((0..64).map(target))});
    for app in spec["apps"].as_array_mut().unwrap() {
        app["ignoreResources"] = vec![json!({"name": "x".repeat(150)}); 64].into();
    }
    let mut missing = bytes - spec.to_string().len();
    for app in spec["apps"].as_array_mut().unwrap() {
        let images = app["images"].as_array_mut().unwrap();
        while images.len() < 32 && missing > 3 {
            let length = (missing - 3).min(500);
            images.push("x".repeat(length).into());
            missing -= length + 3;
        }
    }
    spec
}

#[test]
fn a_wait_with_no_room_for_its_status_fails_and_runs_once_it_is_smaller() {
    beside_others(|s| {
        let mut controller = s.own_controller(BINARY).start();
        let roomy = s.wait(spec_of(LIMIT - 5000, &s.namespace));
        let tight = s.wait(spec_of(LIMIT - 1000, &s.namespace));

        let status = roomy.fails("TooLarge");
        assert_eq!(status.mentions("no room").condition("Failed"), "True");
        tight.fails("TooLarge");

        controller.restart();
        tight.edit(json!({"apps": [{"name": s.name("gone"), "until": "Deleted"}]}));
        tight.succeeds();
        assert_eq!(roomy.status(), status);
    });
}
