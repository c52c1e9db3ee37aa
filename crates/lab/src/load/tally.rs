//! What the clients saw.

use std::fmt;
use std::time::Duration;

use contracts::Reason;
use contracts::api::Status;
use hdrhistogram::Histogram;
use serde::Serialize;

use super::buyer::Seen;
use crate::audit::{self, Told};

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Counts {
    pub confirmed: u64,
    pub cancelled: u64,
    /// Those of the cancelled whose deadline passed.
    pub missed_deadline: u64,
    /// No order was made: a 503, or no connection.
    pub refused: u64,
    /// The client gave up before it learnt the outcome.
    pub unknown: u64,
    /// The generator itself had too many requests open.
    pub not_sent: u64,
    /// Answers that the API does not allow.
    pub errors: u64,
}

impl Counts {
    pub fn decided(&self) -> u64 {
        self.confirmed + self.cancelled
    }
}

pub struct Tally {
    pub counts: Counts,
    pub told: Told,
    /// In microseconds.
    to_decide: Histogram<u64>,
    to_refuse: Histogram<u64>,
}

impl Default for Tally {
    fn default() -> Self {
        let histogram = || Histogram::new_with_max(3_600_000_000, 3).expect("valid bounds");
        Self {
            counts: Counts::default(),
            told: Told::default(),
            to_decide: histogram(),
            to_refuse: histogram(),
        }
    }
}

impl Tally {
    pub fn record(&mut self, seen: Seen, latency: Duration) {
        self.told.orders.push((seen.id, seen.status));
        match seen.status {
            Status::Pending => return self.counts.unknown += 1,
            Status::Confirmed => self.counts.confirmed += 1,
            Status::Cancelled => self.counts.cancelled += 1,
        }
        self.counts.missed_deadline += u64::from(seen.reason == Some(Reason::DeadlinePassed));
        self.to_decide.saturating_record(latency.as_micros() as u64);
    }

    pub fn refuse(&mut self, key: String, latency: Duration) {
        self.counts.refused += 1;
        self.told.refused_keys.push(key);
        self.to_refuse.saturating_record(latency.as_micros() as u64);
    }

    pub fn report(
        &self,
        offered_for: Duration,
        decided_in_time: u64,
        drain: Duration,
        audit: audit::Report,
    ) -> Report {
        Report {
            seconds: offered_for.as_secs_f64(),
            decided: self.counts.decided(),
            decided_per_second: decided_in_time as f64 / offered_for.as_secs_f64(),
            counts: self.counts,
            latency_ms: Latency::of(&self.to_decide),
            refusal_latency_ms: Latency::of(&self.to_refuse),
            drain_seconds: drain.as_secs_f64(),
            audit,
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Latency {
    pub p50: f64,
    pub p90: f64,
    pub p99: f64,
    pub max: f64,
}

impl Latency {
    fn of(histogram: &Histogram<u64>) -> Self {
        let [p50, p90, p99, max] = [0.5, 0.9, 0.99, 1.]
            .map(|quantile| histogram.value_at_quantile(quantile) as f64 / 1000.);
        Self { p50, p90, p99, max }
    }
}

#[derive(Debug, Serialize)]
pub struct Report {
    /// How long the load was offered.
    pub seconds: f64,
    pub decided: u64,
    /// Of the orders decided while the load was offered.
    pub decided_per_second: f64,
    #[serde(flatten)]
    pub counts: Counts,
    pub latency_ms: Latency,
    pub refusal_latency_ms: Latency,
    /// From the last request until every order was settled.
    pub drain_seconds: f64,
    pub audit: audit::Report,
}

impl Report {
    pub fn holds(&self) -> bool {
        self.audit.holds()
            && self.audit.told_in_flight == 0
            && self.counts.errors == 0
            && self.decided > 0
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Counts { confirmed, cancelled, missed_deadline, refused, unknown, not_sent, errors } =
            self.counts;
        let Latency { p50, p90, p99, max } = self.latency_ms;
        writeln!(
            f,
            "Decided   {} orders in {:.1} s: {:.0} a second",
            self.decided, self.seconds, self.decided_per_second
        )?;
        writeln!(
            f,
            "Outcomes  {confirmed} confirmed, {cancelled} cancelled ({missed_deadline} by their deadline)"
        )?;
        writeln!(
            f,
            "Others    {refused} refused, {unknown} unknown, {not_sent} not sent, {errors} wrong answers"
        )?;
        writeln!(
            f,
            "Latency   p50 {p50:.1} ms, p90 {p90:.1} ms, p99 {p99:.1} ms, max {max:.1} ms"
        )?;
        match self.audit.told_in_flight {
            0 => writeln!(f, "Drained   in {:.1} s", self.drain_seconds)?,
            left => writeln!(f, "STUCK     {left} orders, after {:.0} s", self.drain_seconds)?,
        }
        write!(f, "{}", self.audit)
    }
}
