//! Boolean formulas, and a bounded search for values that satisfy one.

use std::ops::RangeInclusive;

use crate::sort;

#[derive(Clone)]
pub(super) enum Formula<Leaf> {
    Constant(bool),
    Leaf(Leaf),
    Not(Box<Self>),
    /// At least so many of the parts hold: one for `||`, all for `&&`, two for rows that overlap.
    AtLeast(usize, Vec<Self>),
}

impl<Leaf> Formula<Leaf> {
    pub fn at_least(mut needed: usize, mut parts: Vec<Self>) -> Self {
        parts.retain(|part| {
            let Self::Constant(holds) = part else { return true };
            needed = needed.saturating_sub(usize::from(*holds));
            false
        });
        if needed == 0 || needed > parts.len() {
            Self::Constant(needed == 0)
        } else if parts.len() == 1 {
            parts.swap_remove(0)
        } else {
            Self::AtLeast(needed, parts)
        }
    }

    pub fn all(parts: Vec<Self>) -> Self {
        Self::at_least(parts.len(), parts)
    }

    pub fn any(parts: Vec<Self>) -> Self {
        Self::at_least(1, parts)
    }

    pub fn negated(self) -> Self {
        match self {
            Self::Constant(holds) => Self::Constant(!holds),
            Self::Not(inner) => *inner,
            other => Self::Not(Box::new(other)),
        }
    }

    /// Puts a formula in the place of each leaf, and simplifies.
    pub fn replace<New>(&self, with: &mut impl FnMut(&Leaf) -> Formula<New>) -> Formula<New> {
        match self {
            Self::Constant(holds) => Formula::Constant(*holds),
            Self::Leaf(leaf) => with(leaf),
            Self::Not(inner) => inner.replace(with).negated(),
            Self::AtLeast(needed, parts) => {
                let (mut needed, mut spare, mut open) = (*needed, parts.len() - needed, Vec::new());
                for part in parts {
                    match part.replace(with) {
                        Formula::Constant(true) if needed == 1 => return Formula::Constant(true),
                        Formula::Constant(false) if spare == 0 => return Formula::Constant(false),
                        Formula::Constant(true) => needed -= 1,
                        Formula::Constant(false) => spare -= 1,
                        part => open.push(part),
                    }
                }
                Formula::at_least(needed, open)
            }
        }
    }

    pub fn size(&self) -> usize {
        let mut size = 0;
        self.visit(&mut |_| size += 1);
        size
    }

    pub fn visit(&self, visitor: &mut impl FnMut(&Leaf)) {
        match self {
            Self::Constant(_) => {}
            Self::Leaf(leaf) => visitor(leaf),
            Self::Not(inner) => inner.visit(visitor),
            Self::AtLeast(_, parts) => parts.iter().for_each(|part| part.visit(visitor)),
        }
    }
}

/// Holds when a variable has one of these values.
#[derive(Clone)]
pub(super) struct Test {
    pub variable: usize,
    pub values: RangeInclusive<usize>,
}

/// Variables, in order, and their values. Those left out may have any.
pub(super) type Assignment = Vec<(usize, usize)>;

/// The search ran out of its budget.
pub(super) struct TooHard;

/// The steps that the searches of one group may still take.
pub(super) struct Budget(pub usize);

impl Budget {
    pub fn spend(&mut self, steps: usize) -> Result<(), TooHard> {
        self.0 = self.0.checked_sub(steps).ok_or(TooHard)?;
        Ok(())
    }
}

impl Formula<Test> {
    fn given(&self, variable: usize, value: usize) -> Self {
        self.replace(&mut |test| {
            if test.variable == variable {
                Self::Constant(test.values.contains(&value))
            } else {
                Self::Leaf(test.clone())
            }
        })
    }

    /// Whether `assignment`, which is sorted, is enough to make it hold.
    pub fn holds(&self, assignment: &Assignment) -> bool {
        let rest = self.replace(&mut |test| match assignment.binary_search_by_key(&test.variable, |pair| pair.0) {
            Ok(index) => Formula::Constant(test.values.contains(&assignment[index].1)),
            Err(_) => Formula::Leaf(()),
        });
        matches!(rest, Formula::Constant(true))
    }

    /// A formula without `variable` that holds when this one does for any of its `values`.
    pub fn for_some(&self, variable: usize, values: &[usize], budget: &mut Budget) -> Result<Self, TooHard> {
        if let Self::AtLeast(1, parts) = self {
            let parts = parts.iter().map(|part| part.for_some(variable, values, budget));
            return Ok(Self::any(parts.collect::<Result<_, _>>()?));
        }
        let mut is_used = false;
        self.visit(&mut |test| is_used |= test.variable == variable);
        budget.spend(self.size() * if is_used { values.len() } else { 1 })?;
        Ok(if is_used {
            Self::any(values.iter().map(|&value| self.given(variable, value)).collect())
        } else {
            self.clone()
        })
    }

    /// The first assignment that satisfies it, with each variable's values tried in the order of `domains`.
    pub fn satisfy(self, domains: &[Vec<usize>], budget: &mut Budget) -> Result<Option<Assignment>, TooHard> {
        /// A formula that is being split on a variable, of whose values so many have been tried.
        struct Choice {
            formula: Formula<Test>,
            size: usize,
            variable: usize,
            tried: usize,
        }
        let mut choices: Vec<Choice> = Vec::new();
        let mut uses = vec![0_usize; domains.len()];
        let mut formula = self;
        loop {
            match formula {
                Self::Constant(true) => {
                    let chosen = |choice: &Choice| (choice.variable, domains[choice.variable][choice.tried - 1]);
                    let mut assignment: Assignment = choices.iter().map(chosen).collect();
                    sort::ascending(&mut assignment);
                    return Ok(Some(assignment));
                }
                Self::Constant(false) => {}
                _ => {
                    // The most used variable first: it is the one that tells the rows apart.
                    let (mut size, mut variable) = (0, 0);
                    formula.visit(&mut |test| {
                        size += 1;
                        uses[test.variable] += 1;
                        if uses[test.variable] > uses[variable] {
                            variable = test.variable;
                        }
                    });
                    formula.visit(&mut |test| uses[test.variable] = 0);
                    choices.push(Choice { formula, size, variable, tried: 0 });
                }
            }
            while choices.pop_if(|choice| choice.tried == domains[choice.variable].len()).is_some() {}
            let Some(choice) = choices.last_mut() else { return Ok(None) };
            budget.spend(choice.size)?;
            formula = choice.formula.given(choice.variable, domains[choice.variable][choice.tried]);
            choice.tried += 1;
        }
    }
}
