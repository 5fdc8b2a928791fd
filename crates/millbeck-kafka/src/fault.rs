//! Why one attempt failed, and whether another is worthwhile.

use std::fmt;

use kafka_protocol::ResponseError as Code;
use kafka_protocol::messages::TopicName;
use kafka_protocol::protocol::StrBytes;
use millbeck_log::Error;

/// The failure of one attempt. It becomes an [`Error`] once it is known what was being done.
#[derive(Debug, Clone)]
pub(crate) enum Fault {
    /// The request was never sent.
    Unreachable(String),
    /// No answer came, so the request may have been carried out, or may yet be.
    Unanswered(String),
    /// The broker answered with an error, and perhaps a message.
    Code(Code, Option<String>),
    /// Trying again cannot help.
    Fatal(Error),
}

impl Fault {
    /// Turns an answer's error code into a result.
    pub(crate) fn check(code: i16) -> Result<(), Self> {
        Self::check_with(code, None)
    }

    pub(crate) fn check_with(code: i16, message: Option<&StrBytes>) -> Result<(), Self> {
        let message = message.filter(|message| !message.is_empty());
        match Code::try_from_code(code) {
            None => Ok(()),
            Some(code) => Err(Self::Code(code, message.map(ToString::to_string))),
        }
    }

    /// An answer that leaves out what was asked for.
    pub(crate) fn incomplete() -> Self {
        Self::Unanswered("the broker's answer leaves it out".to_owned())
    }

    /// Turns the codes of an answer's partitions into a result, with the one that says the most.
    pub(crate) fn check_topics<'a>(
        codes: impl Iterator<Item = (&'a TopicName, i16)>,
    ) -> Result<(), Self> {
        let faults = codes.filter_map(|(topic, code)| Self::check_topic(code, topic).err());
        let is_bystander = |fault: &Self| fault.code() == Some(Code::OperationNotAttempted);
        let worst = faults.min_by_key(|fault| (is_bystander(fault), fault.is_transient()));
        worst.map_or(Ok(()), Err)
    }

    /// Like `check`, for a request about many things, where a denial must say which.
    pub(crate) fn check_topic(code: i16, topic: &str) -> Result<(), Self> {
        Self::check(code).map_err(|fault| match fault.code() {
            Some(Code::TopicAuthorizationFailed) => {
                Self::Fatal(fault.into_error(format_args!("use topic '{topic}'")))
            }
            _ => fault,
        })
    }

    pub(crate) fn not_spread() -> Self {
        Self::Unanswered("the change has not reached every broker".to_owned())
    }

    /// Whether the request may take effect later, although it has failed.
    pub(crate) fn is_indefinite(&self) -> bool {
        matches!(
            self,
            Self::Unanswered(_) | Self::Code(Code::RequestTimedOut | Code::NetworkException, _)
        )
    }

    pub(crate) fn code(&self) -> Option<Code> {
        match self {
            Self::Code(code, _) => Some(*code),
            _ => None,
        }
    }

    /// Whether the same request may succeed later, perhaps at another broker.
    pub(crate) fn is_transient(&self) -> bool {
        match self {
            Self::Unreachable(_) | Self::Unanswered(_) => true,
            Self::Code(Code::ConcurrentTransactions | Code::RebootstrapRequired, _) => true,
            Self::Code(code, _) => code.is_retriable(),
            Self::Fatal(_) => false,
        }
    }

    /// The error for a caller who was trying to do `action`, such as "create topic 'orders'".
    pub(crate) fn into_error(self, action: impl fmt::Display) -> Error {
        let (action, reason) = (action.to_string(), self.to_string());
        match self {
            Self::Fatal(error) => error,
            _ if self.is_transient() => Error::Unavailable { action, reason },
            _ => Error::Refused { action, reason },
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

impl From<Code> for Fault {
    fn from(code: Code) -> Self {
        Self::Code(code, None)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreachable(reason) | Self::Unanswered(reason) => formatter.write_str(reason),
            Self::Fatal(error) => error.fmt(formatter),
            Self::Code(code, message) => {
                let name = kafka_name(*code);
                match explanation(*code).or(message.as_deref()) {
                    Some(text) => write!(formatter, "{} ({name})", text.trim_end_matches('.')),
                    None => write!(formatter, "the broker answered {name}"),
                }
            }
        }
    }
}

/// The name that people search for, such as `NOT_COORDINATOR`.
fn kafka_name(code: Code) -> String {
    if let Code::Unknown(number) = code {
        return format!("error {number}");
    }
    let mut name = String::new();
    for letter in format!("{code:?}").chars() {
        if letter.is_ascii_uppercase() && !name.is_empty() {
            name.push('_');
        }
        name.push(letter.to_ascii_uppercase());
    }
    name
}

/// For the codes that a user can act on, and that come with no useful message.
fn explanation(code: Code) -> Option<&'static str> {
    Some(match code {
        Code::TopicAuthorizationFailed => "the cluster's ACLs deny this on the topic",
        Code::GroupAuthorizationFailed => "the cluster's ACLs deny this on the group",
        Code::ClusterAuthorizationFailed => "the cluster's ACLs deny this",
        Code::TransactionalIdAuthorizationFailed => "the cluster's ACLs deny this transactional id",
        Code::InvalidTransactionTimeout => {
            "transaction.timeout.ms is over the broker's transaction.max.timeout.ms"
        }
        Code::InvalidSessionTimeout => {
            "session.timeout.ms is outside the broker's group.min.session.timeout.ms and \
             group.max.session.timeout.ms"
        }
        Code::InconsistentGroupProtocol => "the group has members that are not Millbeck's",
        Code::FencedInstanceId => "another process has joined with the same group.instance.id",
        Code::MessageTooLarge => "it is over the topic's max.message.bytes",
        Code::NotEnoughReplicas | Code::NotEnoughReplicasAfterAppend => {
            "fewer replicas are in sync than min.insync.replicas"
        }
        Code::UnstableOffsetCommit => "a transaction that moves them is still open",
        _ => return None,
    })
}
