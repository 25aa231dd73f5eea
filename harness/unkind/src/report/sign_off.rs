//! The tables that identify what was qualified, and what each disruption hit.

use std::collections::BTreeSet;

use super::{RunResult, table::Table};
use crate::history::ReleaseInfo;

fn describe_release(release: &ReleaseInfo) -> String {
    let Some(chart) = &release.chart else { return "no chart".into() };
    let details =
        [(" ", &release.chart_version), (", app ", &release.app_version), (", by Helm ", &release.helm_version)];
    let details: String =
        details.iter().filter_map(|(label, value)| Some(format!("{label}{}", value.as_ref()?))).collect();
    format!("chart {chart}{details}")
}

/// Returns the distinct pairs of a label and a value that identify the software of `results`. Empty without a system.
pub(super) fn list_sign_off_entries(results: &[&RunResult]) -> Vec<(String, String)> {
    let mut entries = BTreeSet::new();
    for result in results.iter().filter(|result| result.system.is_some()) {
        let mut add_entry = |rank: u8, label: String, value: &str| entries.insert((rank, label, value.to_owned()));
        for (rank, label, value) in
            [(0, "System", &result.system), (3, "Node image", &result.image), (4, "unkind", &result.unkind_version)]
        {
            value.as_ref().map(|value| add_entry(rank, label.into(), value));
        }
        for release in &result.releases {
            add_entry(1, format!("Release {}", release.name), &describe_release(release));
        }
        for (image, id) in &result.images {
            add_entry(2, format!("Image {image}"), id);
        }
        for shortcut in &result.shortcuts {
            add_entry(5, "Shortcut".into(), shortcut);
        }
    }
    if entries.last().is_some_and(|(rank, ..)| *rank < 5) {
        entries.insert((5, "Shortcuts".into(), "none".into()));
    }
    entries.into_iter().map(|(_, label, value)| (label, value)).collect()
}

/// Builds the tables of targets, of monitors and of the sign-off record, if they have rows.
pub(super) fn build_sign_off_tables(results: &[&RunResult]) -> impl Iterator<Item = Table> {
    let (mut targets, mut monitors) = (Vec::new(), Vec::new());
    for result in results.iter().filter(|result| result.qualifying.is_some()) {
        let build_row = |first: &str, second: &str| {
            vec![
                result.format_title(),
                format!("{} {}", result.cluster, result.kubernetes),
                first.into(),
                second.into(),
            ]
        };
        targets.extend(result.target.iter().map(|target| build_row(&target.node, &target.pods.join(", "))));
        let rows = result
            .monitors
            .iter()
            .map(|monitor| build_row(&monitor.name, monitor.summary.lines().next().unwrap_or_default()));
        monitors.extend(rows);
    }
    let record = list_sign_off_entries(results).into_iter().map(|(label, value)| vec![label, value]).collect();
    let tables = [
        Table {
            title: "Targets",
            head: &["Disruption", "Cluster", "Target node", "Pods hit"],
            rows: targets,
            note: None,
        },
        Table { title: "Monitors", head: &["Disruption", "Cluster", "Monitor", "Result"], rows: monitors, note: None },
        Table { title: "Sign-off record", head: &["Tested", "Version"], rows: record, note: None },
    ];
    tables.into_iter().filter(|table| !table.rows.is_empty())
}
