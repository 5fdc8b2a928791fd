//! Functions by name.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, LazyLock};

use super::signature::Count;
use super::{Function, FunctionKind, Overload, builtin, guard};
use crate::SqlError;
use crate::syntax::ast::Ident;

/// The functions that SQL can call. Names ignore case. A clone is cheap.
#[derive(Clone)]
pub struct Registry {
    functions: Arc<BTreeMap<String, Arc<Function>>>,
    pub(crate) settings: Arc<BTreeMap<String, String>>,
}

/// Why a function was not registered.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("cannot register the function {name}: {reason}")]
pub struct RegisterError {
    name: String,
    reason: &'static str,
}

impl Registry {
    /// The built-in functions.
    pub fn builtin() -> Self {
        static BUILTIN: LazyLock<Registry> = LazyLock::new(|| {
            let named = builtin::all().map(|function| (function.name.clone(), Arc::new(function)));
            Registry {
                functions: Arc::new(named.collect()),
                settings: Arc::default(),
            }
        });
        BUILTIN.clone()
    }

    /// Adds a function. If its body panics, or gives a value of another type than it declares,
    /// that counts as an error from the body.
    pub fn register(&mut self, function: Function) -> Result<(), RegisterError> {
        let name = function.name.clone();
        if let Some(reason) = self.objection(&function) {
            return Err(RegisterError { name, reason });
        }
        Arc::make_mut(&mut self.functions).insert(name, Arc::new(guard::around(function)));
        Ok(())
    }

    fn objection(&self, function: &Function) -> Option<&'static str> {
        let is_unclear = |overload: &Overload| {
            let signature = &overload.signature;
            let mut last = signature.parameters.iter().rev();
            let optional = signature.count(Count::Optional);
            signature.count(Count::Repeated) + optional.min(1) > 1
                || !last
                    .by_ref()
                    .take(optional)
                    .all(|it| it.count == Count::Optional)
        };
        let overloads = &function.overloads;
        if self.functions.contains_key(&function.name) {
            Some("another function has that name")
        } else if overloads.is_empty() {
            Some("it has no overloads")
        } else if overloads.iter().any(|it| it.kind != function.kind()) {
            Some("its overloads must be all scalar, all aggregate or all table functions")
        } else if overloads.iter().any(is_unclear) {
            Some("a signature may have one repeated parameter, or else optional ones at its end")
        } else {
            None
        }
    }

    /// The same functions, for a statement with these properties. Functions read them with
    /// [`Call::setting`](super::Call::setting).
    #[must_use]
    #[doc(hidden)]
    pub fn with_settings(
        &self,
        settings: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        let settings = settings.into_iter();
        let settings = settings.map(|(name, value)| (name.into(), value.into()));
        Self {
            functions: Arc::clone(&self.functions),
            settings: Arc::new(settings.collect()),
        }
    }

    /// All the functions, by name.
    #[doc(hidden)]
    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.functions.values().map(Arc::as_ref)
    }

    /// The function of this name.
    #[doc(hidden)]
    pub fn get(&self, name: &str) -> Option<&Function> {
        self.functions.get(&name.to_uppercase()).map(Arc::as_ref)
    }

    /// Whether this is the name of an aggregate function.
    pub(crate) fn is_aggregate(&self, name: &str) -> bool {
        self.get(name).map(Function::kind) == Some(FunctionKind::Aggregate)
    }

    /// Whether this is the name of a table function.
    #[doc(hidden)]
    pub fn is_table_function(&self, name: &str) -> bool {
        self.get(name).map(Function::kind) == Some(FunctionKind::Table)
    }

    pub(crate) fn find(&self, name: &Ident) -> Result<&Function, SqlError> {
        self.get(&name.name).ok_or_else(|| {
            SqlError::mistake(format!("there is no function {name}"), name.span)
                .suggest(&name.name, self.functions.keys())
        })
    }
}

impl Default for Registry {
    fn default() -> Self {
        Self::builtin()
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_set()
            .entries(self.functions.keys())
            .finish()
    }
}
