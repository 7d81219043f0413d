//! Where each dialect puts the fields of the content lane.

use runfacts_model::content::ContentField::{self, *};
use runfacts_model::vocabulary::Kind;

/// Where one field is found.
pub struct Source {
    pub field: ContentField,
    /// Many dialects use one key for the input of every kind of span, so the kind says which field it is.
    pub on: fn(Kind) -> bool,
    /// Frameworks often send a value under several keys. The first that is present wins, so the narrowest come first.
    /// `.N` stands for every key of a flattened list.
    pub keys: &'static [&'static str],
    /// Log records and span events that hold one message each.
    pub messages: &'static [&'static str],
}

fn is_model_call(kind: Kind) -> bool {
    matches!(kind, Kind::Model | Kind::Inference)
}

fn is_tool_call(kind: Kind) -> bool {
    kind == Kind::Tool
}

#[rustfmt::skip]
pub const SOURCES: &[Source] = &[
    Source {
        field: Input,
        on: is_model_call,
        keys: &[
            "gen_ai.input.messages", "llm.input_messages.N", "gen_ai.prompt.N", "llm.prompts.N", "llm.prompts",
            "ai.prompt.messages", "ai.prompt", "gen_ai.content.prompt", "gcp.vertex.agent.llm_request",
            "mastra.model_generation.input", "mastra.model_step.input", "langfuse.observation.input",
            "mlflow.spanInputs", "genkit:input", "gen_ai.prompt", "input.value", "traceloop.entity.input",
            "request_data", "request_text",
        ],
        messages: &["gen_ai.user.message", "gen_ai.assistant.message", "gen_ai.tool.message"],
    },
    Source {
        field: Output,
        on: is_model_call,
        keys: &[
            "gen_ai.output.messages", "llm.output_messages.N", "gen_ai.completion.N", "llm.choices.N",
            "ai.response.text", "ai.response.object", "ai.response.toolCalls", "gen_ai.content.completion",
            "gcp.vertex.agent.llm_response", "mastra.model_generation.output", "mastra.model_step.output",
            "langfuse.observation.output", "mlflow.spanOutputs", "genkit:output", "gen_ai.completion", "output.value",
            "traceloop.entity.output", "response_data", "response_text",
        ],
        messages: &["gen_ai.choice"],
    },
    // Mastra has the answer on the step around the call.
    Source { field: Output, on: |kind| kind == Kind::Other, keys: &["mastra.model_step.output"], messages: &[] },
    Source {
        field: SystemInstructions,
        on: |kind| is_model_call(kind) || kind.is_agent(),
        keys: &["gen_ai.system_instructions", "pydantic_ai.instructions", "system_prompt"],
        messages: &["gen_ai.system.message"],
    },
    Source {
        field: ToolArguments,
        on: is_tool_call,
        keys: &[
            "gen_ai.tool.call.arguments", "gen_ai.tool.args", "gen_ai.tool.input", "ai.toolCall.args",
            "ai.toolCall.input", "gcp.vertex.agent.tool_call_args", "mcp.tool.arguments",
            "spring.ai.tool.call.arguments", "tool_arguments", "langfuse.observation.input", "mlflow.spanInputs",
            "genkit:input", "gen_ai.prompt", "input.value", "traceloop.entity.input", "arguments", "function_args",
            "tool_input", "tool_parameters",
        ],
        messages: &["gen_ai.tool.message"],
    },
    Source {
        field: ToolResult,
        on: is_tool_call,
        keys: &[
            "gen_ai.tool.call.result", "gen_ai.tool.output", "ai.toolCall.result", "ai.toolCall.output",
            "gcp.vertex.agent.tool_response", "mcp.tool.result", "spring.ai.tool.call.result", "tool_response",
            "langfuse.observation.output", "mlflow.spanOutputs", "genkit:output", "gen_ai.completion", "output.value",
            "traceloop.entity.output", "output",
        ],
        messages: &["gen_ai.choice"],
    },
    Source { field: Summary, on: |kind| kind == Kind::Event, keys: &["runfacts.summary"], messages: &[] },
    Source { field: Document, on: |kind| kind == Kind::Event, keys: &[SNAPSHOT], messages: &[] },
];

pub const SNAPSHOT: &str = "runfacts.snapshot";

/// Answers that repeat the request, and the members that hold the answer alone.
pub const ECHOES: &[(&str, &[&str])] =
    &[("genkit:output", &["message", "candidates"]), ("output.value", &["choices", "output", "content"])];
