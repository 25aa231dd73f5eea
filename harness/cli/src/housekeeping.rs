//! `unkind cluster`, `image`, `doctor` and `clean`.

use std::path::Path;

use unkind::{
    Egress, Engine, Error, KeptCluster, Lab, NodeImage, Order, Result, Topology,
    history::{EventKind, Recorder},
};

use crate::{Exit, arguments, print_stderr, print_stdout};

pub fn progress() -> Recorder {
    Recorder::new(|event| match &event.kind {
        EventKind::Progress { message, .. } => print_stderr(format!("{:6.1}s  {message}", event.at)),
        EventKind::ClusterReady { name, image, .. } => {
            print_stderr(format!("{:6.1}s  {name} is ready, on {image}", event.at))
        }
        EventKind::Waiting { reason } => print_stderr(format!("{:6.1}s  waiting: {reason}", event.at)),
        _ => {}
    })
}

pub async fn cluster(command: arguments::Cluster) -> Result<()> {
    match command {
        arguments::Cluster::Up { profile, allow_egress, system, chart_options, provision_options } => {
            let mut system = system.map(unkind::system::System::from_file).transpose()?;
            chart_options.apply_values(system.as_mut().and_then(|system| system.install.as_mut()))?;
            let egress = if allow_egress { Egress::Allow } else { Egress::Deny };
            let order = Order {
                topology: Topology::named(&profile, Path::new("."))?,
                egress,
                settings: provision_options.settings(true)?,
            };
            let kept = Lab::order_with_system(&order, system.as_ref(), &progress()).await?.keep();
            print_stderr(format!("remove it with `unkind cluster down {}`", kept.name));
            print_stdout(format!("export KUBECONFIG={}", unkind::shell_quote(&kept.kubeconfig.to_string_lossy())));
        }
        arguments::Cluster::List => {
            for kept in KeptCluster::list(&Engine::connect().await?).await? {
                print_stdout(format!("{}  {}", kept.name, kept.kubeconfig.display()));
            }
        }
        arguments::Cluster::RevertFaults { name } => {
            let engine = Engine::connect().await?;
            let clusters = select_clusters(&engine, name.as_slice(), false).await?;
            let kept = clusters.first().ok_or_else(|| {
                Error::invalid("there is no kept cluster").with_hint("`unkind run --keep` leaves its cluster running")
            })?;
            let recorder = Recorder::new(|event| match &event.kind {
                EventKind::Fault { description, .. } => print_stdout(description),
                EventKind::Waiting { reason } => print_stderr(format!("waiting: {reason}")),
                _ => {}
            });
            if kept.revert_faults(&engine, &recorder).await? == 0 {
                print_stdout(format!("{} has no active fault", kept.name));
            }
        }
        arguments::Cluster::Down { names, all } => {
            let engine = Engine::connect().await?;
            for kept in select_clusters(&engine, &names, all).await? {
                kept.remove(&engine).await?;
                print_stdout(format!("removed {}", kept.name));
            }
        }
    }
    Ok(())
}

/// Returns the kept clusters `names`. Without a name, several clusters are ambiguous unless `selects_all` is set.
async fn select_clusters(engine: &Engine, names: &[String], selects_all: bool) -> Result<Vec<KeptCluster>> {
    let mut clusters = if names.is_empty() { KeptCluster::list(engine).await? } else { Vec::new() };
    if clusters.len() > 1 && !selects_all {
        return Err(Error::invalid(format!("there are {} kept clusters", clusters.len()))
            .with_hint("name one from `unkind cluster list`; `cluster down` also takes --all"));
    }
    for name in names {
        clusters.push(KeptCluster::named(engine, name).await?);
    }
    Ok(clusters)
}

pub async fn image(arguments::Image::Build { kubernetes, .. }: arguments::Image) -> Result<()> {
    let engine = Engine::connect().await?;
    engine.remove_orphans_with_timeout().await;
    let image = NodeImage::build(&engine, &kubernetes, &progress()).await?;
    print_stderr(format!("{} is ready, with {} in it", image.origin, unkind::TOOLBOX));
    print_stdout(image.name);
    Ok(())
}

pub async fn doctor() -> Result<Exit> {
    let mut exit = Exit::AsExpected;
    for finding in unkind::doctor::run_checks().await {
        let (mark, text) = match finding.outcome {
            Ok(found) => ("ok", found),
            Err(error) if finding.is_vital => {
                exit = Exit::CouldNotTell;
                ("FAIL", error.to_string())
            }
            Err(error) => ("warn", error.to_string()),
        };
        print_stdout(format!("{mark:4}  {:14} {}", finding.subject, text.replace('\n', &format!("\n{:21}", ""))));
    }
    Ok(exit)
}

pub async fn clean(images: bool) -> Result<()> {
    print_stdout(format!("removed {} snapshots", unkind::clear_snapshots()?));
    let engine = Engine::connect().await?;
    let mut removed = engine.remove_orphans().await?;
    removed.extend(NodeImage::remove_orphaned_stores(&engine).await?);
    if images {
        removed.extend(NodeImage::remove_all(&engine).await?);
    }
    removed.iter().for_each(|name| print_stdout(format!("removed {name}")));
    for kept in KeptCluster::list(&engine).await? {
        print_stderr(format!("{0} is kept; remove it with `unkind cluster down {0}`", kept.name));
    }
    Ok(())
}
