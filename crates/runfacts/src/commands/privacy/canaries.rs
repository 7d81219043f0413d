//! Numbered canaries, each of which remembers where it was put and whether it may be kept there.

use serde_json::json;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    Sentence,
    Json,
    Email,
    Secret,
    /// One short word, which no rule can tell from a model's name or an id.
    Name,
}

pub const SHAPES: [Shape; 5] = [Shape::Sentence, Shape::Json, Shape::Email, Shape::Secret, Shape::Name];

pub struct Canary {
    pub key: String,
    pub shape: Shape,
    /// Whether its place is meant for a name or an id, and it has the shape of one.
    pub may_be_kept: bool,
}

pub struct Canaries {
    /// Letters that no other text has.
    pub marker: String,
    pub all: Vec<Canary>,
}

impl Canaries {
    pub fn new() -> Self {
        let random = (0..8).map(|_| rand::random_range('a'..='z'));
        Self { marker: "canary".chars().chain(random).collect(), all: Vec::new() }
    }

    /// The text of a new canary.
    pub fn put(&mut self, key: &str, shape: Shape, holds_names: bool) -> String {
        let word = format!("{}{}x", self.marker, self.all.len());
        self.all.push(Canary { key: key.into(), shape, may_be_kept: holds_names && shape == Shape::Name });
        let sentence = format!("Please tell {word} that the refund is late.");
        match shape {
            Shape::Sentence => sentence,
            Shape::Json => {
                json!([{"role": "user", "content": sentence, "id": sentence, "metadata": {"text": word}}]).to_string()
            }
            Shape::Email => format!("{word}@example.com"),
            Shape::Secret => format!("sk-proj-A1{word}"),
            Shape::Name => word,
        }
    }
}
