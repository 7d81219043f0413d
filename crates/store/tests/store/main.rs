mod cluster;
mod content;
mod damage;
mod model;
mod removal;
mod rewrite;
mod support;
