//! `table_query`: SQL on a table, which is copied into SQLite in memory.

use pawl_core::{
    event::EffectClass,
    policy::Assessment,
    tool::{Output, Tool, ToolContext, ToolError},
};
use rusqlite::{Connection, hooks::Authorization, params_from_iter};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use serde_json::Value;

use super::GROUP;
use crate::{
    input::Input,
    save,
    sql::{self, MAX_RESULT, quoted},
    table::{self, Layout, Load, Table},
    worker::{self, Job},
};

/// Query a CSV or TSV file or an Excel spreadsheet (xlsx) with SQL: filter, sort, count, sum, total, average or
/// group its rows and columns. The table is `data`. Gives CSV.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TableQuery {
    /// A file, or a stored output (blob:…).
    path: Option<String>,
    /// CSV, in place of `path`.
    text: Option<String>,
    /// One SELECT in SQLite's dialect, such as `select city, sum("net price") from data group by city`.
    sql: String,
    /// Of a workbook; the first by default.
    sheet: Option<String>,
    layout: Option<Layout>,
    /// A file to write the result to.
    save: Option<String>,
    /// 30 by default, 100 at most.
    timeout_s: Option<u64>,
}

impl Tool for TableQuery {
    const NAME: &'static str = "table_query";
    const GROUP: &'static str = GROUP;
    const EFFECT: EffectClass = EffectClass::Read;
    /// Each of its jobs has a time of its own.
    const TIMEOUT_S: Option<u64> = Some(180);

    fn effect(&self) -> EffectClass {
        save::effect(&self.save)
    }

    async fn assess(&self, cx: &ToolContext) -> Result<Assessment, ToolError> {
        Input::either(&self.path, &self.text)?.assess(cx)
    }

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        save::deliver(cx, &self.save, self.results(cx)).await
    }
}

impl TableQuery {
    async fn results(&self, cx: &ToolContext) -> Result<(String, Vec<String>), ToolError> {
        let (load, input) =
            Load::of(cx, Input::either(&self.path, &self.text)?, &self.sheet, self.layout).await?;
        let job = Select { load, sql: self.sql.clone() };
        let (csv, notes) = worker::run(cx, &job, &input, worker::seconds(self.timeout_s)).await?;
        Ok((table::separated_for(&self.save, csv), notes))
    }
}

/// To the 15 digits that a spreadsheet shows, so that 0.1 + 0.2 is 0.3.
fn round(cell: &mut Value) {
    if let Some(real) =
        cell.as_f64().filter(|_| cell.is_f64()).and_then(|real| format!("{real:.14e}").parse::<f64>().ok())
    {
        *cell = if real.fract() == 0.0 && real.abs() < 1e15 { (real as i64).into() } else { real.into() };
    }
}

#[derive(Serialize, Deserialize)]
pub struct Select {
    load: Load,
    sql: String,
}

impl Job for Select {
    const NAME: &'static str = "select";
    const WHAT: &'static str = "the query";
    /// CSV, with the notes on the table.
    type Answer = (String, Vec<String>);

    fn work(self, input: Vec<u8>) -> Result<Self::Answer, String> {
        let table = self.load.work(input)?;
        let names = Vec::from_iter(table.columns.iter().map(|column| quoted(&column.name))).join(", ");
        let failed = |error| {
            format!(
                "the query failed: {}. The table is `data`, with the columns {names}",
                sql::explain(&error)
            )
        };
        let connection = copy(&table).map_err(failed)?;
        let mut statement = connection.prepare(&self.sql).map_err(failed)?;
        if !statement.readonly() || statement.column_count() == 0 {
            return Err("only a SELECT runs here. For a changed table, select it and give `save`".into());
        }
        let mut found = sql::collect(&mut statement, &[], usize::MAX).map_err(failed)?;
        if found.is_cut {
            return Err(format!("the query gives over {} MB; select less, or add a LIMIT", MAX_RESULT >> 20));
        }
        found.rows.iter_mut().flatten().for_each(round);
        Ok((table::csv(found.columns, found.rows)?, table.notes))
    }
}

fn copy(table: &Table) -> rusqlite::Result<Connection> {
    let mut connection = Connection::open_in_memory()?;
    let columns =
        table.columns.iter().map(|column| format!("{} {}", quoted(&column.name), column.sql_type()));
    connection.execute_batch(&format!("BEGIN; CREATE TABLE data({})", Vec::from_iter(columns).join(", ")))?;
    let mut insert = connection
        .prepare(&format!("INSERT INTO data VALUES({})", vec!["?"; table.columns.len()].join(", ")))?;
    for row in &table.rows {
        insert.execute(params_from_iter(row.iter().map(sql::bound)))?;
    }
    drop(insert);
    connection.execute_batch("COMMIT")?;
    sql::confine(&mut connection, |_| Authorization::Allow)?;
    Ok(connection)
}
