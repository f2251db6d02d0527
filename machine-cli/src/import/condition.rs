//! Parses an edge's condition: fields and literals, compared, and joined by and, or and not.

const MAX_BYTES: usize = 1000;
const MAX_DEPTH: usize = 16;

pub enum Condition {
    Any(Vec<Condition>),
    All(Vec<Condition>),
    Not(Box<Condition>),
    /// A field that is true.
    Holds(String),
    /// A field, a Rust operator, and what it is compared with.
    Compares(String, &'static str, Operand),
}

#[derive(Clone, PartialEq)]
pub enum Operand {
    Field(String),
    Integer(i64),
    Float(f64),
    Text(String),
    Truth(bool),
}

/// Each spelling of a comparison, longest first, with Rust's, and Rust's for swapped operands.
const COMPARISONS: [[&str; 3]; 10] = [
    ["===", "==", "=="],
    ["!==", "!=", "!="],
    ["==", "==", "=="],
    ["!=", "!=", "!="],
    ["<>", "!=", "!="],
    ["<=", "<=", ">="],
    [">=", ">=", "<="],
    ["<", "<", ">"],
    [">", ">", "<"],
    ["=", "==", "=="],
];

type Parsed<T> = Result<T, String>;

/// The error says what stands in the way.
pub fn parse(text: &str) -> Parsed<Condition> {
    if text.len() > MAX_BYTES {
        return Err(format!("it is over the limit of {MAX_BYTES} bytes"));
    }
    let mut parser = Parser { rest: text.trim_start() };
    let condition = parser.any(0)?;
    if parser.rest.is_empty() { Ok(condition) } else { Err(parser.stuck()) }
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn any(&mut self, depth: usize) -> Parsed<Condition> {
        self.joined(["||", "or"], Condition::Any, |parser| {
            parser.joined(["&&", "and"], Condition::All, |parser| parser.test(depth))
        })
    }

    fn joined(
        &mut self,
        [sign, word]: [&str; 2],
        join: fn(Vec<Condition>) -> Condition,
        part: impl Fn(&mut Self) -> Parsed<Condition>,
    ) -> Parsed<Condition> {
        let mut parts = vec![part(self)?];
        while self.eat(sign) || self.eat_word(word) {
            parts.push(part(self)?);
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { join(parts) })
    }

    fn test(&mut self, depth: usize) -> Parsed<Condition> {
        if depth > MAX_DEPTH {
            return Err(format!("it nests more than {MAX_DEPTH} deep"));
        }
        if self.eat("(") {
            let inner = self.any(depth + 1)?;
            return if self.eat(")") { Ok(inner) } else { Err(self.stuck()) };
        }
        let is_sign = self.eat("!");
        if is_sign || self.eat_word("not") {
            let is_bracketed = self.rest.starts_with('(');
            return match self.test(depth + 1)? {
                // Languages disagree on what `!a == b` negates.
                Condition::Compares(..) if is_sign && !is_bracketed => Err("`!` needs parentheses here".into()),
                inner => Ok(Condition::Not(inner.into())),
            };
        }
        let left = self.operand()?;
        let comparison = COMPARISONS.into_iter().find(|[spelling, ..]| self.eat(spelling));
        match (left, comparison) {
            (Operand::Field(field), None) => Ok(Condition::Holds(field)),
            (Operand::Field(field), Some([_, operator, _])) => {
                Ok(Condition::Compares(field, operator, self.operand()?))
            }
            (left, Some([.., swapped])) => match self.operand()? {
                Operand::Field(field) => Ok(Condition::Compares(field, swapped, left)),
                _ => Err("it compares two constants".into()),
            },
            (_, None) => Err("it tests no field".into()),
        }
    }

    fn operand(&mut self) -> Parsed<Operand> {
        if let Some(quote) = self.rest.chars().next().filter(|first| matches!(first, '"' | '\'')) {
            let (text, rest) = self.rest[1..].split_once(quote).ok_or_else(|| self.stuck())?;
            if text.contains('\\') {
                return Err("a string in it has a backslash".into());
            }
            self.rest = rest.trim_start();
            return Ok(Operand::Text(text.into()));
        }
        let word = self.word();
        let digits = word.strip_prefix('-').unwrap_or(word);
        let operand = match &*word.to_lowercase() {
            "true" => Some(Operand::Truth(true)),
            "false" => Some(Operand::Truth(false)),
            "null" | "nil" | "none" | "undefined" => None,
            // JSON's numbers exclude those that languages read differently, such as `010`.
            _ if digits.starts_with(|first: char| first.is_ascii_digit()) => match word.parse::<serde_json::Number>() {
                Ok(number) if word.contains(['.', 'e', 'E']) => number.as_f64().map(Operand::Float),
                number => number.ok().and_then(|number| number.as_i64()).map(Operand::Integer),
            },
            _ => (digits == word && !word.split('.').any(str::is_empty)).then(|| Operand::Field(word.into())),
        };
        let operand = operand.ok_or_else(|| self.stuck())?;
        self.eat(word);
        Ok(operand)
    }

    /// The field, keyword or number that comes next.
    fn word(&self) -> &'a str {
        let is_part = |c: char| c.is_alphanumeric() || matches!(c, '_' | '.');
        let after = self.rest.strip_prefix('-').unwrap_or(self.rest).trim_start_matches(is_part);
        &self.rest[..self.rest.len() - after.len()]
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    fn eat_word(&mut self, keyword: &str) -> bool {
        let word = self.word();
        word.eq_ignore_ascii_case(keyword) && self.eat(word)
    }

    fn stuck(&self) -> String {
        if self.rest.is_empty() {
            "it ends early".into()
        } else {
            format!("{} is not understood", super::quoted(self.rest))
        }
    }
}
