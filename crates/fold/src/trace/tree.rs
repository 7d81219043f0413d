//! A trace's spans as a forest. Nothing here recurses, since a trace may be nested thousands deep.

use runfacts_model::vocabulary::Kind;
use runfacts_model::{Nanos, Record, SpanId};

use crate::Few;

#[derive(Default)]
pub struct Tree<'a> {
    /// Each span before its children, and siblings in order of start.
    pub spans: Vec<Record<'a>>,
    /// The position of each span's parent. A span has none if it is a root, an orphan, or cut out of a cycle.
    pub parents: Vec<Option<u32>>,
    /// For each span, the nearest agent, model call or tool around it.
    pub enclosing_work: Vec<Option<u32>>,
}

impl<'a> Tree<'a> {
    /// `spans` are distinct and in order of id.
    pub fn new(spans: Vec<Record<'a>>) -> Self {
        let count = spans.len();
        let ids: Few<SpanId> = spans.iter().map(|span| span.head.span).collect();
        let mut by_start: Few<(Nanos, u32)> = spans.iter().map(|span| span.head.start).zip(0..).collect();
        by_start.sort_unstable();
        let by_start = by_start.iter().map(|(_, at)| *at);

        // Each list is built from the earliest child, and so is walked from the latest.
        let (mut last_child, mut previous_sibling) = (Few::from_elem(None, count), Few::from_elem(None, count));
        let mut tops = Few::new();
        for at in by_start.clone() {
            match ids.binary_search(&spans[at as usize].head.parent) {
                Ok(parent) => previous_sibling[at as usize] = last_child[parent].replace(at),
                Err(_) => tops.push(at),
            }
        }

        let mut tree = Self {
            spans: Vec::with_capacity(count),
            parents: Vec::with_capacity(count),
            enclosing_work: Vec::with_capacity(count),
        };
        let (mut placed, mut stack) = (Few::from_elem(false, count), Few::new());
        // What the tops do not reach is in or under a cycle.
        for top in tops.into_iter().chain(by_start) {
            if tree.spans.len() == count {
                break;
            }
            stack.push((top, None));
            while let Some((at, parent)) = stack.pop() {
                if std::mem::replace(&mut placed[at as usize], true) {
                    continue;
                }
                let position = Some(tree.spans.len() as u32);
                tree.spans.push(spans[at as usize]);
                tree.parents.push(parent);
                tree.enclosing_work.push(parent.and_then(|parent| tree.work_at_or_around(parent)));
                let children =
                    std::iter::successors(last_child[at as usize], |child| previous_sibling[*child as usize]);
                stack.extend(children.map(|child| (child, position)));
            }
        }
        tree
    }

    pub fn parent(&self, at: usize) -> Option<usize> {
        self.parents[at].map(|parent| parent as usize)
    }

    /// The spans that have no parent here.
    pub fn tops(&self) -> impl Iterator<Item = (usize, Record<'a>)> {
        self.spans.iter().copied().enumerate().filter(|(at, _)| self.parents[*at].is_none())
    }

    pub fn has_root(&self) -> bool {
        self.tops().any(|(_, span)| span.head.parent == SpanId::NONE)
    }

    fn work_at_or_around(&self, at: u32) -> Option<u32> {
        let kind = self.spans[at as usize].kind();
        if kind.is_model_call() || kind.is_agent() || kind == Kind::Tool {
            Some(at)
        } else {
            self.enclosing_work[at as usize]
        }
    }

    /// For each span, whether any span beneath it passes the test.
    pub fn any_beneath(&self, test: impl Fn(Record<'a>) -> bool) -> Vec<bool> {
        let mut beneath = vec![false; self.spans.len()];
        for at in (0..self.spans.len()).rev() {
            if let Some(parent) = self.parent(at).filter(|parent| !beneath[*parent]) {
                beneath[parent] = beneath[at] || test(self.spans[at]);
            }
        }
        beneath
    }
}
