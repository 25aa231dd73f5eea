//! The owner of a ready cluster.

use std::{ops::Deref, path::Path};

use super::{KeptCluster, execution::run_final_verifications, initializer::StepInitializer};
use crate::{
    cluster::{Egress, Topology},
    engine::{Engine, ResourceGroup},
    fault::node_stop::NodeStop,
    history::Recorder,
    host::directories,
    image::NodeImage,
    model::{Error, Result},
    provision::{Order, ProvisionedCluster, Settings, provision_cluster, select_node_image},
    scenario::{
        Context,
        conditions::{ready::expire_faults, reset_restart_counts, start_log_collectors},
        context::list_node_variables,
        namespaces, network_policy,
    },
    system::{Fetcher, Preinstall, System},
};

/// A cluster that has been verified to be ready. It is removed when this is dropped, also by a panic.
///
/// ```no_run
/// use unkind::prelude::*;
///
/// # async fn test() -> Result<()> {
/// let lab = Lab::start("single").await?;
/// lab.run(Kill::component(Etcd)).await?;
/// lab.run(Ready::within(secs(45))).await?;
/// println!("{}", lab.client().apiserver_version().await?.git_version);
/// lab.finish().await
/// # }
/// ```
pub struct Lab {
    context: Context,
    group: Option<ResourceGroup>,
    keep: bool,
    /// Excludes other processes from a kept cluster.
    _attach_lock: Option<std::fs::File>,
    /// The error of the preinstalled system, which becomes the result of the run.
    install_error: Option<Error>,
    /// The steps that wait for the preinstalled system.
    start_steps: Vec<crate::scenario::Step>,
}

fn build_default_order(cluster: &str) -> Result<Order> {
    Ok(Order {
        topology: Topology::named(cluster, Path::new("."))?,
        egress: Egress::Deny,
        settings: Settings::from_environment()?,
    })
}

/// Returns the node image and, with `system`, its rendered parts.
pub(super) async fn fetch_inputs(
    engine: &Engine,
    order: &Order,
    system: Option<&System>,
    recorder: &Recorder,
) -> Result<(NodeImage, Option<Preinstall>)> {
    let node_image = select_node_image(engine, order, &order.topology.members[0], recorder).await?;
    let mut preinstall = None;
    if let Some(system) = system {
        let fetcher = Fetcher { engine, node_image: &node_image, offline: order.settings.offline, recorder };
        preinstall = Some(Box::pin(system.fetch_preinstall(&fetcher)).await?);
    }
    Ok((node_image, preinstall))
}

/// Sets the variables that describe the cluster of `context`.
pub(super) async fn set_run_variables(context: &Context) -> Result<()> {
    let cluster = context.cluster();
    list_node_variables(&cluster.topology).for_each(|(name, value)| context.set(&name, value));
    for mapping in cluster.topology.list_port_mappings() {
        let spec = cluster.engine.read_container_spec(&cluster.node(&mapping.member.name).await?.container).await?;
        let host_port = spec.find_host_port(&mapping.container_port).ok_or_else(|| {
            Error::inconclusive(format!(
                "the engine published no host port for {} of {}",
                mapping.container_port, mapping.member.name
            ))
        })?;
        mapping.variable_names.iter().for_each(|name| context.set(name, host_port.to_string()));
    }
    context.set("CLUSTER", cluster.name());
    context.set("GATEWAY", cluster.gateway().await?);
    context.set("SCRATCH", directories::create_private_directory(cluster.directory.join("scratch"))?.to_string_lossy());
    Ok(())
}

impl Lab {
    /// Provisions a cluster of this profile or kind config, with [`Settings::from_environment`].
    pub async fn start(cluster: &str) -> Result<Self> {
        Self::order(&build_default_order(cluster)?, &Recorder::default()).await
    }

    /// As [`Lab::start`], with the System of `system_file` installed and ready. Later calls clone its snapshot.
    pub async fn start_with_system(cluster: &str, system_file: impl AsRef<Path>) -> Result<Self> {
        let system = System::from_file(system_file)?;
        Self::order_with_system(&build_default_order(cluster)?, Some(&system), &Recorder::default()).await
    }

    /// Provisions the cluster that `order` describes.
    pub async fn order(order: &Order, recorder: &Recorder) -> Result<Self> {
        Self::order_with_system(order, None, recorder).await
    }

    /// As [`Lab::order`], with `system` installed and ready.
    pub async fn order_with_system(order: &Order, system: Option<&System>, recorder: &Recorder) -> Result<Self> {
        system.map(System::check_snapshot_support).transpose()?;
        let engine = Engine::connect().await?;
        engine.remove_orphans_with_timeout().await;
        let mut lab = Self::provision(&engine, order, system, recorder).await?;
        // The caller of a failed start gets no name by which to remove the cluster.
        lab.keep = false;
        Box::pin(lab.start_run()).await?;
        lab.keep = order.settings.keep;
        Ok(lab)
    }

    /// Provisions a cluster, which can then wait for [`Self::start_run`].
    pub(super) async fn provision(
        engine: &Engine,
        order: &Order,
        system: Option<&System>,
        recorder: &Recorder,
    ) -> Result<Self> {
        let (node_image, preinstall) = fetch_inputs(engine, order, system, recorder).await?;
        let initializer = StepInitializer::new(preinstall.as_ref(), recorder);
        let ProvisionedCluster { cluster, group, install_error } =
            Box::pin(provision_cluster(engine, order, node_image, &initializer, recorder)).await?;
        cluster.restore_cpu_shares().await?;
        let context = initializer.get_context(&cluster)?;
        if let Some((system, preinstall)) = system.zip(preinstall.as_ref()) {
            *context.run_state.ready_rules.lock() = preinstall.ready_rules.clone();
            if system.accept_unenforced_network_policies == Some(true) {
                context.accept_unenforced_network_policies();
            }
            if !order.settings.cold {
                context
                    .faults
                    .record_shortcut("the system was installed before the run, and restarted from a snapshot");
            }
        }
        let start_steps = preinstall.as_ref().map_or_default(|preinstall| preinstall.start_steps.clone());
        Ok(Self {
            context,
            group: Some(group),
            keep: order.settings.keep,
            _attach_lock: None,
            install_error,
            start_steps,
        })
    }

    /// Wraps the context of a kept cluster, which it never removes.
    pub(super) fn from_attached_context(context: Context, lock: std::fs::File) -> Self {
        Self {
            context,
            group: None,
            keep: true,
            _attach_lock: Some(lock),
            install_error: None,
            start_steps: Vec::new(),
        }
    }

    /// Hands a provisioned cluster to the run of `recorder`, with the restart counts that provisioning has verified.
    pub(super) fn replace_recorder(&mut self, recorder: &Recorder) -> Result<()> {
        let mut context = Context::new(self.faults.cluster.clone(), recorder.clone())?;
        context.run_state = self.run_state.clone();
        expire_faults(&context);
        self.context = context;
        Ok(())
    }

    /// Starts the run's collectors and sets its variables. Returns the error of the preinstalled system, if any.
    pub(super) async fn start_run(&self) -> Result<()> {
        network_policy::start_watch(self);
        let cluster = self.cluster();
        cluster.watch_secrets();
        start_log_collectors(cluster).await.map_err(Error::into_setup_error)?;
        let ((), start_time, ()) =
            tokio::try_join!(set_run_variables(self), cluster.nodes[0].read_clock(), reset_restart_counts(self))
                .map_err(Error::into_setup_error)?;
        self.run_state.start_time.get_or_init(|| start_time);
        namespaces::start_history(self).await.map_err(Error::into_setup_error)?;
        self.install_error.clone().map_or(Ok(()), Err)?;
        self.run_all(&self.start_steps).await
    }

    /// Verifies the pending restarts, and evaluates the monitors that are still running.
    pub async fn conclude(&self) -> Result<()> {
        run_final_verifications(self).await
    }

    /// Makes a failure inconclusive if a node stopped without a fault, or the host ran out of a resource.
    pub(super) async fn attribute_failure(&self, result: Result<()>) -> Result<()> {
        let Some(failure) = result.as_ref().err().filter(|error| error.is_failure()) else { return result };
        let node_stops = self.faults.list_faults::<NodeStop>();
        for node in self.cluster().nodes.iter().filter(|node| node_stops.iter().all(|stop| stop.node != node.name())) {
            node.check_host_resources()
                .await
                .map_err(|error| error.append_observed(". Then: ").append_error(failure))?;
        }
        result
    }

    /// Concludes, and removes the cluster.
    pub async fn finish(self) -> Result<()> {
        let result = self.conclude().await;
        result.and(self.remove().await)
    }

    /// Leaves the cluster running. It must have been provisioned with `keep`, or a later run removes it as an orphan.
    pub fn keep(mut self) -> KeptCluster {
        self.keep = true;
        KeptCluster { name: self.cluster().name().into(), kubeconfig: self.cluster().kubeconfig().into() }
    }

    pub(super) async fn remove(mut self) -> Result<()> {
        self.clear_state();
        match self.group.take_if(|_| !self.keep) {
            Some(group) => group.remove().await,
            None => Ok(()),
        }
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        self.clear_state();
        if let Some(group) = self.group.as_mut().filter(|_| self.keep) {
            group.detach();
        }
    }
}

impl Deref for Lab {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}
