//! More callers than an engine serves at once, and more engines than one.

use anyhow::Result;

use crate::database::{Database, Kind};
use crate::load::Sample;
use crate::report;
use crate::worker::{Shift, employ};

async fn on_new_database(kind: Kind, workers: usize, callers: usize) -> Result<Vec<Shift>> {
    let database = Database::create(kind).await?;
    let shifts = employ(workers, &database.url, callers).await?;
    database.remove().await?;
    Ok(shifts)
}

pub async fn callers(kind: Kind) -> Result<()> {
    report::heading(&format!("{kind}, callers at once"));
    let (mut peak, mut last, mut repeated) = (0.0_f64, 0.0, 0);
    for callers in [32, 256, 1000, 10_000] {
        let Shift { sample, costs, peak_megabytes } = on_new_database(kind, 1, callers).await?.remove(0);
        report::sample(&format!("{callers}, in {peak_megabytes:.0} MB"), &sample);
        (peak, last, repeated) = (peak.max(sample.rate), sample.rate, repeated + costs.repeated_actions);
    }
    report::at_least("10,000 callers, times the peak", last / peak, 0.8);
    report::at_most("actions repeated after a lost lease", repeated as f64, 0.0);
    Ok(())
}

pub async fn workers(kind: Kind) -> Result<()> {
    report::heading(&format!("{kind}, processes with 32 in flight each"));
    for workers in 1..=4 {
        let shifts = on_new_database(kind, workers, 32).await?;
        report::sample(&workers.to_string(), &Sample::sum(shifts.into_iter().map(|shift| shift.sample).collect()));
    }
    Ok(())
}
