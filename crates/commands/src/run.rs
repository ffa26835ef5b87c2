//! The commands that drive a run.

use std::process::ExitCode;

use pawl_agent::{
    CancellationToken, Error, ErrorKind, Goal, Halted, Pawl, Prepared, RunResult, SessionId, Task,
};
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    args::{AttachArgs, CallArgs, ResumeArgs, RunArgs, RunFlags, RunFormat, StopArgs},
    builder, exit_code, open,
    progress::Progress,
    prompt, terminal,
};

pub async fn task(
    RunArgs { prompt, plan_first, direct, team, flags, remote }: RunArgs,
) -> Result<ExitCode, Error> {
    start(flags, remote.remote, async |_, goal| {
        let text = prompt::read(&prompt)?;
        let written =
            goal.and_then(Goal::task).into_iter().chain([text.as_str()]).filter(|part| !part.is_empty());
        let task = Task::new(Vec::from_iter(written).join("\n\n"));
        Ok(match team {
            Some(team) => task.team(team),
            None if direct => task.direct(),
            None if plan_first => task.plan_first(),
            None => task,
        })
    })
    .await
}

/// Runs the task that `make` gives, as the flags say.
pub async fn start(
    args: RunFlags,
    remote: Option<String>,
    make: impl AsyncFnOnce(&Pawl, Option<&Goal>) -> Result<Task, Error>,
) -> Result<ExitCode, Error> {
    let (output, session) = (args.output, args.session.clone());
    let built =
        async { builder().flags(args.settings.flags_for(remote.as_ref())?).remote(remote).build().await };
    let pawl = match built.await {
        Ok(pawl) => pawl,
        Err(error) => return drive(Err(error), session, output).await,
    };
    let prepared = async {
        let session =
            if args.latest { Some(pawl.latest_session(args.agent.as_deref()).await?) } else { args.session };
        let goal = args.goal.map(Goal::load).transpose()?;
        let task = args.attach.into_iter().fold(make(&pawl, goal.as_ref()).await?, Task::attach);
        let task =
            args.schema.as_deref().map(prompt::schema).transpose()?.into_iter().fold(task, Task::schema);
        let task = goal.into_iter().fold(if args.plan { task.plan_mode() } else { task }, Task::goal);
        pawl.prepare(placed(task, session, args.agent)).await
    };
    let code = drive(prepared.await, session, output).await;
    pawl.leave().await;
    code
}

pub async fn tool(args: CallArgs) -> Result<ExitCode, Error> {
    let task = placed(Task::call(args.name, args.arguments.into()), args.session.clone(), args.agent);
    let prepared = async { open(args.settings.flags()).await?.prepare(task).await };
    drive(prepared.await, args.session, args.output).await
}

pub async fn attach(AttachArgs { id, remote, output }: AttachArgs) -> Result<ExitCode, Error> {
    let prepared = async { builder().remote(remote.remote).build().await?.attach(&id).await };
    drive(prepared.await, None, output).await
}

pub async fn resume(
    ResumeArgs { session, answer, all, settings, output }: ResumeArgs,
) -> Result<ExitCode, Error> {
    if all {
        return resume_all(&open(settings.flags()).await?, output).await;
    }
    let prepared = async {
        let pawl = open(settings.flags()).await?;
        let session = match &session {
            Some(session) => session.clone(),
            None => pawl.session_to_resume().await?,
        };
        if let Some(words) = answer {
            pawl.answer(&session, &words).await?;
        }
        let prepared = pawl.resume(&session).await?;
        if prepared.is_finished() {
            terminal::aside(&format!(
                "This run had ended, as follows. To take its task further: pawl run --session {session} \"go on\""
            ));
        }
        Ok(prepared)
    };
    drive(prepared.await, session, output).await
}

/// Exits as the last run that did not complete.
async fn resume_all(pawl: &Pawl, output: RunFormat) -> Result<ExitCode, Error> {
    let mut worst = ExitCode::SUCCESS;
    for session in pawl.interrupted().await?.into_iter().rev() {
        terminal::say(&format!("pawl: session {}", session.id));
        match drive(pawl.resume_unattended(&session.id).await, Some(session.id), output).await? {
            code if code == exit_code(ErrorKind::Cancelled) => return Ok(code),
            code if code != ExitCode::SUCCESS => worst = code,
            _ => {}
        }
    }
    Ok(worst)
}

pub async fn stop(pawl: &Pawl, StopArgs { id, all, .. }: StopArgs) -> Result<(), Error> {
    let report = match id {
        Some(id) => match pawl.stop(&id).await?.as_slice() {
            [] => format!("nothing is running in session {id}"),
            done => done.join("\n"),
        },
        None if all => {
            let Halted { runs, commands, .. } = pawl.halt().await?;
            format!("halted runs: {runs}, commands: {commands}. Nothing runs until `pawl stop --release`")
        }
        None if pawl.release().await? => "the kill switch is off".into(),
        None => "the kill switch was not on".into(),
    };
    crate::output::line(&report)
}

fn placed(task: Task, session: Option<SessionId>, agent: Option<String>) -> Task {
    agent.into_iter().fold(session.into_iter().fold(task, Task::session), Task::agent)
}

/// Runs and reports. Whatever happens, the chosen output gets its one result.
pub async fn drive(
    prepared: Result<Prepared, Error>,
    named: Option<SessionId>,
    output: RunFormat,
) -> Result<ExitCode, Error> {
    let mut progress = Progress::new(output);
    let result = match prepared {
        Ok(prepared) => {
            let session = prepared.session().clone();
            let prepared = if output == RunFormat::StreamJson { prepared } else { prepared.unacknowledged() };
            let ran = prepared.run(&cancel_on_interrupt(), |update| progress.show(update)).await;
            ran.unwrap_or_else(|error| RunResult::of_error(Some(session), &error))
        }
        Err(error) => RunResult::of_error(named, &error),
    };
    progress.finish(&result)?;
    Ok(result.answer().map_or_else(|error| exit_code(error.kind()), |_| ExitCode::SUCCESS))
}

/// The first Ctrl-C cancels the run. A second one leaves at once, which the journal survives.
fn cancel_on_interrupt() -> CancellationToken {
    let cancel = CancellationToken::new();
    match signal(SignalKind::interrupt()) {
        Ok(mut interrupts) => {
            let cancel = cancel.clone();
            tokio::spawn(async move {
                interrupts.recv().await;
                cancel.cancel();
                interrupts.recv().await;
                std::process::exit(130);
            });
        }
        Err(error) => terminal::say(&format!("pawl: Ctrl-C will leave commands running ({error})")),
    }
    cancel
}
