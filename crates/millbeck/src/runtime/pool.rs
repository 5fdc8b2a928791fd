//! The worker threads.

use std::num::NonZero;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::{Command, Environment, Worker};
use crate::{Error, Result};

pub(super) struct Pool {
    mailboxes: Vec<Sender<Command>>,
    threads: Vec<JoinHandle<()>>,
}

impl Pool {
    pub(super) fn start(environment: &Arc<Environment>, threads: NonZero<usize>) -> Result<Self> {
        let mut pool = Self {
            mailboxes: Vec::new(),
            threads: Vec::new(),
        };
        for index in 0..threads.get() {
            let ((mailbox, commands), environment) = (mpsc::channel(), environment.clone());
            let thread = thread::Builder::new().name(format!("millbeck-worker-{index}"));
            let thread = thread.spawn(move || work(&environment, index, &commands));
            pool.threads.push(thread.map_err(|error| {
                Error::Setup(format!("cannot start {threads} threads: {error}"))
            })?);
            pool.mailboxes.push(mailbox);
        }
        environment.workers.get_or_init(|| {
            pool.threads
                .iter()
                .map(|thread| thread.thread().clone())
                .collect()
        });
        Ok(pool)
    }

    /// Whoever is about to wait for a reply asks this first.
    pub(super) fn refuse_worker(&self) -> Result<()> {
        let caller = thread::current().id();
        match self.threads.iter().any(|it| it.thread().id() == caller) {
            true => Err(Error::OnWorker),
            false => Ok(()),
        }
    }

    pub(super) fn send(&self, worker: usize, command: Command) {
        self.mailboxes[worker]
            .send(command)
            .expect("a worker outlives its mailbox");
        self.threads[worker].thread().unpark();
    }

    /// Sends each worker a command, and waits for all replies.
    pub(super) fn ask_all(&self, command: impl Fn(Sender<()>) -> Command) {
        self.tell_all(command).iter().for_each(drop);
    }

    /// Sends each worker a command. What it returns is disconnected once all have replied.
    pub(super) fn tell_all(&self, command: impl Fn(Sender<()>) -> Command) -> Receiver<()> {
        let (reply, replies) = mpsc::channel();
        for worker in 0..self.threads.len() {
            self.send(worker, command(reply.clone()));
        }
        replies
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.mailboxes.clear();
        for thread in self.threads.drain(..) {
            thread.thread().unpark();
            if thread.join().is_err() {
                tracing::error!("a worker panicked");
            }
        }
    }
}

fn work(environment: &Arc<Environment>, index: usize, commands: &Receiver<Command>) {
    let mut worker = Worker::new(environment.clone(), index);
    loop {
        let obeyed = match commands.try_recv() {
            Ok(command) => {
                worker.obey(command);
                true
            }
            Err(TryRecvError::Empty) => false,
            Err(TryRecvError::Disconnected) => return,
        };
        // A command may block, and so use up a wake-up that was meant for the next; hence another round.
        if !worker.step() && !obeyed {
            match worker.deadline_ms() {
                Some(deadline_ms) => {
                    let wait_ms = deadline_ms.saturating_sub(environment.clock.now_ms());
                    thread::park_timeout(Duration::from_millis(
                        wait_ms.clamp(1, 1000).unsigned_abs(),
                    ));
                }
                None => thread::park(),
            }
        }
    }
}
