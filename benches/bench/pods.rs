//! What it costs to look below 1,000 blocked apps, among 20,000 pods.

use std::thread::sleep;
use std::time::{Duration, Instant};

use http::Method;
use testbed::manifests::{deployment, merged};
use testbed::{Kind, Value, Wait, block_on, json};

use crate::fixtures::{self, names};
use crate::rig::{APPS, Rig, at_once, requests, settled};
use crate::table::{Table, Target::AtMost, percentile};

const NAMESPACES: usize = 20;
/// The pods of one app, and those of other apps for each of them.
const PODS: [usize; 2] = [2, 18];
const WATCHED: Duration = Duration::from_secs(30);

pub fn measure(rig: &Rig, table: &mut Table) {
    let apps = names("shop", 0..rig.size.of(1000));
    let namespace = |index: usize| format!("team-{}", index % NAMESPACES);
    (0..NAMESPACES).for_each(|index| rig.namespace(&namespace(index)));
    // The other pods share the apps' namespaces, which is the worst case for a watch of one.
    let deployments = apps.iter().enumerate().flat_map(|(index, app)| {
        [app.clone(), format!("other-{index}")]
            .into_iter()
            .zip(PODS)
            .map(move |it| (namespace(index), it))
    });
    at_once(
        8,
        deployments.map(|(namespace, (name, pods))| deploy(rig, namespace, name, pods)),
    );
    let app = |(index, name): (usize, &String)| {
        let resource = json!({
            "group": "apps", "version": "v1", "kind": "Deployment", "namespace": namespace(index), "name": name, "status": "Synced",
        });
        let local = json!({"destination": {"server": "https://kubernetes.default.svc"}});
        merged(
            fixtures::app(name, 1),
            json!({"spec": local, "status": {"resources": [resource], "sync": {"comparedTo": local}}}),
        )
    };
    rig.create(APPS, apps.iter().enumerate().map(app));
    rig.create_waits("pods", &apps);

    let blind = rig.controller().args(["--diagnose=false"]).start();
    let without = settled(&blind).steady_mib();
    drop(blind);
    let controller = rig.controller().start();
    let with = settled(&controller).steady_mib();
    table.check(
        format!(
            "Memory that diagnosis adds to {} blocked waits, beside {} pods",
            apps.len(),
            apps.len() * (PODS[0] + PODS[1])
        ),
        (with - without, " MiB"),
        AtMost(30.0),
        format!("{with:.1} MiB, {without:.1} MiB without; all in {NAMESPACES} namespaces"),
    );

    let crash = |index: usize, restarts: u32| {
        let container = json!({
            "name": "main", "image": "web", "imageID": "", "ready": false, "restartCount": restarts,
            "state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": {"terminated": {"exitCode": 1}},
        });
        let path = format!(
            "/api/v1/namespaces/{}/pods/{}/status",
            namespace(index),
            pod_name(&apps[index], 0)
        );
        block_on(rig.api.call(
            Method::PATCH,
            path,
            json!({"status": {"containerStatuses": [container]}}),
        ));
    };
    let time_to_cause = |index: usize| {
        let (wait, began) = (
            Wait(rig.cluster.object(Kind::WAIT, "pods", &apps[index])),
            Instant::now(),
        );
        crash(index, 1);
        wait.says("CrashLoopBackOff");
        began.elapsed()
    };
    let delays: Vec<_> = (0..apps.len().min(50)).map(time_to_cause).collect();
    table.check(
        "From a pod's failure to its cause in the status, at worst",
        (percentile(&delays, 100).as_secs_f64(), " s"),
        AtMost(2.0),
        format!("median {:.0?} of {}", percentile(&delays, 50), delays.len()),
    );

    // The write that shows the cause itself is not counted, so the count starts right after one.
    crash(0, 2);
    Wait(rig.cluster.object(Kind::WAIT, "pods", &apps[0])).says("restart 2");
    sleep(Duration::from_secs(1));
    let (before, began, mut restarts) = (requests(&controller, "store"), Instant::now(), 0);
    while began.elapsed() < WATCHED {
        restarts += 1;
        crash(0, 2 + restarts);
        sleep(Duration::from_millis(250));
    }
    let writes = requests(&controller, "store") - before;
    table.check(
        "Status writes in 10 s for a pod that keeps restarting",
        (writes * 10.0 / WATCHED.as_secs_f64(), ""),
        AtMost(1.0),
        format!("{writes} for {restarts} restarts in {WATCHED:?}"),
    );
}

fn pod_name(app: &str, number: usize) -> String {
    format!("{app}-5d8f7c9b64-{number:05}")
}

/// A Deployment that is Progressing, with its ReplicaSet and its pods.
async fn deploy(rig: &Rig, namespace: String, name: String, pods: usize) {
    let create = async |group: &str, object: Value| {
        let path = format!(
            "/{group}/namespaces/{namespace}/{}s",
            object["kind"].as_str().unwrap().to_lowercase()
        );
        let made: Value =
            serde_json::from_str(&rig.api.call(Method::POST, path.clone(), object).await).unwrap();
        let meta = &made["metadata"];
        let owner = json!({"apiVersion": "apps/v1", "kind": made["kind"], "name": meta["name"], "uid": meta["uid"], "controller": true});
        (path, json!([owner]))
    };
    let env: Vec<_> = (0..20)
        .map(|n| json!({"name": format!("SETTING_{n}"), "value": "x".repeat(40)}))
        .collect();
    let spec = json!({"containers": [{"name": "main", "image": format!("registry.invalid/shop/{name}:1.8.0"), "env": env}]});
    let tracking = format!("{name}:apps/Deployment:{namespace}/{name}");
    let annotations = json!({"argocd.argoproj.io/tracking-id": tracking, "deployment.kubernetes.io/revision": "1"});
    let manifest = merged(
        deployment(&name, ""),
        json!({"metadata": {"annotations": annotations}, "spec": {"replicas": pods, "template": {"spec": spec}}}),
    );
    let (path, owners) = create("apis/apps/v1", manifest.clone()).await;
    let observed = json!({"status": {"observedGeneration": 1}});
    rig.api
        .call(Method::PATCH, format!("{path}/{name}/status"), observed)
        .await;
    let labels = json!({"app": name, "pod-template-hash": "5d8f7c9b64"});
    let meta = |name: String, owners: &Value| json!({"name": name, "labels": labels, "ownerReferences": owners});
    let set =
        json!({"kind": "ReplicaSet", "metadata": meta(format!("{name}-5d8f7c9b64"), &owners)});
    let (_, owners) = create("apis/apps/v1", merged(manifest, set)).await;
    for number in 0..pods {
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": meta(pod_name(&name, number), &owners), "spec": spec});
        create("api/v1", pod).await;
    }
}
