//! The result of a statement, and SQLite set up so that SQL reaches nothing but its one database.

use pawl_core::text::one_line;
use rusqlite::{
    Connection, Statement,
    config::DbConfig,
    hooks::{AuthAction, AuthContext, Authorization},
    limits::Limit,
    params_from_iter,
    types::{Value as Sql, ValueRef},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The most that a query gives, in bytes.
pub const MAX_RESULT: usize = 16 << 20;

/// Those whose argument only says what to look at.
const LOOKING_PRAGMAS: [&str; 10] = [
    "table_info",
    "table_xinfo",
    "table_list",
    "index_list",
    "index_info",
    "index_xinfo",
    "foreign_key_list",
    "foreign_key_check",
    "integrity_check",
    "quick_check",
];

#[derive(Default, Serialize, Deserialize)]
pub struct Rows {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
    /// Whether a limit left some out.
    pub is_cut: bool,
    /// By a statement that writes.
    pub changed: u64,
    #[serde(skip)]
    size: usize,
}

impl Rows {
    pub fn new(columns: Vec<String>) -> Self {
        Self { columns, ..Self::default() }
    }

    /// Says whether there was room.
    pub fn push(&mut self, row: Vec<Value>, limit: usize) -> bool {
        self.size += row.iter().map(|cell| 4 + cell.as_str().map_or(4, str::len)).sum::<usize>();
        self.is_cut |= self.rows.len() >= limit || self.size > MAX_RESULT;
        if !self.is_cut {
            self.rows.push(row);
        }
        !self.is_cut
    }
}

/// `judge` decides on all that is not forbidden outright. Extensions are off unless a program turns them on.
pub fn confine(
    connection: &mut Connection,
    mut judge: impl FnMut(AuthAction<'_>) -> Authorization + Send + 'static,
) -> rusqlite::Result<()> {
    connection.execute_batch("PRAGMA temp_store = memory; PRAGMA trusted_schema = off")?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
    // Otherwise a misspelt "column" is taken for a string.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    // This also stops `VACUUM INTO`.
    connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, 64 << 20)?;
    connection.authorizer(Some(move |context: AuthContext<'_>| match context.action {
        AuthAction::Attach { .. } | AuthAction::Function { function_name: "load_extension" } => {
            Authorization::Deny
        }
        AuthAction::Pragma { pragma_name, pragma_value: Some(_) }
            if !LOOKING_PRAGMAS
                .iter()
                .chain(&["user_version"])
                .any(|name| name.eq_ignore_ascii_case(pragma_name)) =>
        {
            Authorization::Deny
        }
        action => judge(action),
    }))
}

pub fn collect(statement: &mut Statement<'_>, params: &[Value], limit: usize) -> rusqlite::Result<Rows> {
    let mut found = Rows::new(statement.column_names().map(Into::into).collect());
    let writes = !statement.readonly();
    let mut rows = statement.query(params_from_iter(params.iter().map(bound)))?;
    while let Some(row) = rows.next()? {
        let cells = (0..found.columns.len()).map(|at| row.get_ref(at).map(cell));
        if !found.push(cells.collect::<Result<_, _>>()?, limit) && !writes {
            break;
        }
    }
    Ok(found)
}

/// The name of a table or a column, as SQL takes it.
pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub fn bound(value: &Value) -> Sql {
    match value {
        Value::Null => Sql::Null,
        Value::Bool(truth) => Sql::Integer((*truth).into()),
        Value::Number(number) => {
            number.as_i64().map(Sql::Integer).or(number.as_f64().map(Sql::Real)).unwrap_or(Sql::Null)
        }
        Value::String(text) => Sql::Text(text.clone()),
        Value::Array(_) | Value::Object(_) => Sql::Text(value.to_string()),
    }
}

fn cell(value: ValueRef<'_>) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) if number.is_finite() => number.into(),
        ValueRef::Real(number) => number.to_string().into(),
        ValueRef::Text(text) => String::from_utf8_lossy(text).into(),
        ValueRef::Blob(bytes) => format!("[{} bytes; hex() shows them]", bytes.len()).into(),
    }
}

pub fn explain(error: &rusqlite::Error) -> String {
    use rusqlite::Error;
    let said = match error {
        Error::MultipleStatement => return "there are several statements; give one to a call".into(),
        Error::InvalidParameterCount(_, wanted) => {
            return format!("the statement takes {wanted} parameters; give as many in `params`");
        }
        Error::SqlInputError { msg, .. } => one_line(msg, 500),
        other => one_line(&other.to_string(), 500),
    };
    if said.contains("not authorized")
        || said.contains("authorization denied")
        || said.contains("too many attached")
    {
        return format!(
            "{said}: ATTACH, VACUUM, extensions, transactions and pragmas that set something are closed to SQL here"
        );
    }
    said
}
