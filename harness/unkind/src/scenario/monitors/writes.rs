//! Writes that the API has acknowledged must survive.

use std::{collections::BTreeSet, time::Duration};

use async_trait::async_trait;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    ResourceExt,
    api::{ListParams, ObjectMeta, PostParams},
};
use tokio::time::{sleep, timeout};

use super::{
    Control, Subject,
    availability::{MIN_SAMPLE_COUNT, PERIOD},
};
use crate::{
    cluster::HARNESS_NAMESPACE,
    model::{Error, Result, fields},
    require,
    scenario::Context,
    wait::{SHORT_TIMEOUT, retry_with_timeout},
};

fields! {
    /// Creates up to ten objects a second. Every one that was acknowledged must exist at the end.
    Writes {} optional {
        /// The fewest acknowledged writes that count as a test. By default, 5.
        at_least: i32,
    }
}

#[async_trait]
impl Subject for Writes {
    async fn watch(&self, context: &Context, mut control: Control) -> Result<String> {
        let api = context.cluster().api();
        let (writer, handle) = (
            format!("write-{:08x}", fastrand::u32(..)),
            kube::Api::<ConfigMap>::namespaced(api.client(), HARNESS_NAMESPACE),
        );
        let write = async |number: usize| {
            let name = format!("{writer}-{number:06}");
            let metadata = ObjectMeta {
                name: Some(name.clone()),
                labels: Some([("writer".into(), writer.clone())].into()),
                ..Default::default()
            };
            let (parameters, object) = (PostParams::default(), ConfigMap { metadata, ..Default::default() });
            let created = timeout(Duration::from_secs(2), handle.create(&parameters, &object))
                .await
                .map_err(|_| Error::unknown("no reply in 2 s"))??;
            Ok((name, created.uid()))
        };

        let mut numbers = 0..;
        let first = retry_with_timeout(SHORT_TIMEOUT, || write(numbers.next().unwrap_or_default()))
            .await
            .map_err(|error: Error| error.add_context("before it started"))?;
        let mut acknowledged = vec![first];
        control.start();
        while control.stop.run_until_cancelled(sleep(PERIOD)).await.is_some() {
            // One that was not acknowledged may or may not have happened, and both are right.
            acknowledged.extend(write(numbers.next().unwrap_or_default()).await);
        }

        let ours = ListParams::default().labels(&format!("writer={writer}"));
        let listed = retry_with_timeout(SHORT_TIMEOUT, async || Ok(handle.list_metadata(&ours).await?)).await;
        let present: BTreeSet<_> = listed
            .map_err(|error| error.add_context("the writes cannot be read back"))?
            .iter()
            .map(ResourceExt::uid)
            .collect();
        let lost: Vec<&String> =
            acknowledged.iter().filter(|(_, uid)| !present.contains(uid)).map(|(name, _)| name).collect();
        require!(
            lost.is_empty(),
            "{} of {} acknowledged writes were lost, first ConfigMap {HARNESS_NAMESPACE}/{}",
            lost.len(),
            acknowledged.len(),
            lost[0]
        );

        let (count, least) =
            (acknowledged.len(), self.at_least.map_or(MIN_SAMPLE_COUNT, |least| least.max(1) as usize));
        if count < least {
            return Err(Error::inconclusive(format!("{count} writes were acknowledged, and {least} are needed"))
                .with_hint("let the monitor run for longer"));
        }
        Ok(format!("{count} of {} writes were acknowledged, and none of those was lost", numbers.start))
    }
}
