//! Names for stores and internal topics that do not depend on the order of building.
//!
//! A name is made of the source topics and the chain of stateful operators above a node. So adding a
//! filter or an unrelated branch renames nothing, and orphans no state.

use std::collections::BTreeSet;

use super::{Analysis, Node, NodeId, Role};
use crate::stable_hash::stable_hash;
use crate::subscription::read_twice;
use crate::{Error, Result};

/// Leaves room in a topic's 249 characters for an application's id and the suffixes.
const MAX_NAME_BYTES: usize = 100;

pub(super) fn derive(nodes: &[Node]) -> Result<Vec<String>> {
    let mut names: Vec<String> = Vec::with_capacity(nodes.len());
    for node in nodes {
        let mut above: Vec<&str> = Vec::new();
        for &other in node.parents.iter().chain(&node.lookups) {
            if !above.contains(&names[other].as_str()) {
                above.push(&names[other]);
            }
        }
        let name = match (&node.name, &node.role) {
            (Some(name), _) => name.clone(),
            (None, Role::Source(source)) => source.topic.to_string(),
            (None, Role::Stateful) => format!("{}-{}", above.join("-"), node.kind),
            (None, _) => above.join("-"),
        };
        let name = shorten(name);
        for (port, &parent) in node.parents.iter().enumerate() {
            if matches!(nodes[parent].role, Role::Port) {
                names[parent] = format!("{name}-{port}");
            }
        }
        names.push(name);
    }
    for (id, node) in nodes.iter().enumerate() {
        if let Some((whole, suffix)) = node.part_of {
            names[id] = format!("{}{suffix}", names[whole]);
        }
    }
    check_distinct(nodes, &names)?;
    Ok(names)
}

impl Analysis {
    /// The name of a node's store, by its place among them.
    pub(crate) fn store_name(&self, (node, index): (NodeId, usize)) -> String {
        format!(
            "{}{}",
            self.names[node], self.nodes[node].stores[index].suffix
        )
    }
}

fn shorten(name: String) -> String {
    if name.len() <= MAX_NAME_BYTES {
        return name;
    }
    let start = &name[..name.floor_char_boundary(MAX_NAME_BYTES - 17)];
    format!("{start}-{:016x}", stable_hash(&name))
}

fn check_distinct(nodes: &[Node], names: &[String]) -> Result<()> {
    let (mut stores, mut shuffles, mut sources) =
        (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    let clash = |what, name| {
        Err(Error::Topology(format!(
            "two {what} would both be called `{name}`; give one of their operators a name with `named`"
        )))
    };
    for (node, name) in nodes.iter().zip(names) {
        for store in &node.stores {
            if !stores.insert(format!("{name}{}", store.suffix)) {
                return clash("stores", name);
            }
        }
        match &node.role {
            Role::ShuffleOut { owner, .. } if !shuffles.insert(&names[*owner]) => {
                return clash("repartition topics", &names[*owner]);
            }
            Role::Source(source) => {
                source.subscription.check()?;
                if let Some(topic) = source
                    .subscription
                    .names()
                    .iter()
                    .find(|&topic| !sources.insert(topic))
                {
                    return Err(Error::Topology(read_twice(topic)));
                }
            }
            _ => {}
        }
    }
    Ok(())
}
