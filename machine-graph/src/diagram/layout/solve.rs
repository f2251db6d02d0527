//! Positions on a line, by the network simplex method. It chooses both the ranks and the horizontal coordinates.

/// How many nodes and arcs one problem may visit. Past that, the answer is valid but not the best.
const BUDGET: usize = 6_000_000;

/// Variables that must keep their distance, and would like to line up.
pub(super) struct Problem {
    /// The last variable is an origin that lies before all the others.
    origin: usize,
    gaps: Vec<Arc>,
    pulls: Vec<(Arc, i64)>,
}

/// `to` lies at least `length` after `from`.
#[derive(Clone, Copy)]
struct Arc {
    from: usize,
    to: usize,
    length: i32,
}

impl Problem {
    pub fn new(variables: usize) -> Self {
        let gaps = (0..variables).map(|to| Arc { from: variables, to, length: 0 }).collect();
        Self { origin: variables, gaps, pulls: Vec::new() }
    }

    /// Keeps `to` at least `length` after `from`. The gaps must form no cycle.
    pub fn gap(&mut self, from: usize, to: usize, length: i32) {
        self.gaps.push(Arc { from, to, length });
    }

    /// Charges `weight` for each unit by which `to` misses `from + length`.
    pub fn pull(&mut self, from: usize, to: usize, length: i32, weight: i64) {
        self.pulls.push((Arc { from, to, length }, weight));
    }

    /// The cheapest positions that keep every gap. The least is 0.
    pub fn solve(self) -> Vec<i32> {
        let origin = self.origin;
        let mut tree = Tree::packed(origin, self.gaps);
        for (pull, weight) in self.pulls {
            tree.add_pull(pull, weight);
        }
        let size = tree.position.len() + tree.arcs.len();
        for round in 0..(BUDGET / size).min(4 * size) {
            if !tree.improve(round) {
                break;
            }
        }
        let least = tree.position[..origin].iter().copied().min().unwrap_or(0);
        tree.position[..origin].iter().map(|position| position - least).collect()
    }
}

/// A valid answer, held rigid by a spanning tree of arcs that have no slack.
struct Tree {
    root: usize,
    arcs: Vec<Arc>,
    position: Vec<i32>,
    /// The arc from each node towards the root.
    stem: Vec<usize>,
    /// What it costs to move each node forward by one unit.
    cost: Vec<i64>,
}

impl Tree {
    /// Puts each variable as early as its gaps allow.
    fn packed(root: usize, arcs: Vec<Arc>) -> Self {
        let mut leaving = vec![Vec::new(); root + 1];
        let mut waiting = vec![0; root + 1];
        for (index, arc) in arcs.iter().enumerate() {
            leaving[arc.from].push(index);
            waiting[arc.to] += 1;
        }
        let (mut position, mut stem) = (vec![0; root + 1], vec![0; root + 1]);
        let mut ready = vec![root];
        while let Some(node) = ready.pop() {
            for &index in &leaving[node] {
                let Arc { to, length, .. } = arcs[index];
                if position[node] + length >= position[to] {
                    (position[to], stem[to]) = (position[node] + length, index);
                }
                waiting[to] -= 1;
                if waiting[to] == 0 {
                    ready.push(to);
                }
            }
        }
        Self { root, arcs, position, stem, cost: vec![0; root + 1] }
    }

    /// An absolute difference is the sum of the distances from a new node that lies before both ends.
    fn add_pull(&mut self, pull: Arc, weight: i64) {
        let node = self.position.len();
        let (first, second) = (self.position[pull.from], self.position[pull.to] - pull.length);
        self.position.push(first.min(second));
        self.stem.push(self.arcs.len() + usize::from(second < first));
        self.arcs.push(Arc { from: node, to: pull.from, length: 0 });
        self.arcs.push(Arc { from: node, ..pull });
        self.cost.push(-2 * weight);
        self.cost[pull.from] += weight;
        self.cost[pull.to] += weight;
    }

    fn parent(&self, node: usize) -> usize {
        let arc = self.arcs[self.stem[node]];
        if arc.to == node { arc.from } else { arc.to }
    }

    /// Every node but the root, children before their parents.
    fn leaves_first(&self) -> Vec<usize> {
        let nodes = || (0..self.position.len()).filter(|&node| node != self.root);
        let mut children = vec![0_u32; self.position.len()];
        nodes().for_each(|node| children[self.parent(node)] += 1);
        let mut order: Vec<usize> = nodes().filter(|&node| children[node] == 0).collect();
        let mut next = 0;
        while let Some(&node) = order.get(next) {
            let parent = self.parent(node);
            children[parent] -= 1;
            if children[parent] == 0 && parent != self.root {
                order.push(parent);
            }
            next += 1;
        }
        order
    }

    /// Slides one subtree in the direction that is cheaper, until an arc stops it. Says whether there was one.
    fn improve(&mut self, round: usize) -> bool {
        let order = self.leaves_first();
        let mut cost = self.cost.clone();
        for &node in &order {
            cost[self.parent(node)] += cost[node];
        }
        let forward = |node: usize| self.arcs[self.stem[node]].to == node;
        let gain = |node: usize| if forward(node) { -cost[node] } else { cost[node] };
        // Always taking the best gain could go round in circles among moves of length zero.
        let (before, after) = order.split_at(round % order.len().max(1));
        let mut movable = after.iter().chain(before).copied().filter(|&node| gain(node) > 0);
        let Some(top) = (if round % 4 == 3 { movable.next() } else { movable.max_by_key(|&node| gain(node)) }) else {
            return false;
        };
        let forward = forward(top);

        let mut inside = vec![false; self.position.len()];
        for &node in order.iter().rev() {
            inside[node] = node == top || inside[self.parent(node)];
        }
        let stops =
            self.arcs.iter().enumerate().filter(|(_, arc)| inside[arc.from] == forward && inside[arc.to] != forward);
        let slacks = stops.map(|(index, arc)| (self.position[arc.to] - self.position[arc.from] - arc.length, index));
        let Some((slack, mut stem)) = slacks.min() else { return false };
        for (position, _) in self.position.iter_mut().zip(inside).filter(|(_, inside)| *inside) {
            *position += if forward { slack } else { -slack };
        }

        let mut node = if forward { self.arcs[stem].from } else { self.arcs[stem].to };
        loop {
            let parent = self.parent(node);
            std::mem::swap(&mut self.stem[node], &mut stem);
            if node == top {
                return true;
            }
            node = parent;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Problem;

    #[test]
    fn finds_what_trying_every_position_finds() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..60 {
            let mut pair = || (random.usize(0..4), random.usize(0..4), random.i32(0..3), random.i64(1..5));
            let gaps: Vec<_> = (0..5).map(|_| pair()).filter(|(from, to, ..)| from < to).collect();
            let pulls: Vec<_> = (0..5).map(|_| pair()).collect();
            let cost = |at: &[i32]| {
                let misses =
                    pulls.iter().map(|&(a, b, length, weight)| weight * i64::from(at[b] - at[a] - length).abs());
                gaps.iter().all(|&(from, to, length, _)| at[to] - at[from] >= length).then(|| misses.sum::<i64>())
            };
            let mut problem = Problem::new(4);
            gaps.iter().for_each(|&(from, to, length, _)| problem.gap(from, to, length));
            pulls.iter().for_each(|&(from, to, length, weight)| problem.pull(from, to, length, weight));
            let best = (0..7_i32.pow(4)).filter_map(|n| cost(&[n % 7, n / 7 % 7, n / 49 % 7, n / 343])).min();
            assert_eq!(cost(&problem.solve()), best, "{gaps:?} {pulls:?}");
        }
    }
}
