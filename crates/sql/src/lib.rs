//! Runs the SQL that a user typed.
