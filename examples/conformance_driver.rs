//! The Rust client's driver for the conformance suite. `clients/conformance/README.md` describes
//! the protocol.

use std::{
    collections::HashMap,
    error::Error as StdError,
    io,
    sync::{
        LazyLock,
        atomic::{AtomicU64, Ordering},
    },
    thread,
    time::{Duration, SystemTime},
};

use dedup_oracle::client::{
    Claim, Client, Decision, Error, ErrorKind, Items, Record, ReserveRequest, WriteError,
};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{
    sync::{mpsc, oneshot},
    task::{self, LocalSet},
};

static QUESTIONS: LazyLock<Mutex<HashMap<u64, oneshot::Sender<Answer>>>> =
    LazyLock::new(Mutex::default);

#[derive(Deserialize)]
#[serde(untagged)]
enum Input {
    Answer(Answer),
    Cancel { cancel: u64 },
    Call(Box<Call>),
}

#[derive(Deserialize)]
struct Answer {
    answer: u64,
    end: String,
    #[serde(default)]
    value: Value,
    #[serde(default)]
    settle: Vec<(usize, Option<String>)>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Call {
    id: u64,
    call: String,
    client: String,
    address: String,
    token: Option<String>,
    timeout: Option<f64>,
    user: String,
    namespace: Option<String>,
    window: Option<f64>,
    strict: Option<bool>,
    texts: Vec<String>,
    hashes: Option<Vec<String>>,
    receipts: Option<Vec<String>>,
    reservation: String,
    lease: Option<f64>,
    wait: Option<f64>,
    originals: bool,
    exists: bool,
    key: String,
    payload: String,
    requests: Vec<Call>,
    read: usize,
}

#[tokio::main(worker_threads = 2)]
async fn main() -> Result<(), Box<dyn StdError>> {
    tracing_subscriber::fmt().with_ansi(false).without_time().init();
    println!("{}", json!({ "features": ["cancel_guard", "cancel_filter"] }));
    let (sender, lines) = mpsc::channel(64);
    thread::spawn(move || {
        io::stdin().lines().map_while(Result::ok).all(|line| sender.blocking_send(line).is_ok())
    });
    LocalSet::new().run_until(serve(lines)).await
}

async fn serve(mut lines: mpsc::Receiver<String>) -> Result<(), Box<dyn StdError>> {
    let mut clients = HashMap::new();
    let mut cancels = HashMap::<u64, oneshot::Sender<()>>::new();
    while let Some(line) = lines.recv().await {
        for input in serde_json::from_str::<Vec<Input>>(&line)? {
            match input {
                Input::Answer(answer) => {
                    let asker = QUESTIONS.lock().remove(&answer.answer);
                    asker.map(|asker| asker.send(answer));
                }
                Input::Cancel { cancel } => drop(cancels.remove(&cancel)),
                Input::Call(call) if call.call == "connect" => {
                    let made =
                        connect(&call).map(|client| clients.insert(call.client.clone(), client));
                    finish(call.id, made.map_or_else(|error| failure(&error), |_| json!({})), 0);
                }
                Input::Call(call) => {
                    let client: Client = clients[&call.client].clone();
                    let (cancel, cancelled) = oneshot::channel();
                    cancels.insert(call.id, cancel);
                    task::spawn_local(async move {
                        let report = tokio::select! {
                            made = make(&client, &call) => made.unwrap_or_else(|error| failure(&error)),
                            _ = cancelled => json!({ "error": "CANCELLED" }),
                        };
                        finish(call.id, report, client.fail_open_count());
                    });
                }
            }
        }
    }
    Ok(())
}

fn connect(call: &Call) -> Result<Client, Error> {
    let mut builder = Client::builder().address(&call.address).strict(call.strict == Some(true));
    if let Some(token) = &call.token {
        builder = builder.token(token);
    }
    if let Some(namespace) = &call.namespace {
        builder = builder.namespace(namespace);
    }
    if let Some(window) = call.window {
        builder = builder.window(Duration::from_secs_f64(window));
    }
    builder.timeout(Duration::from_secs_f64(call.timeout.unwrap_or(1.0))).build()
}

async fn make(client: &Client, call: &Call) -> Result<Value, Error> {
    let mut client = client.clone();
    if let Some(namespace) = &call.namespace {
        client = client.with_namespace(namespace);
    }
    if let Some(window) = call.window {
        client = client.with_window(Duration::from_secs_f64(window));
    }
    if let Some(strict) = call.strict {
        client = client.with_strict(strict);
    }
    let (user, items, id) = (call.user.as_str(), call.items(), call.reservation.as_str());
    let gives = match (call.call.as_str(), &call.receipts) {
        ("filter", _) => json!(client.filter(user, &call.texts).await?),
        ("guard", _) => return guard(&client, call).await,
        ("idempotent", _) => json!(idempotent(&client, call).await?),
        ("stream", _) => json!(stream(&client, call).await?),
        ("reserve", _) => {
            return Ok(judged(&client.check_and_reserve(&call.request()).await?.decisions));
        }
        ("check", _) if call.originals => {
            return Ok(judged(&client.check_with_originals(user, &items).await?.decisions));
        }
        ("check", _) => return Ok(judged(&client.check(user, &items).await?.decisions)),
        ("commit", receipts) => {
            let receipts = receipts.as_deref().unwrap_or_default();
            client.commit(user, &items, id, receipts).await?.iter().map(name).collect()
        }
        ("release", _) => json!(client.release(user, &items, id).await?),
        ("renew", _) => json!(client.renew(user, &items, id, call.lease()).await?),
        ("forget", None) => json!(client.forget(user, &items).await?),
        ("forget", Some(receipts)) => json!(client.forget_if(user, &items, receipts).await?),
        ("import", _) => {
            #[expect(clippy::disallowed_methods, reason = "a writer has no clock but the system's")]
            let now = SystemTime::now();
            let hashes = call.hashes.iter().flatten();
            let records: Vec<_> = hashes.map(|hash| Record::new(hash, now)).collect();
            json!(client.import_records(user, &records).await?.imported)
        }
        (unknown, _) => panic!("there is no call named {unknown}"),
    };
    Ok(json!({ "gives": gives }))
}

async fn guard(client: &Client, call: &Call) -> Result<Value, Error> {
    let id = call.id;
    let mut guard = client.guard(&call.user, &call.texts).lease(call.lease()).wait(call.wait());
    if call.exists {
        guard = guard.exists(move |text, receipt| async move {
            let question = json!({ "callback": "exists", "text": text, "receipt": receipt });
            let exists = ask(id, question).await.value.as_bool();
            exists.ok_or_else(|| "private words".into())
        });
    }
    let outcomes = guard.run(|claims| write(id, claims)).await?;
    let statuses: Value = outcomes.iter().map(|outcome| name(&outcome.status)).collect();
    let receipts: Value = outcomes.iter().map(|outcome| outcome.receipt.as_str()).collect();
    Ok(json!({ "gives": statuses, "receipts": receipts }))
}

async fn write(id: u64, claims: Vec<Claim<'_, String>>) -> Result<(), WriteError> {
    let places: Vec<_> = claims.iter().map(Claim::place).collect();
    let texts: Vec<_> = claims.iter().map(Claim::item).collect();
    let mut question = json!({ "callback": "write", "texts": texts, "places": places });
    let mut claims: Vec<_> = claims.into_iter().map(Some).collect();
    loop {
        let answer = ask(id, question).await;
        for (index, receipt) in &answer.settle {
            let claim = claims[*index].take().expect("an item is settled once");
            match receipt {
                Some(receipt) => claim.commit(receipt),
                None => claim.release(),
            }
        }
        if answer.end != "more" {
            return answer.ending();
        }
        question = json!({ "callback": "more" });
    }
}

async fn idempotent(client: &Client, call: &Call) -> Result<String, Error> {
    let once = client.idempotent(&call.user, &call.key, &call.payload);
    let mut once = once.lease(call.lease()).wait(call.wait()).strict(call.strict != Some(false));
    if let Some(namespace) = &call.namespace {
        once = once.namespace(namespace);
    }
    once.run(|| async {
        let answer = ask(call.id, json!({ "callback": "run" })).await;
        answer.ending()?;
        Ok(answer.value.as_str().unwrap_or_default().to_owned())
    })
    .await
}

async fn stream(client: &Client, call: &Call) -> Result<Vec<Value>, Error> {
    let mut stream = client.check_and_reserve_stream();
    for request in &call.requests {
        stream.send(&request.request())?;
    }
    let mut answers = Vec::new();
    while answers.len() < call.read
        && let Some(answer) = stream.receive().await
    {
        answers.push(match answer {
            Ok(reservation) => judged(&reservation.decisions)["gives"].take(),
            Err(error) if error.kind() == ErrorKind::InvalidArgument => json!(error.reason()),
            Err(error) => return Err(error),
        });
    }
    ask(call.id, json!({ "callback": "leave" })).await;
    Ok(answers)
}

impl Call {
    fn items(&self) -> Items {
        self.hashes.as_ref().map_or_else(|| Items::texts(&self.texts), Items::hashes)
    }

    fn lease(&self) -> Duration {
        Duration::from_secs_f64(self.lease.unwrap_or(30.0))
    }

    fn wait(&self) -> Duration {
        Duration::from_secs_f64(self.wait.unwrap_or(60.0))
    }

    fn request(&self) -> ReserveRequest {
        let request = ReserveRequest::new(&self.user, self.items());
        let request = request.reservation_id(&self.reservation);
        let request = if self.lease.is_some() { request.lease(self.lease()) } else { request };
        if self.originals { request.include_originals() } else { request }
    }
}

impl Answer {
    fn ending(&self) -> Result<(), WriteError> {
        match self.end.as_str() {
            "return" => Ok(()),
            "not_written" => Err(WriteError::not_written("private words")),
            _ => Err("private words".into()),
        }
    }
}

async fn ask(id: u64, mut question: Value) -> Answer {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let number = COUNT.fetch_add(1, Ordering::Relaxed);
    let (sender, answer) = oneshot::channel();
    QUESTIONS.lock().insert(number, sender);
    (question["id"], question["question"]) = (id.into(), number.into());
    println!("{question}");
    answer.await.expect("the sender stays until it is used")
}

fn finish(id: u64, mut report: Value, fail_open_count: u64) {
    (report["id"], report["failed_open"]) = (id.into(), fail_open_count.into());
    println!("{report}");
}

fn judged(decisions: &[Decision]) -> Value {
    let verdicts: Value = decisions.iter().map(|decision| name(&decision.verdict)).collect();
    let originals = decisions.iter().map(|decision| decision.original.as_ref());
    let receipts: Vec<_> = originals.map(|original| original.map(|it| &it.receipt)).collect();
    json!({ "gives": verdicts, "receipts": receipts })
}

fn failure(error: &Error) -> Value {
    let kind = match error.kind() {
        ErrorKind::Config => "INVALID_ARGUMENT".to_owned(),
        ErrorKind::Timeout => "DEADLINE_EXCEEDED".to_owned(),
        kind => name(&kind).to_uppercase(),
    };
    json!({ "error": format!("{kind} {error}") })
}

/// A variant's name in snake case.
fn name(variant: &impl std::fmt::Debug) -> String {
    let mut name = String::new();
    for letter in format!("{variant:?}").chars() {
        if letter.is_uppercase() && !name.is_empty() {
            name.push('_');
        }
        name.push(letter.to_ascii_lowercase());
    }
    name
}
