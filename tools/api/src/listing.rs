//! One crate's public API as lines, each of which stays the same unless a program could break.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::Path;

use public_api::tokens::Token;
use public_api::{Builder, PublicItem};
use rustdoc_types::{Attribute, Crate, Id, Item, ItemEnum, StructKind, VariantKind};

use crate::Result;

pub struct Listing {
    pub lines: Vec<String>,
    /// The types and traits that it lists, as `crate::Name`.
    pub defined: BTreeSet<String>,
    /// Those that its lines mention, apart from the standard library's, each with such a line.
    pub mentioned: Vec<(String, String)>,
}

impl Listing {
    pub fn read(json: &Path) -> Result<Self> {
        let docs: Crate = serde_json::from_slice(&fs::read(json)?)
            .map_err(|error| format!("{error}: public-api must suit this rustdoc's JSON"))?;
        let name = docs.index[&docs.root].name.clone().unwrap_or_default();
        let api = Builder::from_rustdoc_json(json).omit_blanket_impls(true);
        let mut listing = Self {
            lines: Vec::new(),
            defined: BTreeSet::new(),
            mentioned: Vec::new(),
        };
        let api = api.build()?;
        let by_id: HashMap<_, _> = api.items().map(|public| (public.id(), public)).collect();
        for public in api.items() {
            let item = &docs.index[&public.id()];
            let parent = public.parent_id().map(|id| &docs.index[&id]);
            if !is_promised(item, parent) {
                continue;
            }
            let (mut line, mut mentioned) = render(public);
            if let Some(members) = fixed_members(item, &docs) {
                line += &format!(" {{{}}}", members.join(", "));
            }
            // A method's bounds include those of its block.
            if let Some(block) = parent.filter(|parent| is_generic_block(parent)) {
                let (header, more) = render(by_id[&block.id]);
                line += &format!(" in {header}");
                mentioned.extend(more);
            }
            if let Some(item_name) = item.name.as_ref().filter(|_| is_type(item)) {
                listing.defined.insert(format!("{name}::{item_name}"));
                line = without_private_fields(line);
            }
            if !matches!(item.inner, ItemEnum::Use(_)) {
                let with_line = mentioned.into_iter().map(|path| (path, line.clone()));
                listing.mentioned.extend(with_line);
            }
            // An implementation comes under both its type and its trait.
            if !listing.lines.contains(&line) {
                listing.lines.push(line);
            }
        }
        Ok(listing)
    }
}

/// Leaves out the methods that a trait dictates, and all that the compiler infers but `Send` and `Sync`.
fn is_promised(item: &Item, parent: Option<&Item>) -> bool {
    match (&item.inner, parent.map(|parent| &parent.inner)) {
        (ItemEnum::Impl(block), _) => block.trait_.as_ref().is_some_and(|name| {
            let crosses_threads = matches!(name.path.as_str(), "Send" | "Sync");
            let is_inferred = block.is_synthetic || name.path == "StructuralPartialEq";
            !block.is_negative && (crosses_threads || !is_inferred)
        }),
        (ItemEnum::Function(_), Some(ItemEnum::Impl(block))) => block.trait_.is_none(),
        _ => true,
    }
}

fn is_generic_block(item: &Item) -> bool {
    matches!(&item.inner, ItemEnum::Impl(block) if block.trait_.is_none() && !block.generics.params.is_empty())
}

/// From `struct Name(_, _)` to `struct Name`.
fn without_private_fields(line: String) -> String {
    match line.split_once("(_") {
        Some((name, fields)) if !fields.contains("pub") => name.to_owned(),
        _ => line,
    }
}

fn is_type(item: &Item) -> bool {
    matches!(
        item.inner,
        ItemEnum::Struct(_) | ItemEnum::Enum(_) | ItemEnum::Trait(_) | ItemEnum::TypeAlias(_)
    )
}

/// The members that a program may match, fill in or implement in full. One more would break it, so
/// they are part of their owner's line.
fn fixed_members(item: &Item, docs: &Crate) -> Option<Vec<String>> {
    if item.attrs.contains(&Attribute::NonExhaustive) {
        return None;
    }
    let members: Vec<Id> = match &item.inner {
        ItemEnum::Enum(listed) => listed.variants.clone(),
        ItemEnum::Struct(listed) => match &listed.kind {
            StructKind::Plain {
                fields,
                has_stripped_fields: false,
            } => fields.clone(),
            _ => return None,
        },
        ItemEnum::Variant(listed) => match &listed.kind {
            VariantKind::Struct { fields, .. } => fields.clone(),
            _ => return None,
        },
        ItemEnum::Trait(listed) => {
            let required = |id: &&Id| is_required(&docs.index[*id]);
            listed.items.iter().filter(required).copied().collect()
        }
        _ => return None,
    };
    let names = members.iter().filter_map(|id| docs.index[id].name.clone());
    Some(names.collect())
}

fn is_required(member: &Item) -> bool {
    match &member.inner {
        ItemEnum::Function(function) => !function.has_body,
        ItemEnum::AssocConst { value, .. } => value.is_none(),
        _ => true,
    }
}

/// The item's line, and the types that it mentions. Another crate's types lose their modules,
/// which are private and may move.
fn render(item: &PublicItem) -> (String, Vec<String>) {
    let (mut line, mut mentioned) = (String::new(), Vec::new());
    let mut modules: Vec<&str> = Vec::new();
    let mut is_own_path = false;
    let mut tokens = item.tokens().peekable();
    while let Some(token) = tokens.next() {
        let text = token.text();
        if matches!(token, Token::Identifier(_))
            && tokens.next_if(|next| next.text() == "::").is_some()
        {
            modules.push(text);
            continue;
        }
        match modules.first().copied() {
            None | Some("std" | "core" | "alloc") => {}
            Some(root) if is_own_path => line += &format!("{root}{}::", joined(&modules[1..])),
            Some(root) => {
                line += &format!("{root}::");
                mentioned.push(format!("{root}::{text}"));
            }
        }
        // The first path of a line that declares something is where a program finds it, and so is
        // what follows a type, such as a variant and its field.
        is_own_path = line.contains("pub") && !line.contains("::") || text == "::";
        modules.clear();
        line += text;
    }
    (line, mentioned)
}

fn joined(modules: &[&str]) -> String {
    modules.iter().map(|name| format!("::{name}")).collect()
}
