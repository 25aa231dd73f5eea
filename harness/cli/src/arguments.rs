//! The command line.

use std::{num::NonZero, path::PathBuf};

use clap::{Args, Parser, Subcommand, ValueEnum};
use unkind::{Result, Settings, Version};

/// Breaks real Kubernetes clusters on purpose, and checks that they are ready again within a budget.
#[derive(Parser)]
#[command(
    name = "unkind",
    version,
    after_help = "Exit codes: 0 all as expected, 1 a scenario failed, 2 bad usage or input, \
    3 could not tell, 130 interrupted."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run scenarios
    Run(Run),
    /// Put your own operator, chart or application through a cluster's life
    Qualify(Qualify),
    /// Render saved runs again, merge shards, and compare with a baseline
    Report(Report),
    /// List the built-in scenarios
    List {
        /// Only those with one of these tags
        #[arg(long, value_delimiter = ',')]
        tag: Vec<String>,
        /// As a JSON array
        #[arg(long)]
        json: bool,
        /// The pairs, as a Markdown table
        #[arg(long, conflicts_with = "json")]
        markdown: bool,
    },
    /// Print a built-in scenario, to read or to copy and edit
    Show { name: String },
    /// Validate scenario files, with no engine and no cluster
    Check {
        /// Files or directories
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    /// Clusters to poke at
    #[command(subcommand)]
    Cluster(Cluster),
    /// Node images
    #[command(subcommand)]
    Image(Image),
    /// Check the host, and print a hint for each problem
    Doctor,
    /// Remove the snapshots, and whatever killed runs left behind
    Clean {
        /// Also remove the images that unkind made
        #[arg(long)]
        images: bool,
    },
    /// Write a commented System file for a chart, a kustomization or manifests
    Init {
        /// The release
        path: PathBuf,
        /// The file to create
        #[arg(long, value_name = "FILE", default_value = "system.yaml")]
        out: PathBuf,
    },
    /// Print the JSON Schema of a kind of file
    Schema {
        #[arg(value_enum, default_value = "scenario", ignore_case = true)]
        kind: FileKind,
    },
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum FileKind {
    Scenario,
    Steps,
    System,
}

#[derive(Args)]
pub struct Run {
    /// Built-in scenarios, single runs such as oidc-flags/fixed, files or directories
    #[arg(value_name = "NAME|FILE|DIR", required_unless_present = "tag")]
    pub scenarios: Vec<String>,
    /// Only scenarios with one of these tags; without a name, the built-in ones that have it
    #[arg(long, value_delimiter = ',')]
    pub tag: Vec<String>,
    /// The profile for scenarios that name none [default: single]
    #[arg(long, value_name = "PROFILE", value_parser = unkind::PROFILES.map(|(name, _)| name))]
    pub cluster: Option<String>,
    /// Run again whenever an input file is saved, on a cluster that is prepared in advance
    #[arg(long, conflicts_with_all = ["keep", "out", "shard"])]
    pub watch: bool,
    /// Run on this kept cluster, without resetting or removing it
    #[arg(long, value_name = "NAME", conflicts_with_all = ["keep", "repeat", "shard", "cold", "node_image"])]
    pub attach: Option<String>,
    #[command(flatten)]
    pub suite: Suite,
}

#[derive(Args)]
pub struct Qualify {
    /// A file with `kind: System`
    #[arg(required_unless_present = "install")]
    pub file: Option<PathBuf>,
    /// The release to qualify: manifests, a kustomization, a Helm chart, or a chart's oci:// reference
    #[arg(long, value_name = "PATH")]
    pub install: Option<PathBuf>,
    /// The previous release, to qualify the upgrade from it and the rollback to it as well
    #[arg(long, value_name = "PATH")]
    pub from: Option<PathBuf>,
    #[command(flatten)]
    pub chart_options: ChartOptions,
    /// Only these disruptions
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub only: Vec<String>,
    /// Install once, and clone each disruption's cluster from a snapshot taken after that
    #[arg(long)]
    pub snapshot: bool,
    /// Restart components with no grace period, and skip the kubelet's idle waits
    #[arg(long)]
    pub fast: bool,
    #[command(flatten)]
    pub suite: Suite,
}

#[derive(Args)]
pub struct ChartOptions {
    /// Set a chart's value, as Helm's --set does
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// Add a values file, after those of the System file
    #[arg(long, value_name = "FILE")]
    pub values: Vec<PathBuf>,
    /// The part that the options apply to, in a system that has several
    #[arg(long, value_name = "NAME")]
    pub part: Option<String>,
}

#[derive(Args)]
pub struct Report {
    /// Directories that --out has written
    #[arg(value_name = "DIR", required = true)]
    pub directories: Vec<PathBuf>,
    /// Write the merged results here [default: a single directory's reports are rendered again in place]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Fail if a wait has become slower than in these results, beyond noise
    #[arg(long, value_name = "DIR")]
    pub baseline: Option<PathBuf>,
}

#[derive(Args)]
pub struct Suite {
    /// Write the reports, and each run's events and evidence, here
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// How many runs go on at once [default: what fits this host]
    #[arg(long, short, value_name = "N")]
    pub jobs: Option<NonZero<usize>>,
    /// Do each run this many times
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    pub repeat: u32,
    /// Do only part I of N
    #[arg(long, value_name = "I/N")]
    pub shard: Option<unkind::Shard>,
    /// Balance the shards by the times in these results
    #[arg(long, value_name = "DIR", requires = "shard")]
    pub durations: Option<PathBuf>,
    /// Leave the clusters running
    #[arg(long)]
    pub keep: bool,
    /// After a failure, print the kubeconfig and wait for Enter before the cleanup
    #[arg(long)]
    pub pause_on_failure: bool,
    #[command(flatten)]
    pub provision_options: ProvisionOptions,
}

#[derive(Args)]
pub struct ProvisionOptions {
    /// The Kubernetes version, where a scenario names none [default: 1.34]
    #[arg(long, value_name = "VERSION")]
    pub kubernetes: Option<Version>,
    /// Use this node image
    #[arg(long, value_name = "IMAGE", conflicts_with = "kubernetes")]
    pub node_image: Option<String>,
    /// Never contact an image registry (also UNKIND_OFFLINE=1)
    #[arg(long)]
    pub offline: bool,
    /// Create each cluster with kind, and use no snapshot
    #[arg(long)]
    pub cold: bool,
}

impl ProvisionOptions {
    /// The options that a run needs again to be the same one, but for the version.
    pub fn repeated(&self) -> String {
        let image = self.node_image.as_deref().map(|image| format!(" --node-image {}", word(image)));
        [image.as_deref(), self.offline.then_some(" --offline"), self.cold.then_some(" --cold")]
            .into_iter()
            .flatten()
            .collect()
    }

    pub fn settings(&self, keep: bool) -> Result<Settings> {
        let defaults = Settings::from_environment()?;
        Ok(Settings {
            kubernetes: self.kubernetes.clone().or(defaults.kubernetes),
            node_image: self.node_image.clone().or(defaults.node_image),
            offline: self.offline || defaults.offline,
            cold: self.cold || defaults.cold,
            keep: keep || defaults.keep,
        })
    }
}

#[derive(Subcommand)]
pub enum Cluster {
    /// Start a cluster, wait until it is ready, and print how to reach it
    Up {
        /// single, three, ha, ipv6, or a kind config's path
        #[arg(default_value = "single")]
        profile: String,
        /// Let nodes and pods reach more than each other
        #[arg(long)]
        allow_egress: bool,
        /// Start with this System installed and ready, from a snapshot after the first time
        #[arg(long, value_name = "FILE")]
        system: Option<PathBuf>,
        #[command(flatten)]
        chart_options: ChartOptions,
        #[command(flatten)]
        provision_options: ProvisionOptions,
    },
    /// List the clusters from `cluster up` and `--keep`
    List,
    /// Revert the faults that a run left on such a cluster, the newest first
    RevertFaults {
        /// Its name; with only one cluster, none is needed
        name: Option<String>,
    },
    /// Remove such clusters
    Down {
        /// Their names; with only one cluster, none is needed
        names: Vec<String>,
        /// All of them
        #[arg(long, conflicts_with = "names")]
        all: bool,
    },
}

#[derive(Subcommand)]
pub enum Image {
    /// Build the node and toolbox images from Debian and conda-forge packages
    Build {
        /// The Kubernetes version
        #[arg(long, value_name = "VERSION", default_value = "1.34")]
        kubernetes: Version,
        /// Accepted as everywhere; a build never contacts an image registry
        #[arg(long, hide = true)]
        offline: bool,
    },
}

/// The text as one word of a command, in quotes only where it needs them.
pub fn word(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:".contains(c));
    if is_plain { text.into() } else { unkind::shell_quote(text) }
}
