//! A topology as text and as a diagram.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter, Write};

use super::{Analysis, NodeId, PartKind, Role, Topology};
use crate::stores::Backing;

/// A topology's operators, topics and stores. It displays as text, for people to read.
///
/// ```
/// let builder = millbeck::Builder::new();
/// builder.stream::<String, i64>("clicks").group_by_key().count().named("totals");
/// let text = builder.build()?.describe().to_string();
/// assert_eq!(text, r#"sub-topology 0
///   0: source, reads "clicks"
///   1: aggregate "totals", from 0
///     store "totals" (input: in place; keys: string; layout: key-value; values: i64)
/// "#);
/// # Ok::<(), millbeck::Error>(())
/// ```
pub struct Description(Topology);

impl Topology {
    /// Describes it, as text or [as a diagram](Description::mermaid).
    pub fn describe(&self) -> Description {
        Description(self.clone())
    }
}

impl Analysis {
    /// The topics that a node reads or writes, and which of the two it does.
    pub(crate) fn topics_at(&self, id: NodeId) -> (Vec<String>, &'static str) {
        let written_by = |writer| {
            let parts = self.parts_of(writer).into_iter();
            parts
                .filter(|part| part.kind == PartKind::Repartition)
                .map(|part| part.label())
                .collect()
        };
        match &self.nodes[id].role {
            Role::Source(source) => (
                source
                    .subscription
                    .entries()
                    .iter()
                    .map(ToString::to_string)
                    .collect(),
                "reads",
            ),
            Role::ShuffleIn => (written_by(self.nodes[id].parents[0]), "reads"),
            Role::Sink { topic, .. } => (vec![topic.to_string()], "writes"),
            Role::ShuffleOut { .. } => (written_by(id), "writes"),
            _ => (Vec::new(), ""),
        }
    }

    /// The parents that hand it records directly.
    fn feeders(&self, id: NodeId) -> &[NodeId] {
        let node = &self.nodes[id];
        if node.reads_topic() {
            &[]
        } else {
            &node.parents
        }
    }

    fn write_node(&self, out: &mut Formatter<'_>, id: NodeId) -> fmt::Result {
        let node = &self.nodes[id];
        write!(out, "  {id}: {}", node.kind)?;
        if let Some(name) = &node.name {
            write!(out, " {name:?}")?;
        }
        let looked_up = [&node.lookups[..], &node.globals].concat();
        for (relation, others) in [("from", self.feeders(id)), ("looks up", &looked_up)] {
            let others: Vec<_> = others.iter().map(NodeId::to_string).collect();
            if !others.is_empty() {
                write!(out, ", {relation} {}", others.join(" and "))?;
            }
        }
        let (topics, verb) = self.topics_at(id);
        topics
            .iter()
            .try_for_each(|topic| write!(out, ", {verb} {topic:?}"))?;
        writeln!(out)?;
        for store in self
            .parts_of(id)
            .iter()
            .filter(|part| part.kind == PartKind::Store)
        {
            let facts = store.facts.iter().filter(|(name, _)| *name != "operator");
            let facts: Vec<_> = facts
                .map(|(name, value)| format!("{name}: {}", value.escape_debug()))
                .collect();
            write!(out, "    store {:?} ({})", store.name, facts.join("; "))?;
            if node.store_settings.in_memory {
                out.write_str(", in memory")?;
            }
            out.write_str(match node.store_settings.backing {
                Backing::Changelog => "\n",
                Backing::Nothing => ", without a changelog\n",
                Backing::Source | Backing::Global => ", rebuilt from its source\n",
            })?;
        }
        Ok(())
    }

    fn write_mermaid(&self, out: &mut Formatter<'_>) -> fmt::Result {
        writeln!(out, "flowchart TD")?;
        for (index, members) in self.subtopologies.iter().enumerate() {
            writeln!(out, "  subgraph g{index}[\"sub-topology {index}\"]")?;
            for &id in members {
                let node = &self.nodes[id];
                let name = node
                    .name
                    .as_ref()
                    .map_or(String::new(), |name| format!(" {name}"));
                writeln!(out, "    n{id}(\"{}{}\")", node.kind, Escaped(&name))?;
                for index in 0..node.stores.len() {
                    let store = self.store_name((id, index));
                    writeln!(
                        out,
                        "    n{id} --- s{id}x{index}[(\"store {}\")]",
                        Escaped(&store)
                    )?;
                }
            }
            writeln!(out, "  end")?;
        }
        let mut numbers = BTreeMap::new();
        for (id, node) in self.nodes.iter().enumerate() {
            self.feeders(id)
                .iter()
                .try_for_each(|parent| writeln!(out, "  n{parent} --> n{id}"))?;
            node.lookups
                .iter()
                .chain(&node.globals)
                .try_for_each(|table| writeln!(out, "  n{table} -.-> n{id}"))?;
            for topic in self.topics_at(id).0 {
                let next = numbers.len();
                let number = *numbers.entry(topic.clone()).or_insert(next);
                if number == next {
                    writeln!(out, "  t{number}[\"topic {}\"]", Escaped(&topic))?;
                }
                match node.reads_topic() {
                    true => writeln!(out, "  t{number} --> n{id}")?,
                    false => writeln!(out, "  n{id} --> t{number}")?,
                }
            }
        }
        Ok(())
    }
}

impl Description {
    /// The source of a [Mermaid](https://mermaid.js.org) flowchart. A dotted arrow is a lookup.
    pub fn mermaid(&self) -> String {
        fmt::from_fn(|out| self.0.0.write_mermaid(out)).to_string()
    }
}

impl Display for Description {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let graph = &self.0.0;
        for (index, members) in graph.subtopologies.iter().enumerate() {
            writeln!(out, "sub-topology {index}")?;
            members
                .iter()
                .try_for_each(|&id| graph.write_node(out, id))?;
        }
        Ok(())
    }
}

/// A label can hold HTML, Markdown and directives, so all but the plainest characters go by number.
struct Escaped<'a>(&'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character {
            'a'..='z' | 'A'..='Z' | '0'..='9' | ' ' | '-' => out.write_char(character),
            _ => write!(out, "#{};", u32::from(character)),
        })
    }
}
