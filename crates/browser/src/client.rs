//! Gives a session's keeper an order, and judges what its pages ask for meanwhile.

use std::{fs, io, path::Path, time::Duration};

use futures_util::{StreamExt, future::join_all, stream::FuturesUnordered};
use pawl_core::{
    account::Accounts,
    id::SessionId,
    tool::{OUTCOME_UNKNOWN, Output, ToolContext, ToolError},
};
use pawl_fetch::unless_cancelled;
use pawl_paths::absent_is_fine;
use tokio::{
    io::BufReader,
    net::{
        UnixStream,
        unix::{OwnedReadHalf, OwnedWriteHalf},
    },
    time::timeout,
};

use crate::{
    folder::Folder,
    launch::{launch, setup},
    protocol::{FromKeeper, Inbox, NO_PAGE, Order, Report, ToKeeper, send},
    reach,
};

/// How long a keeper may take to greet or to leave.
const PATIENCE: Duration = Duration::from_secs(30);
/// Bounds an order that no tool's time limit does, as it is given before the call starts.
const MAX_ORDER: Duration = Duration::from_secs(115);

struct Line {
    inbox: Inbox<BufReader<OwnedReadHalf>>,
    outbox: OwnedWriteHalf,
    key: String,
}

impl Line {
    /// `None` if there is no keeper, or it was just leaving.
    async fn to(folder: &Folder) -> io::Result<Option<Self>> {
        match folder.dial()? {
            Some(stream) => Self::greeted(stream, folder).await,
            None => Ok(None),
        }
    }

    async fn greeted(stream: std::os::unix::net::UnixStream, folder: &Folder) -> io::Result<Option<Self>> {
        stream.set_nonblocking(true)?;
        let (inbox, outbox) = UnixStream::from_std(stream)?.into_split();
        let mut inbox = Inbox::new(BufReader::new(inbox));
        match timeout(PATIENCE, inbox.next::<FromKeeper>()).await? {
            Ok(_) => Ok(Some(Self { inbox, outbox, key: folder.key()? })),
            Err(_) => Ok(None),
        }
    }

    async fn carry_out(self, order: Order, cx: &ToolContext) -> io::Result<Result<Box<Report>, String>> {
        let Self { mut inbox, mut outbox, key } = self;
        send(&mut outbox, &ToKeeper::Order { key, order: order.into() }).await?;
        let mut verdicts = FuturesUnordered::new();
        loop {
            tokio::select! {
                message = inbox.next() => match message? {
                    FromKeeper::Ready => {}
                    FromKeeper::Ask(id, url) => {
                        verdicts.push(async move { ToKeeper::Verdict(id, reach::verdict(&url, cx).await) });
                    }
                    FromKeeper::Done(outcome) => return Ok(outcome),
                },
                Some(verdict) = verdicts.next() => {
                    // The keeper may have finished meanwhile, and then its report is still to be read.
                    if send(&mut outbox, &verdict).await.is_err() {
                        verdicts.clear();
                    }
                }
            }
        }
    }
}

fn unreachable(folder: &Folder, error: &io::Error) -> ToolError {
    ToolError::new(format!(
        "can't reach the browser in {}: {error}. The user can end the process `pawl-browser` and check that \
         the folder is writable",
        folder.0.display()
    ))
}

async fn start(accounts: &Accounts, folder: &Folder) -> Result<Line, ToolError> {
    let setup = setup(accounts, folder)?;
    let started = async {
        let _lock = folder.lock().await?;
        if let Some(line) = Line::to(folder).await? {
            return Ok(line);
        }
        let listener = folder.listen()?;
        // Connecting first gives the keeper a client from its first moment.
        let stream = folder.dial()?.ok_or(io::ErrorKind::ConnectionRefused)?;
        launch(setup, listener)?;
        Line::greeted(stream, folder).await?.ok_or_else(|| io::Error::other("its keeper did not start"))
    };
    started.await.map_err(|error| unreachable(folder, &error))
}

/// Only an order to open a page starts a browser.
pub async fn order(order: Order, cx: &ToolContext) -> Result<Report, ToolError> {
    let work = async {
        let accounts = Accounts::of(cx)?;
        let folder = Folder::of(&accounts.home, &cx.session);
        let line = match Line::to(&folder).await.map_err(|error| unreachable(&folder, &error))? {
            Some(line) => line,
            None if matches!(order, Order::Open { .. }) => start(accounts, &folder).await?,
            None => return Err(ToolError::new(NO_PAGE)),
        };
        match timeout(MAX_ORDER, line.carry_out(order, cx)).await {
            Ok(Ok(outcome)) => outcome.map(|report| *report).map_err(ToolError::new),
            Ok(Err(_)) => Err(ToolError::new(
                "the browser ended during this call, so its outcome is unknown. Open the page again and check",
            )),
            Err(_) => Err(ToolError::new(
                "the browser does not answer, so the outcome is unknown. End it with browser_close",
            )),
        }
    };
    unless_cancelled(cx, OUTCOME_UNKNOWN, work).await
}

/// For an order whose report is all that the model is told.
pub async fn tell(given: Order, cx: &ToolContext) -> Result<Output, ToolError> {
    let Report { text, is_error, .. } = order(given, cx).await?;
    Ok(Output { is_error, ..Output::text(text) })
}

/// Returns once the browser has ended, and says whether there was one.
pub async fn quit(folder: &Folder) -> io::Result<bool> {
    let Some(Line { mut inbox, mut outbox, key }) = Line::to(folder).await? else { return Ok(false) };
    if send(&mut outbox, &ToKeeper::Quit { key }).await.is_ok() {
        // The keeper hangs up last of all.
        timeout(PATIENCE, async { while inbox.next::<FromKeeper>().await.is_ok() {} }).await?;
    }
    Ok(true)
}

/// Ends every browser of this home.
pub async fn halt(home: &Path) -> io::Result<()> {
    join_all(Folder::all(home)?.iter().map(quit)).await.into_iter().try_for_each(|ended| ended.map(drop))
}

/// Ends the session's browser, and removes its profile.
pub async fn forget(home: &Path, session: &SessionId) -> io::Result<()> {
    let folder = Folder::of(home, session);
    quit(&folder).await?;
    absent_is_fine(fs::remove_dir_all(&folder.0))
}
