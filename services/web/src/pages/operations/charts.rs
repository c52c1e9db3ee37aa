//! The last minute's orders a second, and their time to decide.

use std::collections::BTreeMap;

use chassis::http::Problem;
use chrono::{DateTime, Utc};
use contracts::api::{Page, Throughput};
use maud::{Markup, html};
use tokio::sync::Mutex;

use crate::Site;
use crate::diagram::Tone;

const SECONDS: usize = 60;
const HEIGHT: f64 = 100.;

type Series = (&'static str, Tone, fn(&Throughput) -> f64);

const RATES: [Series; 2] = [
    ("confirmed", Tone::Good, |second| second.confirmed as f64),
    ("cancelled", Tone::Undone, |second| second.cancelled as f64),
];
const TIMES: [Series; 2] =
    [("median", Tone::Busy, |second| second.p50_ms), ("p99", Tone::Bad, |second| second.p99_ms)];

/// The seconds that one feed has read, so that it asks only for those since.
#[derive(Default)]
pub struct Minute(Mutex<BTreeMap<DateTime<Utc>, Throughput>>);

impl Minute {
    pub async fn charts(&self, site: &Site) -> Result<Markup, Problem> {
        let mut known = self.0.lock().await;
        // The newest known second is read again, because its last orders may have committed late.
        let since = known.keys().last().map(|last| (Utc::now() - *last).num_seconds() as usize);
        let wanted = since.unwrap_or(SECONDS).min(SECONDS);
        let news: Page<Throughput> =
            site.order.get(&format!("/api/throughput?seconds={wanted}")).await?;
        known.extend(news.items.into_iter().map(|second| (second.second, second)));
        while known.len() > SECONDS {
            known.pop_first();
        }
        let seconds: Vec<_> = known.values().collect();
        Ok(html! {
            .columns {
                (chart("Orders a second", &RATES, &seconds))
                (chart("Time to decide, in ms", &TIMES, &seconds))
            }
        })
    }
}

fn chart(title: &str, series: &[Series], seconds: &[&Throughput]) -> Markup {
    let values = series.iter().flat_map(|(.., value)| seconds.iter().map(|second| value(second)));
    let top = round_up(values.fold(10., f64::max));
    let points = |value: fn(&Throughput) -> f64| -> String {
        let heights = seconds.iter().map(|second| HEIGHT * (1. - value(second) / top));
        heights.enumerate().map(|(x, y)| format!("{x},{y:.1} ")).collect()
    };
    html! {
        section.card {
            .spread {
                h2 { (title) }
                p.buttons {
                    @for (name, tone, value) in series {
                        span.badge.(tone) { (name) " " (seconds.last().map_or(0., |last| value(last)).round()) }
                    }
                }
            }
            .chart {
                .scale { span { (top) } span { (top / 2.) } span { "0" } }
                svg viewBox={"0 0 " (SECONDS - 1) " " (HEIGHT)} preserveAspectRatio="none" role="img" aria-label=(title) {
                    path d={"M0 0 H" (SECONDS - 1) " M0 " (HEIGHT / 2.) " H" (SECONDS - 1)} {}
                    @for (_, tone, value) in series.iter().rev() { polyline.(tone) points=(points(*value)) {} }
                }
                .spread { span { "a minute ago" } span { "now" } }
            }
        }
    }
}

/// To one significant digit, for the top of the scale.
fn round_up(value: f64) -> f64 {
    let unit = 10_f64.powf(value.log10().floor());
    (value / unit).ceil() * unit
}
