//! What stands between a row's `+` and its `=>`.

use std::rc::Rc;

use proc_macro2::{Delimiter, Group, TokenTree};

use super::cursor::{Cursor, Parsed};
use super::parser::Parser;
use super::{ChildNews, ChildTrigger, Deadline, Name, Timer, Trigger, values};
use crate::print;

impl Parser<'_> {
    /// Reads `+ A | B`, or nothing.
    pub(super) fn triggers(&mut self, input: &mut Cursor) -> Parsed<Vec<Trigger>> {
        if !input.eat_punct('+') {
            return Ok(vec![Trigger::Arrival]);
        }
        if input.eat_word("_") {
            return Ok(vec![Trigger::AnyEvent]);
        }
        let mut triggers = vec![self.trigger(input)?];
        while input.eat_punct('|') {
            triggers.push(self.trigger(input)?);
        }
        Ok(self.without_repeats(triggers, |trigger| match trigger {
            Trigger::Event { name, pattern: None } => Some(name),
            _ => None,
        }))
    }

    fn trigger(&mut self, input: &mut Cursor) -> Parsed<Trigger> {
        let name = self.name(input, "an event")?;
        let Some(group) = input.eat_group(Delimiter::Parenthesis).or_else(|| input.eat_group(Delimiter::Brace)) else {
            return Ok(Trigger::Event { name, pattern: None });
        };
        if group.delimiter() == Delimiter::Parenthesis && matches!(&*name.text, "after" | "at") {
            return Ok(Trigger::Timer(Rc::new(self.timer(&name, &group)?)));
        }
        if let Some(kind) = ChildNews::named(&name.text).filter(|_| group.delimiter() == Delimiter::Parenthesis)
            && let inner = &mut Cursor::inside(&group)
            && let Some((child, machine)) = self.child_name(inner)
        {
            let binding = self.notice_binding(kind, inner, &format!("{name}({machine}"))?;
            return Ok(Trigger::Child(Rc::new(ChildTrigger {
                kind,
                child,
                binding,
                text: format!("{name}({machine})"),
            })));
        }
        Ok(Trigger::Event { pattern: Some(self.pattern(&name, &group)?), name })
    }

    /// Reads what follows the `start` of a trigger such as `ended(Parcel, parcel)`.
    fn notice_binding(&mut self, kind: ChildNews, input: &mut Cursor, start: &str) -> Parsed<Option<Name>> {
        let has_name = input.eat_punct(',') && kind != ChildNews::AllEnded && !input.is_empty() && !input.eat_word("_");
        let binding = has_name.then(|| self.binding(input)).transpose()?;
        input.eat_punct(',');
        match kind {
            _ if input.is_empty() => Ok(binding),
            ChildNews::AllEnded => Err(input.expected("`)`", format!("it tells of no one child: write `{start})`"))),
            _ => Err(input.expected("`)`", format!("write `{start}, child)`, and test `child.state` in the guard"))),
        }
    }

    fn timer(&mut self, keyword: &Name, group: &Group) -> Parsed<Timer> {
        const HELP: &str = "write `after(15min)`, `after(ctx.window)` or `at(ctx.renews_at)`";
        let location = crate::Location::from(keyword).to(group.span());
        if &*keyword.text == "at" {
            self.needs_durable("at(..)", location);
        }
        let input = &mut Cursor::inside(group);
        // A number starts an expression only if an operator follows, as in `2 * ctx.window`.
        let is_literal = matches!(
            (input.peek(), input.peek_at(1)),
            (Some(TokenTree::Literal(_)), None | Some(TokenTree::Ident(_) | TokenTree::Literal(_)))
        );
        let (inner, deadline) = match (&*keyword.text, is_literal) {
            ("after", true) => {
                let duration = values::duration(input)?;
                (print::expression(&input.stream_since(0)), Deadline::Fixed(duration))
            }
            ("after", false) => self.expression(input, HELP).map(|wait| (wait.text.clone(), Deadline::After(wait)))?,
            (_, true) => return Err(input.expected("a time", HELP)),
            (_, false) => self.expression(input, HELP).map(|time| (time.text.clone(), Deadline::At(time)))?,
        };
        if !input.is_empty() {
            return Err(input.expected("`)`", HELP));
        }
        Ok(Timer { text: format!("{keyword}({inner})"), location, deadline })
    }
}
