//! Made-up runs over time, with the noise that the real H100 had between its runs.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use serde_json::Value;

use super::reports::{h100, node};

/// The time of a report, so many days after the start of 2026.
pub fn day(nth: usize) -> String {
    let days = 20_454 + nth as u64;
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_hours(24 * days)).to_string()
}

pub struct Noise {
    /// For each key, the standard deviation of the logarithms of the H100's three runs.
    sigmas: HashMap<String, f64>,
    state: u64,
}

impl Noise {
    pub fn of_the_h100(seed: u64) -> Self {
        let mut logs: HashMap<String, Vec<f64>> = HashMap::new();
        for name in ["cuda-default", "cuda-default-cold", "cuda-all"] {
            for result in h100(name)["results"].as_array().unwrap() {
                let key = result["key"].as_str().unwrap().to_owned();
                logs.entry(key).or_default().extend(result["value"].as_f64().map(f64::ln));
            }
        }
        let mut sigmas = HashMap::new();
        for (key, logs) in logs.into_iter().filter(|(_, logs)| logs.len() == 3) {
            let mean = logs.iter().sum::<f64>() / 3.0;
            let squares: f64 = logs.iter().map(|log| (log - mean).powi(2)).sum();
            sigmas.insert(key, (squares / 2.0).sqrt());
        }
        Self { sigmas, state: seed }
    }

    /// A number above 0 and up to 1, from Knuth's linear congruential generator.
    fn uniform(&mut self) -> f64 {
        self.state = self.state.wrapping_mul(6_364_136_223_846_793_005);
        self.state = self.state.wrapping_add(1_442_695_040_888_963_407);
        ((self.state >> 11) + 1) as f64 / (1u64 << 53) as f64
    }

    /// A factor near 1 for one more run of this result.
    pub fn next(&mut self, result: &Value) -> f64 {
        let radius = (-2.0 * self.uniform().ln()).sqrt();
        let normal = radius * (std::f64::consts::TAU * self.uniform()).cos();
        (normal * self.sigmas[result["key"].as_str().unwrap()]).exp()
    }
}

/// What happens to one result of a card.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Steady,
    /// It loses 5% at once.
    Step,
    /// It loses 9%, evenly over all its runs.
    Drift,
}

/// Copies of the H100's run without their samples, eight cards to a host.
pub struct Fleet {
    pub runs: usize,
    /// How many hosts have cards of each fate.
    pub hosts: [(Fate, usize); 3],
}

impl Fleet {
    /// The tests of which one suffers a card's fate. They are the rates of a default run.
    const RATES: [&str; 7] = [
        "bandwidth.read",
        "bandwidth.write",
        "bandwidth.copy",
        "bandwidth.triad",
        "compute.f32",
        "transfer.upload",
        "transfer.download",
    ];

    /// The cards take turns in which test suffers, and in the run at which a step comes.
    fn factor(&self, fate: Fate, card: usize, test: &Value, run: usize) -> f64 {
        if test != Self::RATES[card % Self::RATES.len()] {
            return 1.0;
        }
        match fate {
            Fate::Step if run >= 3 + card / Self::RATES.len() % (self.runs - 5) => 0.95,
            Fate::Drift => 1.0 - 0.09 * run as f64 / (self.runs - 1) as f64,
            Fate::Steady | Fate::Step => 1.0,
        }
    }

    /// Writes a file for each host. A host's name starts with its fate.
    pub fn write(&self, directory: &Path) {
        let mut bare = node("HOST", 8);
        for result in bare["results"].as_array_mut().unwrap() {
            let kept = ["device", "route", "test", "key", "status", "value", "unit"];
            result.as_object_mut().unwrap().retain(|field, _| kept.contains(&&**field));
        }
        let template = Template::of(&bare, Value::to_string);
        let mut noise = Noise::of_the_h100(self.runs as u64);
        std::fs::create_dir_all(directory).unwrap();
        for (fate, hosts) in self.hosts {
            for host in 0..hosts {
                let name = format!("{fate:?}{host}");
                let mut text = String::new();
                for run in 0..self.runs {
                    text += &template.fill(&name, run, &mut |card, result| {
                        noise.next(result)
                            * self.factor(fate, 8 * host + card, &result["test"], run)
                    });
                }
                std::fs::write(directory.join(format!("{name}.json")), text).unwrap();
            }
        }
    }

    /// Counts the cards of this fate that a check flagged. A card that lost speed counts only if
    /// the check flagged the rate that it lost.
    pub fn flagged(check: &Value, fate: Fate) -> usize {
        let mut cards = HashSet::new();
        for verdict in check["verdicts"].as_array().unwrap() {
            let host = verdict["host"].as_str().unwrap().strip_prefix(&format!("{fate:?}"));
            let Some(host) = host else { continue };
            if verdict["status"] == "pass" {
                continue;
            }
            let card = verdict["device"].as_str().unwrap().trim_start_matches("cuda:");
            let card = 8 * host.parse::<usize>().unwrap() + card.parse::<usize>().unwrap();
            if fate == Fate::Steady || verdict["key"] == Self::RATES[card % Self::RATES.len()] {
                cards.insert(card);
            }
        }
        cards.len()
    }
}

/// The text of a report on the host `HOST`, with gaps. Filling it is far quicker than making a report.
pub struct Template {
    /// The pieces of the text. A figure goes between each two of them.
    pieces: Vec<String>,
    /// The results, each with the number of its card.
    results: Vec<(usize, Value)>,
}

impl Template {
    pub fn of(report: &Value, write: fn(&Value) -> String) -> Self {
        let mut gaps = report.clone();
        let mut results = Vec::new();
        gaps["created"] = "DATE".into();
        for result in gaps["results"].as_array_mut().unwrap() {
            let card = result["device"].as_str().unwrap().trim_start_matches("cuda:");
            results.push((card.parse().unwrap(), result.clone()));
            result["value"] = "VALUE".into();
        }
        Self { pieces: write(&gaps).split("\"VALUE\"").map(str::to_owned).collect(), results }
    }

    /// `factor` gets a card's number and a result, and tells what to multiply its figure by.
    pub fn fill(
        &self,
        host: &str,
        nth: usize,
        factor: &mut dyn FnMut(usize, &Value) -> f64,
    ) -> String {
        let mut text = self.pieces[0].replace("HOST", host).replace("DATE", &day(nth));
        for ((card, result), piece) in self.results.iter().zip(&self.pieces[1..]) {
            text += &(factor(*card, result) * result["value"].as_f64().unwrap()).to_string();
            text += piece;
        }
        text
    }
}
