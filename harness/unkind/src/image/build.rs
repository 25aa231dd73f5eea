//! Builds a node image from Debian and conda-forge packages, with no image registry.

use std::{fs, path::Path};

use tokio::process::Command;

use super::{Version, embedded};
use crate::{
    engine::{Engine, ImageInfo, ResourceGroup, run_with_timeout},
    history::Recorder,
    host::{directories, process},
    model::{Result, digest},
};

const PACKAGES: (&str, &str) = embedded!("node-image/packages");
const RECIPE: [(&str, &str); 13] = [
    PACKAGES,
    embedded!("pack-image"),
    embedded!("node-image/assemble"),
    embedded!("node-image/root/etc/containerd/config.toml"),
    embedded!("node-image/root/etc/systemd/system/containerd.service"),
    embedded!("node-image/root/etc/systemd/system/kubelet.service"),
    embedded!("node-image/root/etc/systemd/system/kubelet.slice"),
    embedded!("node-image/root/kind/manifests/default-cni.yaml"),
    embedded!("node-image/root/kind/manifests/default-storage.yaml"),
    embedded!("node-image/root/kind/unkind-kubeadm-patch.yaml"),
    embedded!("node-image/root/usr/local/bin/entrypoint"),
    embedded!("node-image/root/usr/local/bin/kubelet-cgroups"),
    embedded!("node-image/root/usr/local/bin/node-agent"),
];
const BINARIES: [&str; 8] = [
    "coredns",
    "kube-apiserver",
    "kube-controller-manager",
    "kube-proxy",
    "kube-scheduler",
    "kubeadm",
    "kubectl",
    "kubelet",
];

/// The name contains a digest of the recipe, so an image that another release of unkind built is not reused.
pub(super) fn build_image_name(version: &Version) -> String {
    format!("unkind.local/node:v{version}-{}", &digest(RECIPE.map(|(_, content)| content))[..12])
}

pub(super) async fn ensure_image(engine: &Engine, version: &Version, recorder: &Recorder) -> Result<ImageInfo> {
    let name = build_image_name(version);
    if let Some(image) = engine.find_image(&name).await? {
        return Ok(image);
    }
    let _lock = directories::acquire_lock(&format!("build-{version}"), || {
        recorder.progress("waiting for the node image's build")
    })
    .await?;
    if engine.find_image(&name).await?.is_none() {
        build_image(engine, version, &name, recorder)
            .await
            .map_err(|error| error.add_context(format!("building {name}")))?;
    }
    engine.obtain_image(&name, true).await
}

async fn build_image(engine: &Engine, version: &Version, name: &str, recorder: &Recorder) -> Result<()> {
    let hint = "it is needed to build a node image from packages, and `ci/setup` installs it";
    let (mmdebstrap, micromamba) = (process::find("mmdebstrap", hint)?, process::find("micromamba", hint)?);
    let group = ResourceGroup::new(engine, false)?;
    let work_directory = &group.directory;

    recorder.progress(format!("building a node image: fetching Kubernetes {version}"));
    let mut fetch = Command::new(micromamba);
    fetch.args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"]);
    fetch
        .arg(work_directory.join("conda"))
        .arg("--root-prefix")
        .arg(directories::create_private_directory("images/conda")?);
    fetch.args([
        format!("kubernetes-server={version}"),
        format!("kubernetes-client={version}"),
        "coredns=1.8.4".into(),
    ]);
    let timeout = 6 * engine.get_bulk_timeout();
    run_with_timeout("micromamba", timeout, process::run_tool(&mut fetch, |_| ())).await??;
    write_build_directory(work_directory).map_err(|error| directories::build_write_error(work_directory, error))?;

    let packages = PACKAGES.1.split_whitespace().collect::<Vec<_>>().join(",");
    let mut bootstrap = Command::new("bash");
    bootstrap.current_dir(work_directory).args(["-c", include_str!("scripts/bootstrap-root.bash"), "bash"]);
    bootstrap.arg(mmdebstrap).arg(packages);
    let record_stages = |stderr: &str| {
        for stage in stderr.lines().filter_map(|line| line.strip_prefix("I: ")) {
            if stage.contains("assemble") {
                recorder.progress("building a node image: packing the control plane's images");
            } else if let Some(stage) = stage.strip_suffix("...").filter(|stage| !stage.contains('/')) {
                recorder.progress(format!("building a node image: {stage}"));
            }
        }
    };
    run_with_timeout("mmdebstrap", timeout, process::run_tool(&mut bootstrap, record_stages))
        .await?
        .map_err(|error| error.add_context("mmdebstrap"))?;

    recorder.progress(format!("building a node image: importing {name}"));
    let changes = [
        r#"ENTRYPOINT ["/usr/local/bin/entrypoint"]"#,
        "ENV container=docker PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin",
    ];
    engine.import_root_archive(&work_directory.join("root.tar"), name, vec![changes.join("\n")]).await?;
    engine.remove_images(&format!("unkind.local/node:v{version}-*"), &[name]).await?;
    group.remove().await
}

fn write_build_directory(work_directory: &Path) -> std::io::Result<()> {
    let build_directory = work_directory.join("build");
    for (path, content) in RECIPE {
        let path = build_directory.join(path);
        fs::create_dir_all(path.parent().expect("the path is inside the build directory"))?;
        fs::write(path, content)?;
    }
    fs::create_dir(build_directory.join("bin"))?;
    BINARIES.iter().try_for_each(|binary| {
        fs::rename(work_directory.join("conda/bin").join(binary), build_directory.join("bin").join(binary))
    })
}
