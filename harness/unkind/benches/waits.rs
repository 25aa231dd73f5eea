//! How soon a wait notices, and what waiting costs, with few objects and with many. `ci/bench` runs this.

use std::time::{Duration, Instant};

use tokio::time::sleep;
use unkind::prelude::*;

const SAMPLES: usize = 11;

fn config_map(set: usize, number: usize, state: &str) -> serde_json::Value {
    let metadata = json!({"name": format!("set-{set}-{number}"), "labels": {"set": set.to_string()}});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"state": state}})
}

fn all_done(set: usize) -> Object {
    Object::new("ConfigMap").selector(format!("set={set}")).cel("object.data.state == 'done'")
}

/// From the moment that `change` reports, to the end of a wait that began before it.
async fn latency(
    lab: &Lab,
    condition: impl Into<AnyCondition>,
    change: impl Future<Output = Result<Instant>>,
) -> Result<Duration> {
    let wait = async { lab.run(Eventually::new(secs(120), condition)).await.map(|()| Instant::now()) };
    let (noticed, changed) = tokio::try_join!(wait, change)?;
    Ok(noticed.saturating_duration_since(changed))
}

fn show_latency(what: &str, target: u32, mut samples: Vec<Duration>) {
    samples.sort();
    let [median, most] = [samples.len() / 2, samples.len() - 1].map(|index| samples[index].as_millis());
    println!("| Latency: {what} | median {median} ms, most {most} ms, n={} | {target} ms |", samples.len());
}

fn read_cpu_seconds() -> f64 {
    let stat = std::fs::read_to_string("/proc/self/stat").unwrap();
    stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap() / 100.0).sum()
}

/// What this process uses while a wait goes on that does not come true.
async fn show_cost(lab: &Lab, what: &str, wait: impl IntoStep) {
    let measure = async {
        sleep(Duration::from_secs(2)).await; // past its first list
        let before = read_cpu_seconds();
        sleep(Duration::from_secs(5)).await;
        (read_cpu_seconds() - before) / 5.0
    };
    let share =
        tokio::select! { share = measure => share, ended = lab.run(wait) => panic!("the wait ended: {ended:?}") };
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let resident = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:")?.trim_end_matches("kB").trim().parse::<u64>().ok())
        .unwrap();
    println!("| Cost: {what} | {:.1} % of a core, {} MiB | 5 %, 100 MiB |", share * 100.0, resident >> 10);
}

#[tokio::main]
async fn main() -> Result<()> {
    let lab = Lab::start("single").await?;
    let api = lab.cluster().api();
    // Long enough for the wait to have settled, and in no rhythm with its polls.
    let idle = |least: u64| sleep(Duration::from_millis(least + fastrand::u64(0..100)));
    println!("\n| Waits | Measured | Target |\n|---|---|---|");

    for set in [50, 5000] {
        lab.run(Apply::new().objects((0..set).map(|number| config_map(set, number, "done")).collect::<Vec<_>>()))
            .await?;
        let mut samples = Vec::new();
        for _ in 0..SAMPLES {
            api.apply(&config_map(set, 0, "pending")).await?;
            let change = async {
                idle(200 + set as u64 / 5).await;
                let sent = Instant::now();
                api.apply(&config_map(set, 0, "done")).await.map(|_| sent)
            };
            samples.push(latency(&lab, all_done(set), change).await?);
        }
        show_latency(&format!("the last of {set} objects"), 100, samples);
        api.apply(&config_map(set, 0, "pending")).await?;
        lab.run(Monitor::new(Always(Object::new("ConfigMap").selector(format!("set={set}")).count(set as i64))))
            .await?;
        show_cost(&lab, &format!("a wait and an `always` on {set} objects"), Eventually::new(secs(60), all_done(set)))
            .await;
        lab.run(Verify::new()).await?;
        api.apply(&config_map(set, 0, "done")).await?;
    }

    let mut samples = Vec::new();
    for number in 0..SAMPLES {
        let change = async {
            idle(200).await;
            let sent = Instant::now();
            api.apply(&config_map(1, number, "done")).await.map(|_| sent)
        };
        samples.push(
            latency(&lab, Request::get(&format!("/api/v1/namespaces/default/configmaps/set-1-{number}")), change)
                .await?,
        );
    }
    show_latency("a polled request", 100, samples);

    lab.run(Monitor::new(ApiAvailability::new().total_outage(secs(60)))).await?;
    let stuck = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "stuck"}, "spec": {"selector": {"matchLabels": {"a": "b"}},
        "template": {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "c", "image": "none", "imagePullPolicy": "Never"}]}}}});
    api.apply(&stuck).await?;
    show_cost(&lab, "`ready` and the API monitor", Ready::within(secs(60))).await;
    lab.run(Verify::new()).await?;

    for set in [50, 5000] {
        let mut samples = Vec::new();
        for _ in 0..3 {
            lab.run(Stop::component(KubeApiserver).mode(Mode::Fast)).await?;
            let back = async {
                lab.run(Start::component(KubeApiserver)).await?;
                while lab
                    .client()
                    .request_text(
                        http::Request::get("/api/v1/namespaces/default/configmaps?limit=1").body(Vec::new()).unwrap(),
                    )
                    .await
                    .is_err()
                {
                    sleep(Duration::from_millis(5)).await;
                }
                Ok(Instant::now())
            };
            samples.push(latency(&lab, all_done(set), back).await?);
        }
        show_latency(&format!("{set} objects, from the end of an API outage"), 250, samples);
    }
    lab.finish().await
}
