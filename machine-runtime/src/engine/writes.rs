//! Seeing that an action of a region changes only the fields that the region `writes`.

use std::collections::BTreeMap;

use crate::Machine;
use crate::format::json::Json;
use crate::graph::State;

/// The fields of one copy of the context that a region does not write, as they were before an action.
///
/// The same copy is serialized before and after, since two copies of a `HashSet` may be in different orders.
pub(super) struct OthersFields<M: Machine> {
    region: &'static State,
    /// Lends the copy its own values of the region's fields while that is serialized.
    spare: M::Context,
    before: Json,
}

impl<M: Machine> OthersFields<M> {
    pub fn of(region: &'static State, ctx: &mut M::Context) -> Result<Self, String> {
        let (before, spare) = Json::round_trip(ctx)?;
        let mut fields = Self { region, spare, before };
        fields.before = fields.serialize(ctx)?;
        Ok(fields)
    }

    fn serialize(&mut self, ctx: &mut M::Context) -> Result<Json, String> {
        M::swap_writes(self.region.code, ctx, &mut self.spare);
        let json = Json::of(ctx);
        M::swap_writes(self.region.code, ctx, &mut self.spare);
        json
    }

    pub fn check(mut self, ctx: &mut M::Context) -> Result<(), String> {
        let after = self.serialize(ctx)?;
        if after.as_str() == self.before.as_str() {
            return Ok(());
        }
        let [before, after] =
            [&self.before, &after].map(|json| json.decode::<BTreeMap<String, Json>>().unwrap_or_default());
        let differs = |name: &&String| before.get(*name).map(Json::as_str) != after.get(*name).map(Json::as_str);
        let changed = after.keys().chain(before.keys()).find(differs);
        let changed = changed.map_or_else(|| "a part of the context".into(), |name| format!("`{name}`"));
        Err(format!("it changed {changed}, which is not among the `writes` of its region `{}`", self.region.name))
    }
}
