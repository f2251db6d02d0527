//! Tokens as text, spaced as rustfmt would. `TokenStream::to_string` spaces differently inside and outside a macro.

use std::time::Duration;

use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};

/// The units of a duration, largest first, in milliseconds.
pub(crate) const UNITS: [(&str, u64); 5] =
    [("d", 86_400_000), ("h", 3_600_000), ("min", 60_000), ("s", 1000), ("ms", 1)];

const OPERATORS: [&str; 14] = ["::", "->", "=>", "==", "!=", "<=", ">=", "&&", "||", "<<", ">>", "..", "..=", "..."];
const KEYWORDS: [&str; 12] =
    ["as", "const", "dyn", "else", "if", "impl", "in", "let", "match", "move", "mut", "return"];

/// An expression or a pattern, such as `*amount <= ctx.limit`.
#[must_use]
pub fn expression(tokens: &TokenStream) -> String {
    Printer::run(tokens.clone(), false)
}

/// A type or a list of fields, in which `<` and `>` are always brackets.
#[must_use]
pub fn ty(tokens: &TokenStream) -> String {
    Printer::run(tokens.clone(), true)
}

/// A duration as a table spells it, in the largest unit that fits: `90s`, `15min`.
#[must_use]
pub fn duration(duration: Duration) -> String {
    let millis = duration.as_millis();
    let fits = UNITS.into_iter().find(|(_, size)| millis > 0 && millis.is_multiple_of(u128::from(*size)));
    let (unit, size) = fits.unwrap_or(("s", 1000));
    format!("{}{unit}", millis / u128::from(size))
}

/// What the text ends with.
#[derive(Clone, Copy, PartialEq)]
enum Last {
    /// A value: an operator after it is binary, and a bracket is a call.
    Operand,
    /// Something that the next token touches, such as `.` or a unary operator.
    Tight,
    /// Something that a space follows.
    Loose,
}

struct Printer {
    text: String,
    last: Last,
    in_type: bool,
    open_angles: usize,
    in_closure_head: bool,
}

impl Printer {
    fn run(tokens: TokenStream, in_type: bool) -> String {
        let mut printer =
            Self { text: String::new(), last: Last::Tight, in_type, open_angles: 0, in_closure_head: false };
        let mut tokens = tokens.into_iter().peekable();
        while let Some(token) = tokens.next() {
            match token {
                TokenTree::Ident(ident) => {
                    let word = ident.to_string();
                    let is_lifetime = printer.text.ends_with('\'') && printer.last == Last::Tight;
                    let asks_for_state = word == "in" && printer.last != Last::Operand;
                    let is_loose = is_lifetime || KEYWORDS.contains(&&*word) && !asks_for_state;
                    let next = if is_loose { Last::Loose } else { Last::Operand };
                    printer.spaced(&word, next);
                }
                TokenTree::Literal(literal) => printer.spaced(&literal.to_string(), Last::Operand),
                TokenTree::Group(group) => {
                    let inner = Self::run(group.stream(), printer.in_brackets());
                    printer.group(group.delimiter(), &inner);
                }
                TokenTree::Punct(mut punct) => {
                    let mut operator = String::from(punct.as_char());
                    while punct.spacing() == Spacing::Joint
                        && !(printer.in_brackets() && matches!(&*operator, "<" | ">"))
                        && let Some(TokenTree::Punct(next)) = tokens.peek()
                        && OPERATORS.contains(&&*format!("{operator}{}", next.as_char()))
                    {
                        punct = next.clone();
                        operator.push(punct.as_char());
                        tokens.next();
                    }
                    printer.operator(&operator);
                }
            }
        }
        if printer.text.ends_with(',') && printer.text.matches(',').count() > 1 {
            printer.text.pop();
        }
        printer.text
    }

    fn in_brackets(&self) -> bool {
        self.in_type || self.open_angles > 0
    }

    fn touching(&mut self, text: &str, next: Last) {
        self.text.push_str(text);
        self.last = next;
    }

    fn spaced(&mut self, text: &str, next: Last) {
        if self.last != Last::Tight {
            self.text.push(' ');
        }
        self.touching(text, next);
    }

    /// Touches an operand, and keeps its distance from an operator or keyword.
    fn suffix(&mut self, text: &str, next: Last) {
        if self.last == Last::Operand { self.touching(text, next) } else { self.spaced(text, next) }
    }

    fn group(&mut self, delimiter: Delimiter, inner: &str) {
        match delimiter {
            Delimiter::Parenthesis => self.suffix(&format!("({inner})"), Last::Operand),
            Delimiter::Bracket => self.suffix(&format!("[{inner}]"), Last::Operand),
            Delimiter::Brace if inner.is_empty() => self.spaced("{}", Last::Operand),
            Delimiter::Brace => self.spaced(&format!("{{ {} }}", inner.trim_end_matches(',')), Last::Operand),
            Delimiter::None => self.spaced(inner, Last::Operand),
        }
    }

    fn operator(&mut self, operator: &str) {
        let after_operand = self.last == Last::Operand;
        match operator {
            "," | ";" | ":" => self.touching(operator, Last::Loose),
            "?" => self.suffix(operator, Last::Operand),
            "." | "::" | ".." | "..=" | "!" => self.suffix(operator, Last::Tight),
            "<" if self.in_brackets() || !after_operand => {
                self.open_angles += 1;
                self.suffix(operator, Last::Tight);
            }
            ">" if self.open_angles > 0 => {
                self.open_angles -= 1;
                self.touching(operator, Last::Operand);
            }
            "|" if self.in_closure_head => {
                self.in_closure_head = false;
                self.touching(operator, Last::Loose);
            }
            "|" if !after_operand => {
                self.in_closure_head = true;
                self.spaced(operator, Last::Tight);
            }
            "'" | "#" => self.spaced(operator, Last::Tight),
            "*" | "&" | "&&" | "-" if !after_operand => self.spaced(operator, Last::Tight),
            _ => self.spaced(operator, Last::Loose),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expressions_are_spaced_alike_however_they_were_typed() {
        for (typed, printed) in [
            ("* cents>0", "*cents > 0"),
            ("a<-1&&!b", "a < -1 && !b"),
            ("ctx . items . iter ( ) . any ( | x | x . n>=* m )", "ctx.items.iter().any(|x| x.n >= *m)"),
            ("matches ! (ctx.k,K::A|K::B{..})", "matches!(ctx.k, K::A | K::B { .. })"),
            ("x.parse::<Vec<Vec<u8>>>()?.len()as u32>>1!=0", "x.parse::<Vec<Vec<u8>>>()?.len() as u32 >> 1 != 0"),
            ("(1 ..= 5).contains(& ctx.n[0])||!(a*b-c==' ')", "(1..=5).contains(&ctx.n[0]) || !(a * b - c == ' ')"),
            ("f(a,b,)", "f(a, b)"),
        ] {
            assert_eq!(expression(&typed.parse().unwrap()), printed);
        }
    }

    #[test]
    fn types_keep_their_brackets_tight() {
        let typed = "{ by : Option < & 'a mut [ u8 ; 4 ] > , f : Box < dyn Fn ( u8 ) -> u8 + Send > , }";
        assert_eq!(ty(&typed.parse().unwrap()), "{ by: Option<&'a mut [u8; 4]>, f: Box<dyn Fn(u8) -> u8 + Send> }");
    }

    #[test]
    fn durations_take_the_largest_unit_that_fits() {
        let printed = [0, 200, 90_000, 900_000, 172_800_000].map(|millis| duration(Duration::from_millis(millis)));
        assert_eq!(printed, ["0s", "200ms", "90s", "15min", "2d"]);
    }
}
