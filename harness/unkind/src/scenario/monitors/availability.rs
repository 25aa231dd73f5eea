//! From samples to outages, and from outages to a verdict.

use std::time::Duration;

use crate::{
    history::EventKind,
    model::{Error, Result, ScenarioDuration},
    require,
    scenario::Context,
};

/// Fewer than this cannot show that something was available.
pub(super) const MIN_SAMPLE_COUNT: usize = 5;
pub(super) const PERIOD: Duration = Duration::from_millis(100);

/// The samples of one subject. Times are seconds on the run's clock.
#[derive(Default)]
pub(super) struct Availability {
    samples: usize,
    /// Each outage runs from the start of its first failed sample to the start of the next good one.
    outages: Vec<Outage>,
    is_down: bool,
}

struct Outage {
    from: f64,
    to: f64,
    reason: String,
}

impl Outage {
    fn length(&self) -> ScenarioDuration {
        ScenarioDuration(Duration::from_secs_f64((self.to - self.from).max(0.0)))
    }
}

impl Availability {
    pub(super) fn add(&mut self, start_time: f64, end_time: f64, outcome: Result<(), String>) {
        self.samples += 1;
        match (self.outages.last_mut().filter(|_| self.is_down), &outcome) {
            (Some(outage), Ok(())) => outage.to = start_time,
            (Some(outage), Err(_)) => outage.to = end_time,
            (None, Err(reason)) => self.outages.push(Outage { from: start_time, to: end_time, reason: reason.clone() }),
            (None, Ok(())) => {}
        }
        self.is_down = outcome.is_err();
    }

    /// Ends the current outage at its last sample, as the time until the next sample was not observed.
    pub(super) fn end_outage(&mut self) {
        self.is_down = false;
    }

    pub(super) fn record(&self, context: &Context, control: &super::Control, subject: &str) {
        let mut longest_outage_seconds = control.longest_outage_seconds.lock();
        let longest_seconds = longest_outage_seconds.get_or_insert_default();
        for outage in &self.outages {
            let seconds = outage.length().0.as_millis() as f64 / 1000.0;
            *longest_seconds = seconds.max(*longest_seconds);
            context.recorder().record(EventKind::Outage {
                monitor: control.name.clone(),
                subject: subject.into(),
                from: outage.from,
                seconds,
            });
        }
    }

    /// With neither budget, no outage is allowed.
    pub(super) fn evaluate(
        &self,
        subject: &str,
        longest_allowed: Option<ScenarioDuration>,
        total_allowed: Option<ScenarioDuration>,
    ) -> Result<String> {
        let total = ScenarioDuration(self.outages.iter().map(|outage| outage.length().0).sum());
        let longest = self.outages.iter().max_by_key(|outage| outage.length());
        if let Some(outage) = longest {
            let (length, reason) = (outage.length(), &outage.reason);
            if let Some(budget) = longest_allowed.or(total_allowed.is_none().then(ScenarioDuration::default)) {
                require!(length < budget, "{subject} was unavailable for {length}, budget {budget}: {reason}");
            }
            if let Some(budget) = total_allowed {
                require!(total < budget, "{subject} was unavailable for {total} in all, budget {budget}: {reason}");
            }
            require!(
                !self.is_down,
                "{subject} was still unavailable when the monitor was evaluated, after {}: {reason}",
                total
            );
        }
        if self.samples < MIN_SAMPLE_COUNT {
            return Err(Error::inconclusive(format!(
                "{subject} was sampled {} times, and {MIN_SAMPLE_COUNT} are needed",
                self.samples
            ))
            .with_hint("let the monitor run for longer"));
        }
        let longest = longest.map(Outage::length).unwrap_or_default();
        Ok(format!("{subject}: {} samples, longest outage {longest}, total {total}", self.samples))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::secs;

    /// One sample a second: `x` is a failure.
    fn build_availability(history: &str) -> Availability {
        let mut availability = Availability::default();
        for (second, sample) in history.chars().enumerate() {
            availability.add(
                second as f64,
                second as f64 + 0.1,
                if sample == 'x' { Err("refused".into()) } else { Ok(()) },
            );
        }
        availability
    }

    #[test]
    fn the_longest_and_the_total_have_their_own_budgets() {
        let twice = build_availability("..xxx..xx..");
        assert_eq!(
            twice.evaluate("api", Some(secs(4)), Some(secs(6))).unwrap(),
            "api: 11 samples, longest outage 3 s, total 5 s"
        );
        assert_eq!(
            twice.evaluate("api", Some(secs(2)), None).unwrap_err().to_string(),
            "api was unavailable for 3 s, budget 2 s: refused"
        );
        assert!(twice.evaluate("api", None, Some(secs(4))).unwrap_err().to_string().contains("5 s in all"));
        assert!(
            twice.evaluate("api", None, None).is_err()
                && build_availability(".....").evaluate("api", None, None).is_ok()
        );
    }

    #[test]
    fn an_open_outage_fails_and_few_samples_prove_nothing() {
        assert!(build_availability(".....x").evaluate("api", Some(secs(9)), None).unwrap_err().is_failure());
        assert!(!build_availability("...").evaluate("api", None, None).unwrap_err().is_failure());
    }
}
