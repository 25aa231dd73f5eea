//! A Service's availability, as a pod sees it.
//!
//! The pod and the harness exchange samples and the Service's address through an `emptyDir` volume, which the harness
//! accesses on the node. That needs neither DNS nor the API, and survives log rotation and container restarts.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{Control, Subject, availability::Availability};
use crate::{
    cluster::{
        Api, HARNESS_NAMESPACE, Node, Selection, authority,
        kinds::{Pod, Service, parse_object},
        watch::{Change, Heartbeat, SelectionWatch, Update},
    },
    model::{Error, Result, ScenarioDuration, fields},
    scenario::{Checker, Context, conditions::ready::build_harness_pod_spec},
    wait::{SHORT_TIMEOUT, retry_with_timeout},
};

const SAMPLER_SCRIPT: &str = include_str!("service-sampler.bash");
const MOUNT_PATH: &str = "/monitor";
/// Bounds the samples that are lost if the pod is deleted.
const COLLECT_INTERVAL: Duration = Duration::from_secs(1);
const LAST_SAMPLE_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_GAP_SECONDS: f64 = 2.0;

fields! {
    /// A Service responds within a second to a probe pod, which sends about ten requests a second.
    ServiceAvailability {
        /// The Service's name.
        name: String,
    } optional {
        /// Its namespace. By default, `default`.
        namespace: String,
        /// Its port. By default, its first.
        port: i32,
        /// An HTTP path that must not give an error status. Without one, a TCP connection is enough.
        path: String,
        /// The node of the probe pod, which the scenario must leave running. By default, `control-plane`.
        from: String,
        /// The budget of the longest outage. With neither budget, no outage is allowed.
        longest_outage: ScenarioDuration,
        /// The budget of all outages together.
        total_outage: ScenarioDuration,
    }
}

/// Times are seconds on the node's clock.
struct Sample {
    start_time: f64,
    end_time: f64,
    outcome: Result<(), String>,
}

fn parse_sample(line: &str) -> Option<Sample> {
    let [start_time, end_time, result] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { return None };
    Some(Sample {
        start_time: start_time.parse().ok()?,
        end_time: end_time.parse().ok()?,
        outcome: if result == "ok" { Ok(()) } else { Err(result.into()) },
    })
}

/// The samples that have been copied from the pod's volume.
struct SampleLog<'a> {
    node: &'a Node,
    path: String,
    byte_offset: usize,
    samples: Vec<Sample>,
}

impl SampleLog<'_> {
    /// Reads the complete lines that were appended since the last call.
    async fn collect_samples(&mut self) -> Result<()> {
        let arguments = [self.path.as_str(), &self.byte_offset.to_string()];
        let bytes = self.node.run_script_bytes(include_str!("read-samples.bash"), &arguments).await?;
        let length = bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |index| index + 1);
        self.byte_offset += length;
        self.samples.extend(String::from_utf8_lossy(&bytes[..length]).lines().filter_map(parse_sample));
        Ok(())
    }

    /// Waits for a successful sample, and discards those before it.
    async fn wait_for_success(&mut self, api: &Api, pod: &Pod) -> Result<()> {
        let log = tokio::sync::Mutex::new(self);
        retry_with_timeout(SHORT_TIMEOUT, async || {
            let mut log = log.lock().await;
            log.collect_samples().await?;
            let Some(sample) = log.samples.pop() else {
                let reason = api.get_view::<Pod>(pod.get_selection()).await?.find_unready_reason();
                let reason = reason.map_or("no sample yet".into(), |reason| reason.to_string());
                return Err(Error::failed(format!("the probe pod: {reason}")));
            };
            let outcome = sample.outcome.clone();
            log.samples = vec![sample];
            outcome.map_err(Error::failed)
        })
        .await
    }

    /// Returns whether a sample that started after `stop_time` arrived within the timeout.
    async fn wait_for_sample_after(&mut self, stop_time: f64) -> bool {
        let collect = async {
            while self.collect_samples().await.is_err()
                || self.samples.last().is_none_or(|last| last.start_time < stop_time)
            {
                sleep(crate::wait::POLL_INTERVAL).await;
            }
        };
        tokio::time::timeout(LAST_SAMPLE_TIMEOUT, collect).await.is_ok()
    }
}

impl ServiceAvailability {
    fn build_selection(&self) -> Selection<'_> {
        Selection::all("v1", "Service", self.namespace.as_deref().unwrap_or("default")).named(&self.name)
    }

    /// Returns the `HOST:PORT` of `service`. Only a Service without a ClusterIP needs DNS.
    fn format_target(&self, service: &Value) -> Result<String> {
        let service: Service = parse_object(service)?;
        let (selection, spec) = (service.get_selection(), &service.spec);
        let port = self.port.and_then(|port| port.try_into().ok()).or(spec.ports.first().map(|first| first.port));
        let port = port.ok_or_else(|| Error::invalid(format!("{selection} has no ports, so `port` is required")))?;
        let dns_name = || format!("{}.{}.svc", self.name, selection.get_namespace());
        Ok(authority(&spec.cluster_ip.clone().filter(|address| address != "None").unwrap_or_else(dns_name), port))
    }

    /// Writes the Service's address to `path` on `node` whenever it differs from `target`.
    async fn follow_service(&self, api: &Api, node: &Node, path: &str, mut target: String) -> ! {
        let mut watch = SelectionWatch::start(api, self.build_selection(), Heartbeat::Disabled);
        loop {
            let service = match watch.receive_update().await {
                Update::Snapshot(mut services) => services.pop(),
                Update::Changes(mut changes) => match changes.pop() {
                    Some(Change::Applied(service)) => Some(service),
                    _ => None,
                },
                _ => None,
            };
            if let Some(new_target) = service.and_then(|service| self.format_target(&service).ok())
                && new_target != target
            {
                while node.write(path, &new_target, Some(0o644)).await.is_err() {
                    sleep(COLLECT_INTERVAL).await;
                }
                target = new_target;
            }
        }
    }

    async fn create_probe_pod(&self, api: &Api, node: &Node, target: &str) -> Result<Pod> {
        let mut spec =
            build_harness_pod_spec(SAMPLER_SCRIPT, &[MOUNT_PATH, target, self.path.as_deref().unwrap_or_default()]);
        spec["nodeName"] = node.object_name().into();
        // Without a CPU request, the pod would be throttled first under load.
        spec["containers"][0]["resources"] = json!({"requests": {"cpu": "100m"}});
        spec["containers"][0]["volumeMounts"] = json!([{"name": "monitor", "mountPath": MOUNT_PATH}]);
        spec["volumes"] = json!([{"name": "monitor", "emptyDir": {}}]);
        spec["tolerations"] = json!([{"operator": "Exists"}]);
        let metadata = json!({"name": format!("monitor-{:08x}", fastrand::u32(..)), "namespace": HARNESS_NAMESPACE});
        parse_object(&api.apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})).await?)
    }
}

#[async_trait]
impl Subject for ServiceAvailability {
    async fn watch(&self, context: &Context, mut control: Control) -> Result<String> {
        let (api, node) =
            (context.cluster().api(), context.cluster().node(self.from.as_deref().unwrap_or("control-plane")).await?);
        let subject = self.build_selection();
        let target = self.format_target(&api.list_nonempty(subject).await?[0])?;
        let pod = self.create_probe_pod(api, node, &target).await?;
        let uid = &pod.metadata.uid;
        let directory = format!("/var/lib/kubelet/pods/{uid}/volumes/kubernetes.io~empty-dir/monitor");

        let mut log = SampleLog { node, path: format!("{directory}/samples"), byte_offset: 0, samples: Vec::new() };
        log.wait_for_success(api, &pod)
            .await
            .map_err(|error| error.add_context(format_args!("{subject} is unavailable before the monitor started")))?;
        let clock_offset = context.recorder().get_elapsed_seconds(Instant::now()) - node.read_clock().await?;
        control.start();
        let collect_until_stop = async {
            while control.stop.run_until_cancelled(sleep(COLLECT_INTERVAL)).await.is_some() {
                // The next call reads what a failed one has missed.
                let _ = log.collect_samples().await;
            }
            let stop_time = context.recorder().get_elapsed_seconds(Instant::now()) - clock_offset;
            log.wait_for_sample_after(stop_time).await
        };
        let target_path = format!("{directory}/target");
        let is_complete = tokio::select! {
            is_complete = collect_until_stop => is_complete,
            never = self.follow_service(api, node, &target_path, target) => never,
        };
        let _ = tokio::time::timeout(LAST_SAMPLE_TIMEOUT, api.delete(pod.get_selection(), Some(0))).await;

        let (mut availability, mut previous_end, mut max_gap) = (Availability::default(), f64::MAX, 0.0_f64);
        for Sample { start_time, end_time, outcome } in log.samples {
            if start_time - previous_end > MAX_GAP_SECONDS {
                availability.end_outage();
            }
            (max_gap, previous_end) = (max_gap.max(start_time - previous_end), end_time);
            availability.add(start_time + clock_offset, end_time + clock_offset, outcome);
        }
        if !is_complete {
            availability.end_outage();
        }
        availability.record(context, &control, &subject.to_string());
        let verdict = availability.evaluate(&subject.to_string(), self.longest_outage, self.total_outage);
        let gap = match is_complete {
            _ if verdict.as_ref().is_err_and(Error::is_failure) => return verdict,
            false => format!("within {} of the monitor's end", ScenarioDuration(LAST_SAMPLE_TIMEOUT)),
            true if max_gap > MAX_GAP_SECONDS => format!("for {max_gap:.1} s"),
            true => return verdict,
        };
        Err(Error::inconclusive(format!("probe {} took no sample {gap}", pod.get_selection()))
            .with_hint("set `from` to a node that is left running"))
    }

    fn check(&self, checker: &mut Checker) {
        checker.check_selection(self.build_selection());
        checker.require("namespace", self.namespace.as_deref() != Some("*"), "expected one namespace, got `*`");
        if let Some(port) = self.port {
            checker.require("port", (1..=65535).contains(&port), format_args!("expected 1 to 65535, got {port}"));
        }
        if let Some(name) = &self.from {
            checker.node("from", name);
        }
        checker.require("path", self.path.as_ref().is_none_or(|path| path.starts_with('/')), "a path starts with `/`");
    }
}
