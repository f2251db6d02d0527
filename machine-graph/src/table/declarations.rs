//! The sections `events`, `states` and `rules`.

use std::rc::Rc;

use proc_macro2::{Delimiter, Group, TokenTree};

use super::cursor::{Cursor, Parsed};
use super::parser::{Key, Parser, skip_item};
use super::{Event, Field, Fragment, Kind, Region, Rule, RuleKind, State, fragment, regions, values};
use crate::{Error, Tag, limits};

const STATE_KEYS: [&str; 10] =
    ["label", "external", "timeout", "entry", "exit", "defer", "initial", "states", "regions", "versions"];
const REGION_KEYS: [&str; 10] =
    ["initial", "terminal", "writes", "states", "label", "entry", "exit", "timeout", "defer", "versions"];

impl Parser<'_> {
    pub(super) fn events(&mut self, section: &Group, events: &mut Vec<Rc<Event>>) {
        self.items(section, skip_item, |parser, input| {
            let attributes = parser.attributes(input);
            let name = parser.name(input, "an event")?;
            let mut event = Event { attributes, name, payload: None, fields: Vec::new() };
            if let Some(group) = input.eat_group(Delimiter::Parenthesis).or_else(|| input.eat_group(Delimiter::Brace)) {
                let (named, errors) = (group.delimiter() == Delimiter::Brace, parser.errors.len());
                event.fields = parser.fields(&group, named);
                event.payload = Some(payload(&group, &event.fields, parser.errors.len() == errors));
            }
            events.push(Rc::new(event));
            Ok(())
        });
    }

    pub(super) fn fields(&mut self, group: &Group, named: bool) -> Vec<Field> {
        let fields = self.separated(group, |parser, input| {
            let attributes = parser.attributes(input);
            let mut name = None;
            if named {
                name = Some(parser.name(input, "a name")?);
                if !input.eat_punct(':') {
                    return Err(input.expected("`:`", "write a name and its type, such as `amount: u32`"));
                }
            } else if input.is_key() {
                return Err(input.expected("a type", "named fields go in braces: `Pay { amount: u32 }`"));
            }
            Ok(Field { attributes, name, ty: fragment::ty(input)? })
        });
        self.without_repeats(fields, |field| field.name.as_ref())
    }

    /// Appends the states of `section`, or its regions if the parent has those, each followed by those nested in it.
    pub(super) fn states(
        &mut self,
        section: &Group,
        states: &mut Vec<Rc<State>>,
        parent: Option<&State>,
        depth: usize,
    ) {
        if depth > limits::STATE_DEPTH {
            let message = format!("states nest more than {} deep", limits::STATE_DEPTH);
            return self.lose(Error::new(Tag::Limit, section.span_open(), message).help("flatten some of the parents"));
        }
        let is_region = parent.is_some_and(|parent| parent.has_regions);
        let (item, option, keys) = if is_region {
            ("a region", "region option", &REGION_KEYS)
        } else {
            ("a state", "state option", &STATE_KEYS)
        };
        self.items(section, skip_item, |parser, input| {
            let mut state = State {
                attributes: parser.attributes(input),
                name: parser.name(input, item)?,
                parent: parent.map(|parent| parent.name.clone()),
                is_parent: false,
                has_regions: false,
                region: is_region.then(Region::default),
                data: parent.map(|parent| parent.data.clone()).unwrap_or_default(),
                label: None,
                external: false,
                timeout: None,
                entry: Vec::new(),
                exit: Vec::new(),
                defer: Vec::new(),
                initial: None,
                versions: None,
            };
            parser.state_data(input, &mut state);
            let mut children = None;
            if let Some(block) = input.eat_group(Delimiter::Brace) {
                parser.options(&block, option, keys, |parser, key, input| {
                    parser.state_option(key, input, &mut state, &mut children)
                });
            }
            if let Some(outer) = parent.and_then(|parent| parent.versions.as_ref()) {
                let own = &mut state.versions.get_or_insert_with(|| outer.clone()).value;
                *own = *own.start().max(outer.value.start())..=*own.end().min(outer.value.end());
            }
            let mut nested = Vec::new();
            if let Some(children) = &children {
                parser.states(children, &mut nested, Some(&state), depth + 1);
            }
            state.has_regions &= !nested.is_empty();
            state.is_parent = !nested.is_empty() && !state.has_regions;
            if is_region && (!state.is_parent || state.initial.is_none()) && !parser.incomplete {
                let message = format!("region `{}` needs `initial` and `states`", state.name);
                let help = format!("write `{} {{ initial: First, states {{ First, Second }} }}`", state.name);
                parser.lose(Error::new(Tag::Syntax, &state.name, message).help(help));
            }
            if let Some(initial) = state.initial.take_if(|_| state.has_regions) {
                let error = Error::new(Tag::Misuse, &initial, "a state with regions has no `initial` of its own");
                parser.errors.push(error.help("remove it: each region has one"));
            }
            states.push(Rc::new(state));
            states.append(&mut nested);
            match input.peek_group(Delimiter::Parenthesis) {
                Some(_) if parser.kind == Kind::Durable => {
                    Err(input.expected("`,` or `{`", "a durable state carries no data: keep that in the context"))
                }
                Some(_) => {
                    Err(input.expected("`,`", "put the data just after the name: `Online(socket: Socket) { .. }`"))
                }
                None => Ok(()),
            }
        });
    }

    /// Reads the `(name: Type, ..)` that may follow a state's name. It is the state's label, unless that is given.
    fn state_data(&mut self, input: &mut Cursor, state: &mut State) {
        let Some(group) = input.peek_group(Delimiter::Parenthesis).filter(|_| self.kind != Kind::Durable).cloned()
        else {
            return;
        };
        input.position += 1;
        let own = self.fields(&group, true);
        state.label = Some(format!("{}{}", state.name, payload(&group, &own, true).text));
        for name in own.iter().flat_map(|field| &field.name).filter(|name| &*name.text == "ctx") {
            self.lose(Error::new(Tag::Misuse, name, "`ctx` names the context").help("give the data another name"));
        }
        state.data.extend(own);
        state.data = self.without_repeats(std::mem::take(&mut state.data), |field| field.name.as_ref());
    }

    fn state_option(
        &mut self,
        key: Key,
        input: &mut Cursor,
        state: &mut State,
        children: &mut Option<Group>,
    ) -> Parsed<()> {
        if matches!(key.word, "timeout" | "defer" | "writes") {
            self.needs_durable(key.word, key.span);
        }
        match key.word {
            "label" => state.label = Some(values::string(input)?),
            "external" => state.external = values::boolean(input)?,
            "timeout" => state.timeout = key.set(self.timeout(input)?, input),
            "entry" => state.entry = self.list(input, Self::call)?,
            "exit" => state.exit = self.list(input, Self::call)?,
            "defer" => state.defer = self.list(input, |parser, input| parser.name(input, "an event"))?,
            "initial" => state.initial = Some(self.name(input, "a state")?),
            "versions" => state.versions = self.item_versions(key, input)?,
            "terminal" => {
                state.region.get_or_insert_default().terminal =
                    self.list(input, |it, input| it.name(input, "a state"))?;
            }
            "writes" => {
                state.region.get_or_insert_default().writes = self.list(input, |_, input| regions::field(input))?
            }
            _ if children.is_some() => {
                let error = Error::new(Tag::Misuse, key.span, "a state has `states` or `regions`, and not both");
                return Err(error.help("put those states in a region of their own").into());
            }
            word => {
                let missing = |input: &Cursor| input.expected("`{`", format!("write `{word} {{ .. }}`"));
                let block = input.eat_group(Delimiter::Brace).ok_or_else(|| missing(input))?;
                if word == "regions" && block.stream().is_empty() {
                    let error = Error::new(Tag::Syntax, block.span(), "there is no region here");
                    return Err(error
                        .help("write `Name { initial: First, states { First, Second } }` for each")
                        .into());
                }
                state.has_regions = word == "regions";
                *children = Some(block);
            }
        }
        Ok(())
    }

    pub(super) fn rules(&mut self, section: &Group, rules: &mut Vec<Rule>) {
        const HELP: &str = "write `never_twice(action)`, `needs(action, earlier_action)` or `clean(State)`";
        self.items(section, skip_item, |parser, input| {
            parser.attributes(input);
            let key = parser.key(input, "rule", &["never_twice", "needs", "clean"])?;
            let group = input.eat_group(Delimiter::Parenthesis).ok_or_else(|| input.expected("`(`", HELP))?;
            let errors = parser.errors.len();
            let kind = match (key.word, &*parser.separated(&group, |parser, input| parser.name(input, "a name"))) {
                _ if parser.errors.len() > errors => return Ok(()),
                ("never_twice", [action]) => RuleKind::NeverTwice(action.clone()),
                ("needs", [action, earlier]) => RuleKind::Needs(action.clone(), earlier.clone()),
                ("clean", [state]) => RuleKind::Clean(state.clone()),
                (rule, _) => {
                    let message = format!("`{rule}` takes {}", if rule == "needs" { "two names" } else { "one name" });
                    return Err(Error::new(Tag::Syntax, group.span(), message).help(HELP).into());
                }
            };
            rules.push(Rule { location: input.location_from(key.span), kind });
            Ok(())
        });
    }
}

/// The payload as written if it is `sound`, or else made of the fields that could be read.
fn payload(group: &Group, fields: &[Field], sound: bool) -> Fragment {
    let (mut tokens, mut texts) = (proc_macro2::TokenStream::new(), Vec::new());
    for Field { name, ty, .. } in fields {
        let label = name.iter().map(|name| &name.ident);
        let ty_tokens = &ty.tokens;
        tokens.extend(quote::quote!(#(#label:)* #ty_tokens,));
        texts.push(name.as_ref().map_or_else(|| ty.text.clone(), |name| format!("{name}: {}", ty.text)));
    }
    let text = match (group.delimiter(), texts.join(", ")) {
        (Delimiter::Parenthesis, list) => format!("({list})"),
        (_, list) if list.is_empty() => "{}".into(),
        (_, list) => format!("{{ {list} }}"),
    };
    let kept = if sound { group.clone() } else { Group::new(group.delimiter(), tokens) };
    Fragment { tokens: TokenTree::from(kept).into(), text, location: group.span().into() }
}
