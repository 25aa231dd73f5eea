//! The availability of each apiserver.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use futures::future::{join_all, try_join_all};
use kube::Client;
use tokio::time::{MissedTickBehavior, interval, timeout};

use super::{
    Control, Subject,
    availability::{Availability, PERIOD},
};
use crate::{
    cluster::{Api, ApiCredentials, Component},
    model::{Error, Names, Result, ScenarioDuration, fields},
    scenario::{Checker, Context},
    wait::{SHORT_TIMEOUT, retry_with_timeout},
};

const SAMPLE_TIMEOUT: Duration = Duration::from_secs(1);
/// An established connection is unaffected by a bad serving certificate, and stays on one load balancer backend.
const MAX_CONNECTION_AGE: Duration = Duration::from_millis(450);

fields! {
    /// Each apiserver serves a read from etcd within a second, asked ten times a second. A new connection is opened
    /// twice a second.
    ApiAvailability {} optional {
        /// The apiservers, each evaluated by itself. By default, all.
        node: Names,
        /// Asks the cluster's endpoint instead, which on `ha` is the load balancer.
        endpoint: bool,
        /// The budget of the longest outage. With neither budget, no outage is allowed.
        longest_outage: ScenarioDuration,
        /// The budget of all outages together.
        total_outage: ScenarioDuration,
    }
}

struct Connection {
    client: Client,
    access: ApiCredentials,
    open_time: Instant,
}

/// Samples one port with clients of its own, which never retry a 429.
struct Sampler<'a> {
    api: &'a Api,
    port: u16,
    /// Dropped after a failure, so that only a new connection ends an outage.
    connection: Option<Connection>,
}

impl<'a> Sampler<'a> {
    fn new(api: &'a Api, port: u16) -> Self {
        Self { api, port, connection: None }
    }

    /// Takes one sample. A rejection of credentials that `admin.conf` has since replaced is not an outage.
    async fn take_sample(&mut self) -> Result<()> {
        loop {
            let connection = match self.connection.take().filter(|old| old.open_time.elapsed() < MAX_CONNECTION_AGE) {
                Some(connection) => connection,
                None => {
                    let access = self.api.get_credentials();
                    Connection { client: access.connect(self.port).await?, access, open_time: Instant::now() }
                }
            };
            let request = http::Request::get("/api/v1/namespaces/default").body(Vec::new()).expect("the path is valid");
            let response = timeout(SAMPLE_TIMEOUT, connection.client.request_text(request)).await;
            let Err(error) = response.map_err(|_| Error::failed("no reply in 1 s"))? else {
                self.connection = Some(connection);
                return Ok(());
            };
            let status = match &error {
                kube::Error::Api(status) => Ok(status.code),
                other => Err(crate::model::get_root_cause(other)),
            };
            if !self.api.refresh_rejected_credentials(&connection.access, status).await {
                return Err(error.into());
            }
        }
    }
}

#[async_trait]
impl Subject for ApiAvailability {
    async fn watch(&self, context: &Context, mut control: Control) -> Result<String> {
        let api = context.cluster().api();
        let subjects: Vec<(String, u16)> = if self.endpoint == Some(true) {
            vec![("the API".into(), api.port)]
        } else {
            let nodes = context.cluster().nodes(self.node.as_ref().unwrap_or(&"control-planes".into())).await?;
            nodes.iter().map(|node| (format!("kube-apiserver on {node}"), node.api_port.unwrap_or(api.port))).collect()
        };
        let take_first_sample = |port| {
            retry_with_timeout(SHORT_TIMEOUT, move || async move { Sampler::new(api, port).take_sample().await })
        };
        try_join_all(subjects.iter().map(|(_, port)| take_first_sample(*port)))
            .await
            .map_err(|error| error.add_context("before it started"))?;
        control.start();

        let (control, clock) = (&control, || context.recorder().get_elapsed_seconds(Instant::now()));
        let verdicts = subjects.iter().map(|(subject, port)| async move {
            let (mut availability, mut ticks) = (Availability::default(), interval(PERIOD));
            ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
            let (mut sampler, mut is_last) = (Sampler::new(api, *port), false);
            while !is_last {
                // The last sample begins after the stop, so that a recovery which a wait has just seen is seen here too.
                is_last = control.stop.run_until_cancelled(ticks.tick()).await.is_none();
                if is_last {
                    sampler.connection = None;
                }
                let start_time = clock();
                let outcome = sampler.take_sample().await.map_err(|error| error.to_string());
                availability.add(start_time, clock(), outcome);
            }
            availability.record(context, control, subject);
            availability.evaluate(subject, self.longest_outage, self.total_outage)
        });
        let mut verdicts = join_all(verdicts).await;
        // An observed outage takes precedence over another apiserver's lack of samples.
        verdicts.sort_by_key(|verdict| !verdict.as_ref().is_err_and(Error::is_failure));
        Ok(verdicts.into_iter().collect::<Result<Vec<_>>>()?.join("; "))
    }

    fn check(&self, checker: &mut Checker) {
        if let Some(names) = &self.node {
            checker.component("node", names, Component::KubeApiserver);
            checker.require("endpoint", self.endpoint != Some(true), "give `node` or `endpoint`, not both");
        }
    }
}
