//! Adds unkind's layer to a node image: the boot hook, the toolbox, and images that are unpacked once.

use std::{collections::HashMap, path::Path};

use super::{NodeImage, TOOLBOX, embedded};
use crate::{
    engine::{ContainerSpec, Engine, ImageConfig, ImageInfo, OWNER_LABEL, RESOURCE_LABEL, ResourceGroup},
    history::Recorder,
    host::directories,
    model::{Error, Result, digest},
};

const FILES: [(&str, &str); 6] = [
    embedded!("pack-image"),
    embedded!("harness-layer/install"),
    embedded!("harness-layer/boot"),
    embedded!("harness-layer/balance"),
    embedded!("harness-layer/regroup"),
    embedded!("harness-layer/serve"),
];
const VERSION_LABEL: &str = "local.unkind.kubernetes";
const PATCH_LABEL: &str = "local.unkind.kubeadm-patch";

pub(super) async fn add_layer(
    engine: &Engine,
    base: ImageInfo,
    origin: String,
    recorder: &Recorder,
) -> Result<NodeImage> {
    let base_key = &digest([&base.id])[..12];
    let tag = format!("{base_key}-{}", &digest(FILES.map(|(_, content)| content))[..12]);
    // `unkind image build` prints the name of an image that has the layer already.
    let has_layer = base.command.first().is_some_and(|entrypoint| entrypoint == "/unkind/boot");
    let name = if has_layer { base.id.clone() } else { format!("unkind.local/prepared:{tag}") };
    let tools_directory = directories::create_private_directory(format!("images/{base_key}"))?;

    let mut image = engine.find_image(&name).await?;
    if image.is_none() || !tools_directory.join("kubectl").exists() {
        let _lock =
            directories::acquire_lock(&format!("layer-{base_key}"), || recorder.progress("waiting for the node image"))
                .await?;
        if engine.find_image(&name).await?.is_none() {
            recorder.progress(format!("preparing {origin}; this is done once"));
            install_layer(engine, &base, &name).await.map_err(|error| {
                error
                    .add_context(format!("preparing {origin}"))
                    .with_hint("check that this is a node image for kind 0.27 or later")
            })?;
            engine.remove_images(&format!("unkind.local/prepared:{base_key}-*"), &[&name]).await?;
            NodeImage::remove_orphaned_stores(engine).await?;
        }
        if !tools_directory.join("kubectl").exists() {
            copy_kubectl(engine, &name, &tools_directory).await?;
        }
        image = engine.find_image(&name).await?;
    }

    let image = image.ok_or_else(|| Error::inconclusive(format!("{name} was removed while it was being prepared")))?;
    let mut labels = image.labels;
    let kubeadm_patch = labels.remove(PATCH_LABEL);
    let image = NodeImage {
        origin,
        name,
        kubernetes: labels.remove(VERSION_LABEL).unwrap_or_default(),
        id: image.id,
        has_balancer: kubeadm_patch.is_some(),
        kubeadm_patch,
        tools: tools_directory,
    };
    image.ensure_store_volume(engine, recorder).await.map(|()| image)
}

async fn install_layer(engine: &Engine, base: &ImageInfo, name: &str) -> Result<()> {
    let group = ResourceGroup::new(engine, false)?;
    let container = group.name.as_str();
    // Unpacking an image mounts it.
    let spec = ContainerSpec::for_command(&base.id, group.get_labels(), &["bash", "/unkind/install"])
        .with_mount_privileges()
        .with_volume_mount(None, "/scratch");
    engine.create_container(container, spec).await?;
    let paths = FILES.map(|(path, _)| format!("/unkind/{}", path.trim_start_matches("harness-layer/")));
    let files: Vec<_> =
        paths.iter().zip(FILES).map(|(path, (_, content))| (path.as_str(), content.as_bytes())).collect();
    engine.upload_files(container, &files).await?;
    engine.run_container(container).await?;
    engine
        .load_image(engine.download(container, "/scratch/toolbox.tar").await?)
        .await
        .map_err(|error| error.add_context(TOOLBOX))?;

    let read_text = async |path| engine.download(container, path).await.map(String::from_utf8_lossy_owned);
    // With this group's labels, a user's own container of the image would be removed as an orphan.
    let mut labels = HashMap::from([RESOURCE_LABEL, OWNER_LABEL].map(|label| (label.to_owned(), String::new())));
    labels.insert(VERSION_LABEL.into(), read_text("/kind/version").await?.trim().trim_start_matches('v').into());
    labels.extend(read_text("/kind/unkind-kubeadm-patch.yaml").await.map(|patch| (PATCH_LABEL.into(), patch)));
    let config = ImageConfig {
        entrypoint: [vec!["/unkind/boot".into()], base.command.clone()].concat(),
        labels,
        stop_signal: "SIGRTMIN+3", // systemd's signal to shut down
    };
    engine.commit_container(container, name, config).await?;
    group.remove().await
}

async fn copy_kubectl(engine: &Engine, image: &str, tools_directory: &Path) -> Result<()> {
    let group = ResourceGroup::new(engine, false)?;
    engine.create_container(&group.name, ContainerSpec::new(image, group.get_labels())).await?;
    directories::write_atomically(
        &tools_directory.join("kubectl"),
        engine.download(&group.name, "/usr/bin/kubectl").await?,
        0o700,
    )?;
    group.remove().await
}
