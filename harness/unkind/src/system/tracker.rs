//! What a run knows about the system under test, from before the install to the end.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

use super::{
    exceptions::Exceptions,
    history::{CompletionHistory, follow_completions},
    inventory::{Entry, Inventory, ObjectCache},
    survival::PreFaultState,
};
use crate::{
    cluster::kinds::{Pod, parse_object},
    model::{ErrorContext, ObjectKey, Result},
    release::localize_images,
    scenario::{
        Action, Context,
        releases::{InstalledReleases, image_loader::set_exceptions},
        steps::{AppliedManifests, LoadedImages, load_missing_images},
    },
    wait::{SHORT_TIMEOUT, retry_with_timeout},
};

/// On the first node, in a directory that snapshots include.
const SAVED_STATE_PATH: &str = "/var/lib/unkind-system-state.json";
/// Part of a snapshot's key. Change it with [`SavedState`].
pub(super) const SAVED_STATE_FORMAT: &str = "system state 2";

#[derive(Default)]
pub(super) struct SystemTracker {
    /// The objects that existed before the install.
    pub baseline: Arc<HashSet<ObjectKey>>,
    pub history: Arc<Mutex<CompletionHistory>>,
    /// The members after the install, before the probe has run.
    pub initial_members: Vec<Entry>,
    pub objects: ObjectCache,
    pub pre_fault: PreFaultState,
    watch_task: Option<AbortOnDropHandle<()>>,
}

fn start_watches(context: &Context, baseline: HashSet<ObjectKey>, completed: HashSet<ObjectKey>) {
    let tracker = context.state::<SystemTracker>();
    let mut tracker = tracker.lock();
    tracker.baseline = Arc::new(baseline);
    tracker.history = Arc::default();
    tracker.history.lock().completed = completed;
    let watches = follow_completions(context.client(), tracker.history.clone());
    tracker.watch_task = Some(AbortOnDropHandle::new(tokio::spawn(watches)));
}

/// Lists the system's pods that have not finished, without those of the user's probe.
pub(crate) fn list_system_pods(context: &Context) -> Result<Vec<Pod>> {
    let tracker = context.state::<SystemTracker>();
    let tracker = tracker.lock();
    let objects = tracker.objects.values().filter(|object| ObjectKey::from_object(object).has_kind("", "Pod"));
    let mut pods: Vec<Pod> = objects.map(|object| parse_object(object)).collect::<Result<_>>()?;
    pods.retain(|pod| {
        let key = pod.get_key();
        let is_probe_pod = pod.metadata.owner_references.is_empty()
            && !tracker.pre_fault.required.iter().any(|entry| entry.key == key);
        !is_probe_pod && !pod.has_terminal_phase()
    });
    Ok(pods)
}

/// Requires only the objects that `is_required` accepts to survive the disruption.
pub(crate) fn retain_required_objects(context: &Context, is_required: impl Fn(&ObjectKey) -> bool) {
    context.state::<SystemTracker>().lock().pre_fault.required.retain(|entry| is_required(&entry.key));
}

/// Records the cluster's own objects, and starts the watches. It runs before the install.
pub(super) struct StartTracking(pub Exceptions);

#[async_trait]
impl Action for StartTracking {
    async fn run(&self, context: &Context) -> Result<()> {
        set_exceptions(context, &self.0.0);
        let (client, installed) = (context.client(), HashSet::new());
        let inventory = retry_with_timeout(SHORT_TIMEOUT, || Inventory::list_metadata(&client, &installed)).await;
        let entries = inventory.map_err(crate::model::Error::into_setup_error)?.entries;
        start_watches(context, entries.into_values().map(|entry| entry.key).collect(), HashSet::new());
        Ok(())
    }
}

/// What the run that installs for a snapshot passes to the runs on its clones.
#[derive(Serialize, Deserialize)]
struct SavedState {
    baseline: HashSet<ObjectKey>,
    completed: HashSet<ObjectKey>,
    releases: InstalledReleases,
    applied: AppliedManifests,
    /// The images that were loaded, which a snapshot does not include.
    images: BTreeSet<String>,
}

/// Returns `None` on a cluster without a preinstalled system.
async fn read_saved_state(context: &Context) -> Result<Option<SavedState>> {
    let json = context.cluster().nodes[0].read_optional_file(SAVED_STATE_PATH).await?;
    (!json.is_empty())
        .then(|| serde_json::from_slice(&json).or_inconclusive(format_args!("parsing {SAVED_STATE_PATH}")))
        .transpose()
}

/// Loads the images of the system in a clone's snapshot.
pub(crate) async fn load_saved_images(context: &Context) -> Result<()> {
    match read_saved_state(context).await? {
        Some(state) => load_missing_images(context, &state.images).await,
        None => Ok(()),
    }
}

/// Writes the state to a node, before a snapshot is taken.
pub(super) struct SaveTracking;

#[async_trait]
impl Action for SaveTracking {
    async fn run(&self, context: &Context) -> Result<()> {
        // A command may have loaded images by itself.
        let objects = Vec::from_iter(context.state::<SystemTracker>().lock().objects.values().cloned());
        for object in objects.iter().filter(|object| ObjectKey::from_object(object).has_kind("", "Pod")) {
            for image in localize_images(&mut [Value::clone(object)]).required {
                if context.cluster().engine.find_image(&image).await?.is_some() {
                    context.state::<LoadedImages>().lock().names.insert(image);
                }
            }
        }
        let state = {
            let tracker = context.state::<SystemTracker>();
            let tracker = tracker.lock();
            let completed = tracker.history.lock().completed.clone();
            SavedState {
                baseline: HashSet::clone(&tracker.baseline),
                completed,
                releases: context.state::<InstalledReleases>().lock().clone(),
                applied: context.state::<AppliedManifests>().lock().clone(),
                images: context.state::<LoadedImages>().lock().names.clone(),
            }
        };
        let json = serde_json::to_vec(&state).or_inconclusive("serializing the system's state")?;
        context.cluster().nodes[0].write(SAVED_STATE_PATH, json, Some(0o600)).await
    }
}

/// Takes the place of [`StartTracking`] and the install on a clone of a snapshot.
pub(super) struct ResumeTracking(pub Exceptions);

#[async_trait]
impl Action for ResumeTracking {
    async fn run(&self, context: &Context) -> Result<()> {
        let state = read_saved_state(context).await?.ok_or("it does not exist").or_inconclusive(SAVED_STATE_PATH)?;
        set_exceptions(context, &self.0.0);
        // This process may not have applied these Secrets itself.
        state.releases.list_manifests().for_each(crate::redaction::register_secret_object);
        state.releases.by_name.values().for_each(|release| release.record(context));
        context.state::<LoadedImages>().lock().names.extend(state.images.iter().cloned());
        for (image, id) in context.cluster().engine.read_image_ids(Vec::from_iter(state.images)).await? {
            context.recorder().record(crate::history::EventKind::ImageLoaded { image, id });
        }
        *context.state::<InstalledReleases>().lock() = state.releases;
        *context.state::<AppliedManifests>().lock() = state.applied;
        start_watches(context, state.baseline, state.completed);
        Ok(())
    }
}
