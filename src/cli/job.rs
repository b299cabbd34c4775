//! A wait for this process to run, whether it came from flags or from a file.

use kube::Resource;
use serde::Serialize;

use crate::crd::{self, ApplicationWait, ApplicationWaitSpec, InvalidSpec};

#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub name: String,
    /// The kubeconfig's, if absent.
    pub namespace: Option<String>,
    pub spec: ApplicationWaitSpec,
}

impl Job {
    /// Applies the checks that a stored wait meets in the API server and in the controller.
    pub fn new(
        name: String,
        namespace: Option<String>,
        spec: ApplicationWaitSpec,
    ) -> Result<Self, InvalidSpec> {
        crd::check_bounds(&spec)?;
        spec.validate()?;
        Ok(Self {
            name,
            namespace,
            spec,
        })
    }

    pub fn manifest(self) -> impl Serialize {
        let mut wait = ApplicationWait::new(&self.name, self.spec);
        wait.meta_mut().namespace = self.namespace;
        wait
    }
}
