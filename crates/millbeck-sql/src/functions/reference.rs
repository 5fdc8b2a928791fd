//! The docs that come from the declarations.

use std::collections::BTreeMap;

use super::{Function, Registry};

impl Function {
    /// What `DESCRIBE FUNCTION` shows.
    #[doc(hidden)]
    pub fn describe(&self) -> String {
        let kind = self.kind().to_string().to_lowercase();
        let mut text = format!(
            "{} ({kind} function)\n\n{}\n\n",
            self.name, self.description
        );
        for signature in self.signatures() {
            text += &format!("  {signature}\n");
        }
        if !self.examples.is_empty() {
            text += "\nExamples:\n";
        }
        for example in &self.examples {
            text += &format!("  {}  -- {}\n", example.sql, example.result);
        }
        text
    }

    fn section(&self) -> String {
        let mut lines = self.signatures();
        lines.extend(self.examples.first().map(|_| String::new()));
        let examples = self.examples.iter();
        lines.extend(examples.map(|example| format!("{}  -- {}", example.sql, example.result)));
        let (name, description, lines) = (&self.name, &self.description, lines.join("\n"));
        format!("\n### {name}\n\n{description}\n\n```text\n{lines}\n```\n")
    }
}

impl Registry {
    /// A page of Markdown that describes every function.
    #[doc(hidden)]
    pub fn reference(&self) -> String {
        let mut categories = BTreeMap::<_, Vec<_>>::new();
        for function in self.functions() {
            let members = categories.entry(function.category()).or_default();
            members.push(function);
        }
        let mut page = include_str!("reference.md").to_owned();
        page += "\n| kind | functions |\n|---|---|\n";
        for (category, functions) in &categories {
            let link = |it: &&Function| format!("[{}](#{})", it.name, it.name.to_lowercase());
            let links: Vec<_> = functions.iter().map(link).collect();
            page += &format!("| {category} | {} |\n", links.join(", "));
        }
        for (category, functions) in &categories {
            page += &format!("\n## {category}\n");
            page.extend(functions.iter().map(|function| function.section()));
        }
        page
    }
}
