//! The namespaces that have existed during a run. An empty selection in any other namespace asserts nothing.

use std::{collections::BTreeSet, sync::Arc};

use crate::{
    cluster::{
        Selection,
        watch::{Change, Heartbeat, SelectionWatch, Update},
    },
    model::{Error, Result, suggest_name},
    scenario::Context,
    wait::{SHORT_TIMEOUT, retry_with_timeout},
};

type SharedHistory = Arc<tokio::sync::Mutex<NamespaceHistory>>;

struct NamespaceHistory {
    watch: SelectionWatch,
    names: BTreeSet<String>,
    gap: Option<Error>,
}

impl NamespaceHistory {
    fn record_update(&mut self, update: Update) {
        let objects = match update {
            Update::Snapshot(objects) => objects,
            Update::Changes(changes) => {
                let get_object = |change| if let Change::Applied(object) = change { Some(object) } else { None };
                changes.into_iter().filter_map(get_object).collect()
            }
            Update::Gap(gap) => return self.gap = Some(gap),
            _ => return,
        };
        self.names.extend(objects.iter().filter_map(|object| Selection::from_object(object).name.map(String::from)));
    }

    /// Returns whether `namespace` has existed up to now. It needs the API only for a name that is not yet recorded.
    async fn has_existed(&mut self, namespace: &str) -> Result<bool> {
        while let Some(update) = self.watch.try_receive_update() {
            self.record_update(update);
        }
        if self.names.contains(namespace) {
            return Ok(true);
        }
        let sync_id = self.watch.request_sync();
        while !self.names.contains(namespace) {
            match self.watch.receive_update().await {
                Update::Synchronized(id) if id == sync_id => return Ok(false),
                Update::Unreadable(error) => return Err(error.add_context("cannot read the namespaces")),
                update => self.record_update(update),
            }
        }
        Ok(true)
    }
}

fn get_history(context: &Context) -> SharedHistory {
    let start_history = || {
        let watch =
            SelectionWatch::start(context.cluster().api(), Selection::all("v1", "Namespace", "*"), Heartbeat::Disabled);
        Arc::new(NamespaceHistory { watch, names: BTreeSet::new(), gap: None }.into())
    };
    context.state::<Option<SharedHistory>>().lock().get_or_insert_with(start_history).clone()
}

/// Starts recording, and returns once the existing namespaces are listed.
pub(crate) async fn start_history(context: &Context) -> Result<()> {
    retry_with_timeout(SHORT_TIMEOUT, || require_namespace_existed(context, "default")).await
}

/// Returns an error of kind `Invalid` if `namespace` has not existed at any time in the run. `*` is always accepted.
/// The error is unknown while the API is unreadable, and inconclusive if the history has a gap.
pub(crate) async fn require_namespace_existed(context: &Context, namespace: &str) -> Result<()> {
    let history = get_history(context);
    let mut history = history.lock().await;
    if namespace == "*" || history.has_existed(namespace).await? {
        return Ok(());
    }
    let error = match &history.gap {
        Some(gap) => {
            gap.clone().add_context(format_args!("there is no namespace {namespace}, and it may never have existed"))
        }
        None => Error::invalid(format!("there is no namespace {namespace}, and it never existed during the run")),
    };
    Err(match suggest_name(namespace, history.names.iter().map(String::as_str)) {
        Some(name) => error.with_hint(format!("did you mean `{name}`?")),
        None => error,
    })
}
