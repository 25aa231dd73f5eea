//! Registers the values of a cluster's Secrets for redaction as they appear, because the API may be down later.

use std::{collections::HashSet, sync::Arc, time::Duration};

use futures::{StreamExt, future::try_join_all};
use k8s_openapi::api::core::v1::Secret;
use kube::{
    ResourceExt,
    api::{ListParams, ObjectMeta},
    runtime::{WatchStreamExt, watcher},
};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::Cluster;
use crate::redaction::register_secret_object;

const RECONNECT_DELAY: Duration = Duration::from_millis(500);
const REFRESH_TIMEOUT: Duration = Duration::from_secs(2);
/// How long refreshes are skipped after one has timed out, so that a frozen API does not delay every poll.
const REFRESH_BACKOFF: Duration = Duration::from_secs(5);

/// The UID and resourceVersion of each Secret that has been registered.
type KnownVersions = Mutex<HashSet<(Option<String>, Option<String>)>>;

/// The state of a cluster's watch on Secrets.
#[derive(Default)]
pub(crate) struct SecretTracker {
    known_versions: Arc<KnownVersions>,
    watch_task: Mutex<Option<AbortOnDropHandle<!>>>,
    last_timeout: Mutex<Option<tokio::time::Instant>>,
}

fn get_version_key(metadata: &ObjectMeta) -> (Option<String>, Option<String>) {
    (metadata.uid.clone(), metadata.resource_version.clone())
}

fn register_secret(known_versions: &KnownVersions, secret: &Secret) {
    let version_key = get_version_key(&secret.metadata);
    if !known_versions.lock().contains(&version_key) {
        register_secret_object(&serde_json::json!(secret));
        known_versions.lock().insert(version_key);
    }
}

impl Cluster {
    /// Watches all Secrets until the cluster is dropped.
    pub(crate) fn watch_secrets(&self) {
        let (client, known_versions) = (self.api.client(), self.secret_tracker.known_versions.clone());
        let task = tokio::spawn(async move {
            // A short timeout moves the watch off a frozen apiserver.
            let config = watcher::Config::default().timeout(10);
            let mut secrets = watcher(kube::Api::<Secret>::all(client), config).touched_objects().boxed();
            loop {
                match secrets.next().await {
                    Some(Ok(secret)) => register_secret(&known_versions, &secret),
                    _ => tokio::time::sleep(RECONNECT_DELAY).await,
                }
            }
        });
        *self.secret_tracker.watch_task.lock() = Some(AbortOnDropHandle::new(task));
    }

    /// Registers the Secrets that the watch has not delivered yet, if the API responds.
    pub(crate) async fn refresh_secrets(&self) {
        let SecretTracker { known_versions, last_timeout, .. } = &self.secret_tracker;
        if last_timeout.lock().is_some_and(|time| time.elapsed() < REFRESH_BACKOFF) {
            return;
        }
        let refresh = async {
            let mut secrets =
                kube::Api::<Secret>::all(self.api.client()).list_metadata(&ListParams::default()).await?.items;
            secrets.retain(|secret| !known_versions.lock().contains(&get_version_key(&secret.metadata)));
            try_join_all(secrets.iter().map(async |secret| {
                let api = kube::Api::namespaced(self.api.client(), &secret.namespace().unwrap_or_default());
                api.get_opt(&secret.name_any()).await?.inspect(|secret| register_secret(known_versions, secret));
                Ok::<_, kube::Error>(())
            }))
            .await
        };
        if tokio::time::timeout(REFRESH_TIMEOUT, refresh).await.is_err() {
            *last_timeout.lock() = Some(tokio::time::Instant::now());
        }
    }
}
