//! Plans the runs that qualify a system.

use std::sync::Arc;

use super::{
    leader_faults, pod_faults,
    release_change::{self, UNINSTALL},
    standard::load_standard_disruptions,
    target_node::{Candidates, build_choice_step},
};
use crate::{
    cluster::Topology,
    engine::Engine,
    history::Recorder,
    image::{NodeImage, Version},
    model::{Error, Result, build_unknown_name_error},
    provision::Settings,
    runner::PlannedRun,
    scenario::Scenario,
    system::{Disruption, Fetcher, INSTALL_BUDGET, Matrix, Need, System},
};

/// The runs that qualify a system.
pub struct Qualification {
    /// One for each disruption on each cluster that allows it.
    pub runs: Vec<PlannedRun>,
    /// The cells of the matrix that a disruption cannot run on, with the reasons.
    pub skipped_cells: Vec<String>,
    system: System,
}

/// Appends `item` unless `items` has it, and returns whether it was appended.
fn insert_unique<T: PartialEq>(items: &mut Vec<T>, item: T) -> bool {
    let is_new = !items.contains(&item);
    items.extend(is_new.then_some(item));
    is_new
}

impl System {
    /// Plans and checks the runs of these disruptions, or of all. It needs no engine.
    pub fn plan(&self, only: &[String]) -> Result<Qualification> {
        let mut disruptions = self.list_disruptions()?;
        let names: Vec<&str> = disruptions.iter().map(|disruption| disruption.name.as_str()).collect();
        self.check_names(&names, only)?;
        let selected_names = match only {
            [] => release_change::add_implied_upgrade(self.only.as_deref().unwrap_or_default()),
            _ => only.to_vec(),
        };
        disruptions.retain(|disruption| selected_names.is_empty() || selected_names.contains(&disruption.name));
        let (mut runs, mut skipped_cells, mut errors) = (Vec::new(), Vec::new(), Vec::new());
        if let Some(error) = self.find_uninstall_obstacle()? {
            if selected_names.iter().any(|name| name == UNINSTALL) {
                return Err(error);
            }
            skipped_cells.extend(
                disruptions.extract_if(.., |disruption| disruption.name == UNINSTALL).map(|_| error.to_string()),
            );
        }
        // Whether a system elects a leader is not known before it runs.
        if self.leader.is_none() && selected_names.is_empty() {
            let needs_leader = |Disruption { name, .. }: &mut Disruption| {
                leader_faults::NAMES.contains(&name.as_str()) && !self.has_custom_disruption(name)
            };
            skipped_cells.extend(disruptions.extract_if(.., needs_leader).map(|Disruption { name, .. }| {
                format!("{name} is not run: the system has no `leader`; set it, or select the disruption with --only")
            }));
        }
        for disruption in &disruptions {
            let (cells, skip_reasons) = self.list_matrix_cells(disruption)?;
            if cells.is_empty() { &mut errors } else { &mut skipped_cells }.extend(skip_reasons);
            for (cluster, kubernetes) in cells {
                let scenario = Scenario { cluster: Some(cluster), kubernetes, ..self.build_scenario(disruption)? };
                scenario.check()?;
                let system = scenario.has_preinstalled_system.then(|| Arc::new(self.clone()));
                runs.extend(
                    PlannedRun::list_for_scenario(scenario)
                        .into_iter()
                        .map(|run| PlannedRun { system: system.clone(), ..run }),
                );
            }
        }
        if !errors.is_empty() {
            return Err(self
                .add_error_context(&["matrix"], Error::invalid(errors.join("\n")))
                .with_hint("widen `matrix`, or list the disruptions to run in the System file's `only` field"));
        }
        Ok(Qualification { runs, skipped_cells, system: self.clone() })
    }

    fn list_disruptions(&self) -> Result<Vec<Disruption>> {
        let mut all = load_standard_disruptions(self.restart.unwrap_or_default(), self.target.as_ref())?;
        all.extend(pod_faults::build_disruptions());
        all.extend(leader_faults::build_disruptions(self));
        if self.from.is_some() {
            let parts = self.list_upgraded_parts()?;
            all.extend([release_change::build_upgrade(self, &parts), release_change::build_rollback(self, &parts)]);
        }
        all.push(release_change::build_uninstall(self, &self.list_parts()?));
        for mut custom in self.disruptions.clone().unwrap_or_default() {
            if self.target.is_some() && custom.has_need(Need::Workers) {
                custom
                    .prepare
                    .get_or_insert_default()
                    .insert(0, build_choice_step(Candidates::All, self.target.as_ref()));
            }
            all.retain(|other| other.name != custom.name);
            all.push(custom);
        }
        Ok(all)
    }

    pub(super) fn has_custom_disruption(&self, name: &str) -> bool {
        self.disruptions.iter().flatten().any(|custom| custom.name == name)
    }

    /// Returns why the standard `uninstall` cannot run, if a part has no way to be removed.
    fn find_uninstall_obstacle(&self) -> Result<Option<Error>> {
        let is_replaced = self.runbooks.as_ref().is_some_and(|runbooks| runbooks.contains_key(UNINSTALL))
            || self.has_custom_disruption(UNINSTALL);
        let parts = self.list_parts()?;
        let part = parts.iter().find(|part| part.install.command.is_some() && part.install.uninstall_command.is_none());
        Ok(part.filter(|_| !is_replaced).map(|part| {
            let message = format!("{UNINSTALL} cannot run: part {} has no `uninstallCommand`", part.get_name());
            self.add_part_context(part, Error::invalid(message))
        }))
    }

    fn check_names(&self, names: &[&str], only: &[String]) -> Result<()> {
        let require = |name: &String, others: &[&str]| {
            let known = [names, others].concat();
            if known.contains(&name.as_str()) {
                Ok(())
            } else {
                Err(build_unknown_name_error("disruption", name, known))
            }
        };
        for name in self.budgets.iter().flat_map(|budgets| budgets.keys()) {
            require(name, &["default", INSTALL_BUDGET])
                .map_err(|error| self.add_error_context(&["budgets", name], error))?;
        }
        for name in self.outage_budgets.iter().flat_map(|budgets| budgets.keys()) {
            require(name, &["default"]).map_err(|error| self.add_error_context(&["outageBudgets", name], error))?;
            if self
                .monitors
                .clone()
                .unwrap_or_default()
                .iter_mut()
                .all(|monitor| monitor.subject.get_outage_budget_mut().is_none())
            {
                let error = Error::invalid("no monitor measures an outage")
                    .with_hint("add `service` or `clientWrites` to `monitors`");
                return Err(self.add_error_context(&["outageBudgets"], error));
            }
        }
        for name in self.runbooks.iter().flat_map(|runbooks| runbooks.keys()) {
            require(name, &[]).map_err(|error| self.add_error_context(&["runbooks", name], error))?;
            let is_pod_fault = pod_faults::NAMES.iter().chain(&leader_faults::NAMES).any(|fault| fault == name);
            if is_pod_fault && !self.has_custom_disruption(name) {
                let error =
                    Error::invalid(format!("{name} cannot have a runbook: only its own steps verify its effect"))
                        .with_hint("define a disruption with a `proof` under `disruptions`");
                return Err(self.add_error_context(&["runbooks", name], error));
            }
        }
        for name in self.only.iter().flatten() {
            require(name, &[]).map_err(|error| self.add_error_context(&["only"], error))?;
        }
        if self.only.as_ref().is_some_and(Vec::is_empty) {
            return Err(
                self.add_error_context(&["only"], Error::invalid("`only` is empty, expected at least one disruption"))
            );
        }
        if self.probe.as_ref().is_some_and(Vec::is_empty) {
            return Err(self.add_error_context(&["probe"], Error::invalid("the probe has no steps")));
        }
        if self.snapshot == Some(true) {
            self.check_snapshot_support()?;
        }
        only.iter().try_for_each(|name| require(name, &[]))
    }

    /// Returns the clusters and versions that `disruption` runs on, and the reason for each one that is skipped.
    #[allow(clippy::type_complexity, reason = "the only caller destructures it")]
    fn list_matrix_cells(&self, disruption: &Disruption) -> Result<(Vec<(String, Option<Version>)>, Vec<String>)> {
        let Matrix { clusters, kubernetes } = self.matrix.clone().unwrap_or(Matrix::new());
        let (name, is_upgrade) = (&disruption.name, disruption.has_need(Need::PreviousVersion));
        let (mut selected_clusters, mut versions, mut skip_reasons) = (Vec::new(), Vec::new(), Vec::new());
        let (mut seen_configs, mut seen_versions) = (Vec::new(), Vec::new());
        for cluster in clusters.clone().unwrap_or(["single", "three", "ha"].map(String::from).into()) {
            let topology = Topology::named(&cluster, self.get_directory())
                .map_err(|error| self.add_error_context(&["matrix", "clusters"], error))?;
            if !insert_unique(&mut seen_configs, topology.config.clone()) {
                continue;
            }
            match disruption.find_unmet_need(&topology) {
                Some(need) => skip_reasons.push(format!("{name} cannot run on {cluster}: it needs {need}")),
                None if clusters.is_some() || selected_clusters.is_empty() => selected_clusters.push(cluster),
                None => {}
            }
        }
        skip_reasons.retain(|_| clusters.is_some() || selected_clusters.is_empty());
        for version in kubernetes.iter().flatten().filter(|version| insert_unique(&mut seen_versions, *version)) {
            match is_upgrade && !version.has_minor_of(&Version::previous()) {
                true => skip_reasons
                    .push(format!("{name} cannot run on Kubernetes {version}: it starts from {}", Version::previous())),
                false => versions.push(Some(version.clone())),
            }
        }
        versions.extend(kubernetes.is_none().then(|| is_upgrade.then(Version::previous)));
        let cells: Vec<_> = selected_clusters
            .iter()
            .flat_map(|cluster| versions.iter().map(|version| (cluster.clone(), version.clone())))
            .collect();
        if cells.is_empty() && skip_reasons.is_empty() {
            skip_reasons.push(format!("{name} cannot run: the matrix is empty"));
        }
        Ok((cells, skip_reasons))
    }
}

impl Qualification {
    /// Renders the releases and fetches their images, so that a missing one is reported once, before provisioning.
    pub async fn fetch(&self, settings: &Settings, recorder: &Recorder) -> Result<()> {
        let (system, engine) = (&self.system, Engine::connect().await?);
        let version = self.runs[0].scenario.kubernetes.clone().or(settings.kubernetes.clone()).unwrap_or_default();
        let node =
            NodeImage::select_image(&engine, settings.node_image.as_deref(), &version, settings.offline, recorder)
                .await?;
        let fetcher = Fetcher { engine: &engine, node_image: &node, offline: settings.offline, recorder };
        if self.runs.iter().any(|run| system.starts_from_previous(&run.scenario.name)) {
            for part in system.list_previous_parts()? {
                fetcher.fetch_part(&part, system.get_directory()).await?;
            }
        }
        system.fetch_preinstall(&fetcher).await.map(drop)
    }
}
