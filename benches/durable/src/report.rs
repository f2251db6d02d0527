//! How figures are printed.

use crate::load::{Latencies, Sample};

pub fn heading(title: &str) {
    println!("\n{title:<56}{:>10}{:>10}{:>10}", "orders/s", "p50 ms", "p99 ms");
}

pub fn sample(name: &str, sample: &Sample) {
    println!("  {name:<54}{:>10.0}{}", sample.rate, percentiles(&sample.latencies));
}

pub fn latency_heading(title: &str) {
    println!("\n{title:<66}{:>10}{:>10}", "p50 ms", "p99 ms");
}

pub fn latencies(name: &str, latencies: &Latencies) {
    println!("  {name:<64}{}", percentiles(latencies));
}

fn percentiles(latencies: &Latencies) -> String {
    format!("{:>10.2}{:>10.2}", latencies.percentile(50), latencies.percentile(99))
}

pub fn figure(name: &str, value: f64) {
    println!("  {name:<54}{value:>10.2}");
}

pub fn at_least(name: &str, value: f64, target: f64) {
    println!("  {name:<54}{value:>10.2}   at least {target}: {}", verdict(value >= target));
}

pub fn at_most(name: &str, value: f64, target: f64) {
    println!("  {name:<54}{value:>10.2}   at most {target}: {}", verdict(value <= target));
}

fn verdict(met: bool) -> &'static str {
    if met { "met" } else { "MISSED" }
}
