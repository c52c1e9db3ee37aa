use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use comfy_table::{Table, presets};
use contracts::FaultRecord;
use contracts::api::FailureGroup;
use serde::Serialize;

use crate::load;

/// How the cause of a poison message begins.
const POISON: &str = "not a JSON message";

#[derive(Serialize)]
pub struct Incident {
    #[serde(flatten)]
    pub record: FaultRecord,
    /// What `/readyz` complained of during the fault.
    pub readiness: Option<String>,
    /// From the part being back until an order of every style was confirmed. Null if none was.
    pub recovery_seconds: Option<f64>,
}

#[derive(Serialize)]
pub struct Report {
    pub seed: u64,
    pub incidents: Vec<Incident>,
    pub parked: Vec<FailureGroup>,
    #[serde(flatten)]
    pub load: load::Report,
    pub fault_log: PathBuf,
    /// The stack's folder, which is kept after a failure.
    pub kept: Option<PathBuf>,
}

impl Report {
    pub fn holds(&self) -> bool {
        let audit = &self.load.audit;
        self.load.holds()
            && audit.in_flight == 0
            && audit.needs_attention.is_empty()
            && self.parked.iter().all(|group| group.cause.starts_with(POISON))
            && self.incidents.iter().all(|incident| incident.recovery_seconds.is_some())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut by_fault = BTreeMap::<_, Vec<_>>::new();
        for Incident { record, recovery_seconds, .. } in &self.incidents {
            by_fault.entry((&record.kind, &record.target)).or_default().push(*recovery_seconds);
        }
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_header([
            "fault",
            "target",
            "times",
            "outcome",
            "slowest recovery",
        ]);
        for ((kind, target), recoveries) in by_fault {
            let slowest = recoveries
                .iter()
                .try_fold(0., |slowest, seconds| seconds.map(|seconds| seconds.max(slowest)));
            let (outcome, slowest) = slowest.map_or(("STUCK", "-".to_owned()), |seconds| {
                ("recovered", format!("{seconds:.2} s"))
            });
            table.add_row([kind, target, &recoveries.len().to_string(), outcome, &slowest]);
        }
        writeln!(
            f,
            "{table}\n\nFaults    {}, from seed {}; logged in {}",
            self.incidents.len(),
            self.seed,
            self.fault_log.display()
        )?;
        for FailureGroup { service, cause, count } in &self.parked {
            let note = if cause.starts_with(POISON) { "the poison" } else { "UNEXPECTED" };
            writeln!(f, "Parked    {count} in {service} ({note}): {cause}")?;
        }
        write!(f, "{}", self.load)?;
        match &self.kept {
            Some(dir) => {
                write!(f, "\nThe run FAILED. Its databases and logs are in {}", dir.display())
            }
            None => Ok(()),
        }
    }
}
