mod cluster;
mod cluster_faults;
mod content;
mod damage;
mod model;
mod removal;
mod rewrite;
mod support;
