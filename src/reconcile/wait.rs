//! A wait as the engine holds it.

use std::{fmt, sync::Arc};

use serde::Deserialize;
use serde_json::{Map, Value, value::RawValue};

use crate::{
    crd::{ApplicationWaitSpec, ApplicationWaitStatus, CANCEL, InvalidSpec, Phase, SKIP},
    objects::{Meta, Str, Version, fingerprint},
};

/// A wait's namespace and name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct WaitId(Arc<(Str, Str)>);

impl WaitId {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self(Arc::new((namespace.into(), name.into())))
    }

    pub fn namespace(&self) -> &str {
        &self.0.0
    }

    pub fn name(&self) -> &str {
        &self.0.1
    }

    /// Stands for the namespace, whose waits share their turns and limits.
    pub fn tenant(&self) -> u64 {
        fingerprint(self.namespace())
    }
}

impl fmt::Display for WaitId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace(), self.name())
    }
}

#[derive(Clone, Debug)]
pub struct Wait {
    pub id: WaitId,
    pub uid: Str,
    pub version: Version,
    pub generation: i64,
    pub deleting: bool,
    /// Whether it counts toward the health of an Application that it is part of.
    pub has_health: bool,
    pub spec: Result<ApplicationWaitSpec, InvalidSpec>,
    run_hash: Str,
    /// The annotations that give orders.
    orders: Box<[(Str, Str)]>,
}

/// All of a wait but its id and version, in a form that serde writes briefly.
type PackedWait<Spec> = (Str, i64, bool, bool, Spec, Str, Box<[(Str, Str)]>);

impl Wait {
    /// A wait that no cluster stores. The `uid` must be unique, since it marks the wait's syncs.
    pub fn new(id: WaitId, uid: &str, spec: Result<ApplicationWaitSpec, InvalidSpec>) -> Self {
        Self {
            id,
            uid: uid.into(),
            version: Version::default(),
            generation: 1,
            deleting: false,
            has_health: false,
            orders: Box::default(),
            run_hash: spec
                .as_ref()
                .map(|spec| spec.run_hash().into())
                .unwrap_or_default(),
            spec,
        }
    }

    /// Reads a stored wait and its status, without the conditions, which follow from the rest.
    ///
    /// A spec that cannot be read is kept as its error. A status that cannot be read is an error,
    /// since starting its run over could sync twice.
    pub fn parse(json: &str) -> Result<(Self, ApplicationWaitStatus), serde_json::Error> {
        #[derive(Deserialize)]
        struct Stored<'a> {
            metadata: Meta,
            #[serde(borrow)]
            spec: Option<&'a RawValue>,
            #[serde(borrow)]
            status: Option<&'a RawValue>,
        }
        let Stored {
            metadata,
            spec,
            status,
        } = serde_json::from_str(json)?;
        let mut reader = serde_json::Deserializer::from_str(spec.map_or("{}", RawValue::get));
        let spec = serde_path_to_error::deserialize(&mut reader)
            .map(compact)
            .map_err(|error| InvalidSpec::new(format!("spec.{}", error.path()), error.inner()));
        let wait = Self {
            version: metadata.version,
            generation: metadata.generation,
            deleting: metadata.deleting,
            has_health: metadata.has_health(),
            orders: [CANCEL, SKIP]
                .into_iter()
                .filter_map(|name| Some((name.into(), metadata.annotation(name)?.into())))
                .collect(),
            ..Self::new(
                WaitId::new(&metadata.namespace, &metadata.name),
                &metadata.uid,
                spec,
            )
        };
        let status = status.map_or("{}", RawValue::get);
        let mut status = match wait.spec {
            Ok(_) => serde_json::from_str(status)?,
            Err(_) => status_beside_unreadable_spec(status)?,
        };
        status.conditions = Vec::new();
        status.targets.shrink_to_fit();
        Ok((wait, status))
    }

    /// Absent beside a spec that cannot be read, whose status would not read back whole.
    pub(crate) fn packed(&self) -> Option<PackedWait<&ApplicationWaitSpec>> {
        Some((
            self.uid.clone(),
            self.generation,
            self.deleting,
            self.has_health,
            self.spec.as_ref().ok()?,
            self.run_hash.clone(),
            self.orders.clone(),
        ))
    }

    pub(crate) fn unpack(
        id: WaitId,
        version: Version,
        packed: PackedWait<ApplicationWaitSpec>,
    ) -> Self {
        let (uid, generation, deleting, has_health, spec, run_hash, orders) = packed;
        Self {
            id,
            uid,
            version,
            generation,
            deleting,
            has_health,
            spec: Ok(spec),
            run_hash,
            orders,
        }
    }

    pub fn annotation(&self, name: &str) -> Option<&str> {
        let order = self.orders.iter().find(|(known, _)| known == name);
        order.map(|(_, value)| value.as_str())
    }

    pub fn run_hash(&self) -> &str {
        &self.run_hash
    }

    /// Whether `status` belongs to a run of the present spec.
    pub fn is_described_by(&self, status: &ApplicationWaitStatus) -> bool {
        status.phase != Phase::Pending
            && status.started_at.is_some()
            && status.run_hash == self.run_hash
            && (self.spec.as_ref()).is_ok_and(|spec| spec.targets().count() == status.targets.len())
    }
}

/// A later release may have written it. What this one need not change is kept exactly as it is.
fn status_beside_unreadable_spec(json: &str) -> Result<ApplicationWaitStatus, serde_json::Error> {
    let mut unread: Map<String, Value> = serde_json::from_str(json)?;
    unread.remove("conditions");
    let read = unread.iter().filter(|(field, _)| *field != "targets");
    let read: Value = read
        .map(|(field, value)| (field.clone(), value.clone()))
        .collect();
    let mut status: ApplicationWaitStatus = serde_json::from_value(read)?;
    let known = serde_json::to_value(&status)?;
    unread.retain(|field, _| known.get(field).is_none());
    status.unread = Some(Box::new(unread)).filter(|unread| !unread.is_empty());
    Ok(status)
}

/// Most waits have one target, and a parsed list has room for four.
fn compact(mut spec: ApplicationWaitSpec) -> ApplicationWaitSpec {
    spec.apps.shrink_to_fit();
    spec.rollouts.shrink_to_fit();
    spec
}
