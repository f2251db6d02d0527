//! Random tables with regions, history, interrupts and children.
//!
//! Each region has events and actions of its own, and only now and then one of another's. So some regions depend on
//! each other, and some are searched apart.

use std::fmt;

use fastrand::Rng;
use machine_graph::{Errors, Graph};

use crate::table::Kind;

/// The actions that a rule may be about. `charge` has the undo `refund`, and `hold` has `free`.
const SHARED: [&str; 3] = ["charge", "hold", "ship"];

/// A table, as text. `Display` gives all of it.
#[derive(Clone, Debug)]
pub struct Chart {
    /// How it is run.
    pub kind: Kind,
    /// Whether its actions can fail.
    pub can_fail: bool,
    /// Whether a row has `settle`, which a service cannot see.
    pub settles: bool,
    initial: &'static str,
    states: String,
    rows: Vec<String>,
    rules: Vec<String>,
    /// The declaration of each action that is run, by its name.
    actions: Vec<(String, String)>,
    child: Option<&'static str>,
}

struct Drawing<'a> {
    rng: &'a mut Rng,
    chart: Chart,
    /// The leaves of each outermost region, then of the inner ones.
    leaves: Vec<Vec<String>>,
    outer_regions: usize,
    has_aside: bool,
}

impl Chart {
    /// A table that can be lowered. The checks may refuse it.
    ///
    /// # Panics
    /// If a thousand in a row cannot.
    pub fn draw(rng: &mut Rng, kind: Kind) -> (Self, Graph) {
        for _ in 0..1000 {
            let chart = Self::draw_any(rng, kind);
            let mut errors = Errors::default();
            let (_, mut graphs) = machine_graph::read(chart.tokens(), &mut errors);
            if errors.iter().next().is_none() {
                return (chart, graphs.remove(0));
            }
        }
        panic!("no table can be lowered");
    }

    /// The table that is compiled for this seed. It has no rules, and passes the checks.
    ///
    /// # Panics
    /// If they refuse a thousand in a row.
    #[must_use]
    pub fn to_compile(seed: u64) -> (Self, Graph) {
        let mut rng = Rng::with_seed(seed);
        for _ in 0..1000 {
            let kind = if seed.is_multiple_of(4) { Kind::Async } else { Kind::Plain };
            let chart = Self { rules: Vec::new(), ..Self::draw_any(&mut rng, kind) };
            let mut analysis = machine_graph::analyze(chart.tokens());
            if analysis.errors.iter().chain(analysis.errors.warnings()).next().is_none() {
                return (chart, analysis.graphs.remove(0));
            }
        }
        panic!("the checks accept no table");
    }

    /// Its text, as tokens.
    ///
    /// # Panics
    /// If that is not made of Rust's.
    #[must_use]
    pub fn tokens<T: std::str::FromStr<Err: fmt::Debug>>(&self) -> T {
        self.to_string().parse().expect("a table is written in Rust's tokens")
    }

    fn draw_any(rng: &mut Rng, kind: Kind) -> Self {
        let is_durable = kind == Kind::Durable;
        let chart = Self {
            kind,
            can_fail: is_durable || rng.u32(..4) > 0,
            settles: is_durable && rng.u32(..4) == 0,
            initial: if rng.u32(..4) == 0 { "Fork" } else { "Idle" },
            states: String::new(),
            rows: Vec::new(),
            rules: Vec::new(),
            actions: Vec::new(),
            child: (is_durable && rng.u32(..4) == 0).then(|| if rng.bool() { "Kid { cancel: Stop }" } else { "Kid" }),
        };
        let (outer_regions, has_aside) = ([1, 2, 2, 2, 3, 3][rng.usize(..6)], rng.u32(..3) == 0);
        let mut drawing = Drawing { rng, chart, leaves: Vec::new(), outer_regions, has_aside };
        drawing.add_states();
        (0..drawing.leaves.len()).for_each(|region| drawing.add_rows_of(region));
        drawing.add_outer_rows();
        drawing.add_rules();
        drawing.chart
    }
}

impl Drawing<'_> {
    fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    fn durable_chance(&mut self, percent: u32) -> bool {
        self.chart.kind == Kind::Durable && self.chance(percent)
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn add_states(&mut self) {
        let count = self.outer_regions + if self.outer_regions < 3 && self.chance(25) { 2 } else { 0 };
        for region in 0..count {
            let size = if count > 3 { 2 } else { self.rng.usize(2..=3) };
            self.leaves.push(["A", "B", "C"][..size].iter().map(|leaf| format!("R{region}{leaf}")).collect());
        }
        let (regions, own) = (self.regions(0..self.outer_regions), self.entry_and_exit(None));
        self.chart.states = format!("Fork {{ {own} regions {{ {regions} }} }}");
    }

    /// The first leaf of the first region is a fork of the inner regions, if there are any.
    fn regions(&mut self, regions: std::ops::Range<usize>) -> String {
        let mut text = String::new();
        for region in regions {
            let (leaves, mut states) = (self.leaves[region].clone(), Vec::new());
            for (index, leaf) in leaves.iter().enumerate() {
                let mut options = self.entry_and_exit(Some(region));
                if (region, index) == (0, 0) && self.leaves.len() > self.outer_regions {
                    options += &format!("regions {{ {} }}", self.regions(self.outer_regions..self.leaves.len()));
                }
                states.push(format!("{leaf} {{ {options} }}"));
            }
            let (first, last) = (&leaves[0], &leaves[leaves.len() - 1]);
            if leaves.len() == 3 && self.chance(30) {
                let (own, inner) = (self.entry_and_exit(Some(region)), states.drain(1..).collect::<String>());
                states.push(format!("R{region}Late {{ {own} initial: {}, states {{ {inner} }} }}", leaves[1]));
            }
            let (own, states) = (self.entry_and_exit(Some(region)), states.concat());
            text += &format!("R{region} {{ {own} initial: {first}, terminal: [{last}], states {{ {states} }} }} ");
        }
        text
    }

    fn entry_and_exit(&mut self, region: Option<usize>) -> String {
        let mut option = |key| if self.chance(12) { format!("{key}: {}, ", self.call(region)) } else { String::new() };
        option("entry") + &option("exit")
    }

    fn call(&mut self, region: Option<usize>) -> String {
        let (name, undo) = match (self.rng.u32(..100), region) {
            (0..8, _) if self.chart.kind == Kind::Durable => return "rollback".into(),
            (8..16, _) if self.chart.settles => return "settle".into(),
            (16..42, Some(region)) => (format!("own{region}"), Some(format!("undo{region}"))),
            (42..70, Some(region)) => (format!("note{region}"), None),
            _ => match self.pick(&SHARED) {
                "charge" => ("charge".into(), Some("refund".into())),
                "hold" => ("hold".into(), Some("free".into())),
                name => (name.into(), None),
            },
        };
        if self.chart.actions.iter().any(|(known, _)| *known == name) {
            return undo.filter(|_| self.chance(25)).unwrap_or(name);
        }
        let mut options: Vec<_> = undo.iter().map(|undo| format!("undo: {undo}")).collect();
        options.extend(self.durable_chance(20).then(|| "timeout: 4s".into()));
        let backoff = self.pick(&["1s", "1min"]);
        options.extend(self.durable_chance(30).then(|| format!("retries: 1, backoff: fixed({backoff})")));
        self.chart.actions.push((name.clone(), format!("{name} {{ {} }}", options.join(", "))));
        name
    }

    fn add_rows_of(&mut self, region: usize) {
        let leaves = self.leaves[region].clone();
        let has_inner = self.leaves.len() > self.outer_regions;
        for (index, pair) in leaves.windows(2).enumerate() {
            let trigger = match self.rng.u32(..100) {
                _ if (region, index) == (0, 0) && has_inner => " + done".into(),
                0..35 => String::new(),
                35..45 if self.chart.kind == Kind::Durable => " + after(1h)".into(),
                45..53 => " + Sync".into(),
                _ => format!(" + Go{region}"),
            };
            self.add_row(Some(region), &pair[0], &trigger, &pair[1]);
        }
        if self.chance(35) {
            let (source, stay) = (self.pick(&leaves[..leaves.len() - 1]), self.chance(40));
            let target = if stay { "_".into() } else { self.pick(&leaves) };
            let trigger = if self.chance(25) { " + Poke".into() } else { format!(" + Back{region}") };
            self.add_row(Some(region), &source, &trigger, &target);
        }
        if self.chance(12) {
            let target = self.pick(&[format!("R{region}"), leaves[0].clone(), format!("R{region}.history")]);
            self.add_row(Some(region), &format!("R{region}"), &format!(" + Again{region}"), &target);
        }
        if self.chance(30) {
            let (source, target) = (self.pick(&leaves[..leaves.len() - 1]), self.outside(region));
            let trigger = if self.chance(25) { " + Poke".into() } else { format!(" + Quit{region}") };
            self.add_row(Some(region), &source, &trigger, &target);
        }
    }

    /// A state that is in neither this region nor a sibling of it.
    fn outside(&mut self, region: usize) -> String {
        match self.rng.u32(..10) {
            0..4 if region >= self.outer_regions => self.leaves[0][1].clone(),
            4 => "Fork".into(),
            5 | 6 if self.has_aside => "Aside".into(),
            _ => "Void".into(),
        }
    }

    fn add_row(&mut self, region: Option<usize>, source: &str, trigger: &str, target: &str) {
        let (mut options, number) = (Vec::new(), self.chart.rows.len());
        let is_automatic = trigger.is_empty() || trigger == " + done";
        let failure_state = |drawing: &mut Self| match region {
            Some(region) if drawing.chance(45) => drawing.pick(&drawing.leaves[region].clone()),
            Some(region) => drawing.outside(region),
            None => drawing.pick(&["Void", "Void", "Fork", "R0B"]).into(),
        };
        let sibling = region.map(|region| (region + 1) % self.leaves.len()).filter(|&other| Some(other) != region);
        match (self.rng.u32(..100), sibling) {
            (0..12, Some(sibling)) => {
                let (not, state) = (if self.chance(25) { "!" } else { "" }, self.pick(&self.leaves[sibling].clone()));
                options.push(format!("guard: {not}in({state})"));
            }
            (12..28, _) => {
                options.push(format!("guard: ctx.holds({number})"));
                if is_automatic || self.chance(40) {
                    options.push(format!("fail_state: {}", failure_state(self)));
                }
            }
            _ => {}
        }
        if trigger == " + Poke" {
            options.push(format!("priority: {}", self.rng.usize(1..4) * 100 + number));
        }
        if self.chance(60) {
            let calls: Vec<_> = (0..self.pick(&[1, 1, 2])).map(|_| self.call(region)).collect();
            options.push(format!("action: [{}]", calls.join(", ")));
            if self.chart.can_fail && self.chance(30) {
                options.push(format!("error_state: {}", failure_state(self)));
            }
        }
        if !is_automatic && self.durable_chance(if trigger == " + Cancel" { 70 } else { 12 }) {
            options.push("interrupts: true".into());
        }
        self.chart.rows.push(format!("{source}{trigger} => {target} {{ {} }}", options.join(", ")));
    }

    fn add_outer_rows(&mut self) {
        if self.chart.initial == "Idle" {
            self.add_row(None, "Idle", " + Start", "Fork");
            if self.chance(20) {
                let target = self.pick(&self.leaves.concat());
                self.add_row(None, "Idle", " + Jump", &target);
            }
        }
        self.add_row(None, "Fork", " + done", "Done");
        if self.chance(50) || !self.chart.rows.iter().any(|row| row.contains("Void")) {
            self.add_row(None, "Fork", " + Cancel", "Void");
        }
        if self.chance(20) {
            let target = self.pick(&["_", "_", "Fork"]);
            self.add_row(None, "Fork", " + Poke", target);
        }
        if self.has_aside {
            self.add_row(None, "Fork", " + Pause", "Aside");
            let target = self.pick(&["Fork.deep_history", "Fork.deep_history", "Fork.history", "R0.history"]);
            self.add_row(None, "Aside", " + Resume", target);
        }
        if self.chart.child.is_some() {
            let source = self.leaves[self.outer_regions - 1][0].clone();
            self.chart.actions.push(("beget".into(), "beget { spawns: Kid }".into()));
            self.chart.rows.push(format!("{source} + Beget => _ {{ action: beget }}"));
            let listener = self.pick(&["Fork", "R0"]);
            self.add_row((listener == "R0").then_some(0), listener, " + ended(Kid, _kid)", "_");
        }
    }

    fn add_rules(&mut self) {
        let runs = |name: &&str| self.chart.actions.iter().any(|(known, _)| known == name);
        let shared: Vec<_> = SHARED.into_iter().chain(["own0", "own1"]).filter(runs).collect();
        for &action in &shared {
            self.chart.rules.push(format!("never_twice({action})"));
            let needed = self.pick(&shared);
            self.chart.rules.extend((needed != action).then(|| format!("needs({action}, {needed})")));
        }
        self.chart.rules.push("clean(Void)".into());
    }
}

impl fmt::Display for Chart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, options) = match (self.kind, self.can_fail) {
            (Kind::Durable, _) => ("durable ", ""),
            (Kind::Async, true) => ("async ", "error: (), step_limit: 12"),
            (Kind::Async, false) => ("async ", "step_limit: 12"),
            (Kind::Plain, true) => ("", "error: (), step_limit: 12"),
            (Kind::Plain, false) => ("", "step_limit: 12"),
        };
        let initial = self.initial;
        writeln!(
            f,
            "{kind}machine Random {{ context: Context, initial: {initial}, terminal: [Done, Void], {options} }}"
        )?;
        self.child.iter().try_for_each(|child| writeln!(f, "children {{ {child} }}"))?;
        writeln!(f, "states {{ {} }}", self.states)?;
        writeln!(f, "actions {{ {} }}", self.actions.iter().map(|(_, text)| &**text).collect::<String>())?;
        writeln!(f, "transitions {{\n    {}\n}}", self.rows.join("\n    "))?;
        writeln!(f, "rules {{ {} }}", self.rules.join(", "))
    }
}
