//! The standard disruptions.

use serde::Deserialize;

use super::target_node::{Candidates, build_choice_step};
use crate::{
    model::Result,
    scenario::{
        Source,
        steps::{AnyAction, Mode},
    },
    system::{Disruption, Need, Target},
};

#[derive(Deserialize)]
struct DisruptionsFile {
    disruptions: Vec<Disruption>,
}

/// Returns the disruptions of `standard.yaml`, whose procedures restart components in `restart_mode`.
pub(super) fn load_standard_disruptions(restart_mode: Mode, target: Option<&Target>) -> Result<Vec<Disruption>> {
    let source = Source::from_text("the standard disruptions", include_str!("standard.yaml"));
    let DisruptionsFile { mut disruptions } = source.parse("Disruptions")?;
    for disruption in &mut disruptions {
        for mode in disruption.procedure.iter_mut().filter_map(|step| get_restart_mode_mut(&mut step.action)) {
            *mode = Some(restart_mode);
        }
        if disruption.has_need(Need::Workers) {
            let is_drain = disruption.procedure.iter().any(|step| matches!(step.action, AnyAction::Drain(_)));
            let step = build_choice_step(if is_drain { Candidates::Drainable } else { Candidates::Workers }, target);
            disruption.prepare.get_or_insert_default().insert(0, step);
        }
    }
    Ok(disruptions)
}

fn get_restart_mode_mut(action: &mut AnyAction) -> Option<&mut Option<Mode>> {
    match action {
        AnyAction::Restart(step) => Some(&mut step.mode),
        AnyAction::Stop(step) => Some(&mut step.mode),
        AnyAction::SetFlags(step) => Some(&mut step.restart),
        AnyAction::RestoreBackup(operation) => Some(&mut operation.restart),
        AnyAction::RotateCa(operation) => Some(&mut operation.restart),
        AnyAction::EncryptSecrets(operation) => Some(&mut operation.restart),
        AnyAction::Upgrade(operation) => Some(&mut operation.restart),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn restart_mode_reaches_each_procedure_that_restarts_a_component() {
        let mut disruptions = load_standard_disruptions(Mode::Fast, None).unwrap();
        disruptions.retain(|disruption| serde_json::json!(disruption.procedure).to_string().contains(r#":"fast""#));
        let names: Vec<&str> = disruptions.iter().map(|disruption| disruption.name.as_str()).collect();
        assert_eq!(
            names,
            [
                "apiserver-restart",
                "oidc-flags",
                "etcd-quorum-loss",
                "etcd-restore",
                "ca-rotation",
                "encryption",
                "upgrade"
            ]
        );
    }
}
