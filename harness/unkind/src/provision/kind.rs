//! Creates a cluster with the real `kind`, through an adapter that replaces `docker` on its PATH.

use std::path::PathBuf;

use serde_json::{Value, json};
use tokio::process::Command;

use super::{ClusterProvisioner, containers::STARTING_CPU_SHARES};
use crate::{
    cluster::{Egress, LOAD_BALANCER, Member, Role},
    engine::{Engine, ResourceGroup, run_with_timeout},
    host::{directories, process},
    image::embedded,
    model::{Error, ErrorContext, Result, get_last_lines},
};

pub(super) const ADAPTER: &str = embedded!("docker-adapter").1;
const PROXY_VARIABLES: [&str; 6] = ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"];

/// What a node needs of `--privileged`. It leaves out raising limits, which sandboxes withhold, and whatever acts on
/// the host's kernel, clock or security modules.
const CAPABILITIES: &str = "AUDIT_CONTROL AUDIT_READ BLOCK_SUSPEND DAC_READ_SEARCH IPC_LOCK IPC_OWNER LEASE LINUX_IMMUTABLE \
    NET_ADMIN NET_BROADCAST SYSLOG SYS_ADMIN SYS_NICE SYS_PACCT SYS_PTRACE SYS_TTY_CONFIG WAKE_ALARM";
const UNPRIVILEGED_OPTIONS: [&str; 3] =
    ["--security-opt=systempaths=unconfined", "--device=/dev/kmsg:/dev/kmsg:r", "--device-cgroup-rule=a *:* rwm"];

pub(crate) fn locate_kind() -> Result<PathBuf> {
    process::find("kind", "install kind 0.27 or later (https://kind.sigs.k8s.io); `ci/setup` does that too")
}

pub(crate) async fn read_kind_version() -> Result<String> {
    let mut command = Command::new(locate_kind()?);
    let version = process::run_tool(command.args(["version", "--quiet"]), |_| ());
    Ok(run_with_timeout("`kind version`", crate::model::secs(30).0, version).await??.stdout.trim().into())
}

impl ClusterProvisioner<'_> {
    pub(super) async fn run_kind(&self, group: &ResourceGroup) -> Result<()> {
        let mut kind = Command::new(locate_kind()?);
        let directory = directories::create_private_directory(group.directory.join("kind"))?;
        directories::write_atomically(&directory.join("docker"), ADAPTER, 0o700)?;
        directories::write_atomically(&directory.join("config"), self.build_kind_config().to_string(), 0o600)?;

        let is_unprivileged = self.detect_unprivileged_engine(group).await?;
        for member in self.order.topology.members.iter().filter(|member| member.role != Role::Spare) {
            let mut options = self.build_common_options(group, &member.name);
            options.extend(self.build_node_options(member, is_unprivileged));
            directories::write_atomically(&directory.join(&member.name), options.join("\0"), 0o600)?;
        }
        directories::write_atomically(
            &directory.join(LOAD_BALANCER),
            self.build_balancer_options(group).join("\0"),
            0o600,
        )?;

        let path = std::env::var_os("PATH").unwrap_or_default();
        let path = std::env::join_paths([directory.clone()].into_iter().chain(std::env::split_paths(&path)));
        kind.args(["create", "cluster", "--name=unkind", "--retain"])
            .args(["--config".as_ref(), directory.join("config").as_os_str()])
            .args(["--kubeconfig".as_ref(), directory.join(crate::cluster::KUBECONFIG_FILE_NAME).as_os_str()])
            .current_dir(&self.order.topology.directory)
            .env("PATH", path.or_inconclusive("adding the cache directory to PATH")?)
            .env("KIND_EXPERIMENTAL_PROVIDER", "docker")
            .env("KIND_EXPERIMENTAL_DOCKER_NETWORK", &group.name)
            .env_remove("KIND_EXPERIMENTAL_CONTAINERD_SNAPSHOTTER")
            .env("UNKIND_DOCKER", Engine::locate_cli()?)
            .env("UNKIND_CLUSTER", &group.name)
            .env("UNKIND_OPTIONS", &directory)
            .env("UNKIND_UNPRIVILEGED", if is_unprivileged { "1" } else { "" })
            .env("UNKIND_BALANCER_IMAGE", if self.image.has_balancer { &self.image.name } else { "" })
            .envs(self.build_proxy_variables());

        let record_stages = |stderr: &str| {
            for stage in stderr.lines().filter_map(|line| line.strip_prefix(" • ")) {
                self.recorder.progress(format!(
                    "kind: {}",
                    stage.split(|c: char| !c.is_ascii() || c == '(').next().unwrap_or_default().trim()
                ));
            }
        };
        let timeout = self.engine.get_bulk_timeout() * (1 + self.order.topology.members.len().div_ceil(4) as u32);
        let creation = process::run_with_grace(&mut kind, process::TOOL_GRACE, record_stages);
        let output = run_with_timeout("`kind create cluster`", timeout, creation).await??;
        if output.code == 0 { Ok(()) } else { Err(self.build_creation_error(group, &output.stderr).await) }
    }

    async fn build_creation_error(&self, group: &ResourceGroup, stderr: &str) -> Error {
        let cause = stderr.split_once("ERROR: ").map_or(stderr, |(_, cause)| cause);
        let (headline, details) = cause.split_once('\n').unwrap_or((cause, ""));
        let mut message = format!("kind could not create the cluster: {headline}\n{}", get_last_lines(details, 12));
        let control_plane = format!("{}-control-plane", group.name);
        match self.engine.logs(&control_plane).await {
            Ok(logs) if self.engine.require_running(&control_plane).await.is_err() => {
                message += &format!("\nThe control plane exited with this output:\n{}", logs.summary());
            }
            Ok(_) => {}
            // kind reads its config before it creates anything.
            Err(_) if headline.contains("config") || headline.contains("invalid") => {
                return Error::invalid(message.trim());
            }
            Err(_) => {}
        }
        Error::inconclusive(message.trim()).with_hint("`unkind doctor` checks this host")
    }

    /// Returns the user's config, with the API on loopback, the prepared images and their kubeadm patch.
    fn build_kind_config(&self) -> Value {
        let mut config = self.order.topology.config.clone();
        config["networking"]["apiServerAddress"] = "127.0.0.1".into();
        if config["nodes"].as_array().is_none_or(Vec::is_empty) {
            config["nodes"] = json!([{"role": "control-plane"}]);
        }
        for member in self.order.topology.members.iter().filter(|member| member.role != Role::Spare) {
            let node = &mut config["nodes"][member.get_config_index()];
            node["image"] = self.get_node_image(member).name.clone().into();
            // With -1 the engine would choose another port at each start. With 0, kind chooses one.
            let mappings = node.get_mut("extraPortMappings").and_then(Value::as_array_mut).into_iter().flatten();
            mappings.filter(|mapping| mapping["hostPort"] == -1).for_each(|mapping| mapping["hostPort"] = 0.into());
        }
        let user_patches = config["kubeadmConfigPatches"].as_array().cloned().unwrap_or_default();
        let image_patches = self.image.kubeadm_patch.iter().map(|patch| json!(patch));
        config["kubeadmConfigPatches"] = image_patches.chain(user_patches).collect();
        config
    }

    /// A cluster without egress cannot reach a proxy, and one with egress must bypass it for its own nodes.
    pub(super) fn build_proxy_variables(&self) -> [(&'static str, String); 6] {
        PROXY_VARIABLES.map(|name| match std::env::var(name) {
            _ if self.order.egress == Egress::Deny => (name, String::new()),
            listed if name.eq_ignore_ascii_case("no_proxy") => {
                let listed = listed.or_else(|_| std::env::var(name.to_lowercase()));
                (name, listed.into_iter().chain([Member::SUBNETS.into()]).collect::<Vec<_>>().join(","))
            }
            value => (name, value.unwrap_or_default()),
        })
    }

    async fn detect_unprivileged_engine(&self, group: &ResourceGroup) -> Result<bool> {
        let container = format!("{}-trial", group.name);
        let rejection = self.engine.find_privileged_rejection(&container, &self.image.id, group.get_labels()).await;
        let Some(reason) = rejection.map_err(|error| error.add_context("testing a privileged container"))? else {
            return Ok(false);
        };
        self.recorder.progress(format!("the engine rejects --privileged, so nodes get single capabilities: {reason}"));
        Ok(true)
    }

    fn build_common_options(&self, group: &ResourceGroup, name: &str) -> Vec<String> {
        let mut options = vec![format!("--network-alias=unkind-{name}"), format!("--cpu-shares={STARTING_CPU_SHARES}")];
        options.extend(group.get_labels().iter().map(|(label, value)| format!("--label={label}={value}")));
        if self.order.settings.offline {
            options.push("--pull=never".into());
        }
        if self.order.egress == Egress::Deny {
            // The engine's resolver would forward other names, and so bypass egress isolation. Nothing listens at this address.
            options.extend(["--dns=127.0.0.1".into(), "--dns-search=.".into()]);
        }
        options
    }

    fn build_node_options(&self, member: &Member, is_unprivileged: bool) -> Vec<String> {
        let topology = &self.order.topology;
        let spare = Member::spare();
        let members = topology.members.iter().filter(|member| member.role != Role::Spare).chain([&spare]);
        let nodes: Vec<String> =
            members.map(|node| format!("{}={}", node.hostname(), node.addresses().join(","))).collect();
        let mut options = vec![
            self.get_node_image(member).get_store_mount_option(),
            format!("--label=local.unkind.addresses={}", member.addresses().join(",")),
            format!("--env=UNKIND_NODES={}", nodes.join(" ")),
            format!("--env=UNKIND_IP_FAMILY={}", topology.ip_family.get_name()),
            format!("--env=UNKIND_SERVICES={}", topology.service_subnets.replace(',', " ")),
            format!("--env=UNKIND_EGRESS={}", if self.order.egress == Egress::Allow { "allow" } else { "deny" }),
        ];
        if is_unprivileged {
            options.extend(CAPABILITIES.split_whitespace().map(|capability| format!("--cap-add={capability}")));
            options.extend(UNPRIVILEGED_OPTIONS.map(String::from));
        }
        options
    }

    fn build_balancer_options(&self, group: &ResourceGroup) -> Vec<String> {
        let topology = &self.order.topology;
        let servers: Vec<String> =
            topology.members[..topology.count_control_planes()].iter().map(Member::hostname).collect();
        let mut options = self.build_common_options(group, LOAD_BALANCER);
        options.push(format!("--env=UNKIND_CONTROL_PLANES={}", servers.join(" ")));
        options
    }
}
