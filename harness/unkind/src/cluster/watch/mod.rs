//! Delivers every change to a selection in order, or reports the gap.

mod history;
mod task;

use serde_json::Value;
use tokio::sync::{mpsc, watch};
use tokio_util::task::AbortOnDropHandle;

use super::{Api, ResolvedKind, Selection};
use crate::model::{Error, ObjectKey};

/// The change to one object.
pub(crate) enum Change {
    Applied(Value),
    /// The object was deleted, or no longer has the selected labels.
    Removed(ObjectKey),
}

pub(crate) enum Update {
    /// Precedes the first snapshot, and is repeated if the kind later resolves differently.
    Resolved(ResolvedKind),
    /// Replaces all objects.
    Snapshot(Vec<Value>),
    /// The changes of one revision.
    Changes(Vec<Change>),
    /// A request succeeded.
    Readable,
    /// A request failed. The watch retries, and resumes from the last revision that it delivered.
    Unreadable(Error),
    /// Changes may have been lost. A snapshot follows.
    Gap(Error),
    /// Every change up to the [`SelectionWatch::request_sync`] call that returned this ID has been delivered.
    Synchronized(u64),
}

/// Whether a watch polls the API for liveness. Without that, a frozen apiserver is indistinguishable from no change.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Heartbeat {
    Enabled,
    Disabled,
}

/// A watch in a background task, which ends when this is dropped.
pub(crate) struct SelectionWatch {
    updates: mpsc::UnboundedReceiver<Update>,
    sync_requests: watch::Sender<u64>,
    _task: AbortOnDropHandle<()>,
}

impl SelectionWatch {
    pub(crate) fn start(api: &Api, selection: Selection<'_>, heartbeat: Heartbeat) -> Self {
        let (update_sender, updates) = mpsc::unbounded_channel();
        let (sync_requests, sync_receiver) = watch::channel(0);
        let (api, kind) = (api.clone(), selection.kind.to_owned());
        let fields = [selection.api_version, selection.namespace, selection.name, selection.selector]
            .map(|field| field.map(String::from));
        let task = tokio::spawn(async move {
            let [api_version, namespace, name, selector] = fields.each_ref().map(Option::as_deref);
            let selection = Selection { api_version, kind: &kind, namespace, name, selector };
            task::WatchTask::new(&api, selection, heartbeat, update_sender, sync_receiver).run().await;
        });
        Self { updates, sync_requests, _task: AbortOnDropHandle::new(task) }
    }

    /// Waits for the next update. This is cancel safe.
    pub(crate) async fn receive_update(&mut self) -> Update {
        self.updates.recv().await.unwrap_or_else(|| Update::Unreadable(Error::inconclusive("the watch task panicked")))
    }

    pub(crate) fn try_receive_update(&mut self) -> Option<Update> {
        self.updates.try_recv().ok()
    }

    /// Requests an [`Update::Synchronized`], and returns its ID.
    pub(crate) fn request_sync(&self) -> u64 {
        self.sync_requests.send_modify(|id| *id += 1);
        *self.sync_requests.borrow()
    }
}
