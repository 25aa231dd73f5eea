//! The library in an ordinary async test, on a real cluster.

mod assertions;
mod commands;
mod kubectl;
mod watches;

use unkind::{k8s_openapi::api::core::v1::Node, kube, prelude::*};

/// A condition written in Rust.
struct NodeCount(usize);

#[async_trait]
impl Condition for NodeCount {
    async fn holds(&self, context: &Context) -> Result<()> {
        let found = kube::Api::<Node>::all(context.client()).list(&Default::default()).await?.items.len();
        require!(found == self.0, "there are {found} nodes");
        Ok(())
    }
}

#[tokio::test]
async fn steps_run_one_at_a_time_and_a_panic_removes_the_cluster() {
    let lab = Lab::start("single").await.unwrap();
    let count = |nodes| Consistently::new(millis(100), AnyCondition::custom("nodeCount", NodeCount(nodes)));
    lab.run(count(1)).await.unwrap();
    lab.run(count(2).fails("there are 1 nodes")).await.unwrap();

    // It comes true after its budget, and is waited for only to report how late.
    let slow = Eventually::new(millis(100), Run::new("sleep 1")).give_up(secs(60));
    assert!(lab.run(slow).await.unwrap_err().to_string().contains("budget 0.1 s"));

    let network = lab.cluster().name().to_owned();
    let exists = || {
        std::process::Command::new("docker").args(["network", "inspect", &network]).output().unwrap().status.success()
    };
    assert!(exists());
    let panicking = tokio::spawn(async move { panic!("with {} in hand", lab.cluster().name()) });
    assert!(panicking.await.is_err_and(|error| error.is_panic()));
    assert!(!exists());
}

#[tokio::test]
async fn a_client_from_before_a_ca_rotation_works_after_it() -> Result<()> {
    let lab = Lab::start("single").await?;
    let (nodes, old_kubeconfig) = (kube::Api::<Node>::all(lab.client()), std::fs::read(lab.cluster().kubeconfig()));
    nodes.list(&Default::default()).await?;
    lab.run(RotateCa::new(secs(120)).restart(Mode::Fast)).await?;
    assert_eq!(nodes.list(&Default::default()).await?.items.len(), 1);
    assert_ne!(std::fs::read(lab.cluster().kubeconfig()).unwrap(), old_kubeconfig.unwrap());
    lab.finish().await
}
