//! Named rules in CEL, over `output` and `context`.

use std::sync::{Arc, LazyLock};

use anyhow::{Result, anyhow, ensure};
use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue};
use cel::{Env, IdedExpr};

use super::arithmetic;
use super::fields::FieldId;

const BUILT_IN_CHECKS: [&str; 5] = ["evidence", "in_source", "coverage", "safe_integer", "expected"];
#[rustfmt::skip]
const NAMES: [&str; 13] =
    ["output", "context", "int", "uint", "double", "bool", "string", "bytes", "list", "map", "null_type", "type", "optional"];

pub(super) static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(arithmetic::added_to(Env::stdlib())));

pub struct Rule {
    pub name: Arc<str>,
    pub field: FieldId,
    /// Such a rule is skipped for an event that has no `context`.
    pub reads_context: bool,
    pub(super) has_map: bool,
    pub(super) expression: IdedExpr,
}

impl Rule {
    pub(super) fn compile(name: &str, source: &str, field: FieldId) -> Result<Self> {
        ensure!(!name.is_empty() && !BUILT_IN_CHECKS.contains(&name), "that name is empty or a built-in check's");
        let program = ENVIRONMENT.compile(source).map_err(|errors| anyhow!("{errors}"))?;
        let (mut expression, mut has_map) = (program.expression().clone(), false);
        prepare(&mut expression, &mut NAMES.map(String::from).into(), &mut has_map)?;
        let reads_context = program.references().has_variable("context");
        Ok(Self { name: name.into(), field, reads_context, has_map, expression })
    }
}

/// Rewrites it for JSON, and refuses unknown variables and functions, which CEL would find only when it runs.
fn prepare(expression: &mut IdedExpr, known: &mut Vec<String>, has_map: &mut bool) -> Result<()> {
    *has_map |= matches!(expression.expr, Expr::Map(_));
    // CEL first tries `a.b.c` as one variable's name, then `a.b`, which is slow. `a['b']['c']` means the same here.
    if let Expr::Select(select) = &mut expression.expr
        && !select.test
    {
        let key =
            IdedExpr { id: expression.id, expr: Expr::Literal(LiteralValue::String(select.field.clone().into())) };
        let args = vec![std::mem::take(&mut *select.operand), key];
        expression.expr = Expr::Call(CallExpr { func_name: "_[_]".into(), target: None, args });
    }
    let outer = known.len();
    let children: Vec<&mut IdedExpr> = match &mut expression.expr {
        Expr::Ident(name) => {
            ensure!(known.contains(name), "`{name}` is unknown; a rule reads `output` and `context`");
            Vec::new()
        }
        Expr::Call(call) => {
            let name = &call.func_name;
            let is_operator = !name.starts_with(char::is_alphabetic);
            ensure!(is_operator || ENVIRONMENT.function(name).is_some(), "there is no function `{name}`");
            arithmetic::substitute(call);
            call.target.as_deref_mut().into_iter().chain(&mut call.args).collect()
        }
        Expr::Comprehension(looping) => {
            known.extend([&looping.iter_var, &looping.accu_var].into_iter().chain(&looping.iter_var2).cloned());
            vec![&mut looping.iter_range, &mut looping.loop_cond, &mut looping.loop_step, &mut looping.result]
        }
        Expr::Select(select) => vec![&mut select.operand],
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Map(map) => (map.entries.iter_mut())
            .flat_map(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(entry) => vec![&mut entry.key, &mut entry.value],
                EntryExpr::StructField(_) => Vec::new(),
            })
            .collect(),
        _ => Vec::new(),
    };
    children.into_iter().try_for_each(|child| prepare(child, known, has_map))?;
    known.truncate(outer);
    Ok(())
}
