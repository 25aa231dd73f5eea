//! The availability and durability of the user's system, as its own client sees them.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Instant,
};

use async_trait::async_trait;

use super::{
    Control, Subject,
    availability::{Availability, MIN_SAMPLE_COUNT, PERIOD},
    client_pod::ClientPod,
};
use crate::{
    model::{Error, Result, ScenarioDuration, fields, secs},
    require,
    scenario::{Checker, Context},
    wait::{SHORT_TIMEOUT, retry_with_timeout},
};

const SUBJECT: &str = "the client's writes";
const DEFAULT_TIMEOUT: ScenarioDuration = secs(5);
const MAX_TIMEOUT: ScenarioDuration = secs(120);
const READ_TIMEOUT: ScenarioDuration = secs(20);
const MAX_LISTED_NUMBERS: usize = 10;

fields! {
    /// Runs the user's client in a pod, one write after another. A write that fails or times out is an outage.
    ClientWrites {
        /// The client's image. It needs no shell.
        image: String,
        /// The program and arguments of one write, with a rising `SEQUENCE` in its environment. Exit 0 acknowledges it.
        write: Vec<String>,
    } optional {
        /// The program and arguments that print the stored numbers, one to a line. Each acknowledged one must be there.
        read: Vec<String>,
        /// Environment variables, in addition to the run's variables.
        env: BTreeMap<String, String>,
        /// The namespace in which short Service names are resolved. By default, `default`.
        namespace: String,
        /// The node of the pod, which the scenario must leave running. By default, `control-plane`.
        from: String,
        /// When a write is killed. It may then be stored or not. By default, 5s.
        timeout: ScenarioDuration,
        /// The budget of the longest outage. With neither budget, no outage is allowed.
        longest_outage: ScenarioDuration,
        /// The budget of all outages together.
        total_outage: ScenarioDuration,
    }
}

/// The last number that any monitor of the run has used, so that an older write cannot substitute for a lost one.
#[derive(Default)]
struct LastSequence(u64);

fn parse_numbers(output: &str) -> Result<BTreeSet<u64>> {
    let parse_line = |line: &str| {
        line.parse().map_err(|_| {
            let line = crate::redaction::truncate_redacted(line, 100);
            Error::inconclusive(format!("`read` printed `{line}`, expected one number to a line"))
        })
    };
    output.lines().map(str::trim).filter(|line| !line.is_empty()).map(parse_line).collect()
}

fn require_stored_numbers(acknowledged: &[u64], stored: &BTreeSet<u64>) -> Result<()> {
    let lost: Vec<String> = acknowledged.iter().filter(|number| !stored.contains(number)).map(u64::to_string).collect();
    let ellipsis = if lost.len() > MAX_LISTED_NUMBERS { ", ..." } else { "" };
    let listed = lost[..lost.len().min(MAX_LISTED_NUMBERS)].join(", ");
    require!(
        lost.is_empty(),
        "{} of {} acknowledged writes are lost: {listed}{ellipsis}",
        lost.len(),
        acknowledged.len()
    );
    Ok(())
}

struct Client<'a> {
    monitor: &'a ClientWrites,
    context: &'a Context,
    pod: &'a ClientPod<'a>,
    variables: BTreeMap<String, String>,
}

impl Client<'_> {
    /// Returns the number that was acknowledged, or why none was.
    async fn write_next_number(&self) -> Result<Result<u64, String>> {
        let number = {
            let last_sequence = self.context.state::<LastSequence>();
            let mut last_sequence = last_sequence.lock();
            last_sequence.0 += 1;
            last_sequence.0
        };
        let mut variables = self.variables.clone();
        variables.insert("SEQUENCE".into(), number.to_string());
        let timeout = self.monitor.timeout.unwrap_or(DEFAULT_TIMEOUT);
        Ok(self.pod.run_program(&self.monitor.write, &variables, timeout).await?.map(|_| number))
    }

    async fn read_numbers(&self, arguments: &[String]) -> Result<BTreeSet<u64>> {
        let output = self.pod.run_program(arguments, &self.variables, READ_TIMEOUT).await?;
        parse_numbers(&output.map_err(|reason| Error::unknown(format!("`read` failed: {reason}")))?)
    }

    /// It retries, as `read` may reach a replica that lags.
    async fn verify_stored_numbers(&self, acknowledged: &[u64]) -> Result<()> {
        let Some(read) = &self.monitor.read else { return Ok(()) };
        let result = retry_with_timeout(SHORT_TIMEOUT, async || {
            require_stored_numbers(acknowledged, &self.read_numbers(read).await?)
        })
        .await;
        result.map_err(|error| if error.is_unknown() { error.into_setup_error() } else { error })
    }

    /// Returns the first acknowledged number, once `read` has shown it.
    async fn verify_healthy(&self) -> Result<u64> {
        // The store may have numbers from before this run, or may not exist before the first write.
        if let Some(read) = &self.monitor.read
            && let Some(highest) = self.read_numbers(read).await.unwrap_or_default().pop_last()
        {
            let last_sequence = self.context.state::<LastSequence>();
            let mut last_sequence = last_sequence.lock();
            last_sequence.0 = last_sequence.0.max(highest.min(i64::MAX as u64));
        }
        let number =
            retry_with_timeout(SHORT_TIMEOUT, async || self.write_next_number().await?.map_err(Error::failed)).await?;
        self.verify_stored_numbers(&[number]).await.map(|()| number)
    }

    async fn sample_until_stop(&self, control: &mut Control) -> Result<String> {
        let first_number = self
            .verify_healthy()
            .await
            .map_err(|error| error.add_context("the client fails before the monitor started"))?;
        control.start();
        let (mut acknowledged, mut availability) = (vec![first_number], Availability::default());
        let get_time = || self.context.recorder().get_elapsed_seconds(Instant::now());
        let (mut sample_count, mut gap, mut slowest_seconds) = (0, None, 0.0_f64);
        loop {
            let (is_last, start_time) = (control.stop.is_cancelled() && sample_count >= MIN_SAMPLE_COUNT, get_time());
            match self.write_next_number().await {
                Ok(Ok(number)) => {
                    // An outage lasts until the acknowledgement, for which a client may have been blocked.
                    let end_time = get_time();
                    availability.add(end_time, end_time, Ok(()));
                    slowest_seconds = slowest_seconds.max(end_time - start_time);
                    acknowledged.push(number);
                }
                Ok(Err(reason)) => availability.add(start_time, get_time(), Err(reason)),
                Err(error) => {
                    availability.end_outage();
                    gap = Some(error);
                    break;
                }
            }
            sample_count += 1;
            if is_last {
                break;
            }
            tokio::time::sleep(PERIOD).await;
        }
        availability.record(self.context, control, SUBJECT);
        let summary = availability.evaluate(SUBJECT, self.monitor.longest_outage, self.monitor.total_outage);
        let durability = match gap {
            Some(error) => Err(error),
            None => self.verify_stored_numbers(&acknowledged).await,
        };
        Error::combine(durability.err().into_iter().chain(summary.clone().err()))?;
        let verification = if self.monitor.read.is_some() { "all read back" } else { "not read back" };
        Ok(format!(
            "{}; {} acknowledged, the slowest in {slowest_seconds:.1} s, {verification}",
            summary?,
            acknowledged.len()
        ))
    }
}

#[async_trait]
impl Subject for ClientWrites {
    async fn watch(&self, context: &Context, mut control: Control) -> Result<String> {
        let node = context.cluster().node(self.from.as_deref().unwrap_or("control-plane")).await?;
        let pod = ClientPod::start(context, node, &self.image, self.namespace.as_deref().unwrap_or("default")).await;
        let pod = pod.map_err(Error::into_setup_error)?;
        let variables = context.variables().into_iter().chain(self.env.clone().unwrap_or_default()).collect();
        let result = Client { monitor: self, context, pod: &pod, variables }.sample_until_stop(&mut control).await;
        pod.delete(context).await;
        result
    }

    fn check(&self, checker: &mut Checker) {
        for (field, arguments) in [("write", Some(&self.write)), ("read", self.read.as_ref())] {
            checker.require(
                field,
                arguments.is_none_or(|arguments| !arguments.is_empty()),
                "expected a program and its arguments",
            );
        }
        if let Some(timeout) = self.timeout {
            let is_valid = !timeout.0.is_zero() && timeout <= MAX_TIMEOUT;
            checker.require(
                "timeout",
                is_valid,
                format_args!("expected more than 0s and up to {MAX_TIMEOUT}, got {timeout}"),
            );
        }
        self.from.iter().for_each(|name| checker.node("from", name));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_acknowledged_number_that_is_missing_is_a_violation() {
        let stored = parse_numbers(" 1\r\n\n2\n2\n7\n").unwrap();
        assert!(require_stored_numbers(&[1, 2], &stored).is_ok());
        assert_eq!(
            require_stored_numbers(&[1, 3, 4], &stored).unwrap_err().to_string(),
            "2 of 3 acknowledged writes are lost: 3, 4"
        );
        assert!(!parse_numbers("1\n(1 row)").unwrap_err().is_failure());
    }
}
