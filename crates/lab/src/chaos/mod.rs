//! Breaks a throwaway stack under load, on a seeded schedule, and then audits it.

mod faults;
mod meddler;
mod report;
mod rig;

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use chrono::Utc;
use contracts::api::{FailureGroup, Page, Status};
use contracts::{FaultRecord, Style};
use futures::future::join_all;
use futures::stream::{FuturesUnordered, StreamExt};
use indicatif::ProgressBar;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use self::faults::Trouble;
pub use self::report::{Incident, Report};
use self::rig::Rig;
use crate::Client;
use crate::load::{Load, Mix, Pace, Workload};

const PROBE_EVERY: Duration = Duration::from_millis(250);
const GIVE_UP_AFTER: Duration = Duration::from_secs(60);

pub struct Options {
    /// The `sagashop` program.
    pub binary: PathBuf,
    pub seed: u64,
    pub duration: Duration,
    pub rate: f64,
    pub styles: Vec<Style>,
    pub replicas: usize,
    /// Only the faults whose name holds one of these texts.
    pub only: Vec<String>,
    /// How long each fault lasts, in place of a seeded 0.5 to 2.5 s.
    pub hold: Option<Duration>,
    pub fault_log: PathBuf,
}

pub async fn run(options: &Options, progress: &ProgressBar) -> Result<Report> {
    let mut deck = Trouble::all();
    let names: Vec<_> = deck.iter().map(ToString::to_string).collect();
    deck.retain(|trouble| {
        options.only.is_empty()
            || options.only.iter().any(|text| trouble.to_string().contains(text))
    });
    ensure!(!deck.is_empty(), "no fault has such a name; they are: {}", names.join(", "));
    let log = File::options().create(true).append(true).open(&options.fault_log);
    let log = log.with_context(|| format!("cannot open {}", options.fault_log.display()))?;

    progress.set_message("starting a throwaway stack");
    let mut rig = Rig::start(options).await?;
    let outcome = match break_and_audit(&rig, options, deck, log, progress).await {
        Ok(report) if report.holds() || options.styles == [Style::Naive] => Ok(report),
        Ok(report) => Ok(Report { kept: Some(rig.keep_evidence()), ..report }),
        Err(error) => {
            let (seed, kept) = (options.seed, rig.keep_evidence());
            Err(error
                .context(format!("seed {seed} broke off, leaving its data in {}", kept.display())))
        }
    };
    rig.stop().await;
    outcome
}

async fn break_and_audit(
    rig: &Rig,
    options: &Options,
    deck: Vec<Trouble>,
    mut log: File,
    progress: &ProgressBar,
) -> Result<Report> {
    let workload = Workload {
        styles: options.styles.clone(),
        mix: Mix::Rough,
        skus: 100,
        skew: 0.2,
        seed: options.seed,
    };
    let load = Load::start(&rig.client, workload, Pace::Open(options.rate), None).await?;

    let started = Instant::now();
    let mut incidents = Vec::new();
    for (trouble, hold) in
        schedule(deck, options.seed).take_while(|_| started.elapsed() < options.duration)
    {
        let (seconds, decided) = (started.elapsed().as_secs(), load.counts().decided());
        progress.set_message(format!(
            "{seconds} s, {decided} orders, fault {}: {trouble}",
            incidents.len() + 1
        ));
        let start = Utc::now();
        let readiness = trouble
            .inflict(rig, options.hold.unwrap_or(hold))
            .await
            .with_context(|| format!("cannot inflict {trouble}"))?;
        let (kind, target, symptom) =
            (trouble.kind().to_owned(), trouble.target(), trouble.symptom().to_owned());
        let record = FaultRecord {
            kind,
            target,
            symptom,
            start,
            end: Some(Utc::now()),
            fault: trouble.lab_fault(),
        };
        writeln!(log, "{}", serde_json::json!(record))?;
        incidents.push(Incident {
            record,
            readiness,
            recovery_seconds: recovery(&rig.client, &options.styles).await,
        });
    }

    progress.set_message("healed; waiting for every order to settle, then auditing");
    let load = load.finish().await?;
    let parked = rig.client.get::<Page<FailureGroup>>("/api/failed-messages/groups").await?.items;
    let (seed, fault_log) = (options.seed, options.fault_log.clone());
    Ok(Report { seed, incidents, parked, load, fault_log, kept: None })
}

/// Every fault once, in a seeded order; then again in another.
fn schedule(mut deck: Vec<Trouble>, seed: u64) -> impl Iterator<Item = (Trouble, Duration)> {
    let mut random = SmallRng::seed_from_u64(seed);
    let round = move || {
        deck.shuffle(&mut random);
        deck.iter()
            .map(|trouble| {
                (trouble.clone(), Duration::from_millis(random.random_range(500..=2500)))
            })
            .collect::<Vec<_>>()
    };
    std::iter::repeat_with(round).flatten()
}

/// Seconds until a new order of every style has been confirmed. None if that never happens.
async fn recovery(client: &Client, styles: &[Style]) -> Option<f64> {
    let started = Instant::now();
    let first_confirmed = async |style: &Style| {
        let probe = Workload::probe(*style);
        let (mut probes, mut ticks) = (FuturesUnordered::new(), tokio::time::interval(PROBE_EVERY));
        loop {
            tokio::select! {
                _ = ticks.tick() => probes.push(client.place(&probe, None, 10)),
                Some(answer) = probes.next() => if answer.is_ok_and(|order| order.status == Status::Confirmed) { return },
            }
        }
    };
    tokio::time::timeout(GIVE_UP_AFTER, join_all(styles.iter().map(first_confirmed))).await.ok()?;
    Some(started.elapsed().as_secs_f64())
}
