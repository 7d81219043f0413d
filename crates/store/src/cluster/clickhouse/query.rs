//! A statement with its parameters. Text never enters the SQL: it travels as a parameter or in a temporary table.

use std::time::Duration;

use runfacts_model::TraceId;

#[derive(Clone)]
pub struct Query {
    pub sql: String,
    /// Settings and parameters.
    pub(super) options: Vec<(String, String)>,
    pub(super) tables: Vec<(String, Vec<u8>)>,
    /// Those of an `INSERT … FORMAT`.
    pub(super) rows: Option<Vec<u8>>,
    pub(super) timeout: Duration,
}

impl Query {
    /// It answers in RowBinary, unless it says otherwise.
    pub fn new(sql: impl Into<String>) -> Self {
        Self { sql: sql.into(), options: Vec::new(), tables: Vec::new(), rows: None, timeout: Duration::from_secs(120) }
    }

    pub fn insert(into: &str, rows: Vec<u8>) -> Self {
        Self { rows: Some(rows), ..Self::new(format!("INSERT INTO {into} FORMAT RowBinary")) }
            .within(Duration::from_secs(20))
    }

    pub fn saying(self, sql: String) -> Self {
        Self { sql, ..self }
    }

    pub fn within(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    pub fn set(mut self, setting: &str, value: impl ToString) -> Self {
        self.options.retain(|(name, _)| name != setting);
        self.options.push((setting.into(), value.to_string()));
        self
    }

    /// Gives what stands for it in the SQL.
    pub fn text(&mut self, text: &str) -> String {
        // A parameter is read as a field of TSV.
        let text = text.replace('\\', r"\\").replace('\t', r"\t").replace('\n', r"\n").replace('\r', r"\r");
        let known = self.options.iter().position(|(name, value)| name.starts_with("param_") && *value == text);
        let at = known.unwrap_or_else(|| {
            self.options.push((format!("param_p{}", self.options.len()), text));
            self.options.len() - 1
        });
        format!("{{{}:String}}", &self.options[at].0["param_".len()..])
    }

    /// Gives the name of a temporary table with these rows.
    pub fn table(&mut self, columns: &str, format: &str, rows: Vec<u8>) -> String {
        let name = format!("given{}", self.tables.len());
        self.options.extend([(format!("{name}_structure"), columns.into()), (format!("{name}_format"), format.into())]);
        self.tables.push((name.clone(), rows));
        name
    }

    pub fn ids(&mut self, ids: impl Iterator<Item = TraceId>) -> String {
        self.table("id FixedString(16)", "RowBinary", ids.flat_map(|id| id.0).collect())
    }
}
