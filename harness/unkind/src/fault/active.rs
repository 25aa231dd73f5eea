//! The faults that have not been reverted. Every change is written to the cluster's `faults.json`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::AnyFault;
use crate::{
    host::directories,
    model::{ErrorContext, Result},
};

const FILE_NAME: &str = "faults.json";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct FaultRecord {
    pub id: usize,
    /// False while the injection is in progress, and after it has failed or been cancelled.
    pub is_verified: bool,
    pub fault: AnyFault,
}

#[derive(Serialize, Deserialize)]
struct SavedFaults {
    faults: Vec<FaultRecord>,
}

pub(super) struct ActiveFaults {
    path: PathBuf,
    next_id: usize,
    records_by_id: BTreeMap<usize, FaultRecord>,
}

impl ActiveFaults {
    /// Loads the faults of the cluster whose private directory is `cluster_directory`. A new cluster has no file.
    pub(super) fn load(cluster_directory: &Path) -> Result<Self> {
        let path = cluster_directory.join(FILE_NAME);
        let records = directories::read_json(&path)?.map_or_default(|saved: SavedFaults| saved.faults);
        let records_by_id: BTreeMap<_, _> = records.into_iter().map(|record| (record.id, record)).collect();
        Ok(Self { path, next_id: records_by_id.keys().last().map_or(0, |id| id + 1), records_by_id })
    }

    /// Saves `fault` and returns its ID. After an error the fault is not active, and must not be injected.
    pub(super) fn add_fault(&mut self, fault: AnyFault) -> Result<usize> {
        let id = self.next_id;
        self.next_id += 1;
        self.records_by_id.insert(id, FaultRecord { id, is_verified: false, fault });
        self.save().map(|()| id).inspect_err(|_| drop(self.records_by_id.remove(&id)))
    }

    pub(super) fn mark_verified(&mut self, id: usize) -> Result<()> {
        self.records_by_id.entry(id).and_modify(|record| record.is_verified = true);
        self.save()
    }

    pub(super) fn remove_fault(&mut self, id: usize) -> Result<()> {
        self.records_by_id.remove(&id);
        self.save()
    }

    /// Returns the records in revert order: the newest first.
    pub(super) fn list_records(&self) -> Vec<FaultRecord> {
        self.records_by_id.values().rev().cloned().collect()
    }

    fn save(&self) -> Result<()> {
        let saved = SavedFaults { faults: self.records_by_id.values().cloned().collect() };
        let json = serde_json::to_vec_pretty(&saved).or_inconclusive("serializing the active faults")?;
        // A saved pod template may contain credentials.
        directories::write_atomically(&self.path, json, 0o600)
    }
}
