//! Keeps the tally of an object condition up to date. Only a changed object is evaluated again.

use serde_json::Value;

use super::{Object, tally::Tally};
use crate::{
    cluster::{
        ResolvedKind, describe,
        watch::{Change, Heartbeat, SelectionWatch, Update},
    },
    model::{Error, ObjectKey, Result},
    scenario::{
        Context,
        conditions::{Evaluation, ObjectAssertion},
        namespaces::require_namespace_existed,
    },
    wait::POLL_INTERVAL,
};

/// How to evaluate an object whose status is of an older generation.
#[derive(Clone, Copy)]
pub(crate) enum StaleStatus {
    /// For a result that ends a wait, a hold or a monitor.
    Unknown,
    /// For intermediate readings, as every controller briefly lags behind a spec change.
    AsObserved,
}

/// The effect of one update.
pub(crate) enum Progress {
    /// The tally is a new state of the selection.
    Changed,
    Unchanged,
    /// Holds an unknown error.
    Unreadable(Error),
    /// Holds an inconclusive error.
    Gap(Error),
    /// The tally includes every change up to the last [`ObjectTracker::request_sync`].
    Synchronized,
}

pub(crate) struct ObjectTracker<'a> {
    condition: Object,
    context: &'a Context,
    watch: SelectionWatch,
    pending_update: Option<Update>,
    sync_id: Option<u64>,
    compiled: Option<(ResolvedKind, ObjectAssertion)>,
    /// With stale statuses as observed.
    pub tally: Tally,
    /// With stale statuses as unknown.
    strict_tally: Tally,
}

impl<'a> ObjectTracker<'a> {
    pub(crate) fn start(condition: &Object, context: &'a Context) -> Result<Self> {
        condition.selection().validate()?;
        Ok(Self {
            condition: condition.clone(),
            context,
            watch: SelectionWatch::start(context.cluster().api(), condition.selection(), Heartbeat::Enabled),
            pending_update: None,
            sync_id: None,
            compiled: None,
            tally: Tally::default(),
            strict_tally: Tally::default(),
        })
    }

    pub(crate) fn request_sync(&mut self) {
        self.sync_id = Some(self.watch.request_sync());
    }

    pub(crate) fn has_pending_update(&self) -> bool {
        self.pending_update.is_some()
    }

    /// Whether the kind has no watch, so that changes between two lists are not observed.
    pub(crate) fn is_polled(&self) -> bool {
        self.compiled.as_ref().is_some_and(|(kind, _)| !kind.supports_watch)
    }

    /// Returns when [`Self::apply_update`] has an update to apply. This is cancel safe.
    pub(crate) async fn wait_for_update(&mut self) {
        if self.pending_update.is_none() {
            self.pending_update = Some(self.watch.receive_update().await);
        }
    }

    /// Waits for one update, and applies it. This is cancel safe. An error is permanent.
    pub(crate) async fn apply_update(&mut self) -> Result<Progress> {
        self.wait_for_update().await;
        if let Some(Update::Resolved(kind)) = &self.pending_update {
            self.condition.selection().validate_scope(kind)?;
            let (matches, cel) = (self.condition.matches.as_ref(), self.condition.cel.as_deref());
            match ObjectAssertion::compile(self.context, &kind.resource, matches, cel).await {
                Ok(assertion) => self.compiled = Some((kind.clone(), assertion)),
                Err(error) => {
                    tokio::time::sleep(POLL_INTERVAL).await;
                    return self.report_unreadable(error);
                }
            }
        }
        let changes = match self.pending_update.take() {
            Some(Update::Snapshot(objects)) => {
                (self.tally, self.strict_tally) = Default::default();
                objects.into_iter().map(Change::Applied).collect()
            }
            Some(Update::Changes(changes)) => changes,
            Some(Update::Unreadable(error)) => return self.report_unreadable(error),
            Some(Update::Gap(gap)) => return Ok(Progress::Gap(gap)),
            Some(Update::Synchronized(id)) if Some(id) == self.sync_id => return Ok(Progress::Synchronized),
            _ => return Ok(Progress::Unchanged),
        };
        for change in changes {
            match change {
                Change::Applied(object) => self.record_object(&object)?,
                Change::Removed(key) => {
                    self.tally.remove_object(&key);
                    self.strict_tally.remove_object(&key);
                }
            }
        }
        Ok(Progress::Changed)
    }

    fn record_object(&mut self, object: &Value) -> Result<()> {
        let (key, mut evaluation) = (ObjectKey::from_object(object), self.evaluate_object(object)?);
        self.strict_tally.set_evaluation(key.clone(), &evaluation);
        if let Evaluation::StaleStatus(_) = evaluation {
            evaluation = self.get_assertion().evaluate_as_observed(object)?;
        }
        self.tally.set_evaluation(key, &evaluation);
        Ok(())
    }

    fn report_unreadable(&self, error: Error) -> Result<Progress> {
        let error = error.add_context(format_args!("cannot read {}", self.condition.selection()));
        if error.is_failure() { Ok(Progress::Unreadable(error.into_unknown())) } else { Err(error) }
    }

    fn evaluate_object(&self, object: &Value) -> Result<Evaluation> {
        if let Some(rule) = self.condition.rule
            && let Some(error) = rule(object)?
        {
            return Ok(Evaluation::Mismatch(error.add_context(describe(object))));
        }
        self.get_assertion().evaluate(object)
    }

    fn get_assertion(&self) -> &ObjectAssertion {
        &self.compiled.as_ref().expect("`Resolved` precedes the first object").1
    }

    pub(crate) fn evaluate_condition(&self, stale_status: StaleStatus) -> Result<()> {
        match stale_status {
            StaleStatus::Unknown => self.strict_tally.evaluate_condition(&self.condition),
            StaleStatus::AsObserved => self.tally.evaluate_condition(&self.condition),
        }
    }

    /// Whether only a stale status keeps the condition from being true or false.
    pub(crate) fn is_waiting_for_status(&self) -> bool {
        let is_unknown = |stale_status| self.evaluate_condition(stale_status).is_err_and(|error| error.is_unknown());
        is_unknown(StaleStatus::Unknown) && !is_unknown(StaleStatus::AsObserved)
    }

    /// Requires that an empty selection is not explained by a namespace that never existed.
    pub(crate) async fn verify_namespace(&self) -> Result<()> {
        let is_namespaced = self.compiled.as_ref().is_some_and(|(kind, _)| kind.is_namespaced);
        if !is_namespaced || self.tally.count_objects() > 0 {
            return Ok(());
        }
        require_namespace_existed(self.context, self.condition.selection().get_namespace()).await
    }
}
