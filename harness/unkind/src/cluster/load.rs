//! Separates the CPU time of a cluster's nodes from the rest of the host's load.

use std::sync::Arc;

use async_trait::async_trait;
use futures::{
    FutureExt,
    future::{BoxFuture, Shared, join_all},
};

use super::{Cluster, Node};
use crate::{
    host::load::Load,
    wait::{LoadMeasurement, LoadSource},
};

/// The CPU time of each node in seconds, or `None` for a node that is not running.
type CpuSample = Vec<Option<f64>>;

struct ClusterLoad {
    cluster: Arc<Cluster>,
    initial_host_load: Option<Load>,
    initial_sample: Shared<BoxFuture<'static, Option<CpuSample>>>,
}

impl LoadSource for Arc<Cluster> {
    fn start_measurement(&self) -> Box<dyn LoadMeasurement> {
        let cluster = self.clone();
        // The sample is read in the background, so that it does not delay the first poll.
        let task = tokio::spawn(async move { read_cpu_sample(&cluster).await });
        let initial_sample = task.map(Result::ok).boxed().shared();
        Box::new(ClusterLoad { cluster: self.clone(), initial_host_load: Load::now(), initial_sample })
    }
}

#[async_trait]
impl LoadMeasurement for ClusterLoad {
    async fn detect_starvation(&mut self) -> Option<String> {
        let initial_host_load = self.initial_host_load.as_ref()?;
        let initial_sample = self.initial_sample.clone().await?;
        let cluster_seconds = sum_cpu_seconds(&initial_sample, &read_cpu_sample(&self.cluster).await)?;
        Load::now()?.detect_starvation_since(initial_host_load, cluster_seconds)
    }
}

async fn read_cpu_sample(cluster: &Cluster) -> CpuSample {
    join_all(cluster.nodes.iter().map(Node::read_cpu_seconds)).await
}

/// Returns the CPU time of all nodes between two samples. It is unknown if a node stopped, which resets its counter.
fn sum_cpu_seconds(before: &[Option<f64>], after: &[Option<f64>]) -> Option<f64> {
    let subtract = |(before, after): (&Option<f64>, &Option<f64>)| after.unwrap_or(0.0) - before.unwrap_or(0.0);
    before.iter().zip(after).map(subtract).map(|seconds| (seconds >= 0.0).then_some(seconds)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpu_time_is_unknown_after_a_node_has_stopped() {
        assert_eq!(sum_cpu_seconds(&[Some(1.0), None, None], &[Some(9.0), Some(2.0), None]), Some(10.0));
        assert_eq!(sum_cpu_seconds(&[Some(1.0), Some(3.0)], &[Some(9.0), None]), None);
        assert_eq!(sum_cpu_seconds(&[Some(1.0), Some(3.0)], &[Some(9.0), Some(1.0)]), None);
    }
}
