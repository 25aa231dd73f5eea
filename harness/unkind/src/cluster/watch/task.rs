//! The list and watch protocol.
//!
//! A restarted apiserver rejects a watch from before its start, but etcd retains each revision until compaction. The
//! task therefore replays a rejected range with one `resourceVersionMatch=Exact` list per revision. Bookmarks keep that
//! range short.

use std::{convert::Infallible, time::Duration};

use futures::StreamExt;
use kube::api::{DynamicObject, ListParams, VersionMatch, WatchEvent, WatchParams};
use tokio::{
    sync::{mpsc, watch},
    time::{Instant, sleep, sleep_until, timeout, timeout_at},
};

use super::{
    Change, Heartbeat, Update,
    history::{DeliveredObjects, Listing, get_revision},
};
use crate::{
    cluster::{Api, ResolvedKind, Selection, discovery::has_status},
    model::{Error, ObjectKey, Result, ScenarioDuration},
};

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
const LIST_TIMEOUT: Duration = Duration::from_secs(20);
/// The apiserver sends a bookmark shortly before a watch expires.
const WATCH_TIMEOUT_SECONDS: u32 = 5;
/// Ends a watch that the apiserver has not closed.
const STREAM_TIMEOUT: Duration = Duration::from_secs(8);
const RETRY_INTERVAL: Duration = Duration::from_millis(250);
/// Kinds without a watch cache, such as Event, get no bookmarks. Their cursor must advance before etcd compacts it.
const MAX_CURSOR_AGE: Duration = Duration::from_secs(30);
const REPLAY_CONCURRENCY: usize = 4;
/// Below this cost, in listed objects, a replay is faster than waiting for a bookmark.
const MAX_EAGER_REPLAY_COST: u64 = 2500;
const REQUEST_COST: u64 = 50;

/// A list that the cursor has yet to reach.
struct Checkpoint {
    listing: Listing,
    sync_id: u64,
}

/// The endpoint of the selected objects.
struct Source<'a> {
    api: &'a Api,
    selection: Selection<'a>,
    kind: ResolvedKind,
    handle: kube::Api<DynamicObject>,
}

impl Source<'_> {
    async fn send_request<T>(&self, limit: Duration, request: impl Future<Output = kube::Result<T>>) -> Result<T> {
        match timeout(limit, request).await {
            Ok(Ok(response)) => Ok(response),
            Ok(Err(error)) => Err(self.api.convert_request_error(self.selection, error).await),
            Err(_) => Err(Error::unknown(format!("no reply in {}", ScenarioDuration(limit)))),
        }
    }

    async fn fetch_listing(&self, parameters: ListParams) -> kube::Result<Listing> {
        let list = self.handle.list(&parameters).await?;
        Ok(Listing {
            revision: list.metadata.resource_version.and_then(|version| version.parse().ok()),
            objects: list.items.into_iter().map(|object| Api::convert_to_json(object, &self.kind.resource)).collect(),
        })
    }

    async fn list_latest(&self) -> Result<Listing> {
        self.send_request(LIST_TIMEOUT, self.fetch_listing(self.selection.build_list_params())).await
    }

    /// Returns `None` if the API cannot serve `revision`.
    async fn list_at(&self, revision: u64) -> Result<Option<Listing>> {
        let parameters = self.selection.build_list_params().at(&revision.to_string()).matching(VersionMatch::Exact);
        let request = async {
            match self.fetch_listing(parameters).await {
                Err(error) if has_status(&error, 410) => Ok(None),
                listing => Ok(Some(listing?).filter(|listing| listing.revision == Some(revision))),
            }
        };
        self.send_request(LIST_TIMEOUT, request).await
    }

    async fn send_heartbeat(&self) -> Result<()> {
        let parameters = ListParams::default().fields("metadata.name=unkind-heartbeat");
        self.send_request(REQUEST_TIMEOUT, self.handle.list_metadata(&parameters)).await.map(drop)
    }
}

pub(super) struct WatchTask<'a> {
    api: &'a Api,
    selection: Selection<'a>,
    heartbeat: Heartbeat,
    updates: mpsc::UnboundedSender<Update>,
    sync_requests: watch::Receiver<u64>,
    kind: Option<ResolvedKind>,
    delivered: DeliveredObjects,
    /// Every change up to this revision has been delivered. It is 0 before the first snapshot.
    cursor: u64,
    cursor_time: Instant,
    next_heartbeat: Instant,
    checkpoint: Option<Checkpoint>,
    /// When to stop waiting for the stream to reach `checkpoint`.
    checkpoint_deadline: Option<Instant>,
}

impl<'a> WatchTask<'a> {
    pub(super) fn new(
        api: &'a Api,
        selection: Selection<'a>,
        heartbeat: Heartbeat,
        updates: mpsc::UnboundedSender<Update>,
        sync_requests: watch::Receiver<u64>,
    ) -> Self {
        Self {
            api,
            selection,
            heartbeat,
            updates,
            sync_requests,
            kind: None,
            delivered: DeliveredObjects::default(),
            cursor: 0,
            cursor_time: Instant::now(),
            next_heartbeat: Instant::now() + HEARTBEAT_INTERVAL,
            checkpoint: None,
            checkpoint_deadline: None,
        }
    }

    pub(super) async fn run(mut self) {
        loop {
            let Err(error) = self.follow_changes().await;
            self.checkpoint_deadline = None;
            self.send_update(Update::Unreadable(error));
            sleep(RETRY_INTERVAL).await;
        }
    }

    fn send_update(&self, update: Update) {
        let _ = self.updates.send(update);
    }

    async fn follow_changes(&mut self) -> Result<Infallible> {
        let kind = self.api.resolve_kind(self.selection).await?;
        if self.kind.replace(kind.clone()).as_ref() != Some(&kind) {
            self.send_update(Update::Resolved(kind.clone()));
        }
        let handle = self.api.build_handle(self.selection, &kind);
        let mut source = Source { api: self.api, selection: self.selection, kind, handle };
        self.create_checkpoint(&source).await?;
        if source.kind.supports_watch && self.cursor == 0 {
            source.kind.supports_watch = false;
            self.send_update(Update::Resolved(source.kind.clone()));
        }
        if source.kind.supports_watch { self.watch_changes(&source).await } else { self.poll_changes(&source).await }
    }

    async fn poll_changes(&mut self, source: &Source<'_>) -> Result<Infallible> {
        loop {
            sleep(RETRY_INTERVAL).await;
            self.create_checkpoint(source).await?;
        }
    }

    async fn watch_changes(&mut self, source: &Source<'_>) -> Result<Infallible> {
        loop {
            let start_time = Instant::now();
            let is_expired = match self.consume_stream(source).await? {
                Err(error) if has_status(&error, 410) => true,
                Err(_) => {
                    // The list shows whether the failure is limited to that one connection.
                    self.create_checkpoint(source).await?;
                    false
                }
                Ok(()) => false,
            };
            let is_overdue = self.checkpoint_deadline.is_some_and(|deadline| deadline <= Instant::now());
            if is_expired || is_overdue || self.cursor_time.elapsed() > MAX_CURSOR_AGE {
                self.create_checkpoint(source).await?;
                if !self.replay_to_checkpoint(source).await? {
                    self.reset_to_checkpoint("etcd has compacted that history, or was restored from a snapshot");
                }
            }
            sleep_until(start_time + RETRY_INTERVAL).await;
        }
    }

    /// Runs one watch request to its end. The outer error means that the API is unreadable, the inner one that only the
    /// watch request failed.
    async fn consume_stream(&mut self, source: &Source<'_>) -> Result<kube::Result<()>> {
        let ListParams { label_selector, field_selector, .. } = self.selection.build_list_params();
        let parameters = WatchParams { label_selector, field_selector, ..Default::default() };
        let (parameters, cursor) = (parameters.timeout(WATCH_TIMEOUT_SECONDS), self.cursor.to_string());
        let deadline = Instant::now() + STREAM_TIMEOUT;
        let request = async { Ok(source.handle.watch(&parameters, &cursor).await) };
        let mut events = match source.send_request(REQUEST_TIMEOUT, request).await? {
            Ok(events) => events.boxed(),
            Err(error) => return Ok(Err(error)),
        };
        loop {
            tokio::select! {
                event = timeout_at(deadline, events.next()) => match event {
                    Ok(Some(event)) => {
                        if let Err(error) = event.and_then(|event| self.apply_event(event, &source.kind)) {
                            return Ok(Err(error));
                        }
                    }
                    Ok(None) | Err(_) => return Ok(Ok(())),
                },
                Ok(()) = self.sync_requests.changed() => self.create_checkpoint(source).await?,
                () = sleep_until(self.next_heartbeat), if self.heartbeat == Heartbeat::Enabled => {
                    source.send_heartbeat().await?;
                    self.next_heartbeat = Instant::now() + HEARTBEAT_INTERVAL;
                    self.send_update(Update::Readable);
                }
            }
        }
    }

    fn apply_event(&mut self, event: WatchEvent<DynamicObject>, kind: &ResolvedKind) -> kube::Result<()> {
        let (revision, change) = match event {
            WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                let object = Api::convert_to_json(object, &kind.resource);
                (get_revision(&object), Some(Change::Applied(object)))
            }
            WatchEvent::Deleted(object) => {
                let object = Api::convert_to_json(object, &kind.resource);
                (get_revision(&object), Some(Change::Removed(ObjectKey::from_object(&object))))
            }
            WatchEvent::Bookmark(bookmark) => (bookmark.metadata.resource_version.parse().ok(), None),
            WatchEvent::Error(status) => return Err(kube::Error::Api(status)),
        };
        let Some(revision) = revision else { return Ok(()) };
        // An expired lease deletes several Events in one revision, so a change at the cursor is not a duplicate.
        // Delivering it twice is harmless.
        if revision >= self.cursor {
            if self.get_checkpoint_revision().is_some_and(|checkpoint| checkpoint < revision) {
                self.complete_checkpoint();
            }
            self.deliver_changes(revision, change.into_iter().collect());
        }
        Ok(())
    }

    fn deliver_changes(&mut self, revision: u64, changes: Vec<Change>) {
        if revision > self.cursor {
            (self.cursor, self.cursor_time) = (revision, Instant::now());
        }
        if !changes.is_empty() {
            changes.iter().for_each(|change| self.delivered.apply_change(change));
            self.send_update(Update::Changes(changes));
        }
        if self.get_checkpoint_revision() == Some(revision) {
            self.complete_checkpoint();
        }
    }

    fn get_checkpoint_revision(&self) -> Option<u64> {
        self.checkpoint.as_ref()?.listing.revision
    }

    /// Lists the objects as the next checkpoint, and reaches it at once if that is cheap.
    async fn create_checkpoint(&mut self, source: &Source<'_>) -> Result<()> {
        let sync_id = *self.sync_requests.borrow_and_update();
        let listing = source.list_latest().await?;
        let revision = listing.revision.unwrap_or_default();
        self.checkpoint = Some(Checkpoint { listing, sync_id });
        if self.cursor == 0 || !source.kind.supports_watch {
            self.deliver_snapshot();
            return Ok(());
        }
        self.send_update(Update::Readable);
        let Some(revision_count) = revision.checked_sub(self.cursor) else {
            self.reset_to_checkpoint("the revision moved backwards, as after an etcd restore");
            return Ok(());
        };
        self.checkpoint_deadline.get_or_insert(Instant::now() + STREAM_TIMEOUT);
        if revision_count == 0 {
            self.complete_checkpoint();
        } else if revision_count.saturating_mul(self.delivered.count_objects() + REQUEST_COST) <= MAX_EAGER_REPLAY_COST
        {
            // If etcd has compacted the range, the watch cache may still deliver it.
            self.replay_to_checkpoint(source).await?;
        }
        Ok(())
    }

    /// Delivers each revision up to the checkpoint. Returns `false` if the history after the cursor is not available.
    async fn replay_to_checkpoint(&mut self, source: &Source<'_>) -> Result<bool> {
        let Some(last_revision) = self.get_checkpoint_revision() else { return Ok(true) };
        let first_revision = self.cursor;
        let mut listings = futures::stream::iter(first_revision..=last_revision)
            .map(async |revision| (revision, source.list_at(revision).await))
            .buffered(REPLAY_CONCURRENCY)
            .boxed();
        while let Some((revision, listing)) = listings.next().await {
            let Some(listing) = listing? else { return Ok(false) };
            let changes = self.delivered.compute_changes(&listing.objects);
            if revision == first_revision && !changes.is_empty() {
                return Ok(false);
            }
            self.deliver_changes(revision, changes);
        }
        Ok(true)
    }

    /// Verifies the delivered state against the checkpoint that the cursor has reached.
    fn complete_checkpoint(&mut self) {
        let Some(checkpoint) = &self.checkpoint else { return };
        if !self.delivered.compute_changes(&checkpoint.listing.objects).is_empty() {
            return self.reset_to_checkpoint("a list differs from the watched state, as after an etcd restore");
        }
        self.send_update(Update::Synchronized(checkpoint.sync_id));
        (self.checkpoint, self.checkpoint_deadline, self.cursor_time) = (None, None, Instant::now());
    }

    fn reset_to_checkpoint(&mut self, cause: &str) {
        self.send_update(Update::Gap(Error::inconclusive(format!(
            "the watch on {} has a gap after resourceVersion {}: {cause}",
            self.selection, self.cursor
        ))));
        self.deliver_snapshot();
    }

    fn deliver_snapshot(&mut self) {
        let Some(Checkpoint { listing, sync_id }) = self.checkpoint.take() else { return };
        self.delivered = DeliveredObjects::from_objects(&listing.objects);
        self.cursor = listing.revision.unwrap_or_default();
        (self.cursor_time, self.checkpoint_deadline) = (Instant::now(), None);
        self.send_update(Update::Snapshot(listing.objects));
        self.send_update(Update::Synchronized(sync_id));
    }
}
