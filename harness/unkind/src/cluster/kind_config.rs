//! The keys of a kind config, and the settings in it that unkind must know of.

use serde_json::Value;

use super::{Member, Topology};
use crate::{
    host::yaml::Outline,
    model::{Result, build_unknown_name_error},
};

/// Returns the keys of kind's v1alpha4 type for the field `parent`, or `None` if that is a free map or no map.
fn list_known_keys(parent: &str) -> Option<&'static str> {
    Some(match parent {
        "" => {
            "kind apiVersion name nodes networking featureGates runtimeConfig kubeadmConfigPatches \
            kubeadmConfigPatchesJSON6902 containerdConfigPatches containerdConfigPatchesJSON6902"
        }
        "nodes" => "role image labels extraMounts extraPortMappings kubeadmConfigPatches kubeadmConfigPatchesJSON6902",
        "networking" => {
            "ipFamily apiServerPort apiServerAddress podSubnet serviceSubnet disableDefaultCNI kubeProxyMode dnsSearch"
        }
        "extraMounts" => "containerPath hostPath readOnly selinuxRelabel propagation",
        "extraPortMappings" => "containerPort hostPort listenAddress protocol",
        "kubeadmConfigPatchesJSON6902" => "group version kind patch",
        _ => return None,
    })
}

fn check_value(value: &Value, parent: &str, path: &[String], locate: &impl Fn(&[String]) -> String) -> Result<()> {
    let Some(known_keys) = list_known_keys(parent).map(str::split_whitespace) else { return Ok(()) };
    let extend_path = |segment: String| [path, &[segment]].concat();
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        check_value(item, parent, &extend_path(index.to_string()), locate)?;
    }
    for (key, child) in value.as_object().into_iter().flatten() {
        let path = extend_path(key.clone());
        if !known_keys.clone().any(|known| known == key) {
            return Err(build_unknown_name_error("key", key, known_keys).add_context(locate(&path)));
        }
        check_value(child, key, &path, locate)?;
    }
    Ok(())
}

/// Rejects a key of `config` that kind would reject, with its line in `text`. `origin` names the file.
pub(super) fn check_keys(config: &Value, text: &str, origin: &str) -> Result<()> {
    check_value(config, "", &[], &|path| {
        let (line, column) = Outline::of(text).locate(path);
        format!("{origin}:{line}:{column}")
    })
}

/// An entry of `extraPortMappings`.
pub(crate) struct PortMapping<'a> {
    pub member: &'a Member,
    /// `PORT/PROTOCOL`, as the engine names it.
    pub container_port: String,
    /// The variables that hold its host port.
    pub variable_names: Vec<String>,
}

impl Topology {
    pub(crate) fn has_default_cni(&self) -> bool {
        self.config["networking"]["disableDefaultCNI"] != true
    }

    /// Whether a kubeadm patch may move etcd's data, such as to a tmpfs.
    pub(crate) fn has_custom_etcd_directory(&self) -> bool {
        let holders = self.config["nodes"].as_array().into_iter().flatten().chain([&self.config]);
        let mut patches =
            holders.flat_map(|holder| [&holder["kubeadmConfigPatches"], &holder["kubeadmConfigPatchesJSON6902"]]);
        patches.any(|patches| patches.to_string().contains("dataDir"))
    }

    /// Returns the entry of `member` in the config's `nodes`, or null.
    pub(crate) fn get_node_config(&self, member: &Member) -> &Value {
        &self.config["nodes"][member.get_config_index()]
    }

    pub(crate) fn list_port_mappings(&self) -> Vec<PortMapping<'_>> {
        let mut mappings = Vec::<PortMapping>::new();
        for member in &self.members {
            for entry in self.get_node_config(member)["extraPortMappings"].as_array().into_iter().flatten() {
                let protocol =
                    entry["protocol"].as_str().filter(|name| !name.is_empty()).unwrap_or("TCP").to_uppercase();
                let (port, suffix) =
                    (&entry["containerPort"], if protocol == "TCP" { String::new() } else { format!("_{protocol}") });
                let container_port = format!("{port}/{}", protocol.to_lowercase());
                let mut variable_names = vec![format!("HOST_PORT_{}_{port}{suffix}", member.get_variable_suffix())];
                if mappings.iter().all(|mapping| mapping.container_port != container_port) {
                    variable_names.push(format!("HOST_PORT_{port}{suffix}"));
                }
                mappings.push(PortMapping { member, container_port, variable_names });
            }
        }
        mappings
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_config(body: &str) -> Result<Topology> {
        Topology::parse(
            &format!("kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\n{body}"),
            "kind.yaml",
            ".".as_ref(),
        )
    }

    #[test]
    fn misspelt_key_is_rejected_with_its_line() {
        let error =
            parse_config("nodes:\n  - labels: {any: key}\n    extraMounts: [{hostpath: /a}]").unwrap_err().to_string();
        assert!(error.starts_with("kind.yaml:5:20: unknown key `hostpath`") && error.contains("`hostPath`"), "{error}");
    }

    #[test]
    fn short_port_variable_belongs_to_the_first_node() {
        let ports = "extraPortMappings: [{containerPort: 80}, {containerPort: 53, protocol: udp}]";
        let topology = parse_config(&format!(
            "nodes: [{{role: worker, {ports}}}, {{extraPortMappings: [{{containerPort: 80}}]}}]"
        ))
        .unwrap();
        let names =
            Vec::from_iter(topology.list_port_mappings().iter().map(|mapping| mapping.variable_names.join(" ")));
        assert_eq!(
            names,
            [
                "HOST_PORT_CONTROL_PLANE_80 HOST_PORT_80",
                "HOST_PORT_WORKER_80",
                "HOST_PORT_WORKER_53_UDP HOST_PORT_53_UDP"
            ]
        );
    }
}
