//! Prints what supervision and the sandbox add to a command. A bare `bash -c`, a supervised command
//! and a sandboxed one are timed in turn, so that a busy machine slows all alike.

use std::{
    error::Error,
    fs,
    path::Path,
    process::Command,
    sync::Arc,
    time::{Duration, Instant},
};

use pawl_core::{
    CancellationToken,
    commands::{Commands, Hosts, Job, JobState, Sandbox},
    confinement::Confinement,
};
use pawl_sandbox::Supervisors;

/// The second changes the workspace, so that its top folder must be searched again.
const COMMANDS: [&str; 2] = ["echo out-$((1+1))", "echo x > draft; mv draft file"];
const RUNS: u64 = 50;
const COMMANDS_PER_RUN: u64 = 20;

#[derive(Default)]
struct Times {
    first: Vec<Duration>,
    later: Vec<Duration>,
    release: Vec<Duration>,
}

fn main() -> Result<(), Box<dyn Error>> {
    pawl_sandbox::supervise_if_asked();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    COMMANDS.iter().try_for_each(|command| runtime.block_on(measure(command)))
}

/// A repository with more folders than are searched for guarded files.
fn make_workspace(path: &Path) -> Result<(), Box<dyn Error>> {
    for number in 0..200 {
        fs::create_dir_all(path.join(format!("part-{}/src/module-{number}", number % 20)))?;
    }
    fs::write(path.join("pawl.toml"), "")?;
    Command::new("git").args(["init", "-q"]).current_dir(path).status()?;
    Ok(())
}

async fn measure(command: &str) -> Result<(), Box<dyn Error>> {
    let home = tempfile::tempdir()?;
    let (workspace, pawl_home) = (home.path().join("project"), home.path().join(".pawl"));
    make_workspace(&workspace)?;
    let environment = [("PATH", "/usr/bin:/bin"), ("SHELL", "/bin/bash")];
    let commands =
        Supervisors::new(pawl_home.join("run"), environment.map(|(k, v)| (k.into(), v.into())).into());
    println!("{command} (protection: {:?})", commands.protection());
    let confinement = Arc::new(Confinement {
        user_home: Some(home.path().into()),
        pawl_home,
        processes: 4096,
        file_size: 16 << 30,
        ..Confinement::default()
    });
    let sandbox = Sandbox { confinement, read_only: false, hosts: Hosts::default(), guest: None };

    let mut bare = Vec::new();
    let mut kinds = [("supervised", None, Times::default()), ("sandboxed", Some(sandbox), Times::default())];
    for number in 0..RUNS * COMMANDS_PER_RUN {
        let began = Instant::now();
        Command::new("/bin/bash")
            .args(["-c", command])
            .current_dir(&workspace)
            .env_clear()
            .envs(environment)
            .output()?;
        bare.push(began.elapsed());

        for (name, sandbox, times) in &mut kinds {
            let (session, began) = (name.parse()?, Instant::now());
            let job = Job {
                epoch: commands.epoch(&session).await?,
                session,
                run: "r1".into(),
                keep_from: u64::MAX,
                number,
                command: command.into(),
                directory: workspace.clone(),
                timeout: Duration::from_secs(10),
                background: false,
                sandbox: sandbox.clone(),
            };
            assert_eq!(commands.run(&job, &CancellationToken::new()).await?.state, JobState::Exited(0));
            if number % COMMANDS_PER_RUN == 0 { &mut times.first } else { &mut times.later }
                .push(began.elapsed());

            if (number + 1) % COMMANDS_PER_RUN == 0 {
                let began = Instant::now();
                commands.release(&job.session).await?;
                times.release.push(began.elapsed());
            }
        }
    }
    let bare = median(&mut bare);
    println!("medians; bash -c alone: {bare:.2?}");
    for (name, _, times) in &mut kinds {
        let [first, later, release] =
            [&mut times.first, &mut times.later, &mut times.release].map(|t| median(t));
        let added = later.saturating_sub(bare);
        println!("{name}: first {first:.2?}, later {later:.2?} (adds {added:.2?}), release {release:.2?}");
    }
    Ok(())
}

fn median(times: &mut [Duration]) -> Duration {
    times.sort();
    times[times.len() / 2]
}
