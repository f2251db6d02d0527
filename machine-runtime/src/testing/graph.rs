//! An engine for a graph that is made at run time, as tests of random tables need.

use std::sync::Arc;

use crate::engine::program::{ActionFuture, Actions};
use crate::graph::Graph;
use crate::store::Store;
use crate::{Builder, Machine, Step};

impl<M: Machine> Builder<M> {
    /// Sets up an engine that runs `graph` in place of `M::GRAPH`, with `M`'s types, guards, arguments and deadlines.
    ///
    /// `actions` starts one, given its name, its step and its arguments as JSON.
    #[doc(hidden)]
    pub fn for_graph<F>(store: impl Store, graph: &'static Graph, actions: F) -> Self
    where
        F: for<'a> Fn(&str, &'a mut Step<M>, &str) -> Result<ActionFuture<'a>, String> + Send + Sync + 'static,
    {
        Self::new(graph, Arc::new(store), Box::new(ByName(actions)))
    }
}

struct ByName<F>(F);

impl<M: Machine, F> Actions<M> for ByName<F>
where
    F: for<'a> Fn(&str, &'a mut Step<M>, &str) -> Result<ActionFuture<'a>, String> + Send + Sync,
{
    fn start<'a>(&'a self, name: &str, step: &'a mut Step<M>, arguments: &str) -> Result<ActionFuture<'a>, String> {
        self.0(name, step, arguments)
    }
}
