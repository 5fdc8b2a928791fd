//! Lambdas. A body runs on a small row of its own: its parameters, and then what it uses of the
//! row outside.

use millbeck_formats::SqlType;

use super::compiler::{Compiler, untyped};
use super::{Compiled, Scope, Slot};
use crate::SqlError;
use crate::functions::Binding;
use crate::syntax::ast::{Expr, ExprKind, Ident};

#[derive(Debug)]
pub(crate) struct CompiledLambda {
    pub(crate) body: Compiled,
    pub(crate) arity: usize,
    /// What one call costs, apart from the sizes of its values.
    pub(crate) steps: usize,
    /// Positions in the row outside.
    pub(crate) captured: Vec<usize>,
}

impl Compiler<'_, '_> {
    /// Compiles a call's argument if it is a lambda, which may settle more of the call's types.
    pub(super) fn lambda_argument(
        &mut self,
        argument: &Expr,
        index: usize,
        binding: &mut Binding<'_>,
    ) -> Result<Option<CompiledLambda>, SqlError> {
        let ExprKind::Lambda { parameters, body } = &argument.kind else {
            return Ok(None);
        };
        let types = binding.lambda_parameters(index).ok_or_else(|| {
            let message = "a NULL argument leaves a parameter of this lambda with no type";
            untyped(message, argument.span)
        })?;
        let mut names = self.parameters.clone();
        for name in parameters {
            if names.contains(name) {
                let message = format!("there is already a lambda parameter named {name}");
                return Err(SqlError::mistake(message, name.span).with_help("give it another name"));
            }
            names.push(name.clone());
        }
        let mut scope = LambdaScope {
            outside: &mut *self.scope,
            parameters,
            types,
            captured: Vec::new(),
        };
        let mut inside = Compiler::new(&mut scope, self.registry);
        inside.parameters = names;
        let compiled = inside.compile(body)?;
        if let Some(found) = compiled.sql_type() {
            binding.lambda_result(index, found).map_err(|wanted| {
                let message = format!("this lambda gives {found}, where {wanted} is needed");
                SqlError::mistake(message, body.span)
                    .with_help("CAST its result, or the argument that sets the type")
            })?;
        }
        Ok(Some(CompiledLambda {
            body: compiled,
            arity: parameters.len(),
            steps: steps(argument),
            captured: scope.captured,
        }))
    }
}

struct LambdaScope<'a> {
    outside: &'a mut dyn Scope,
    parameters: &'a [Ident],
    types: Vec<SqlType>,
    captured: Vec<usize>,
}

impl Scope for LambdaScope<'_> {
    fn resolve(&mut self, expression: &Expr) -> Result<Option<Slot>, SqlError> {
        if let ExprKind::Column { source: None, name } = &expression.kind
            && let Some(index) = self.parameters.iter().position(|each| each == name)
        {
            let sql_type = self.types[index].clone();
            return Ok(Some(Slot { index, sql_type }));
        }
        Ok(self.outside.resolve(expression)?.map(|slot| {
            let known = self.captured.iter().position(|each| *each == slot.index);
            let position = known.unwrap_or_else(|| {
                self.captured.push(slot.index);
                self.captured.len() - 1
            });
            Slot {
                index: self.parameters.len() + position,
                ..slot
            }
        }))
    }
}

fn steps(expression: &Expr) -> usize {
    4 + expression.operands().into_iter().map(steps).sum::<usize>()
}
