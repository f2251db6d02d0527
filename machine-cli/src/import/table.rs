//! Writes a flow as a table.

use machine_graph::Tag;

use super::branches::Branches;
use super::context::Context;
use super::flow::{Flow, Kind, Node};
use super::literal;
use super::names::Names;
use super::routes::{self, Exits};
use super::settings::{Policy, Setting};

const WIDTH: usize = 120;
/// A machine of one of these names would hide what the code beside it needs.
const IN_SCOPE: &[&str] = &[
    "Box",
    "Clone",
    "Debug",
    "Default",
    "Deserialize",
    "Err",
    "None",
    "Ok",
    "Option",
    "Result",
    "Serialize",
    "Some",
    "String",
    "Vec",
];

pub fn write(flow: &Flow, branches: &Branches, notes: &mut Vec<String>) -> String {
    let exits: Vec<_> = (0..flow.nodes.len()).map(|node| routes::exits(flow, node, notes)).collect();
    let roots = routes::roots(flow, &exits, notes);
    branches.note_crossings(flow, notes);
    let mut context = Context::new();
    let mut guards: Vec<_> = flow.edges.iter().map(|_| None).collect();
    exits.iter().flat_map(Exits::edges).for_each(|edge| guards[edge] = context.guard(&flow.edges[edge], notes));

    let mut state_names = Names::of_types(&[]);
    let names: Vec<_> = flow.nodes.iter().map(|node| state_names.claim(&node.id, "node")).collect();
    let regions = branches.all.iter().map(|branch| {
        let [name, end] =
            ["branch", "ended"].map(|word| state_names.claim(&format!("{} {word}", names[branch.first]), ""));
        Region { name, end }
    });
    let mut table = Table {
        flow,
        branches,
        regions: regions.collect(),
        states: Vec::new(),
        guards: guards.iter().map(|guard| guard.as_ref().map_or(String::new(), |it| context.expression(it))).collect(),
        has_floats: context.has_floats(),
        names,
        state_names,
        action_names: Names::of_values(&["rollback", "settle"]),
        terminal: Vec::new(),
        sections: Default::default(),
        notes,
    };
    for (index, exits) in exits.iter().enumerate() {
        table.declare(index, roots[1..].contains(&index));
        table.rows(index, exits);
    }
    table.source(roots[0], &context)
}

struct Table<'a> {
    flow: &'a Flow,
    branches: &'a Branches,
    /// Each branch's region.
    regions: Vec<Region>,
    states: Vec<State>,
    /// Each edge's guard.
    guards: Vec<String>,
    has_floats: bool,
    /// Each node's state.
    names: Vec<String>,
    state_names: Names,
    action_names: Names,
    terminal: Vec<String>,
    sections: Sections,
    notes: &'a mut Vec<String>,
}

struct Region {
    name: String,
    /// The state in which it waits for the others.
    end: String,
}

struct State {
    name: String,
    options: Vec<String>,
    /// The branch that it is in.
    branch: Option<usize>,
    /// The node that it stands for, if it is not one that the table adds.
    node: Option<usize>,
}

#[derive(Default)]
struct Sections {
    actions: Vec<String>,
    transitions: Vec<String>,
}

impl Table<'_> {
    fn declare(&mut self, index: usize, is_external: bool) {
        let (node, state) = (&self.flow.nodes[index], &self.names[index]);
        let letters = |text: &str| text.replace(|c: char| !c.is_alphanumeric(), "").to_lowercase();
        let mut label = node.label.as_ref();
        if letters(&node.id) != letters(state) {
            label = label.or(Some(&node.id));
            self.notes.push(format!("{} is the state `{state}`", node.title));
        }
        let mut options = Vec::from_iter(label.map(|label| format!("label: {}", literal(label))));
        options.extend(is_external.then(|| "external: true".into()));
        if let Kind::Event(Some(timeout)) = &node.kind {
            options.push(format!("timeout: {timeout}"));
        }
        self.states.push(State {
            name: state.clone(),
            options,
            branch: self.branches.of_node[index],
            node: Some(index),
        });
    }

    /// The declarations of the states in one branch, or of those in none that need one.
    fn declarations(&self, branch: Option<usize>) -> Vec<String> {
        let declaration = |state: &State| {
            let branches = self.branches.all.iter().enumerate().filter(|(_, it)| Some(it.split) == state.node);
            let regions: Vec<_> = branches.map(|(branch, _)| self.region(branch)).collect();
            if regions.is_empty() {
                return (branch.is_some() || !state.options.is_empty()).then(|| item(&state.name, &state.options));
            }
            let options = state.options.iter().map(|option| format!("{option},"));
            Some(block(&state.name, &Vec::from_iter(options.chain([block("regions", &regions)]))))
        };
        self.states.iter().filter(|state| state.branch == branch).filter_map(declaration).collect()
    }

    fn region(&self, branch: usize) -> String {
        let Region { name, end } = &self.regions[branch];
        let initial = self.target([branch].into_iter(), self.branches.all[branch].first);
        let mut states = self.declarations(Some(branch));
        states.push(format!("{end},"));
        let options = [format!("initial: {initial},"), format!("terminal: [{end}],"), "writes: [],".into()];
        block(name, &[&options[..], &[block("states", &states)]].concat())
    }

    /// The state that stands for `node`, as seen from inside these branches.
    fn target(&self, mut branches: impl Iterator<Item = usize>, node: usize) -> &str {
        match branches.find(|&branch| self.branches.all[branch].join == node) {
            Some(branch) => &self.regions[branch].end,
            None => &self.names[node],
        }
    }

    fn rows(&mut self, index: usize, exits: &Exits) {
        let (node, state) = (&self.flow.nodes[index], self.names[index].clone());
        match &node.kind {
            Kind::Decision | Kind::Start | Kind::Join if exits.edges().next().is_none() => self.terminal.push(state),
            Kind::Decision | Kind::Start | Kind::Join => self.decide(node, &state, exits),
            Kind::Split => {
                let branch = self.branches.all.iter().find(|branch| branch.split == index);
                self.sections
                    .transitions
                    .extend(branch.map(|it| format!("{state} + done => {},", self.names[it.join])));
                self.notes
                    .push(format!("{}: name the fields that a branch's actions change in its `writes`", node.title));
            }
            Kind::Event(_) => self.leave(&state, &format!("{state} + {state}"), None, exits),
            Kind::Action { settings, policy } => {
                let action = Some(self.action(&state, settings, policy));
                if exits.guarded.is_empty() {
                    return self.leave(&state, &state, action, exits);
                }
                // A guard is read before its row's action runs, and the flow's conditions after.
                let decision = self.state_names.claim(&format!("{state} decision"), "");
                self.sections.transitions.push(item(&format!("{state} => {decision}"), action.as_slice()));
                self.decide(node, &decision, exits);
                let branch = self.branches.of_node[index];
                self.states.push(State { name: decision, options: Vec::new(), branch, node: None });
            }
        }
    }

    /// Declares the action, and returns the option that calls it.
    fn action(&mut self, state: &str, settings: &[Setting], Policy(options): &Policy) -> String {
        let name = self.action_names.claim(state, "run");
        let with = |part: fn(&Setting) -> String| match settings {
            [] => name.clone(),
            _ => format!("{name}({})", settings.iter().map(part).collect::<Vec<_>>().join(", ")),
        };
        if !settings.is_empty() || !options.is_empty() {
            self.sections.actions.push(item(&with(|Setting { name, ty, .. }| format!("{name}: {ty}")), options));
        }
        format!("action: {}", with(|setting| setting.value.clone()))
    }

    fn decide(&mut self, node: &Node, state: &str, exits: &Exits) {
        self.leave(state, state, None, exits);
        if exits.otherwise.is_none() && !self.is_total(exits) {
            let end = self.end(state, "unmatched");
            self.notes.push(format!("{}: if no condition holds, the instance ends in `{end}`", node.title));
            self.sections.transitions.push(format!("{state} => {end} {{ guard: else }}"));
        }
    }

    /// A row for each edge, or else one to a new terminal state. `head` is what stands before `=>`.
    fn leave(&mut self, state: &str, head: &str, action: Option<String>, exits: &Exits) {
        if exits.edges().next().is_none() {
            let end = self.end(state, "done");
            self.sections.transitions.push(item(&format!("{head} => {end}"), action.as_slice()));
        }
        let guarded = exits.guarded.iter().map(|&(edge, priority)| (edge, Some(&*self.guards[edge]), priority));
        let otherwise = exits.otherwise.map(|edge| (edge, (!exits.guarded.is_empty()).then_some("else"), None));
        for (edge, guard, priority) in guarded.chain(otherwise) {
            let edge = &self.flow.edges[edge];
            let options = [
                guard.map(|guard| format!("guard: {guard}")),
                priority.map(|priority| format!("priority: {priority}")),
                action.clone(),
                edge.id.as_ref().map(|id| format!("id: {}", literal(id))),
            ];
            let options: Vec<_> = options.into_iter().flatten().collect();
            let target = self.target(self.branches.around(edge.from), edge.to);
            self.sections.transitions.push(item(&format!("{head} => {target}"), &options));
        }
    }

    fn end(&mut self, state: &str, how: &str) -> String {
        let end = self.state_names.claim(&format!("{state} {how}"), "");
        self.terminal.push(end.clone());
        end
    }

    /// Asks the proof. It may count on a type to be unsigned, narrow or totally ordered, which only rustc would then deny.
    fn is_total(&self, exits: &Exits) -> bool {
        let any: Vec<_> = exits.edges().map(|edge| format!("({})", self.guards[edge])).collect();
        let row = format!("A => B {{ guard: {} }}", any.join(" || "));
        format!("machine M {{ initial: A, terminal: [B] }} transitions {{ {row} }}").parse().is_ok_and(|tokens| {
            let analysis = machine_graph::analyze(tokens);
            let mut assumed = analysis.assertions.iter().map(|assertion| assertion.tokens.to_string());
            let is_bounded =
                |assumed: &str| ["unsigned", "at_most", "at_least"].iter().any(|bound| assumed.contains(bound));
            analysis.errors.iter().all(|error| error.tag == Tag::DeadRow)
                && !assumed.any(|assumed| self.has_floats || is_bounded(&assumed))
        })
    }

    fn source(self, initial: usize, context: &Context) -> String {
        let states = self.declarations(None);
        let Self { flow, names, terminal, sections, notes, .. } = self;
        let name = Names::of_types(IN_SCOPE).claim(flow.id.as_deref().unwrap_or(""), "flow");
        let mut header = vec![format!("context: {name}Context"), format!("initial: {}", names[initial])];
        header.push(format!("terminal: [{}]", terminal.join(", ")));
        header.extend(flow.id.as_ref().map(|id| format!("name: {}", literal(id))));
        header.extend(flow.version.filter(|&number| number > 1).map(|number| format!("versions: {number}..={number}")));
        header.iter_mut().for_each(|option| option.push(','));

        let sections = [("states", states), ("actions", sections.actions), ("transitions", sections.transitions)];
        let sections = sections.iter().filter(|(title, items)| !items.is_empty() || *title == "transitions");
        let mut parts = vec![block(&format!("pub durable machine {name}"), &header)];
        parts.extend(sections.map(|(title, items)| block(title, items)));
        let notes: String = notes.iter().map(|note| format!("// - {note}\n")).collect();
        format!(
            "{}use machine_runtime::state_machine;\n\
             use serde::{{Deserialize, Serialize}};\n\n\
             /// What the flow's conditions read. The types are guessed from them.\n\
             #[derive(Clone, Debug, Default, Serialize, Deserialize)]\n{}\n\n{}\n",
            if notes.is_empty() { notes } else { format!("// To review:\n{notes}\n") },
            block(&format!("pub struct {name}Context"), &context.lines()),
            block("state_machine!", &[parts.join("\n\n")]),
        )
    }
}

/// An item of a section, on one line if it fits.
fn item(head: &str, options: &[String]) -> String {
    let line = if options.is_empty() { format!("{head},") } else { format!("{head} {{ {} }}", options.join(", ")) };
    if options.is_empty() || "        ".len() + line.chars().count() <= WIDTH {
        return line;
    }
    block(head, &options.iter().map(|option| format!("{option},")).collect::<Vec<_>>())
}

fn block(head: &str, items: &[String]) -> String {
    let indent = |line: &str| if line.is_empty() { "\n".into() } else { format!("\n    {line}") };
    let lines: String = items.iter().flat_map(|item| item.lines()).map(indent).collect();
    format!("{head} {{{lines}{}}}", if lines.is_empty() { "" } else { "\n" })
}
