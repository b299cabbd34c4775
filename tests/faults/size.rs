//! Waits that leave etcd no room for their status, or the controller none for other waits.

use testbed::{Controller, Scenario, Value, json};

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

fn peak_mib(controller: &Controller) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", controller.id())).unwrap();
    let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    kib.unwrap()
        .trim_end_matches("kB")
        .trim()
        .parse::<usize>()
        .unwrap()
        / 1024
}

#[test]
fn a_flood_of_large_waits_takes_bounded_memory_and_spares_other_namespaces() {
    const COUNT: usize = 48;
    beside_others(|a| {
        let builder = a.own_controller(BINARY).args(["--max-wait-memory=4"]);
        let mut controller = builder.start();
        // Held whole, each takes 1.3 MiB. Those in transit have taken 36 MiB together on a busy machine.
        let most = peak_mib(&controller) + COUNT;
        let b = Scenario::new(&a.cluster);
        let mut manifest = a.wait_manifest(json!({"rollouts": [{"name": "web"}]}));
        manifest["metadata"]["namespace"] = json!(b.namespace);
        let other = testbed::Wait(b.apply(manifest));
        other.blocks_on("NotFound");

        let flood =
            || Vec::from_iter((0..COUNT / 2).map(|_| a.wait(spec_of(1_100_000, &a.namespace))));
        let mut waits = flood();
        waits
            .last()
            .unwrap()
            .fails("TooLarge")
            .mentions("--max-wait-memory");
        assert!(peak_mib(&controller) < most);
        controller.kill();
        waits.extend(flood());
        controller.restart();

        // One that was let in may give way to a later one.
        testbed::eventually("at most three waits to be open", || {
            let statuses = (waits.iter()).map(|wait| wait.until_status("is answered", |_| true));
            let open = statuses.filter(|status| !status.is_finished()).count();
            (1..=3).contains(&open).then_some(())
        });
        assert!(
            peak_mib(&controller) < most,
            "{} MiB",
            peak_mib(&controller)
        );
        other.edit(json!({"timeout": "1h"}));
        other.blocks_on("NotFound");
        let last = waits.last().unwrap();
        last.edit(json!({"apps": [{"name": a.name("gone"), "until": "Deleted"}]}));
        last.until_status("has a new run", |status| status["targets"][1].is_null());
    });
}
