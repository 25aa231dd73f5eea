//! How busy the host is, from Linux's counters.

use std::{fs, time::Instant};

/// The host's CPU counters at one moment, in seconds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Load {
    pub at: Instant,
    /// Time that the cores were in use, or taken by the hypervisor.
    pub busy: f64,
    /// Time that something was waiting for a core.
    pub stalled: f64,
    pub cores: f64,
}

impl Load {
    /// `None` where the kernel does not account for pressure.
    pub(crate) fn now() -> Option<Self> {
        let pressure = fs::read_to_string("/proc/pressure/cpu").ok()?;
        let stalled: f64 = pressure.lines().next()?.rsplit_once("total=")?.1.parse().ok()?;
        let stat = fs::read_to_string("/proc/stat").ok()?;
        let ticks: Vec<f64> = stat.lines().next()?.split_whitespace().filter_map(|field| field.parse().ok()).collect();
        let busy: f64 = [0, 1, 2, 5, 6, 7].iter().filter_map(|&column| ticks.get(column)).sum();
        let cores = stat.lines().skip(1).filter(|line| line.starts_with("cpu")).count() as f64;
        Some(Self { at: Instant::now(), busy: busy / 100.0, stalled: stalled / 1e6, cores })
    }

    /// The share of the time since `earlier` that something was waiting for a core.
    pub(crate) fn compute_pressure_since(&self, earlier: &Self) -> f64 {
        (self.stalled - earlier.stalled) / (self.at - earlier.at).as_secs_f64()
    }

    /// Describes the starvation since `earlier`, if the cores were contended and mostly used by others than the
    /// cluster, which used `own` seconds.
    pub(crate) fn detect_starvation_since(&self, earlier: &Self, own: f64) -> Option<String> {
        let others = (self.busy - earlier.busy - own) / ((self.at - earlier.at).as_secs_f64() * self.cores);
        let pressure = self.compute_pressure_since(earlier);
        (pressure > 0.5 && others > 0.5).then(|| {
            format!(
                "CPU pressure was {:.0} %, and other work took {:.0} % of the cores",
                pressure * 100.0,
                others * 100.0
            )
        })
    }
}

/// The memory that is free for new work, in bytes.
pub(crate) fn read_available_memory() -> Option<u64> {
    let info = fs::read_to_string("/proc/meminfo").ok()?;
    let line = info.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?;
    Some(line.trim().trim_end_matches(" kB").parse::<u64>().ok()? << 10)
}

pub(crate) fn read_inotify_limit(name: &str) -> Option<u64> {
    fs::read_to_string(format!("/proc/sys/fs/inotify/{name}")).ok()?.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn only_others_work_counts_as_starvation() {
        let before = Load { at: Instant::now(), busy: 0.0, stalled: 0.0, cores: 2.0 };
        let contended = Load { at: before.at + Duration::from_secs(10), busy: 20.0, stalled: 9.0, cores: 2.0 };
        assert!(contended.detect_starvation_since(&before, 4.0).unwrap().contains("80 % of the cores"));
        assert_eq!(contended.detect_starvation_since(&before, 18.0), None);
        assert_eq!(Load { stalled: 1.0, ..contended }.detect_starvation_since(&before, 4.0), None);
    }
}
