//! What a cluster is made of, known before it exists: a kind config, and the nodes that it describes.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    host::yaml,
    image::embedded,
    model::{Error, ErrorContext, Result, build_unknown_name_error},
};

/// The built-in kind configs, by name.
pub const PROFILES: [(&str, &str); 4] = [
    ("single", embedded!("profiles/single.yaml").1),
    ("three", embedded!("profiles/three.yaml").1),
    ("ha", embedded!("profiles/ha.yaml").1),
    ("ipv6", embedded!("profiles/ipv6.yaml").1),
];

pub(crate) const ETCD_LEADER: &str = "etcd-leader";
pub(crate) const SPARE: &str = "spare";
pub(crate) const LOAD_BALANCER: &str = "external-load-balancer";
const MAX_NODES: usize = 50;
const FIRST_NODE_NUMBER: usize = 2;

/// A node's role.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// It runs etcd and the apiserver.
    #[default]
    ControlPlane,
    /// It runs pods.
    Worker,
    /// It is running, but has not joined.
    Spare,
}

/// kind's `networking.ipFamily`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum IpFamily {
    /// kind also reads an empty string as this default.
    #[serde(alias = "")]
    Ipv4,
    Ipv6,
    Dual,
}

impl IpFamily {
    pub(crate) fn get_name(self) -> &'static str {
        match self {
            Self::Ipv4 => "ipv4",
            Self::Ipv6 => "ipv6",
            Self::Dual => "dual",
        }
    }
}

/// A node's identity, which is the same in every cluster with this topology.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Member {
    pub name: String,
    pub role: Role,
    number: usize,
}

impl Member {
    /// Ranges that no engine allocates: one reserved for tests, and a unique local one.
    pub(crate) const SUBNETS: &str = "198.19.0.0/24,fd75:6e6b:696e::/64";

    pub(crate) fn spare() -> Self {
        Self { name: SPARE.into(), role: Role::Spare, number: 100 }
    }

    /// A container on the cluster's network that is not a node. `number` starts at 1.
    pub(crate) fn fixture(name: &str, number: usize) -> Self {
        Self { name: name.into(), role: Role::Spare, number: 100 + number }
    }

    /// Its index in the config's `nodes`. That of the spare node is out of range.
    pub(crate) fn get_config_index(&self) -> usize {
        self.number - FIRST_NODE_NUMBER
    }

    /// Its name in those of variables, such as `CONTROL_PLANE`.
    pub(crate) fn get_variable_suffix(&self) -> String {
        self.name.to_uppercase().replace('-', "_")
    }

    pub(crate) fn hostname(&self) -> String {
        format!("unkind-{}", self.name)
    }

    pub(crate) fn addresses(&self) -> [String; 2] {
        [format!("198.19.0.{}", self.number), format!("fd75:6e6b:696e::{}", self.number)]
    }
}

/// A kind config.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Topology {
    pub(crate) config: Value,
    /// The base of the config's relative paths.
    pub(crate) directory: PathBuf,
    pub(crate) members: Vec<Member>,
    pub(crate) ip_family: IpFamily,
    pub(crate) pod_subnets: String,
    pub(crate) service_subnets: String,
}

#[derive(Deserialize)]
struct KindConfig {
    #[serde(default)]
    nodes: Vec<KindNode>,
    #[serde(default)]
    networking: Networking,
}

#[derive(Default, Deserialize)]
struct KindNode {
    #[serde(default)]
    role: Role,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Networking {
    ip_family: Option<IpFamily>,
    pod_subnet: Option<String>,
    service_subnet: Option<String>,
}

impl Topology {
    /// A profile, or else the kind config at the path `name`, relative to `directory`.
    pub fn named(name: &str, directory: &Path) -> Result<Self> {
        if let Some((_, text)) = PROFILES.iter().find(|(profile, _)| *profile == name) {
            return Self::parse(text, name, directory);
        }
        let path = std::path::absolute(directory.join(name)).or_invalid(name)?;
        if !name.contains(['/', '.']) && !path.is_file() {
            return Err(build_unknown_name_error("cluster profile", name, PROFILES.map(|(profile, _)| profile)));
        }
        Self::parse(&yaml::read(&path)?, &path.display().to_string(), path.parent().unwrap_or(directory))
    }

    pub(super) fn parse(text: &str, origin: &str, directory: &Path) -> Result<Self> {
        let config = yaml::document(text, origin)?;
        let reject = |reason: &str| Err(Error::invalid(format!("{origin}: {reason}")));
        if config["kind"] != "Cluster"
            || !config["apiVersion"].as_str().is_some_and(|v| v.starts_with("kind.x-k8s.io/"))
        {
            return reject("a kind config has `apiVersion: kind.x-k8s.io/v1alpha4` and `kind: Cluster`");
        }
        super::kind_config::check_keys(&config, text, origin)?;
        let KindConfig { mut nodes, networking } = serde_path_to_error::deserialize(&config).or_invalid(origin)?;
        if nodes.is_empty() {
            nodes.push(KindNode::default());
        }
        if nodes.iter().all(|node| node.role != Role::ControlPlane) || nodes.len() > MAX_NODES {
            return reject(&format!("a cluster needs a control plane, and may have up to {MAX_NODES} nodes"));
        }
        if nodes.iter().any(|node| node.role == Role::Spare) {
            return reject("the `role` of a node must be `control-plane` or `worker`, got `spare`");
        }

        let member = |(index, node): (usize, &KindNode)| {
            let prefix = if node.role == Role::Worker { "worker" } else { "control-plane" };
            let name = match nodes[..index].iter().filter(|previous| previous.role == node.role).count() {
                0 => prefix.into(),
                previous => format!("{prefix}{}", previous + 1),
            };
            Member { name, role: node.role, number: index + FIRST_NODE_NUMBER }
        };
        let mut members: Vec<Member> = nodes.iter().enumerate().map(member).collect();
        members.sort_by_key(|member| member.role != Role::ControlPlane);
        Ok(Self {
            members,
            directory: directory.into(),
            ip_family: networking.ip_family.unwrap_or(IpFamily::Ipv4),
            pod_subnets: networking.pod_subnet.unwrap_or("10.244.0.0/16,fd00:10:244::/56".into()),
            service_subnets: networking.service_subnet.unwrap_or("10.96.0.0/16,fd00:10:96::/112".into()),
            config,
        })
    }

    /// With the node `spare`, which runs but has not joined.
    pub fn with_spare(mut self, has_spare: bool) -> Self {
        self.members.extend(has_spare.then(Member::spare));
        self
    }

    pub(crate) fn count_control_planes(&self) -> usize {
        self.members.iter().filter(|member| member.role == Role::ControlPlane).count()
    }

    /// The host's ports that the config names.
    pub(crate) fn list_fixed_ports(&self) -> Vec<String> {
        let mappings = self.config["nodes"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|node| node["extraPortMappings"].as_array())
            .flatten();
        let ports = mappings.map(|mapping| &mapping["hostPort"]).chain([&self.config["networking"]["apiServerPort"]]);
        ports.filter(|port| port.as_i64() > Some(0)).map(Value::to_string).collect()
    }

    pub(crate) fn get_address(&self, member: &Member) -> String {
        let [v4, v6] = member.addresses();
        if self.ip_family == IpFamily::Ipv6 { v6 } else { v4 }
    }

    /// The members with these names or in these groups. `etcd-leader` stands for any one control plane.
    pub(crate) fn select(&self, names: &[String]) -> Result<Vec<&Member>> {
        let is_in = |member: &Member, name: &str| match name {
            "all" => member.role != Role::Spare,
            "control-planes" => member.role == Role::ControlPlane,
            "workers" => member.role == Role::Worker,
            ETCD_LEADER => member == &self.members[0],
            _ => member.name == name || member.hostname() == name,
        };
        let groups = ["all", "control-planes", "workers", ETCD_LEADER];
        let exists = |name: &&str| self.members.iter().any(|member| is_in(member, name));
        if let Some(name) = names.iter().map(String::as_str).find(|name| !exists(name)) {
            let error = build_unknown_name_error(
                "node",
                name,
                self.members.iter().map(|member| member.name.as_str()).chain(groups).filter(exists),
            );
            return Err(match name {
                SPARE => error.with_hint("give the scenario `spare: true`"),
                "worker" | "workers" => error.with_hint("this cluster has no worker; `cluster: three` has two"),
                "control-plane2" | "control-plane3" => error.with_hint("`cluster: ha` has three control planes"),
                _ => error,
            });
        }
        if names.is_empty() {
            return Err(Error::invalid("the list of nodes is empty"));
        }
        Ok(self.members.iter().filter(|member| names.iter().any(|name| is_in(member, name))).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn select(profile: &str, name: &str) -> Result<Vec<String>> {
        let topology = Topology::named(profile, Path::new("."))?.with_spare(true);
        Ok(topology.select(&[name.into()])?.iter().map(|member| member.name.clone()).collect())
    }

    #[test]
    fn nodes_are_named_as_kind_names_them() {
        assert_eq!(select("ha", "all").unwrap(), ["control-plane", "control-plane2", "control-plane3", "worker"]);
        assert_eq!(select("three", "workers").unwrap(), ["worker", "worker2"]);
        assert_eq!(select("three", "unkind-worker2").unwrap(), ["worker2"]);
    }

    #[test]
    fn empty_group_is_an_error() {
        assert!(select("single", "workers").unwrap_err().to_string().contains("has no worker"));
        assert!(select("singel", "all").unwrap_err().to_string().contains("did you mean `single`"));
    }
}
