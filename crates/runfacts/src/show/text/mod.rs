//! What the answers are made of: lines that fit the terminal, tables, colours, and commands to paste.

pub mod page;
pub mod shell;
pub mod table;
pub mod words;
