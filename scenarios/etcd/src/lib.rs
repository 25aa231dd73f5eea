//! Scenarios about etcd: losing it, restoring it, and what is stored in it.

use unkind::{embedded_scenarios, prelude::*};

/// Every scenario of this area.
pub fn scenarios() -> Result<Vec<Scenario>> {
    let written = embedded_scenarios!(
        "core/encryption-status.yaml",
        "core/etcd-cert-order.yaml",
        "library/dead-member-blocks-join.yaml",
        "library/key-dropped-early.yaml",
        "library/keys-disagree.yaml",
        "library/lost-data-directory.yaml",
        "library/outage-ends-leaders.yaml",
        "library/quorum-lost.yaml",
        "library/quota-alarm.yaml",
        "library/restore-splits-members.yaml",
        "library/restore-stale-watchers.yaml"
    );
    Ok([written?, vec![etcd_restart()]].concat())
}

fn etcd_restart() -> Scenario {
    Scenario::new("etcd-restart")
        .tag("core")
        .description("etcd is killed under a StatefulSet and a stream of writes, and no acknowledged write is lost.")
        .step(Apply::yaml(include_str!("database.yaml")))
        .step(Ready::within(secs(90)).named("the database is up"))
        .step(Capture::new("ETCD").component(ComponentId::new(Etcd)))
        .step(Monitor::new(Writes::new()))
        .step(Consistently::new(secs(1), EtcdState::new()).named("writes are going on"))
        .step(Kill::component(Etcd).on("control-plane"))
        .step(Ready::within(secs(45)))
        .step(
            Consistently::new(secs(1), ComponentState::new(Etcd).differs_from("${ETCD}"))
                .named("etcd is a new container"),
        )
        .step(Verify::new().named("no acknowledged write is lost"))
}
