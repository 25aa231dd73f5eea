//! The disruptions that upgrade, roll back and uninstall the system, with verifications that hold for a runbook too.

use std::collections::{BTreeSet, HashMap, HashSet};

use async_trait::async_trait;
use serde_json::Value;

use crate::{
    cluster::Selection,
    host::yaml,
    model::{Error, ObjectKey, Result},
    release::{localize_images, split_digest},
    require,
    scenario::{
        Action, Context, IntoStep, Step,
        releases::{InstallSource, InstalledRelease, InstalledReleases, Method, load_chart_images, stage_manifests},
        steps::{AnyAction, Install, Rollback, Uninstall, WriteMode, write_object},
    },
    system::{Checkpoint, Disruption, Part, System, retain_required_objects},
};

/// The disruption that upgrades from the previous release.
pub const RELEASE_UPGRADE: &str = "release-upgrade";
/// The disruption that returns to the previous release.
pub const RELEASE_ROLLBACK: &str = "release-rollback";
pub(super) const UNINSTALL: &str = "uninstall";

/// Returns the disruptions in `names`, and the upgrade unless `names` is empty or has the rollback, which upgrades too.
pub fn add_implied_upgrade(names: &[String]) -> Vec<String> {
    let is_implied = !names.is_empty() && names.iter().all(|name| name != RELEASE_ROLLBACK);
    names.iter().cloned().chain(is_implied.then(|| RELEASE_UPGRADE.into())).collect()
}

/// Builds the upgrade to `parts`, which are those that `from` has too.
pub(super) fn build_upgrade(system: &System, parts: &[Part]) -> Disruption {
    let procedure = system.build_part_steps(parts, RELEASE_UPGRADE);
    add_verification(system, parts, true, Disruption::new(RELEASE_UPGRADE, procedure))
}

/// Builds the rollback of `parts`, the last one first.
pub(super) fn build_rollback(system: &System, parts: &[Part]) -> Disruption {
    let mut procedure = Vec::new();
    for part in parts.iter().rev() {
        procedure.extend((!procedure.is_empty()).then(|| system.build_wait(Checkpoint::AfterPart, RELEASE_ROLLBACK)));
        let rollback = Rollback::new().name(part.get_name()).timeout(system.get_budget(RELEASE_ROLLBACK));
        procedure.push(system.attach_source(&part.field, rollback));
    }
    add_verification(system, parts, false, Disruption::new(RELEASE_ROLLBACK, procedure))
}

/// Builds the removal of `parts`, the last one first.
pub(super) fn build_uninstall(system: &System, parts: &[Part]) -> Disruption {
    let build_step = |part: &Part| {
        let uninstall = Uninstall::new().name(part.get_name()).within(system.get_budget(UNINSTALL));
        system.attach_source(&part.field, uninstall.named(&format!("uninstall {}", part.get_name())))
    };
    Disruption::new(UNINSTALL, Vec::from_iter(parts.iter().rev().map(build_step)))
}

fn add_verification(system: &System, parts: &[Part], is_upgrade: bool, disruption: Disruption) -> Disruption {
    let build_steps = |part: &Part| -> (Step, Step) {
        let (install, name) = (part.install.clone(), part.get_name());
        let stage = AnyAction::custom(
            &format!("stage release {name}"),
            StageChange {
                install,
                is_upgrade,
                changed_names: parts.iter().map(|part| part.get_name().into()).collect(),
            },
        );
        let title = format!("the {} release {name} is live", if is_upgrade { "new" } else { "previous" });
        let verification = AnyAction::custom(&title, VerifyChange { release_name: name.into() });
        (system.attach_source(&part.field, stage), system.attach_source(&part.field, verification))
    };
    let (prepare, proof): (Vec<_>, Vec<_>) = parts.iter().map(build_steps).unzip();
    disruption.prepare(prepare).proof(proof)
}

/// What a release must look like after the procedure.
enum Expectation {
    Objects {
        manifests: Vec<Value>,
        /// The present content of those that must change.
        outdated: HashMap<ObjectKey, Value>,
    },
    Chart {
        previous_revision: u32,
        version: String,
        /// The images of its objects, without those of hooks.
        images: BTreeSet<String>,
    },
    /// The effect of a command is not known.
    Unknown,
}

#[derive(Default)]
struct Expectations {
    by_release_name: HashMap<String, Expectation>,
    /// The objects that the staged releases have both now and in their target revisions.
    retained_keys: HashSet<ObjectKey>,
}

/// Returns the fields of `object` that a release decides.
fn get_content(object: &Value) -> Value {
    let mut content = object.clone();
    content.as_object_mut().map(|fields| (fields.remove("metadata"), fields.remove("status")));
    content
}

/// Loads the images of the target revision, and records what must change.
struct StageChange {
    install: Install,
    is_upgrade: bool,
    /// The names of all releases that the disruption changes.
    changed_names: Vec<String>,
}

/// Returns the expectation for a change from `current` to `manifests`, and the keys of the objects that both have.
async fn compare_manifests(
    context: &Context,
    current: &InstalledRelease,
    mut manifests: Vec<Value>,
) -> (Expectation, HashSet<ObjectKey>) {
    // An object with `generateName` cannot be looked up.
    manifests.retain(|manifest| !ObjectKey::from_object(manifest).name.is_empty());
    let contents: HashMap<ObjectKey, Value> =
        current.manifests.iter().map(|old| (ObjectKey::from_object(old), get_content(old))).collect();
    let (mut outdated, mut retained_keys) = (HashMap::new(), HashSet::new());
    for manifest in &manifests {
        // A manifest of a cluster-scoped kind has the release's namespace until it is applied.
        let namespaced_key = ObjectKey::from_object(manifest);
        let keys = [ObjectKey { namespace: String::new(), ..namespaced_key.clone() }, namespaced_key];
        let Some((key, old_content)) = keys.iter().find_map(|key| contents.get_key_value(key)) else { continue };
        retained_keys.insert(key.clone());
        // Only the apiserver knows whether two spellings mean the same.
        if *old_content != get_content(manifest)
            && let Ok(live) = context.cluster().api().get(Selection::from_object(manifest)).await
            && let Ok(updated) = write_object(context, manifest, WriteMode::DryRun).await
            && get_content(&live) != get_content(&updated)
        {
            outdated.insert(key.clone(), get_content(&live));
        }
    }
    (Expectation::Objects { manifests, outdated }, retained_keys)
}

impl StageChange {
    async fn build_expectation(
        &self,
        context: &Context,
        current: &InstalledRelease,
    ) -> Result<(Expectation, HashSet<ObjectKey>)> {
        let previous_revision = if let Method::Helm { revision } = current.method { revision } else { 0 };
        let expect_chart = |version: &str, mut objects: Vec<Value>| Expectation::Chart {
            previous_revision,
            version: version.into(),
            images: localize_images(&mut objects).required,
        };
        let expectation = if self.is_upgrade {
            match self.install.resolve_source(&context.directory).await? {
                InstallSource::Manifests(path) => {
                    let (manifests, _) = stage_manifests(context, &path, self.install.get_namespace()).await?;
                    return Ok(compare_manifests(context, current, manifests).await);
                }
                InstallSource::Chart(chart) => {
                    let helm = current.create_helm(context).await?;
                    let objects = load_chart_images(context, &helm, &chart, true).await?;
                    let metadata = yaml::document(&helm.show_chart(&chart, "chart").await?, &chart.origin)?;
                    expect_chart(&crate::scenario::format_variable(&metadata["version"]), objects)
                }
                InstallSource::Command(_) => Expectation::Unknown,
            }
        } else {
            let previous = current.get_previous()?;
            match previous.method {
                Method::Apply => return Ok(compare_manifests(context, current, previous.manifests.clone()).await),
                Method::Helm { .. } => {
                    expect_chart(previous.info.chart_version.as_deref().unwrap_or_default(), previous.manifests.clone())
                }
                Method::Command { .. } => Expectation::Unknown,
            }
        };
        Ok((expectation, HashSet::new()))
    }
}

#[async_trait]
impl Action for StageChange {
    async fn run(&self, context: &Context) -> Result<()> {
        let name = self.install.get_release_name();
        let (expectation, retained_keys) =
            self.build_expectation(context, &InstalledRelease::find(context, Some(name))?).await?;
        let expectations = context.state::<Expectations>();
        let mut expectations = expectations.lock();
        expectations.by_release_name.insert(name.into(), expectation);
        expectations.retained_keys.extend(retained_keys);
        // Before the last part is staged, the objects that the later ones retain are not known.
        if self.changed_names.iter().all(|name| expectations.by_release_name.contains_key(name)) {
            let mut other_releases = context.state::<InstalledReleases>().lock().clone();
            other_releases.by_name.retain(|other_name, _| !self.changed_names.contains(other_name));
            expectations.retained_keys.extend(other_releases.list_manifests().map(ObjectKey::from_object));
            // The target revisions may drop any other object, also when a runbook installs them.
            retain_required_objects(context, |key| expectations.retained_keys.contains(key));
        }
        Ok(())
    }
}

struct VerifyChange {
    release_name: String,
}

fn list_image_names(object: Value) -> BTreeSet<String> {
    let images = localize_images(&mut [object]);
    images.required.iter().chain(&images.optional).map(|reference| split_digest(reference).0.to_owned()).collect()
}

#[async_trait]
impl Action for VerifyChange {
    async fn run(&self, context: &Context) -> Result<()> {
        let name = &self.release_name;
        let expectation = context.state::<Expectations>().lock().by_release_name.remove(name);
        let (manifests, outdated) = match expectation
            .ok_or_else(|| Error::invalid(format!("release {name} was not staged")))?
        {
            Expectation::Objects { manifests, outdated } => (manifests, outdated),
            Expectation::Chart { previous_revision, version, images } => {
                let mut release = InstalledRelease::find(context, Some(name))?;
                let helm = release.create_helm(context).await?;
                let is_by_runbook =
                    matches!(release.method, Method::Helm { revision } if revision == previous_revision);
                let actual = release.read_from_helm(context, &helm).await?;
                require!(
                    actual.revision > previous_revision,
                    "release {name} is still at revision {previous_revision}"
                );
                require!(actual.status == "deployed", "release {name} has status {}, expected deployed", actual.status);
                require!(
                    actual.version == version,
                    "release {name} has chart version {}, expected {version}",
                    actual.version
                );
                // A runbook may have installed the same chart version with other values.
                let missing = Vec::from_iter(&images - &localize_images(&mut release.manifests).required);
                require!(!is_by_runbook || missing.is_empty(), "release {name} does not run {}", missing.join(", "));
                release.record(context);
                (release.manifests, HashMap::new())
            }
            Expectation::Unknown => {
                context
                    .faults
                    .record_shortcut(format_args!("only the exit code shows that the command changed release {name}"));
                return Ok(());
            }
        };
        // A Job may be removed when it is complete.
        for manifest in manifests.into_iter().filter(|manifest| manifest["kind"] != "Job") {
            let live = context.cluster().api().get(Selection::from_object(&manifest)).await?;
            let key = ObjectKey::from_object(&live);
            require!(outdated.get(&key) != Some(&get_content(&live)), "{key} is still as the previous release had it");
            let missing = Vec::from_iter(&list_image_names(manifest) - &list_image_names(live));
            require!(missing.is_empty(), "{key} does not run {}", missing.join(", "));
        }
        Ok(())
    }
}
