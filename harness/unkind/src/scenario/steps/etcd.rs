//! Steps for etcd maintenance.

use async_trait::async_trait;

use crate::{
    cluster::{Component, Node},
    model::{Names, Result, fields},
    require,
    scenario::{Action, Checker, Context},
};

const DEFAULT_SNAPSHOT_PATH: &str = "/var/lib/etcd-snapshot.db";

fn check_member(checker: &mut Checker, field: &str, name: Option<&str>) {
    if let Some(name) = name {
        checker.node(field, name);
        checker.component(field, &[name.into()], Component::Etcd);
    }
}

async fn resolve_member_node<'a>(context: &'a Context, name: &Option<String>) -> Result<&'a Node> {
    context.cluster().node(name.as_deref().unwrap_or("control-plane")).await
}

fields! {
    /// Saves a snapshot, and copies it to the same path on every control plane.
    EtcdSnapshot {} optional {
        /// The member that it is taken from. By default, `control-plane`.
        node: String,
        /// By default, `/var/lib/etcd-snapshot.db`.
        path: String,
    }
}

#[async_trait]
impl Action for EtcdSnapshot {
    async fn run(&self, context: &Context) -> Result<()> {
        let (node, path) =
            (resolve_member_node(context, &self.node).await?, self.path.as_deref().unwrap_or(DEFAULT_SNAPSHOT_PATH));
        context.cluster().save_etcd_snapshot(node, path).await
    }

    fn check(&self, checker: &mut Checker) {
        check_member(checker, "node", self.node.as_deref());
        checker.node_path("path", &self.path);
    }
}

fields! {
    /// Replaces the data of stopped members with a snapshot.
    EtcdRestore {} optional {
        /// The members, which together form the restored cluster. By default, all.
        node: Names,
        /// By default, `/var/lib/etcd-snapshot.db`.
        path: String,
        /// Moves the revision past any that was seen, and marks it compacted, so that watchers start again. By default, true.
        bump_revision: bool,
    }
}

/// The largest `--bump-revision` of this run, for members whose data has been lost since.
#[derive(Default)]
struct LastRevisionBump(u64);

/// etcdutl adds the bump to the snapshot's revision, so it must exceed every revision that a previous restore has led to.
async fn compute_revision_bump(context: &Context, nodes: &[&Node]) -> Result<u64> {
    const MARGIN: u64 = 1_000_000_000;
    let revisions = futures::future::try_join_all(nodes.iter().map(|node| node.read_etcd_data_revision())).await?;
    let last_bump = context.state::<LastRevisionBump>();
    let last_bump = &mut last_bump.lock().0;
    *last_bump = revisions.into_iter().fold(*last_bump, u64::max) + MARGIN;
    Ok(*last_bump)
}

#[async_trait]
impl Action for EtcdRestore {
    async fn run(&self, context: &Context) -> Result<()> {
        let nodes = context.cluster().nodes(self.node.as_ref().unwrap_or(&"control-planes".into())).await?;
        let revision_bump = match self.bump_revision {
            Some(false) => None,
            _ => Some(compute_revision_bump(context, &nodes).await?),
        };
        for node in &nodes {
            node.restore_etcd(self.path.as_deref().unwrap_or(DEFAULT_SNAPSHOT_PATH), &nodes, revision_bump).await?;
            context.fault(format_args!("restored etcd's data on {node}"));
        }
        Ok(())
    }

    fn check(&self, checker: &mut Checker) {
        if let Some(names) = &self.node {
            checker.component("node", names, Component::Etcd);
        }
        checker.node_path("path", &self.path);
    }
}

fields! {
    /// Discards etcd's history, up to the current revision.
    EtcdCompact {} optional {
        /// The member that gets the request. By default, `control-plane`.
        node: String,
    }
}

#[async_trait]
impl Action for EtcdCompact {
    async fn run(&self, context: &Context) -> Result<()> {
        resolve_member_node(context, &self.node).await?.compact_etcd().await
    }

    fn check(&self, checker: &mut Checker) {
        check_member(checker, "node", self.node.as_deref());
    }
}

fields! {
    /// Defragments etcd's database, one member at a time.
    EtcdDefragment {} optional {
        /// The members. By default, all.
        node: Names,
    }
}

#[async_trait]
impl Action for EtcdDefragment {
    async fn run(&self, context: &Context) -> Result<()> {
        for node in context.cluster().nodes(self.node.as_ref().unwrap_or(&"control-planes".into())).await? {
            node.defragment_etcd().await?;
        }
        Ok(())
    }

    fn check(&self, checker: &mut Checker) {
        if let Some(names) = &self.node {
            checker.component("node", names, Component::Etcd);
        }
    }
}

fields! {
    /// Clears etcd's alarms. It fails if there is none.
    EtcdDisarm {} optional {
        /// The member that gets the request. By default, `control-plane`.
        node: String,
    }
}

#[async_trait]
impl Action for EtcdDisarm {
    async fn run(&self, context: &Context) -> Result<()> {
        let node = resolve_member_node(context, &self.node).await?;
        require!(!node.list_etcd_alarms().await?.is_empty(), "etcd has no alarm");
        node.disarm_etcd_alarms().await
    }

    fn check(&self, checker: &mut Checker) {
        check_member(checker, "node", self.node.as_deref());
    }
}

fields! {
    /// Removes a member from etcd's cluster, through another member.
    EtcdRemoveMember {
        /// The member's node.
        node: String,
    } optional {}
}

#[async_trait]
impl Action for EtcdRemoveMember {
    async fn run(&self, context: &Context) -> Result<()> {
        let node = context.cluster().node(&self.node).await?;
        context.cluster().remove_etcd_member(node).await?;
        context.fault(format_args!("removed {node} from etcd"));
        Ok(())
    }

    fn check(&self, checker: &mut Checker) {
        check_member(checker, "node", Some(&self.node));
    }
}

fields! {
    /// Adds a stopped member to etcd's cluster: empties its data, and points its manifest at the others.
    EtcdAddMember {
        /// The member's node.
        node: String,
    } optional {}
}

#[async_trait]
impl Action for EtcdAddMember {
    async fn run(&self, context: &Context) -> Result<()> {
        let node = context.cluster().node(&self.node).await?;
        let initial_cluster = context.cluster().add_etcd_member(node).await?;
        node.delete_etcd_data().await?;
        let flags = [("initial-cluster", initial_cluster), ("initial-cluster-state", "existing".into())];
        super::SetFlags::new(Component::Etcd, flags).node(node.name()).run(context).await
    }

    fn check(&self, checker: &mut Checker) {
        check_member(checker, "node", Some(&self.node));
    }
}
