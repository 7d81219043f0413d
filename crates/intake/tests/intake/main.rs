mod canaries;
mod dialects;
mod events;
mod oracle;
mod privacy;
mod reference;
mod registry;
mod support;
