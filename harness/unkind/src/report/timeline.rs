//! One run's steps, faults, outages, restarts and CPU pressure, on one time axis.

use maud::{Html, html};

use super::{FaultInterval, RunRecord, RunResult, StepResult, StepStatus, table::seconds};
use crate::history::EventKind;

/// A quick step inside another, with no budget, would only crowd the picture.
const SHORTEST_INNER_STEP: f64 = 0.5;

struct Axis {
    from: f64,
    length: f64,
}

impl Axis {
    fn share(&self, at: f64) -> f64 {
        (100.0 * (at - self.from) / self.length).clamp(0.0, 100.0)
    }

    fn bar(&self, class: &str, from: f64, length: f64) -> Html {
        let (left, right) = (self.share(from), self.share(from + length));
        html! { i class=(class) style=(format!("left:{left:.2}%;width:{:.2}%", right - left)) {} }
    }

    /// At most ten round times.
    fn ticks(&self) -> impl Iterator<Item = f64> {
        let power = 10_f64.powf((self.length / 10.0).log10().floor());
        let gap = [1.0, 2.0, 5.0, 10.0]
            .map(|factor| factor * power)
            .into_iter()
            .find(|gap| self.length / gap <= 10.0)
            .unwrap_or(self.length);
        (0..10).map(move |count| f64::from(count) * gap).filter(|at| *at < self.length * 0.96)
    }
}

fn row(label: &str, depth: usize, track: Html, figure: &str) -> Html {
    html! { tr { th scope="row" style=[(depth > 0).then(|| format!("padding-left:{depth}em"))] title=(label) { (label) } td.track { (track) } td { (figure) } } }
}

fn render_step_row(axis: &Axis, result: &RunResult, index: usize) -> Html {
    let step = &result.steps[index];
    let depth = result.list_enclosing_steps(Some(index)).count() - 1;
    let status = format!("{:?}", step.status).to_lowercase();
    let track = html! {
        @if let Some(budget) = step.budget_seconds {
            (axis.bar(if axis.share(step.start_seconds + budget) < 100.0 { "budget" } else { "budget beyond" }, step.start_seconds, budget))
        }
        (axis.bar(&status, step.start_seconds, step.seconds))
    };
    let budget = step.budget_seconds.map(|budget| format!(" of {budget} s")).unwrap_or_default();
    let mark = if step.status == StepStatus::Passed { String::new() } else { format!(", {status}") };
    row(&step.name, depth, track, &format!("{}{budget}{mark}", seconds(step.seconds)))
}

fn render_fault_row(axis: &Axis, fault: &FaultInterval, run_end_seconds: f64) -> Html {
    let duration = fault.end_seconds.unwrap_or(run_end_seconds) - fault.start_seconds;
    let status = match (fault.is_verified, fault.end_seconds) {
        (false, _) => ", not verified",
        (true, None) => ", not reverted",
        (true, Some(_)) => "",
    };
    row(
        &fault.description,
        0,
        axis.bar("fault", fault.start_seconds, duration),
        &format!("fault of {}{status}", seconds(duration)),
    )
}

pub(super) fn render(record: &RunRecord) -> Html {
    let steps = &record.result.steps;
    let Some(first) = steps.first() else { return html! {} };
    let axis = Axis { from: first.start_seconds, length: (record.result.seconds - first.start_seconds).max(1.0) };
    let is_shown = |step: &StepResult| {
        step.parent.is_none() || step.status != StepStatus::Passed || step.seconds >= SHORTEST_INNER_STEP
    };
    let (mut moments, mut pressure) = (Vec::new(), Vec::new());
    for event in &record.events {
        match &event.kind {
            EventKind::Restart { subject, from } => {
                moments.push((*from, "restart", format!("{subject} started"), None))
            }
            EventKind::Outage { subject, from, seconds, .. } => {
                moments.push((*from, "outage", format!("{subject} was down"), Some(*seconds)))
            }
            EventKind::Pressure { share } => pressure.push((axis.share(event.at), *share)),
            _ => {}
        }
    }
    moments.sort_by(|a, b| a.0.total_cmp(&b.0));
    let points: String = pressure.iter().map(|(x, share)| format!(" {x:.1},{:.2}", 1.0 - share)).collect();
    html! {
        table.timeline {
            tr {
                th scope="col" { "Steps" }
                td.track { @for at in axis.ticks() { span style=(format!("left:{:.2}%", axis.share(axis.from + at))) { ((at * 10.0).round() / 10.0) " s" } } }
                th scope="col" { "Time of budget" }
            }
            @for index in (0..steps.len()).filter(|&index| is_shown(&steps[index])) { (render_step_row(&axis, &record.result, index)) }
            @if !moments.is_empty() || !record.result.faults.is_empty() { tr { th.section colspan="3" { "Faults, outages and restarts" } } }
            @for fault in &record.result.faults { (render_fault_row(&axis, fault, record.result.seconds)) }
            @for (at, class, label, length) in &moments {
                (row(label, 0, axis.bar(class, *at, length.unwrap_or(0.0)), &match length {
                    Some(length) => format!("outage of {}", seconds(*length)),
                    None => format!("{class} at {}", seconds((at - axis.from).max(0.0))),
                }))
            }
            @if let Some((end, _)) = pressure.last() {
                (row("Host CPU pressure", 0, html! {
                    svg viewBox="0 0 100 1" preserveAspectRatio="none" aria-hidden="true" { polygon points={ "0,1" (points) " " (format!("{end:.1}")) ",1" } {} }
                }, &format!("peak {:.0} %", 100.0 * pressure.iter().map(|(_, share)| *share).fold(0.0, f64::max))))
            }
        }
    }
}
