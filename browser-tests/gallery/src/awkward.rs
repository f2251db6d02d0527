//! Names and text that Mermaid, Markdown or HTML could take for syntax.

use machine_runtime::state_machine;

state_machine! {
    /// States that are named as Mermaid's keywords are.
    pub machine Keywords { initial: State, terminal: [已支付] }

    states {
        style,
        click,
        root_start,
    }

    transitions {
        State + Next => Note,
        Note + Next => Default,
        Default + Next => Class,
        Class + Next => Scale,
        Scale + Next => style,
        style + Next => click,
        click + Next => root_start,
        root_start + 付款 => 已支付,
        Note + Ping => _,
        Note + Pong => Note,
        Note + Peek => _,
    }
}

/// What the guards of [`Punctuation`] look at.
pub struct Text {
    text: String,
}

state_machine! {
    /// Labels and guards that are full of punctuation.
    pub machine Punctuation { context: Text, initial: A, terminal: [F] }

    states {
        A { label: "<script>alert(1) </script>" }
        B { label: "say \"hi\" & `go`; #1 %% *now*" }
        C { label: "direction LR" }
        D { label: "x [[fork]] <<choice>> {y}" }
        E { label: "1. _a_ $$b$$ \\n\nfa:fa-car" }
    }

    transitions {
        /// </table><img src=x onerror=alert(1)> | **not bold** [not a link](x)
        ///
        /// # Not a heading, but `Vec<u8>` is code
        A + Paths => B { guard: ctx.text.len() < usize::MAX }
        B + Statements => C { guard: ctx.text.as_bytes() == [0; 2] }
        C + Generics => D { guard: Vec::<u8>::new() == ctx.text.as_bytes() }
        D + Direction => E { guard: ctx.text == "direction LR" }
        E + Markup => F { guard: ctx.text == "<b>style:#f00;</b> --> [a](b)" }
    }
}
