//! A run's spans to the lines of a tree. Nothing here recurses, since a trace may be nested thousands deep.

use std::collections::HashMap;

use serde_json::Value;

use crate::Answer;

/// Fewer repeats than this read better as they are.
const REPEATS: usize = 3;

/// An agent's loop is a model call and a few tool calls, so a repeating stretch may be several spans long.
const LONGEST_STRETCH: usize = 6;

/// Spans that look alike and stand in the same place of a repeating stretch.
pub struct Line {
    pub spans: Vec<usize>,
    pub depth: usize,
    pub is_last_child: bool,
    /// More than 1 where each of the spans holds a chain of others like it, which have no lines of their own.
    pub nested: usize,
}

struct Tree {
    /// The last entry holds the spans that have no parent.
    children: Vec<Vec<usize>>,
    /// Equal for spans that would be shown the same, but for their figures.
    look: Vec<usize>,
    /// Equal for spans that look alike all the way down.
    shape: Vec<usize>,
}

/// `spans` come each before its children, with their depth.
pub fn lines(spans: &[Value], fold: bool) -> Vec<Line> {
    let tree = Tree::new(spans, fold);
    let (mut lines, mut left) = (Vec::new(), Vec::new());
    tree.push_children(&[spans.len()], 0, &mut left);
    while let Some(mut line) = left.pop() {
        let chain = |top: usize| std::iter::successors(Some(top), |span| tree.only_child_alike(*span));
        let length = chain(line.spans[0]).count();
        line.nested = if length >= REPEATS { length } else { 1 };
        let innermost: Vec<usize> = line.spans.iter().filter_map(|span| chain(*span).nth(line.nested - 1)).collect();
        tree.push_children(&innermost, line.depth + 1, &mut left);
        lines.push(line);
    }
    lines
}

impl Tree {
    fn new(spans: &[Value], fold: bool) -> Self {
        let (mut children, mut path) = (vec![Vec::new(); spans.len() + 1], Vec::new());
        for (at, span) in spans.iter().enumerate() {
            path.truncate(span.count("depth") as usize);
            children[path.last().copied().unwrap_or(spans.len())].push(at);
            path.push(at);
        }
        let mut looks = HashMap::new();
        let look_of = |(at, span): (usize, &Value)| {
            let look = ["name", "kind", "error", "error_type", "counted", "disposition"].map(|field| span.text(field));
            if fold { *looks.entry(look).or_insert(at) } else { at }
        };
        let look: Vec<usize> = spans.iter().enumerate().map(look_of).collect();
        let (mut shape, mut shapes) = (vec![0; spans.len()], HashMap::new());
        for at in (0..spans.len()).rev() {
            let below: Vec<usize> = children[at].iter().map(|child| shape[*child]).collect();
            shape[at] = *shapes.entry((look[at], below)).or_insert(at);
        }
        Self { children, look, shape }
    }

    fn only_child_alike(&self, span: usize) -> Option<usize> {
        let [child] = self.children[span][..] else { return None };
        (self.look[child] == self.look[span]).then_some(child)
    }

    /// The `parents` have one shape, so their children line up. The first line ends up on top of `left`.
    fn push_children(&self, parents: &[usize], depth: usize, left: &mut Vec<Line>) {
        let shapes: Vec<usize> = self.children[parents[0]].iter().map(|child| self.shape[*child]).collect();
        let (first, mut at) = (left.len(), 0);
        while at < shapes.len() {
            let (length, times) = repeating_stretch(&shapes[at..]);
            for offset in at..at + length {
                let of_parent = |parent: &usize| self.children[*parent][offset..].iter().step_by(length).take(times);
                let spans = parents.iter().flat_map(of_parent).copied().collect();
                left.push(Line { spans, depth, is_last_child: false, nested: 1 });
            }
            at += length * times;
        }
        left[first..].reverse();
        if let Some(last) = left.get_mut(first) {
            last.is_last_child = true;
        }
    }
}

/// The length of the stretch that `shapes` begins with, and how often it comes in a row.
fn repeating_stretch(shapes: &[usize]) -> (usize, usize) {
    let times = |length: usize| shapes.chunks_exact(length).take_while(|chunk| *chunk == &shapes[..length]).count();
    let stretches = (1..=LONGEST_STRETCH).rev().map(|length| (length, times(length)));
    stretches.filter(|(_, times)| *times >= REPEATS).max_by_key(|(length, times)| length * times).unwrap_or((1, 1))
}
