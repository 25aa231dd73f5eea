//! Evaluates the whole system once.

use std::collections::HashSet;

use super::{
    exceptions::Exceptions,
    inventory::{Entry, Inventory, Membership, ObjectCache},
    kstatus::find_problem,
    survival::{PreFaultState, must_survive},
    tracker::SystemTracker,
};
use crate::{
    cluster::{
        Selection,
        kinds::{PersistentVolumeClaim, Pod, StorageClass, parse_object},
    },
    model::{Error, ObjectKey, Result},
    scenario::{
        Context,
        releases::{InstalledReleases, verify_removal},
    },
};

const MAX_REPORTED_PROBLEMS: usize = 3;

/// The point of a run at which the system is evaluated.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Checkpoint {
    /// As `AfterInstall`, but more parts follow, so the system's own `ready.conditions` do not apply yet.
    AfterPart,
    /// Every installed object must exist.
    AfterInstall,
    /// After the first probe. It records the objects that must survive.
    BeforeFault,
    /// The recorded objects must exist.
    Recovery,
    /// After the second probe, which may delete objects.
    End,
    /// The releases are removed, and nothing is stuck in deletion.
    Uninstalled,
}

/// Why the system is not Current.
pub(super) struct SystemProblem {
    pub error: Error,
    /// Whether waiting cannot resolve it.
    pub is_permanent: bool,
}

impl From<Error> for SystemProblem {
    fn from(error: Error) -> Self {
        Self { error, is_permanent: false }
    }
}

/// The objects of the installed releases.
struct InstalledKeys {
    all: HashSet<ObjectKey>,
    upgrade_count: usize,
}

fn collect_installed_keys(context: &Context) -> InstalledKeys {
    let releases = context.state::<InstalledReleases>();
    let releases = releases.lock();
    InstalledKeys {
        all: releases.list_manifests().map(ObjectKey::from_object).collect(),
        upgrade_count: releases.upgrade_count,
    }
}

/// Returns the UIDs of the claims among `members` whose StorageClass keeps them Pending until a pod uses them.
async fn list_late_binding_claims(
    context: &Context,
    members: &[&Entry],
    objects: &ObjectCache,
) -> Result<HashSet<String>> {
    let mut pending_claims = Vec::new();
    for entry in members.iter().filter(|entry| entry.key.has_kind("", "PersistentVolumeClaim")) {
        let Some(object) = objects.get(&entry.uid) else { continue };
        let claim: PersistentVolumeClaim = parse_object(object)?;
        if claim.status.phase.as_deref() == Some("Pending")
            && let Some(class_name) = claim.spec.storage_class_name
        {
            pending_claims.push((entry.uid.clone(), class_name));
        }
    }
    if pending_claims.is_empty() {
        return Ok(HashSet::new());
    }
    let selection = Selection::all("storage.k8s.io/v1", "StorageClass", "*");
    let mut classes: Vec<StorageClass> = context.cluster().api().list_views(selection).await?;
    classes.retain(|class| class.volume_binding_mode == "WaitForFirstConsumer");
    pending_claims.retain(|(_, class_name)| classes.iter().any(|class| class.metadata.name == *class_name));
    Ok(pending_claims.into_iter().map(|(uid, _)| uid).collect())
}

struct Evaluation<'a> {
    context: &'a Context,
    exceptions: &'a Exceptions,
    inventory: &'a Inventory,
    membership: &'a Membership,
    members: Vec<&'a Entry>,
    installed: InstalledKeys,
}

/// Succeeds if every object of the system is Current, and none that `checkpoint` requires is missing.
pub(super) async fn evaluate_system(
    context: &Context,
    checkpoint: Checkpoint,
    exceptions: &Exceptions,
) -> Result<(), SystemProblem> {
    let (tracker, client, installed) =
        (context.state::<SystemTracker>(), context.client(), collect_installed_keys(context));
    let (baseline, cache) = {
        let tracker = tracker.lock();
        (tracker.baseline.clone(), tracker.objects.clone())
    };
    if checkpoint == Checkpoint::Uninstalled {
        let releases = tracker.lock().pre_fault.releases.clone();
        for release in &releases {
            verify_removal(context, release).await?;
        }
    }
    let membership = &Membership { baseline, installed: installed.all.clone() };
    let inventory = &Inventory::list_metadata(&client, &installed.all).await?;
    let mut members: Vec<&Entry> =
        inventory.entries.values().filter(|entry| inventory.is_member(entry, membership)).collect();
    members.sort_by_key(|entry| &entry.key);
    let objects = inventory.read_objects(&client, &members, cache).await?;
    let late_binding_claims = list_late_binding_claims(context, &members, &objects).await?;

    let mut tracker = tracker.lock();
    tracker.objects = objects;
    let evaluation = Evaluation { context, exceptions, inventory, membership, members, installed };
    if !exceptions.covers_everything() {
        evaluation.verify_jobs(&tracker).map_err(|error| SystemProblem { error, is_permanent: true })?;
        let mut problems = evaluation.list_missing_objects(&tracker, checkpoint);
        problems.extend(evaluation.list_status_problems(&tracker, checkpoint, &late_binding_claims)?);
        if let Some(omitted_count @ 1..) = problems.len().checked_sub(MAX_REPORTED_PROBLEMS) {
            problems.splice(MAX_REPORTED_PROBLEMS.., [format!("and {omitted_count} more")]);
        }
        if !problems.is_empty() {
            return Err(Error::failed(problems.join("; ")).into());
        }
    }
    match checkpoint {
        Checkpoint::AfterInstall => tracker.initial_members = evaluation.members.into_iter().cloned().collect(),
        Checkpoint::BeforeFault => tracker.pre_fault = evaluation.record_pre_fault_state(&tracker)?,
        Checkpoint::AfterPart | Checkpoint::Recovery | Checkpoint::End | Checkpoint::Uninstalled => {}
    }
    Ok(())
}

impl Evaluation<'_> {
    fn is_excepted(&self, entry: &Entry) -> bool {
        self.exceptions.covers_entry(entry, self.inventory, &self.context.cluster().topology)
    }

    fn verify_jobs(&self, tracker: &SystemTracker) -> Result<()> {
        let history = tracker.history.lock();
        if let Some(error) = &history.parse_error {
            return Err(error.clone());
        }
        let is_relevant = |job: &Entry| self.inventory.is_member(job, self.membership) && !self.is_excepted(job);
        if let Some((job, reason)) = history.failed_jobs.values().find(|(job, _)| is_relevant(job)) {
            return Err(Error::failed(format!("{} has failed: {reason}", job.key)));
        }
        match history.lost_jobs.iter().find(|job| is_relevant(job)) {
            Some(job) => Err(Error::inconclusive(format!(
                "{} was running before a gap in the watch and was gone after it, so its outcome is unknown",
                job.key
            ))
            .with_hint("raise its `ttlSecondsAfterFinished`, or add it or its owner to `ready.except`")),
            None => Ok(()),
        }
    }

    fn list_status_problems(
        &self,
        tracker: &SystemTracker,
        checkpoint: Checkpoint,
        late_binding_claims: &HashSet<String>,
    ) -> Result<Vec<String>> {
        let find_entry_problem = |entry: &Entry| {
            if entry.is_terminating {
                let finalizers = entry.finalizers.join(", ");
                let suffix =
                    if finalizers.is_empty() { finalizers } else { format!(", with the finalizers {finalizers}") };
                return Some(Ok(format!("Terminating{suffix}")));
            }
            // What an uninstall leaves on purpose, such as a claim, has no controller any more.
            if checkpoint == Checkpoint::Uninstalled {
                return None;
            }
            // If a pod uses a late-binding claim, that pod is Pending too, and is reported.
            let object = tracker.objects.get(&entry.uid).filter(|_| !late_binding_claims.contains(&entry.uid))?;
            find_problem(object, &entry.get_owner_keys()).transpose()
        };
        let problems = self.members.iter().filter_map(|entry| Some((entry, find_entry_problem(entry)?)));
        problems
            .filter(|(entry, _)| !self.is_excepted(entry))
            .map(|(entry, problem)| Ok(format!("{}: {}", entry.key, problem?)))
            .collect()
    }

    fn list_missing_objects(&self, tracker: &SystemTracker, checkpoint: Checkpoint) -> Vec<String> {
        let history = tracker.history.lock();
        let was_upgraded = self.installed.upgrade_count != tracker.pre_fault.upgrade_count;
        match checkpoint {
            // A new release decides which objects the system has.
            Checkpoint::Recovery if !was_upgraded => {
                let destroyed = tracker.pre_fault.find_destroyed(self.inventory, &self.members, &self.installed.all);
                let destroyed = destroyed.into_iter().filter(|entry| !history.completed.contains(&entry.key));
                destroyed.map(|entry| format!("{} existed before the fault, and is gone", entry.key)).collect()
            }
            Checkpoint::Recovery | Checkpoint::AfterPart | Checkpoint::AfterInstall => {
                let current_keys: HashSet<&ObjectKey> = self.members.iter().map(|entry| &entry.key).collect();
                let mut missing = Vec::from_iter(self.installed.all.iter().filter(|key| {
                    !current_keys.contains(key)
                        && !history.completed.contains(key)
                        && !self.exceptions.covers_key(key, &self.context.cluster().topology)
                }));
                missing.sort();
                missing.into_iter().map(|key| format!("{key} was installed, and is gone")).collect()
            }
            // The objects of a command are not known, so this is all that shows its effect.
            Checkpoint::Uninstalled => {
                let current_keys: HashSet<&ObjectKey> = self.members.iter().map(|entry| &entry.key).collect();
                let is_unchanged = tracker.pre_fault.member_keys.iter().all(|key| current_keys.contains(key));
                Vec::from_iter(is_unchanged.then(|| "no object of the system has been removed".into()))
            }
            Checkpoint::BeforeFault | Checkpoint::End => Vec::new(),
        }
    }

    fn record_pre_fault_state(&self, tracker: &SystemTracker) -> Result<PreFaultState> {
        let keys_before_probe: HashSet<&ObjectKey> = tracker.initial_members.iter().map(|entry| &entry.key).collect();
        let is_required = |entry: &Entry| -> Result<bool> {
            if self.installed.all.contains(&entry.key) {
                return Ok(true);
            }
            if !must_survive(entry) || !entry.key.has_kind("", "Pod") {
                return Ok(must_survive(entry));
            }
            let Some(pod) = tracker.objects.get(&entry.uid) else { return Ok(false) };
            let is_probe_pod = entry.owners.is_empty() && !keys_before_probe.contains(&entry.key);
            Ok(!is_probe_pod && !parse_object::<Pod>(pod)?.has_terminal_phase())
        };
        let mut required = Vec::new();
        for &entry in &self.members {
            if is_required(entry)? && !self.is_excepted(entry) {
                required.push(entry.clone());
            }
        }
        Ok(PreFaultState {
            required,
            member_keys: self.members.iter().map(|entry| entry.key.clone()).collect(),
            upgrade_count: self.installed.upgrade_count,
            releases: self.context.state::<InstalledReleases>().lock().by_name.values().cloned().collect(),
        })
    }
}
