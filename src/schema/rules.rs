//! Named rules in CEL, over `output` and `context`.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, OnceLock};

use anyhow::{Result, anyhow, ensure};
use cel::common::ast::{EntryExpr, Expr};
use cel::common::traits::{Container, Indexer, Iterable, Sizer};
use cel::common::types::{self, CelBool, CelDouble, CelInt, CelList, CelMap, CelNull, CelString, Type};
use cel::common::value::{CowVal, Val};
use cel::{Context, Env, ExecutionError, IdedExpr, Program, Value};

use super::fields::FieldId;
use crate::json::{Json, Kind};

const BUILT_IN_CHECKS: [&str; 5] = ["evidence", "in_source", "coverage", "safe_integer", "expected"];
#[rustfmt::skip]
const NAMES: [&str; 13] =
    ["output", "context", "int", "uint", "double", "bool", "string", "bytes", "list", "map", "null_type", "type", "optional"];

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut environment = Env::stdlib();
    environment.add_overload("sum", "sum_list", vec![types::LIST_TYPE], sum).expect("a name that CEL leaves free");
    Arc::new(environment)
});

pub struct Rule {
    pub name: Arc<str>,
    pub field: FieldId,
    program: Program,
    reads_context: bool,
    has_map: bool,
}

impl Rule {
    pub(super) fn compile(name: &str, expression: &str, field: FieldId) -> Result<Self> {
        ensure!(!name.is_empty() && !BUILT_IN_CHECKS.contains(&name), "that name is empty or a built-in check's");
        let program = ENVIRONMENT.compile(expression).map_err(|errors| anyhow!("{errors}"))?;
        let mut has_map = false;
        check_names(program.expression(), &mut NAMES.to_vec(), &mut has_map)?;
        let reads_context = program.references().has_variable("context");
        Ok(Self { name: name.into(), field, program, reads_context, has_map })
    }

    /// Such a rule is skipped for an event that has no `context`.
    pub fn reads_context(&self) -> bool {
        self.reads_context
    }

    /// None if it cannot be evaluated, or gives anything but true or false.
    pub fn holds(&self, scope: &RuleScope<'_>) -> Option<bool> {
        match self.program.execute(&scope.0) {
            Ok(Value::Bool(holds)) => Some(holds),
            _ => None,
        }
    }
}

/// CEL finds an unknown variable or function only when it runs, which is too late.
fn check_names<'a>(expression: &'a IdedExpr, known: &mut Vec<&'a str>, has_map: &mut bool) -> Result<()> {
    *has_map |= matches!(expression.expr, Expr::Map(_));
    let outer = known.len();
    let children: Vec<&IdedExpr> = match &expression.expr {
        Expr::Ident(name) => {
            ensure!(known.contains(&name.as_str()), "`{name}` is unknown; a rule reads `output` and `context`");
            Vec::new()
        }
        Expr::Call(call) => {
            let name = &call.func_name;
            let is_operator = !name.starts_with(char::is_alphabetic);
            ensure!(is_operator || ENVIRONMENT.function(name).is_some(), "there is no function `{name}`");
            call.target.as_deref().into_iter().chain(&call.args).collect()
        }
        Expr::Comprehension(looping) => {
            known.extend(
                [&looping.iter_var, &looping.accu_var].into_iter().chain(&looping.iter_var2).map(String::as_str),
            );
            vec![&looping.iter_range, &looping.loop_cond, &looping.loop_step, &looping.result]
        }
        Expr::Select(select) => vec![&select.operand],
        Expr::List(list) => list.elements.iter().collect(),
        Expr::Map(map) => (map.entries.iter())
            .flat_map(|entry| {
                if let EntryExpr::MapEntry(entry) = &entry.expr { vec![&entry.key, &entry.value] } else { Vec::new() }
            })
            .collect(),
        _ => Vec::new(),
    };
    children.into_iter().try_for_each(|child| check_names(child, known, has_map))?;
    known.truncate(outer);
    Ok(())
}

/// Whole numbers add exactly. Others are rounded to nine places, so that 0.1 + 0.2 equals 0.3.
fn sum<'b, 'v>(arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let failed = || ExecutionError::function_error("sum", "it takes a list of numbers");
    let mut items = arguments[0].as_iterable().ok_or_else(failed)?.iter();
    let (mut whole, mut fractional) = (0_i64, None);
    while let Some(item) = items.next() {
        match (item.downcast_ref::<CelInt>(), item.downcast_ref::<CelDouble>()) {
            (Some(number), _) => whole = whole.checked_add(*number.inner()).ok_or_else(failed)?,
            (_, Some(number)) => *fractional.get_or_insert(0.0) += number.inner(),
            _ => return Err(failed()),
        }
    }
    Ok(match fractional {
        Some(part) => CowVal::owned(CelDouble::from(((whole as f64 + part) * 1e9).round() / 1e9)),
        None => CowVal::owned(CelInt::from(whole)),
    })
}

/// One event's variables.
pub struct RuleScope<'a>(Context<'a, 'a>);

impl<'a> RuleScope<'a> {
    pub fn new(rules: &[Rule], output: Json<'a>, context: Option<Json<'a>>) -> Self {
        // A map that a rule writes out equals only another of CEL's own.
        let value = if rules.iter().any(|rule| rule.has_map) { whole_value } else { value };
        let mut scope = Context::with_env(Arc::clone(&ENVIRONMENT));
        scope.add_variable_as_val("output", value(output));
        if let Some(context) = context {
            scope.add_variable_as_val("context", value(context));
        }
        Self(scope)
    }
}

fn value<'a>(json: Json<'a>) -> Box<dyn Val + 'a> {
    match json.kind() {
        Kind::Null => Box::new(CelNull),
        Kind::Bool(value) => Box::new(CelBool::from(value)),
        Kind::Number(number) => match number.as_i64() {
            Some(whole) => Box::new(CelInt::from(whole)),
            None => Box::new(CelDouble::from(number.as_f64().unwrap_or(f64::NAN))),
        },
        Kind::String(text) => Box::new(CelString::from(text)),
        Kind::Array(items) => Box::new(CelList::from(items.map(value).collect::<Vec<_>>())),
        Kind::Object(_) => Box::new(LazyObject { json, whole: OnceLock::new() }),
    }
}

fn whole_value<'a>(json: Json<'a>) -> Box<dyn Val + 'a> {
    match json.kind() {
        Kind::Array(items) => Box::new(CelList::from(items.map(whole_value).collect::<Vec<_>>())),
        Kind::Object(_) => Box::new(map(json, whole_value)),
        _ => value(json),
    }
}

fn map<'a>(object: Json<'a>, value: fn(Json<'a>) -> Box<dyn Val + 'a>) -> CelMap<'a> {
    CelMap::from(object.members().map(|(key, member)| (key.into(), value(member))).collect::<HashMap<_, _>>())
}

/// An object whose members become CEL values only when a rule reads them.
#[derive(Debug)]
struct LazyObject<'a> {
    json: Json<'a>,
    whole: OnceLock<CelMap<'a>>,
}

impl<'a> LazyObject<'a> {
    fn whole(&self) -> &CelMap<'a> {
        self.whole.get_or_init(|| map(self.json, value))
    }

    fn member(&self, key: &dyn Val) -> Result<Json<'a>, ExecutionError> {
        let key = key.downcast_ref::<CelString>().map(CelString::inner);
        key.and_then(|key| self.json.member(key)).ok_or_else(|| ExecutionError::no_such_key(key.unwrap_or_default()))
    }
}

impl Val for LazyObject<'_> {
    fn get_type(&self) -> &Type {
        Self::cel_type()
    }

    fn cel_type() -> &'static Type {
        <CelMap<'static> as Val>::cel_type()
    }

    fn as_container(&self) -> Option<&dyn Container> {
        Some(self)
    }

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn into_indexer<'v>(self: Box<Self>) -> Option<Box<dyn Indexer + 'v>>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn as_iterable<'b, 'v>(&'b self) -> Option<&'b (dyn Iterable + 'v)>
    where
        Self: 'v,
    {
        self.whole().as_iterable()
    }

    fn as_sizer(&self) -> Option<&dyn Sizer> {
        self.whole().as_sizer()
    }

    fn equals(&self, other: &dyn Val) -> bool {
        let Some(members) = other.as_indexer().filter(|_| other.get_type() == self.get_type()) else { return false };
        let same = |(key, own)| members.get(&CelString::from(key)).is_ok_and(|theirs| value(own).equals(&*theirs));
        let size = other.as_sizer().map(|sizer| *sizer.size().inner());
        size == Some(self.json.members().len() as i64) && self.json.members().all(same)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v>
    where
        Self: 'v,
    {
        value(self.json)
    }
}

impl Container for LazyObject<'_> {
    fn contains(&self, key: &dyn Val) -> Result<bool, ExecutionError> {
        Ok(self.member(key).is_ok())
    }
}

impl Indexer for LazyObject<'_> {
    fn get<'b, 'v>(&'b self, key: &dyn Val) -> Result<CowVal<'b, 'v>, ExecutionError>
    where
        Self: 'v,
    {
        Ok(CowVal::Owned(value(self.member(key)?)))
    }

    fn steal<'v>(self: Box<Self>, key: &dyn Val) -> Result<Box<dyn Val + 'v>, ExecutionError>
    where
        Self: 'v,
    {
        Ok(value(self.member(key)?))
    }
}
