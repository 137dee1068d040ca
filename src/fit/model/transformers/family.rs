//! Reads the rows of `families.txt`, which say what is particular to each `model_type`.

const TABLE: &str = include_str!("families.txt");

const COLUMNS: [&str; 8] =
    ["layers", "width", "heads", "kv_heads", "head_width", "mlp", "vocabulary", "context"];

/// One row of the table. The default stands for an unknown type, and has no values and no traits.
#[derive(Clone, Copy, Default)]
pub(super) struct Family {
    /// The text of the row after its name.
    row: &'static str,
}

impl Family {
    /// Finds the family of a `model_type`. A model that also sees or hears has the family of its
    /// text part.
    pub fn named(model_type: &str) -> Option<Self> {
        if model_type.contains(' ') {
            return None;
        }
        for suffix in ["", "_text", "_text_model"] {
            let start = format!("{model_type}{suffix} ");
            let mut rows = TABLE.lines().filter(|line| !line.starts_with('#'));
            if let Some(row) = rows.find_map(|line| line.strip_prefix(&start)) {
                return Some(Self { row });
            }
        }
        None
    }

    /// Returns a column's text, or what follows `name=`. A trait without a value gives an empty
    /// text.
    pub fn get(self, name: &str) -> Option<&'static str> {
        let mut words = self.row.split_whitespace();
        if let Some(index) = COLUMNS.iter().position(|column| *column == name) {
            return words.nth(index);
        }
        for word in words.skip(COLUMNS.len()) {
            let (key, value) = word.split_once('=').unwrap_or((word, ""));
            if key == name {
                return Some(value);
            }
        }
        None
    }

    pub fn has(self, name: &str) -> bool {
        self.get(name).is_some()
    }
}

#[cfg(test)]
pub(in crate::fit::model) fn model_types() -> Vec<&'static str> {
    TABLE
        .lines()
        .filter_map(|line| line.split(' ').next())
        .filter(|name| !matches!(*name, "" | "#"))
        .collect()
}
