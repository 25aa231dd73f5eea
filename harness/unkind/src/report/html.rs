//! `index.html`: one page that needs no script and no network.

use std::collections::BTreeSet;

use maud::{DOCTYPE, Html, html};

use super::{
    RunRecord, RunResult, Summary,
    table::{Table, seconds},
    timeline,
};
use crate::history::EventKind;

pub(super) fn render(records: &[&RunRecord], summary: &Summary) -> String {
    let (fine, troubled): (Vec<_>, Vec<_>) =
        records.iter().enumerate().partition(|(_, record)| record.result.verdict.is_expected());
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { "unkind: " (summary.format_counts()) }
                style { (Html::from_already_escaped_const(include_str!("report.css"))) }
            }
            body {
                header {
                    h1 { "unkind: " (summary.format_counts()) }
                    a href="#runs" { "Skip to the runs" }
                    fieldset aria-label="Theme" {
                        @for theme in ["system", "light", "dark"] {
                            label { input type="radio" name="theme" id=(theme) checked[theme == "system"]; (theme) }
                        }
                    }
                }
                main {
                    (matrix(records))
                    @for shown in &summary.tables { (table(shown)) }
                    h2 #runs tabindex="-1" { "Runs" }
                    @for (position, (index, record)) in troubled.iter().chain(&fine).enumerate() {
                        (run(*index, record, position < troubled.len().min(5) || records.len() == 1))
                    }
                }
            }
        }
    };
    page.into_string()
}

fn matrix(records: &[&RunRecord]) -> Html {
    let column = |result: &RunResult| format!("{} {}", result.cluster, result.kubernetes);
    let columns: BTreeSet<String> = records.iter().map(|record| column(&record.result)).collect();
    let mut rows = std::collections::BTreeMap::<&str, Vec<(usize, &RunResult)>>::new();
    for (index, record) in records.iter().enumerate() {
        rows.entry(&record.result.name).or_default().push((index, &record.result));
    }
    html! {
        h2 { "Matrix" }
        table {
            tr { th scope="col" { "Run" } @for title in &columns { th scope="col" { (title) } } }
            @for (name, runs) in &rows {
                tr {
                    th scope="row" { (name) }
                    @for title in &columns {
                        td {
                            @for (index, result) in runs.iter().filter(|(_, result)| column(result) == *title) {
                                a.verdict.(result.verdict) href={ "#run-" (index) } title=(result.format_title()) { (result.verdict) } " "
                            }
                        }
                    }
                }
            }
        }
    }
}

fn table(table: &Table) -> Html {
    html! {
        h2 { (table.title) }
        table {
            tr { @for title in table.head { th scope="col" { (title) } } }
            @for row in &table.rows { tr { @for cell in row { td { (cell) } } } }
        }
        @if let Some(note) = &table.note { p { (note) } }
    }
}

fn run(index: usize, record: &RunRecord, is_open: bool) -> Html {
    let result = &record.result;
    let evidence = record.events.iter().find_map(|event| match &event.kind {
        EventKind::Evidence { files, .. } => Some(files),
        _ => None,
    });
    html! {
        details.run open[is_open] {
            summary {
                span.verdict.(result.verdict) { (result.verdict) } " " b { (result.format_title()) } " "
                span.faint { (result.cluster) " " (result.kubernetes) ", " (seconds(result.seconds)) }
            }
            div id={ "run-" (index) } tabindex="-1" {
                dl {
                    @if let Some(step) = result.failed_step.and_then(|step| result.steps.get(step)) { dt { "Step" } dd { (step.name) } }
                    @if let Some(source) = result.find_failed_source() { dt { "Source" } dd { code { (source) } } }
                    @if let Some(message) = &result.message { dt { "Cause" } dd { pre { (message) } } }
                    @if !result.lines.is_empty() { dt { "Logs" } dd { pre { (result.lines.join("\n")) } } }
                    @if let Some(command) = &result.rerun { dt { "Run it again" } dd { code { (command) } } }
                    @if !result.shortcuts.is_empty() { dt { "Shortcuts" } dd { (result.shortcuts.join("; ")) } }
                }
                (timeline::render(record))
                @if let Some(files) = evidence {
                    details {
                        summary { "Evidence, " (files.len()) " files" }
                        ul { @for file in files { li { a href={ (result.directory()) "/evidence/" (file) } { (file) } } } }
                    }
                }
            }
        }
    }
}
