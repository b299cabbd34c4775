//! What a world begins as, for the count of features and for a trace.

use super::{Setup, World, project::Access, source::Source};
use crate::features::Feature;

impl World {
    pub(super) fn note_setup(&mut self) {
        let (persists, checks) = (self.persists_health, self.checks_children);
        self.features.add_if(!persists, Feature::NoResourceHealth);
        let features = &mut self.features;
        features.add_if(self.source == Source::Chart, Feature::Chart);
        features.add_if(self.source == Source::Several, Feature::SeveralSources);
        features.add_if(self.cache_lag > 0, Feature::LaggingCache);
        features.add_if(!self.diagnoses, Feature::NoDiagnosis);
        self.trace(|| {
            format!(
                "{:?}, cache lag: {} ms, diagnosis: {}, reads all apps: {}",
                self.argo, self.cache_lag, self.diagnoses, self.reads_all_apps
            )
        });
        self.trace(|| format!("resource health: {persists}, Lua check: {checks}"));
        self.trace(|| {
            format!(
                "server-side apply: {}, {:?}",
                self.server_side_apply, self.set
            )
        });
        for (index, app) in self.apps.iter().enumerate() {
            let (setup, hook) = (app.setup, self.branch.commits[0][index].hook);
            let features = &mut self.features;
            features.add_if(checks && setup.parent.is_some(), Feature::LuaCheck);
            features.add_if(setup.parent.is_some(), Feature::Parent);
            features.add_if(setup.generated, Feature::Generated);
            features.add_if(setup.source == Source::Hydrated, Feature::Hydrator);
            features.add_if(setup.access == Access::Private, Feature::PrivateApp);
            features.add_if(setup.auto_sync, Feature::AutoSync);
            features.add_if(setup.skips_a_resource, Feature::SkipHook);
            features.add_if(hook.is_some(), Feature::PostSync);
            self.trace(|| {
                let flags = [
                    (setup.generated, " generated"),
                    (!self.consents(index), " no-consent"),
                    (setup.labelled, " labelled"),
                    (setup.auto_sync, " auto-sync"),
                    (setup.auto_sync && setup.auto_prune, " prune"),
                    (setup.self_heal, " self-heal"),
                    (setup.retries, " retries"),
                    (setup.skips_a_resource, " skip-hook"),
                    (hook.is_some(), " PostSync"),
                ];
                let flags: String = flags
                    .iter()
                    .filter(|flag| flag.0)
                    .map(|flag| flag.1)
                    .collect();
                let late: Vec<_> = setup.late.iter().map(|(resource, ())| resource).collect();
                let live = super::cluster::describe(&app.truth().live);
                let Setup { source, access, parent, .. } = setup;
format!("App({index}) {source:?} {access:?}{flags}, parent {parent:?}, wave 1 {late:?}, runs{live}")
            });
        }
    }
}
