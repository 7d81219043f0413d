//! One count for each real model call, however many spans report it.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use runfacts_model::record::Flags;
use runfacts_model::vocabulary::Kind;
use runfacts_model::{Field, Nanos, Record};

use super::Tree;
use crate::Few;
use crate::prices::{Product, Tokens};

/// How the instrumentation scopes of the providers' own SDKs begin.
const PROVIDER_SCOPES: &[&str] = &["com.anthropic.", "com.openai.", "openai", "google.genai", "mistralai"];

/// How many later calls a call is compared with, in search of its overlapping twin.
const TWIN_CANDIDATES: usize = 64;

/// One model call or tool execution, and the spans that report it.
#[derive(Debug, Clone)]
pub struct Call<'a> {
    /// The span whose figures win.
    pub span: Record<'a>,
    /// Other reports of the same, which fill in what `span` lacks.
    pub repeats: Vec<Record<'a>>,
}

impl<'a> Call<'a> {
    pub fn new(span: Record<'a>) -> Self {
        Self { span, repeats: Vec::new() }
    }

    pub fn spans(&self) -> impl Iterator<Item = Record<'a>> {
        std::iter::once(self.span).chain(self.repeats.iter().copied())
    }

    /// The first span that has the field.
    #[inline(always)]
    pub fn source(&self, field: Field) -> Option<Record<'a>> {
        if self.span.has(field) { Some(self.span) } else { self.repeats.iter().copied().find(|span| span.has(field)) }
    }

    #[inline(always)]
    pub fn text(&self, field: Field) -> Option<&'a str> {
        self.source(field)?.text(field)
    }

    #[inline(always)]
    pub fn int(&self, field: Field) -> Option<i64> {
        self.source(field)?.int(field)
    }

    #[inline(always)]
    pub fn number(&self, field: Field) -> Option<f64> {
        self.source(field)?.number(field)
    }

    pub fn start(&self) -> Nanos {
        self.span.head.start
    }

    pub fn end(&self) -> Nanos {
        self.span.head.end
    }

    pub fn failed(&self) -> bool {
        self.spans().any(|span| span.head.is(Flags::ERROR))
    }

    pub fn model(&self) -> Option<&'a str> {
        self.text(Field::ResolvedModel).or_else(|| self.text(Field::RequestedModel))
    }

    /// `None` if no span reports usage.
    pub fn tokens(&self) -> Option<Tokens> {
        let (input, output) = (self.int(Field::InputTokens), self.int(Field::OutputTokens));
        let cached = self.int(Field::CachedInputTokens).unwrap_or(0);
        let written = self.int(Field::CacheWriteTokens).unwrap_or(0);
        let reasoning = self.int(Field::ReasoningTokens).unwrap_or(0);
        // A part may come from another span than its whole, which then left it out.
        let whole =
            |count: Option<i64>, parts| count.map_or(parts, |count| if count < parts { count + parts } else { count });
        let tokens = Tokens {
            input: whole(input, cached + written),
            cached,
            written,
            output: whole(output, reasoning),
            reasoning,
        };
        input.or(output).map(|_| tokens)
    }

    pub fn product(&self) -> Product<'a> {
        Product {
            provider: self.text(Field::Provider),
            endpoint: self.text(Field::Endpoint),
            resolved: self.text(Field::ResolvedModel),
            requested: self.text(Field::RequestedModel),
            service_tier: self.text(Field::ServiceTier),
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.repeats.push(other.span);
        self.repeats.extend(other.repeats);
    }

    /// The provider's own SDK is nearest to the provider; failing that, whichever began later is inside the other.
    fn merge(&mut self, mut other: Self) {
        let nearness = |call: &Self| {
            let scope = call.span.text(Field::Instrumentation).unwrap_or_default();
            (PROVIDER_SCOPES.iter().any(|prefix| scope.starts_with(prefix)), call.start(), call.span.head.span)
        };
        if nearness(&other) > nearness(self) {
            std::mem::swap(self, &mut other);
        }
        self.absorb(other);
    }
}

#[derive(Default)]
pub struct ModelCalls<'a> {
    /// In order of start.
    pub calls: Vec<Call<'a>>,
    /// Agents and other spans whose usage counts, because nothing beneath them reports any.
    pub wrappers: Vec<Record<'a>>,
}

/// A call, and the id of the span that it was made under.
type Placed<'a> = (runfacts_model::SpanId, Call<'a>);

impl<'a> ModelCalls<'a> {
    pub fn of(tree: &Tree<'a>, notes: &[Record<'a>]) -> Self {
        let (mut placed, in_a_call) = innermost(tree);
        if placed.is_empty() {
            let logged = notes.iter().filter(|note| note.kind() == Kind::Inference);
            placed.extend(logged.map(|note| (note.head.span, Call::new(*note))));
        }
        let is_logged = placed.first().is_some_and(|(_, call)| call.span.kind() == Kind::Inference);

        let has_usage = |span: Record<'_>| span.has(Field::InputTokens) || span.has(Field::OutputTokens);
        let mut wrappers: Vec<usize> =
            (0..tree.spans.len()).filter(|at| !in_a_call[*at] && has_usage(tree.spans[*at])).collect();
        if !wrappers.is_empty() {
            let beneath = tree.any_beneath(has_usage);
            let around = |at: usize| tree.enclosing_work[at].map(|outer| outer as usize);
            let repeats_a_call = |at| around(at).is_some_and(|outer| in_a_call[outer] && has_usage(tree.spans[outer]));
            wrappers.retain(|at| !beneath[*at] && !is_logged && !repeats_a_call(*at));
        }

        merge_by_response_id(&mut placed);
        merge_overlapping(&mut placed);
        let mut calls: Vec<Call<'a>> = placed.into_iter().map(|(_, call)| call).collect();
        calls.sort_by_key(|call| (call.start(), call.span.head.span));
        Self { calls, wrappers: wrappers.into_iter().map(|at| tree.spans[at]).collect() }
    }
}

/// A call for each model span with none inside it. A model span around exactly one call repeats it; one around
/// several, such as retries, is only a wrapper. Also says which spans are part of a call.
fn innermost<'a>(tree: &Tree<'a>) -> (Vec<Placed<'a>>, Few<bool>) {
    let (spans, enclosing) = (&tree.spans, &tree.enclosing_work);
    let outer =
        |at: usize| enclosing[at].map(|outer| outer as usize).filter(|outer| spans[*outer].kind() == spans[at].kind());
    let model_spans = || (0..spans.len()).filter(|at| spans[*at].kind().is_model_call());

    let mut calls_inside = Few::from_elem(0u32, spans.len());
    for at in model_spans().rev() {
        if let Some(outer) = outer(at) {
            calls_inside[outer] += calls_inside[at].max(1);
        }
    }
    let (mut placed, mut in_a_call) = (Vec::with_capacity(model_spans().count()), Few::from_elem(false, spans.len()));
    for mut at in model_spans().filter(|at| calls_inside[*at] == 0) {
        let mut call = Call::new(spans[at]);
        in_a_call[at] = true;
        while let Some(outer) = outer(at).filter(|outer| calls_inside[*outer] == 1) {
            call.repeats.push(spans[outer]);
            (in_a_call[outer], at) = (true, outer);
        }
        placed.push((spans[at].head.parent, call));
    }
    (placed, in_a_call)
}

/// May be true by chance. It spares most runs a sort by text.
pub fn any_repeats<'t>(ids: impl Iterator<Item = &'t str>) -> bool {
    let mut hashes: Few<u64> = ids.map(|id| FixedState::default().hash_one(id)).collect();
    hashes.sort_unstable();
    hashes.windows(2).any(|pair| pair[0] == pair[1])
}

fn inputs_differ(a: &Call<'_>, b: &Call<'_>) -> bool {
    a.int(Field::InputTokens).zip(b.int(Field::InputTokens)).is_some_and(|(a, b)| a != b)
}

/// Libraries name one model with and without its provider or its date.
fn models_differ(a: &Call<'_>, b: &Call<'_>) -> bool {
    a.model().zip(b.model()).is_some_and(|(a, b)| !a.contains(b) && !b.contains(a))
}

fn merge_by_response_id(placed: &mut Vec<Placed<'_>>) {
    if !any_repeats(placed.iter().filter_map(|(_, call)| call.text(Field::ResponseId))) {
        return;
    }
    placed.sort_by_cached_key(|(_, call)| call.text(Field::ResponseId));
    placed.dedup_by(|(_, later), (_, kept)| {
        let id = later.text(Field::ResponseId);
        // Some local servers draw their ids from a thousand values.
        let is_apart = later.end() <= kept.start() || kept.end() <= later.start();
        let same = id.is_some() && id == kept.text(Field::ResponseId) && !(is_apart && inputs_differ(later, kept));
        if same {
            kept.merge(later.clone());
        }
        same
    });
}

/// Two libraries that each wrap one call make siblings. Parallel calls overlap too, so each takes its closest match.
fn merge_overlapping(placed: &mut Vec<Placed<'_>>) {
    let same_scope = |a: Record<'_>, b: Record<'_>| a.text(Field::Instrumentation) == b.text(Field::Instrumentation);
    if placed.windows(2).all(|pair| same_scope(pair[0].1.span, pair[1].1.span)) {
        return;
    }
    let are_twins = |a: &Call<'_>, b: &Call<'_>| {
        a.span.kind() == b.span.kind()
            && !(inputs_differ(a, b) && models_differ(a, b))
            && (a.text(Field::ResponseId).is_none() || b.text(Field::ResponseId).is_none())
            && !a.spans().any(|one| b.spans().any(|other| same_scope(one, other)))
    };
    placed.sort_by_key(|(parent, call)| (*parent, call.start(), call.span.head.span));
    let mut waiting: Vec<Option<Placed<'_>>> = placed.drain(..).map(Some).collect();
    for at in 0..waiting.len() {
        let Some((parent, mut call)) = waiting[at].take() else { continue };
        loop {
            let later = waiting.iter().enumerate().skip(at + 1).take(TWIN_CANDIDATES);
            let twin = later
                .filter_map(|(at, other)| other.as_ref().filter(|other| other.0 == parent).map(|other| (at, &other.1)))
                .filter(|(_, other)| {
                    other.start() < call.end() && call.start() < other.end() && are_twins(&call, other)
                })
                .min_by_key(|(_, other)| {
                    other.start().abs_diff(call.start()).saturating_add(other.end().abs_diff(call.end()))
                })
                .map(|(at, _)| at);
            match twin.and_then(|twin| waiting[twin].take()) {
                Some((_, twin)) => call.merge(twin),
                None => break,
            }
        }
        placed.push((parent, call));
    }
}
