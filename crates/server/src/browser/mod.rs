//! What a browser needs: a way to sign in, cookies, and protection from other sites.

pub mod cookies;
pub mod headers;
pub mod origin;
pub mod sign_in;
