//! librdkafka's errors and logs, in plain words, counted, throttled and with secrets removed.

use std::error::Error;
use std::sync::Arc;

use parking_lot::Mutex;
use rdkafka::client::OAuthToken;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use strum::{EnumIter, IntoStaticStr};
use tracing::{debug, warn};

use crate::logging::Throttle;
use crate::state::State;
use crate::text::printable;

#[derive(Clone, Copy, PartialEq, Eq, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Trouble {
    Unreachable,
    Authentication,
    Tls,
    Authorization,
    MissingTopic,
    Other,
}

impl Trouble {
    fn of(error: &KafkaError, reason: &str) -> Self {
        match error.rdkafka_error_code() {
            Some(Code::Authentication | Code::SaslAuthenticationFailed) => Self::Authentication,
            Some(Code::SSL) => Self::Tls,
            Some(Code::BrokerTransportFailure) if reason.contains("SSL routines") => Self::Tls,
            Some(
                Code::TopicAuthorizationFailed | Code::GroupAuthorizationFailed | Code::ClusterAuthorizationFailed,
            ) => Self::Authorization,
            Some(Code::UnknownTopicOrPartition | Code::UnknownTopic) => Self::MissingTopic,
            Some(Code::AllBrokersDown | Code::BrokerTransportFailure | Code::Resolve | Code::OperationTimedOut) => {
                Self::Unreachable
            }
            _ => Self::Other,
        }
    }

    fn in_words(self) -> &'static str {
        match self {
            Self::Unreachable => "cannot reach a Kafka broker",
            Self::Authentication => "authentication failed; check the user name, password and mechanism",
            Self::Tls => "TLS failed; check that each side trusts the other's certificate (ssl.ca.location)",
            Self::Authorization => "not authorized; check the ACLs of the topic and the group",
            Self::MissingTopic => "a topic does not exist",
            Self::Other => "Kafka reports an error",
        }
    }
}

pub(super) struct Reporter {
    state: Arc<State>,
    throttle: Mutex<Throttle>,
}

impl Reporter {
    pub fn new(state: &Arc<State>) -> Self {
        Self { state: Arc::clone(state), throttle: Mutex::default() }
    }

    pub fn error(&self, error: &KafkaError, reason: &str) {
        let trouble = Trouble::of(error, reason);
        let said = format!("{}: {}", trouble.in_words(), self.safe(reason));
        self.state.counting.lock().pipeline.tally.count(crate::tally::Metric::KafkaErrors, &[trouble.into()], 1);
        // "All brokers are down" follows each failure, and says less than it.
        if error.rdkafka_error_code() == Some(Code::AllBrokersDown) {
            return;
        }
        self.warn(trouble.into(), &format!("{said}; retrying"));
        self.state.health.lock().kafka_error = Some(said);
    }

    pub fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        match (level, facility) {
            // A failed connection also comes as an error, and one set of properties serves consumer and producer.
            (RDKafkaLogLevel::Debug | RDKafkaLogLevel::Info, _) | (_, "FAIL" | "CONFWARN") => {
                debug!(facility, "{}", self.safe(message));
            }
            _ => self.warn(facility, message),
        }
    }

    pub fn token(&self) -> Result<OAuthToken, Box<dyn Error>> {
        super::oidc::token(&self.state.settings.kafka)
    }

    pub fn warn(&self, kind: &str, message: &str) {
        if let Some(repeats) = self.throttle.lock().admit(kind) {
            warn!(repeats = (repeats > 0).then_some(repeats), "{}", self.safe(message));
        }
    }

    fn safe(&self, text: &str) -> String {
        printable(&self.state.settings.kafka.redact(text))
    }
}
