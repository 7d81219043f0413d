//! The OpenTelemetry GenAI conventions, under their current and earlier names, and the proposals for agents.

use runfacts_model::Field::*;
use runfacts_model::vocabulary::Kind;

use super::Dialect;
use super::reduction::{LABEL, NUMBER, Part, Reduction};
use crate::draft::Draft;
use crate::lift::{digest, documents};

const PART: Reduction = Reduction::Json(&[Part::Members(&["type"], LABEL)]);
const MESSAGE: Reduction = Reduction::Json(&[Part::Members(&["parts"], Reduction::Json(&[Part::Items(PART)]))]);
const MESSAGES: Reduction = Reduction::Json(&[Part::Items(MESSAGE)]);
const LANGSMITH_INPUT: Reduction = Reduction::When {
    key: "langsmith.span.kind",
    is: &["tool", "retriever"],
    then: &Reduction::Fingerprint,
    otherwise: &Reduction::Nothing,
};
const LANGSMITH_OUTPUT: Reduction = Reduction::When {
    key: "langsmith.span.kind",
    is: &["retriever"],
    then: &documents::OUTPUT,
    otherwise: &Reduction::Nothing,
};

pub const DIALECT: Dialect = Dialect {
    name: "gen_ai",
    scopes: &[],
    keeps: &[
        ("gen_ai.operation.name", Operation),
        ("gen_ai.provider.name", Provider),
        ("gen_ai.system", Provider),
        ("gen_ai.request.model", RequestedModel),
        ("gen_ai.response.model", ResolvedModel),
        ("gen_ai.response.id", ResponseId),
        ("gen_ai.response.finish_reasons", FinishReasons),
        ("gen_ai.request.temperature", Temperature),
        ("gen_ai.request.top_p", TopP),
        ("gen_ai.request.top_k", TopK),
        ("gen_ai.retrieval.top_k", TopK),
        ("gen_ai.request.max_tokens", MaxTokens),
        ("gen_ai.request.seed", Seed),
        ("gen_ai.openai.request.seed", Seed),
        ("gen_ai.request.frequency_penalty", FrequencyPenalty),
        ("gen_ai.request.presence_penalty", PresencePenalty),
        ("gen_ai.request.reasoning.level", ReasoningLevel),
        ("gen_ai.request.stream", Stream),
        ("openai.response.service_tier", ServiceTier),
        ("gen_ai.openai.response.service_tier", ServiceTier),
        ("gen_ai.usage.input_tokens", InputTokens),
        ("gen_ai.usage.prompt_tokens", InputTokens),
        ("gen_ai.usage.output_tokens", OutputTokens),
        ("gen_ai.usage.completion_tokens", OutputTokens),
        ("gen_ai.usage.cache_read.input_tokens", CachedInputTokens),
        ("gen_ai.usage.cache_read_input_tokens", CachedInputTokens),
        ("gen_ai.usage.cached_input_tokens", CachedInputTokens),
        ("gen_ai.usage.input_tokens.cached", CachedInputTokens),
        ("gen_ai.usage.cache_write.input_tokens", CacheWriteTokens),
        ("gen_ai.usage.cache_creation.input_tokens", CacheWriteTokens),
        ("gen_ai.usage.cache_creation_input_tokens", CacheWriteTokens),
        ("gen_ai.usage.cache_write_input_tokens", CacheWriteTokens),
        ("gen_ai.usage.reasoning.output_tokens", ReasoningTokens),
        ("gen_ai.usage.reasoning_tokens", ReasoningTokens),
        ("gen_ai.usage.cost", CostUsd),
        ("gen_ai.prompt.name", PromptId),
        ("gen_ai.prompt.version", PromptVersion),
        ("gen_ai.conversation.id", ConversationId),
        ("gen_ai.agent.name", Agent),
        ("gen_ai.workflow.name", Agent),
        ("gen_ai.main_agent.name", Agent),
        ("gen_ai.agent.version", AgentVersion),
        ("gen_ai.tool.name", Tool),
        ("gen_ai.tool.version", ToolVersion),
        ("gen_ai.tool.type", ToolType),
        ("gen_ai.tool.call.id", ToolCallId),
        ("gen_ai.data_source.id", Source),
        ("gen_ai.transfer.target.name", ToAgent),
        ("gen_ai.tool.call.decision.outcome", Decision),
        ("gen_ai.agent.checkpoint.id", CheckpointId),
        ("gen_ai.agent.pause.reason", ReasonCode),
        ("gen_ai.evaluation.name", Evaluator),
        ("gen_ai.evaluation.score.value", Score),
        ("gen_ai.evaluation.score.label", Label),
        ("gen_ai.guardrail.component.name", Guardrail),
        ("gen_ai.guardrail.policy.id", Rule),
        ("gen_ai.guardrail.policy.version", PolicyVersion),
    ],
    reads: &[
        ("gen_ai.usage.total_tokens", NUMBER),
        ("gen_ai.response.time_to_first_chunk", NUMBER),
        ("gen_ai.server.time_to_first_token", NUMBER),
        ("gen_ai.latency.time_in_queue", NUMBER),
        ("gen_ai.tool.call.arguments", Reduction::Fingerprint),
        ("gen_ai.retrieval.query.text", Reduction::Fingerprint),
        ("gen_ai.retrieval.documents", documents::OUTPUT),
        ("gen_ai.input.messages", Reduction::Presence),
        ("gen_ai.output.messages", MESSAGES),
        ("gen_ai.prompt", LANGSMITH_INPUT),
        ("gen_ai.completion", LANGSMITH_OUTPUT),
    ],
    #[rustfmt::skip]
    content: &[
        "gen_ai.system_instructions", "gen_ai.tool.definitions", "gen_ai.tool.call.result",
        "gen_ai.tool.description", "gen_ai.agent.description", "gen_ai.main_agent.description",
        "gen_ai.skill.description", "gen_ai.memory.records", "gen_ai.memory.query.text", "gen_ai.prompt.variables",
        "gen_ai.evaluation.explanation", "gen_ai.request.stop_sequences", "gen_ai.prompt.N", "gen_ai.completion.N",
        "runfacts.summary", "runfacts.snapshot",
    ],
    refine,
};

fn refine(draft: &mut Draft<'_>) {
    draft.classify(draft.text(Operation).and_then(kind_of));
    if !draft.has(Operation) && draft.has(Tool) && !draft.has(RequestedModel) {
        draft.classify(Some(Kind::Tool));
    }
    if draft.reads.is_empty() {
        return;
    }
    let millis = |draft: &Draft<'_>, key| draft.read_number(key).map(|seconds| seconds * 1000.0);
    draft.fill(FirstChunkMs, millis(draft, "gen_ai.response.time_to_first_chunk"));
    draft.fill(FirstChunkMs, millis(draft, "gen_ai.server.time_to_first_token"));
    draft.fill(QueueMs, millis(draft, "gen_ai.latency.time_in_queue"));
    draft.total_tokens =
        draft.total_tokens.or(draft.read_number("gen_ai.usage.total_tokens").map(|total| total as i64));
    digest::fill_from_input(
        draft,
        draft.read("gen_ai.tool.call.arguments").or(draft.read("gen_ai.retrieval.query.text")),
    );
    documents::lift(draft, "gen_ai.retrieval.documents");
}

fn kind_of(operation: &str) -> Option<Kind> {
    Some(match operation {
        "chat" | "text_completion" | "completion" | "generate_content" | "realtime_inference" | "responses" => {
            Kind::Model
        }
        // Semantic Kernel's names.
        "chat.completions" | "chat.streaming_completions" | "text.completions" | "text.streaming_completions" => {
            Kind::Model
        }
        "embeddings" | "embedding" => Kind::Embedding,
        "execute_tool" => Kind::Tool,
        "invoke_agent" => Kind::Agent,
        "invoke_workflow" | "invoke_runner" => Kind::Workflow,
        "plan" => Kind::Plan,
        "retrieval" | "retrieve" | "vector_db_retrieve" => Kind::Retrieval,
        "rerank" => Kind::Rerank,
        "apply_guardrail" | "guardrail" => Kind::Guardrail,
        "handoff" | "agent_handoff" => Kind::Handoff,
        _ if operation.ends_with("_memory") || operation.ends_with("_memory_store") => Kind::Memory,
        _ => return None,
    })
}
