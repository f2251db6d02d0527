//! The graphs that every library is given.

/// Names are in snake case. The first state is the initial one.
pub struct Graph {
    pub states: Vec<String>,
    pub events: Vec<String>,
    pub rows: Vec<Row>,
    /// Whether each `rcv_` event carries a sequence number, which a guard checks and an action records, and each other
    /// event has an action that counts it.
    pub guarded: bool,
}

#[derive(Clone, Copy)]
pub struct Row {
    pub source: usize,
    pub event: usize,
    pub target: usize,
}

impl Graph {
    /// RFC 9293's connection states.
    pub fn tcp() -> Self {
        let facts = include_str!("../../../tests/language/graphs/tcp.tsv").to_lowercase();
        let mut graph = Self { states: Vec::new(), events: Vec::new(), rows: Vec::new(), guarded: false };
        for line in facts.lines().filter(|line| !line.starts_with('#')) {
            let [source, event, target] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("no row: {line}") };
            let (source, target) = (index(&mut graph.states, source), index(&mut graph.states, target));
            graph.rows.push(Row { source, event: index(&mut graph.events, event), target });
        }
        graph
    }

    /// `size` states with three rows each, one to the next state and two that jump, and then a terminal state.
    pub fn large(size: usize) -> Self {
        let events: Vec<_> = (0..5).flat_map(|n| [format!("rcv_{n}"), format!("send_{n}")]).collect();
        let mut rows = Vec::new();
        for source in 0..size {
            for (nth, target) in
                [source + 1, (source * 7 + 3) % size, (source * 31 + 11) % size].into_iter().enumerate()
            {
                rows.push(Row { source, event: (source + nth * 3) % events.len(), target });
            }
        }
        Self { states: (0..=size).map(|n| format!("s{n}")).collect(), events, rows, guarded: false }
    }

    pub fn guarded(self) -> Self {
        Self { guarded: true, ..self }
    }

    pub fn rows_of(&self, state: usize) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(move |row| row.source == state)
    }

    pub fn has_payload(&self, event: usize) -> bool {
        self.guarded && self.events[event].starts_with("rcv_")
    }

    /// `RcvSyn(u32)`
    pub fn variant(&self, event: usize) -> String {
        camel(&self.events[event]) + if self.has_payload(event) { "(u32)" } else { "" }
    }

    /// `RcvSyn(sequence)`
    pub fn pattern(&self, event: usize) -> String {
        self.event(event, "sequence")
    }

    /// The event's name, with `payload` in its parentheses if it has any.
    pub fn event(&self, event: usize, payload: &str) -> String {
        self.variant(event).replace("u32", payload)
    }

    /// The variants of a row's source and target.
    pub fn ends(&self, row: &Row) -> (String, String) {
        (camel(&self.states[row.source]), camel(&self.states[row.target]))
    }
}

fn index(names: &mut Vec<String>, name: &str) -> usize {
    names.iter().position(|known| known == name).unwrap_or_else(|| {
        names.push(name.into());
        names.len() - 1
    })
}

pub fn camel(snake: &str) -> String {
    snake.split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

/// A line of source for each item.
pub fn each<T>(items: impl IntoIterator<Item = T>, line: impl FnMut(T) -> String) -> String {
    items.into_iter().map(line).collect::<Vec<_>>().join("\n")
}
