//! Updates of a Rollout, one action at a time, with the answers that waits must give after each.
//!
//! A pod is ready only once a story says so, and each state is checked against the pods. With
//! `TESTBED_RECORD` set, the stories write the recordings of `tests/replay`.

mod blue_green;
mod canary;
mod interruptions;

use testbed::recording::{self, Answer, Comparison, Recorder};
use testbed::{Frozen, Job, Kind, Value, Wait, eventually, json, manifests, run};

use crate::cluster;
use crate::rollouts::stage::*;

struct Story {
    name: &'static str,
    // Before the stage, so that a failing story thaws the controller before it cleans up.
    frozen: Option<Frozen<'static>>,
    stage: Stage,
    recorder: Recorder,
    /// Waits that began before the present state, by goal.
    waits: Vec<(Value, Wait)>,
}

/// Actions.
impl Story {
    fn empty(name: &'static str) -> Self {
        let stage = Stage::empty();
        Self {
            name,
            frozen: None,
            recorder: Recorder::start(&stage.s),
            stage,
            waits: Vec::new(),
        }
    }

    /// `v1` is complete. There is an AnalysisTemplate `check`, whose Jobs the story ends.
    fn running(name: &'static str, manifests: impl IntoIterator<Item = Value>) -> Self {
        let story = Self::empty(name);
        let job = json!({"spec": manifests::hook("check", "")["spec"]});
        story.stage.s.apply(json!({
            "apiVersion": "argoproj.io/v1alpha1", "kind": "AnalysisTemplate",
            "metadata": {"name": "check"},
            "spec": {"metrics": [{"name": "success-rate", "provider": {"job": job}}]},
        }));
        for manifest in manifests {
            story.stage.s.apply(manifest);
        }
        story.stage.web.settles();
        story
    }

    /// Something that the Rollout shows only later, so that a wait which begins at once may miss it.
    #[track_caller]
    fn happens(&mut self, action: &str, act: impl FnOnce(&Stage)) -> &mut Self {
        match self.recorder.stage() {
            Some(last) if last.pods.is_empty() => {}
            last => {
                let asked = last.iter().flat_map(|last| &last.answers);
                let open: Vec<_> = asked.filter(|answer| !answer.is_final()).collect();
                self.waits.retain(|(goal, wait)| {
                    let stays = open.iter().any(|answer| answer.0 == *goal);
                    if !stays {
                        wait.delete();
                    }
                    stays
                });
                self.recorder.begin_stage(&self.stage.s);
            }
        }
        self.present().actions.push(action.to_owned());
        act(&self.stage);
        self
    }

    /// An action after which a fault still shows for a moment.
    #[track_caller]
    fn heals(&mut self, action: &str, act: impl FnOnce(&Stage)) -> &mut Self {
        self.happens(action, act).present().needs_grace = true;
        self
    }

    /// A user's write. Waits begin right behind it, and race the controller.
    #[track_caller]
    fn user(&mut self, action: &str, act: impl FnOnce(&Stage)) -> &mut Self {
        self.happens(action, act);
        for goal in [paused(), completed()] {
            self.waits.push((goal.clone(), self.stage.wait(goal)));
        }
        self
    }

    #[track_caller]
    fn deploy(&mut self, version: &str) -> &mut Self {
        self.user(&format!("deploy {version}"), |stage| {
            stage.web.deploy(version)
        })
    }

    #[track_caller]
    fn edit(&mut self, spec: Value) -> &mut Self {
        self.user(&format!("edit {spec}"), |stage| stage.web.edit(spec))
    }

    #[track_caller]
    fn plugin(&mut self, verb: &str) -> &mut Self {
        self.user(verb, |stage| drop(run(&mut stage.web.plugin(verb))))
    }

    #[track_caller]
    fn start(&mut self, pods: usize, version: &str) -> &mut Self {
        let action = format!("start {pods} of {version}");
        self.happens(&action, |stage| stage.web.turn_pods(version, pods, true))
    }

    #[track_caller]
    fn crash(&mut self, pods: usize, version: &str) -> &mut Self {
        let action = format!("crash {pods} of {version}");
        self.happens(&action, |stage| stage.web.turn_pods(version, pods, false))
    }

    #[track_caller]
    fn end_pause(&mut self) -> &mut Self {
        self.happens("end the pause", |stage| stage.web.pause_ends())
    }

    /// Ends the Job of the running analysis, with [`Job::completes`] or [`Job::fails`].
    #[track_caller]
    fn end_analysis(&mut self, end: fn(&Job)) -> &mut Self {
        self.happens("end the analysis", |Stage { s, .. }| {
            let job = eventually("the Job of an analysis", || {
                let mut jobs = s.list(Kind::JOB).into_iter();
                jobs.find(|job| job["status"]["conditions"].is_null())
            });
            end(&s.job(job["metadata"]["name"].as_str().unwrap()));
        })
    }

    /// Holds open the moment between a user's write and the controller's answer.
    fn freeze(&mut self) -> &mut Self {
        self.frozen = Some(cluster().freeze_rollouts());
        self
    }

    fn thaw(&mut self) -> &mut Self {
        self.happens("let the controller answer", |_| {}).frozen = None;
        self
    }
}

/// Expectations.
impl Story {
    fn present(&mut self) -> &mut recording::Stage {
        self.recorder.stage().expect("an action")
    }

    /// Waits until nothing moves, with this phase or message in the status, and these pods.
    #[track_caller]
    fn rests(&mut self, status: &str, pods: &str) -> &mut Self {
        let web = &self.stage.web;
        web.until(&format!("rests at {status} with {pods}"), |_| {
            if self.frozen.is_none() {
                web.rests();
            }
            let found = web.get()["status"].take();
            let said = format!("{} {}", found["phase"], found["message"]);
            said.contains(status) && web.census() == pods
        });
        self.present().pods = pods.to_owned();
        self
    }

    /// `expected` is a reason, and after a colon words of the message. It holds for a new wait, and
    /// for each that has watched the way here. None has a grace period.
    #[track_caller]
    fn answers(&mut self, goal: Value, expected: &str) -> &mut Self {
        let (reason, words) = expected.split_once(": ").unwrap_or((expected, ""));
        let answer = Answer(goal.clone(), reason.into(), words.into());
        let actions = self.present().actions.join(", ");
        let context = format!("{} after {actions}", self.name);
        let new = self.stage.wait(goal.clone());
        let earlier = self.waits.iter().filter(|(own, _)| *own == goal);
        for (wait, words) in earlier.map(|(_, wait)| (wait, "")).chain([(&new, words)]) {
            let status = wait.until_status(&format!("is at {expected} in {context}"), |status| {
                status.is_finished()
                    || (status.reason() == reason && status.message().contains(words))
            });
            let found = (status.reason(), status.is_finished());
            assert_eq!(
                found,
                (reason, answer.is_final()),
                "{goal} in {context}: {}",
                status.message()
            );
            status.mentions(words);
            if answer.passes() {
                assert_eq!(status.target("web")["podHash"], self.stage.web.hash());
            }
        }
        self.waits.push((goal, new));
        self.present().answers.push(answer);
        self
    }

    /// The answers for `until: Paused` and for `until: Completed`.
    #[track_caller]
    fn says(&mut self, to_paused: &str, to_completed: &str) -> &mut Self {
        self.answers(paused(), to_paused)
            .answers(completed(), to_completed)
    }

    /// Before 1.10, a retry promotes a blue-green Rollout whose aborted pods are still there.
    fn is_promoted(&self) -> bool {
        self.stage.web.rests();
        self.stage.web.get()["status"]["stableRS"] == self.stage.web.hash()
    }

    /// Asks the other tools, for a row of the manual's table.
    fn compare(&mut self, situation: &str) -> &mut Self {
        let Stage { s, web } = &self.stage;
        let printed = web.plugin("status --watch=false").output().unwrap().stdout;
        let printed = String::from_utf8(printed).unwrap();
        let plugin = printed
            .split_whitespace()
            .next()
            .expect("a phase")
            .to_owned();
        let is_met = |condition: &&str| {
            let mut kubectl = s.kubectl();
            kubectl.args(["wait", "rollout/web", "--timeout=0"]);
            let output = kubectl
                .arg(format!("--for=condition={condition}"))
                .output()
                .unwrap();
            let error = String::from_utf8_lossy(&output.stderr);
            assert!(
                output.status.success() || error.contains("condition not met"),
                "{error}"
            );
            output.status.success()
        };
        let conditions = ["Paused", "Completed", "Healthy"].into_iter();
        let kubectl = conditions.filter(is_met).map(str::to_owned).collect();
        self.present().comparison = Some(Comparison {
            situation: situation.into(),
            plugin,
            kubectl,
        });
        self
    }

    /// The usual way to a blue-green pause, with three pods of `v2`.
    #[track_caller]
    fn previews(&mut self) -> &mut Self {
        self.deploy("v2")
            .rests("Progressing", "v1 3/3, v2 0/3")
            .says("Progressing", "Progressing");
        self.start(3, "v2")
            .rests("Paused", "v1 3/3, v2 3/3")
            .says("Paused: 3/3", "AwaitingPromotion")
    }

    /// The usual way to a canary's first pause, with one pod of `v2`.
    #[track_caller]
    fn reaches_step_1(&mut self) -> &mut Self {
        self.deploy("v2")
            .rests("Progressing", "v1 3/3, v2 0/1")
            .says("Progressing", "Progressing");
        self.start(1, "v2")
            .rests("Paused", "v1 3/3, v2 1/1")
            .says("Paused: 1/1", "AwaitingPromotion")
    }
}

impl Drop for Story {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}: the pods are {}", self.name, self.stage.web.census());
        } else if std::env::var_os("TESTBED_RECORD").is_some() {
            self.recorder.finish(self.name).save();
        }
    }
}
