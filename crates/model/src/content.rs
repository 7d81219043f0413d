//! The words of the content lane. No record can hold any of this: it is captured only under a grant, and kept apart.

use crate::vocabulary::words;

words! {
    /// What a grant can name.
    ContentField {
        Input = "input",
        Output = "output",
        SystemInstructions = "system_instructions",
        ToolArguments = "tool_arguments",
        ToolResult = "tool_result",
        Summary = "summary",
        Document = "document",
    }
}

impl ContentField {
    pub fn about(self) -> &'static str {
        match self {
            Self::Input => "What was sent to a model, with whatever history, instructions and documents that includes",
            Self::Output => "What a model answered, with the tool calls that it asked for",
            Self::SystemInstructions => "A model's instructions, where the framework sends them apart from its input",
            Self::ToolArguments => "What a tool was called with",
            Self::ToolResult => "What a tool returned",
            Self::Summary => "The model's own words about an event. They are never taken as its cause",
            Self::Document => "A snapshot of a retrieved document's text",
        }
    }
}
