//! `runfacts demo`: a server on a scratch folder, with a week of a shop's agents in it.
//!
//! Everything goes through the real SDK and the real intake. Only the clock and the agents' work are made up.
//!
//! | File | Job |
//! |---|---|
//! | `world` | The clock, the dice, and what was released when |
//! | `moves` | What an agent does in a step |
//! | `traffic` | Ordinary runs |
//! | `incidents` | The runs that the story is about |
//! | `response` | A stop request and labels, by a person |
//! | `config.toml` | Its alert rules and objectives |
//! | `tour` | Where to look |

mod incidents;
mod moves;
mod response;
mod tour;
mod traffic;
mod world;

use std::io::Write;
use std::net::SocketAddr;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use runfacts_sdk::Telemetry;
use runfacts_service::{Config, Service};
use tokio::signal::unix::{SignalKind, signal};

use self::world::World;
use super::serve;
use crate::client::Server;
use crate::flags::Addresses;

/// Tasks in the week: enough for steady rates in each version, few enough to fill at once.
const TASKS: usize = 1200;

/// The server catches up after each so many, so that the SDK's queue never overflows.
const TASKS_AT_ONCE: usize = 100;

const PATIENCE: Duration = Duration::from_secs(60);
const TRICKLE: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    addresses: Addresses,
}

pub fn run(args: Args) -> Result<()> {
    let config = Config::parse(include_str!("config.toml"))?;
    if let Some(open) = args.addresses.or_those_of(&config).into_iter().find(|address| !address.ip().is_loopback()) {
        bail!(
            "{open} is open to the network, and the demo has no keys. Give a loopback address, such as 127.0.0.1:4318"
        );
    }
    let scratch =
        tempfile::Builder::new().prefix("runfacts-demo-").tempdir().context("cannot make a scratch folder")?;
    serve::serve(scratch.path(), config, &args.addresses, async |service, http, stop| {
        // Closing the terminal must not leave the folder behind either.
        let mut hangup = signal(SignalKind::hangup())?;
        let (running, stopped) = mpsc::channel();
        let mut agents = tokio::task::spawn_blocking(move || play(&service, http, World::new(stopped)));
        tokio::select! {
            failed = &mut agents => return failed?,
            () = stop.signalled() => {}
            _ = hangup.recv() => {}
        }
        drop(running);
        agents.await?
    })
}

fn play(service: &Service, http: SocketAddr, mut world: World) -> Result<()> {
    let (began, url) = (Instant::now(), format!("http://{http}"));
    let setup = runfacts_sdk::setup("shop").endpoint(&url).environment("production").clock(world.clock());
    // Unfiltered, so that the canaries reach the intake.
    let telemetry = setup.without_source_filter().build()?;
    let _recording = telemetry.context().attach();

    traffic::announce_releases(&mut world);
    for ages in world.arrivals(TASKS).chunks(TASKS_AT_ONCE) {
        for age in ages {
            world.go_back(*age);
            traffic::task(&mut world);
        }
        deliver(&telemetry)?;
        if world.is_stopped() {
            return Ok(());
        }
    }
    let mut incidents = incidents::play(&mut world);
    incidents.push(response::play(&mut world, &telemetry, &Server::at(&url).connect())?);
    service.catch_up()?;
    service.evaluate_alerts()?;
    std::io::stdout().write_all(tour::describe(&url, world.tasks(), began.elapsed(), &incidents).as_bytes())?;

    while !world.is_stopped() {
        traffic::task(&mut world);
        world.wait(TRICKLE);
    }
    Ok(())
}

fn deliver(telemetry: &Telemetry) -> Result<()> {
    ensure!(telemetry.flush(PATIENCE), "the demo's server did not take its traffic; its log above says why");
    Ok(())
}
