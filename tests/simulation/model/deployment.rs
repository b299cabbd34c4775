//! Deployments of one replica, with their ReplicaSets and pods.

use super::{
    Body, Health, Id, SECOND, Time, World,
    git::{Manifest, Resource},
};
use crate::theme::Theme;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeploymentId {
    pub app: usize,
    pub resource: Resource,
}

impl DeploymentId {
    pub fn name(self) -> &'static str {
        self.resource.name(self.app)
    }

    pub fn image(self, version: usize) -> String {
        format!("shop/{}:{version}", self.name())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pod {
    Unschedulable,
    Starting,
    Crashing,
    Ready,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Deployment {
    pub uid: usize,
    pub generation: usize,
    pub template: Manifest,
    /// Its revision annotation has the same number.
    pub observed_generation: usize,
    pub pods: usize,
    pub available: usize,
    pub past_deadline: bool,
}

impl Deployment {
    /// As Argo CD judges it.
    pub fn health(&self) -> Health {
        if self.observed_generation != self.generation {
            Health::Progressing
        } else if self.past_deadline {
            Health::Degraded
        } else if (self.pods, self.available) == (1, 1) {
            Health::Healthy
        } else {
            Health::Progressing
        }
    }
}

pub struct Controller {
    pub id: DeploymentId,
    pub object: Deployment,
    /// At most one for each template.
    pub pods: Vec<(Manifest, Pod)>,
    /// The template of each ReplicaSet, oldest first.
    pub templates: Vec<Manifest>,
    /// When it, or the pod of its template, next does something.
    pub due_at: Option<Time>,
}

impl Controller {
    pub fn current_pod(&self) -> Option<Pod> {
        let mut pods = self.pods.iter();
        Some(pods.find(|pod| pod.0 == self.object.template)?.1)
    }
}

impl World {
    pub fn deployment(&self, id: DeploymentId) -> Option<&Controller> {
        self.deployments.iter().find(|found| found.id == id)
    }

    fn take_deployment(&mut self, id: DeploymentId) -> Option<Controller> {
        let place = self.deployments.iter().position(|found| found.id == id)?;
        Some(self.deployments.remove(place))
    }

    pub(super) fn apply_deployment(&mut self, id: DeploymentId, template: Manifest) {
        let mut controller = self.take_deployment(id).unwrap_or_else(|| Controller {
            id,
            object: Deployment {
                uid: self.log.len(),
                ..Deployment::default()
            },
            pods: Vec::new(),
            templates: Vec::new(),
            due_at: None,
        });
        controller.object.template = template;
        controller.object.generation += 1;
        controller.due_at = Some(self.now + self.rng.u64(..=self.pod_delay / 4));
        self.write(Id::Deployment(id), Body::Deployment(controller.object));
        self.deployments.push(controller);
    }

    pub(super) fn delete_deployment(&mut self, id: DeploymentId) {
        let controller = self.take_deployment(id).unwrap();
        self.delete(Id::Deployment(id));
        for template in controller.templates {
            self.delete(Id::DeploymentSet(id, template));
        }
        for (template, _) in controller.pods {
            self.delete(Id::Pod(id, template));
        }
    }

    fn set_pod(&mut self, controller: &mut Controller, pod: Pod) {
        let template = controller.object.template;
        controller.pods.retain(|(other, _)| *other != template);
        controller.pods.push((template, pod));
        self.write(Id::Pod(controller.id, template), Body::Pod(pod));
    }

    fn write_status(&mut self, mut controller: Controller) {
        let (object, pods) = (&mut controller.object, &controller.pods);
        object.pods = pods.len();
        object.available = pods.iter().filter(|(_, pod)| *pod == Pod::Ready).count();
        self.write(Id::Deployment(controller.id), Body::Deployment(*object));
        self.deployments.push(controller);
    }

    pub(super) fn reconcile_deployment(&mut self, id: DeploymentId) {
        let mut controller = self.take_deployment(id).unwrap();
        let object = controller.object;
        let template = object.template;
        controller.due_at = None;
        if object.observed_generation != object.generation {
            controller.object.observed_generation = object.generation;
            controller.object.past_deadline = false;
            controller.templates.retain(|other| *other != template);
            controller.templates.push(template);
            let set = Body::DeploymentSet(controller.object);
            self.write(Id::DeploymentSet(id, template), set);
            if controller.current_pod().is_none() {
                let pod = self.rng.choice([Pod::Starting, Pod::Unschedulable]);
                self.set_pod(&mut controller, pod.unwrap());
            }
            controller.due_at = Some(self.now + self.rng.u64(..=self.pod_delay));
        } else if !template.crashes
            && controller.current_pod() == Some(Pod::Crashing)
            && self.theme == Theme::Pods
        {
            // It stops failing, and yet the app stays unhealthy.
            self.set_pod(&mut controller, Pod::Unschedulable);
            controller.due_at = Some(self.now + self.rng.u64(..20 * SECOND));
        } else if !template.crashes {
            self.set_pod(&mut controller, Pod::Ready);
            controller.object.past_deadline = false;
            for (old, _) in controller.pods.extract_if(.., |pod| pod.0 != template) {
                self.delete(Id::Pod(id, old));
            }
        } else if controller.current_pod() == Some(Pod::Crashing) {
            controller.object.past_deadline = true;
        } else {
            self.set_pod(&mut controller, Pod::Crashing);
            // The last is the default progress deadline, which outlasts the wait.
            let deadline = self.rng.choice([0, 0, 20, 600]).unwrap();
            controller.due_at = Some(self.now + deadline * SECOND);
        }
        self.write_status(controller);
    }

    /// The pod of a Deployment that has rolled out crashes for a while.
    pub(super) fn crash_pod(&mut self, id: DeploymentId, until: Time) -> Option<()> {
        (self.deployment(id)).filter(|found| found.object.health() == Health::Healthy)?;
        let mut controller = self.take_deployment(id)?;
        self.set_pod(&mut controller, Pod::Crashing);
        controller.object.past_deadline = self.rng.bool();
        controller.due_at = Some(until);
        self.write_status(controller);
        Some(())
    }
}
