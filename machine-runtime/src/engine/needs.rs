//! What a table and its settings need of a store.

use super::limits::is_limited;
use super::settings::Settings;
use super::versions::StartError;
use crate::graph::Graph;
use crate::store::Abilities;

/// A program that uses nothing beyond the first release needs nothing, and so no new table.
pub(super) fn of(graph: &Graph, settings: &Settings) -> Result<Abilities, StartError> {
    settings.check().map_err(|problem| StartError::Setting { problem })?;
    if let Some(name) = settings.dropped_indexes.iter().find(|name| graph.indexes.iter().any(|it| it.name == **name)) {
        return Err(StartError::Setting {
            problem: format!("`drop_index({name:?})` names an index that the table has"),
        });
    }
    let has_children = !graph.children.is_empty();
    let has_indexes = !graph.indexes.is_empty() || !settings.dropped_indexes.is_empty();
    let has_feeds = !settings.feeds.is_empty() || !settings.dropped_feeds.is_empty();
    let has_limits = graph.versions().flat_map(|version| version.actions).any(is_limited);
    let has_regions = graph.versions().flat_map(|version| version.states).any(|state| !state.regions.is_empty());
    let has_interrupts = graph.versions().flat_map(|version| version.rows).any(|row| row.interrupts);
    Ok((Abilities::TAGS.only_if(has_indexes || has_children || has_regions))
        .and(Abilities::DEFERRED_MAIL.only_if(has_regions || has_interrupts))
        .and(Abilities::CHILDREN.only_if(has_children))
        .and(Abilities::FEEDS.only_if(has_feeds))
        .and(Abilities::CELLS.only_if(has_indexes || has_feeds || has_limits)))
}
