//! The requests that we send, and the versions of them that we speak.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion};
use millbeck_log::Error;

use super::Address;
use crate::fault::Fault;

/// A request that we send. The crate's own `Request` would have us build the broker's half too.
pub(crate) trait Api: Encodable + HeaderVersion + Sync + 'static {
    type Response: Decodable + HeaderVersion + Send;

    const KEY: ApiKey;

    /// From the newest that Kafka 3.0 has, to the newest that means the same. A later version can
    /// change a request's meaning, so none is used just because both sides know it.
    const SPOKEN: RangeInclusive<i16>;

    /// For how long the broker has stopped listening to this connection.
    fn throttle_ms(response: &Self::Response) -> i32;
}

macro_rules! apis {
    ($($key:ident: $request:ident -> $response:ident, $versions:expr;)*) => {$(
        impl Api for $request {
            type Response = $response;

            const KEY: ApiKey = ApiKey::$key;
            const SPOKEN: RangeInclusive<i16> = $versions;

            fn throttle_ms(response: &Self::Response) -> i32 {
                response.throttle_time_ms
            }
        }
    )*};
}

apis! {
    AddOffsetsToTxn: AddOffsetsToTxnRequest -> AddOffsetsToTxnResponse, 3..=3;
    AddPartitionsToTxn: AddPartitionsToTxnRequest -> AddPartitionsToTxnResponse, 3..=3;
    ApiVersions: ApiVersionsRequest -> ApiVersionsResponse, 3..=3;
    CreatePartitions: CreatePartitionsRequest -> CreatePartitionsResponse, 3..=3;
    CreateTopics: CreateTopicsRequest -> CreateTopicsResponse, 7..=7;
    DeleteGroups: DeleteGroupsRequest -> DeleteGroupsResponse, 2..=2;
    DeleteRecords: DeleteRecordsRequest -> DeleteRecordsResponse, 2..=2;
    DeleteTopics: DeleteTopicsRequest -> DeleteTopicsResponse, 5..=5;
    DescribeConfigs: DescribeConfigsRequest -> DescribeConfigsResponse, 4..=4;
    DescribeGroups: DescribeGroupsRequest -> DescribeGroupsResponse, 5..=5;
    EndTxn: EndTxnRequest -> EndTxnResponse, 3..=3;
    Fetch: FetchRequest -> FetchResponse, 12..=13;
    FindCoordinator: FindCoordinatorRequest -> FindCoordinatorResponse, 3..=3;
    Heartbeat: HeartbeatRequest -> HeartbeatResponse, 4..=4;
    IncrementalAlterConfigs: IncrementalAlterConfigsRequest -> IncrementalAlterConfigsResponse, 1..=1;
    InitProducerId: InitProducerIdRequest -> InitProducerIdResponse, 4..=4;
    JoinGroup: JoinGroupRequest -> JoinGroupResponse, 7..=9;
    LeaveGroup: LeaveGroupRequest -> LeaveGroupResponse, 4..=4;
    ListGroups: ListGroupsRequest -> ListGroupsResponse, 4..=4;
    ListOffsets: ListOffsetsRequest -> ListOffsetsResponse, 7..=7;
    ListTransactions: ListTransactionsRequest -> ListTransactionsResponse, 0..=0;
    Metadata: MetadataRequest -> MetadataResponse, 11..=13;
    OffsetCommit: OffsetCommitRequest -> OffsetCommitResponse, 8..=8;
    OffsetFetch: OffsetFetchRequest -> OffsetFetchResponse, 7..=7;
    OffsetForLeaderEpoch: OffsetForLeaderEpochRequest -> OffsetForLeaderEpochResponse, 4..=4;
    Produce: ProduceRequest -> ProduceResponse, 9..=11;
    SyncGroup: SyncGroupRequest -> SyncGroupResponse, 5..=5;
    TxnOffsetCommit: TxnOffsetCommitRequest -> TxnOffsetCommitResponse, 3..=3;
}

// These come before quotas apply, so their answers have no throttle time.
impl Api for SaslHandshakeRequest {
    type Response = SaslHandshakeResponse;

    const KEY: ApiKey = ApiKey::SaslHandshake;
    const SPOKEN: RangeInclusive<i16> = 1..=1;

    fn throttle_ms(_: &Self::Response) -> i32 {
        0
    }
}

impl Api for SaslAuthenticateRequest {
    type Response = SaslAuthenticateResponse;

    const KEY: ApiKey = ApiKey::SaslAuthenticate;
    const SPOKEN: RangeInclusive<i16> = 2..=2;

    fn throttle_ms(_: &Self::Response) -> i32 {
        0
    }
}

/// What one broker speaks.
#[derive(Debug, Default)]
pub(crate) struct Versions {
    by_key: BTreeMap<i16, RangeInclusive<i16>>,
    /// The cluster's `transaction.version` feature.
    pub(crate) transaction_version: i16,
}

impl Versions {
    pub(super) fn new(response: &ApiVersionsResponse) -> Self {
        let range = |api: &api_versions_response::ApiVersion| api.min_version..=api.max_version;
        let by_key = response
            .api_keys
            .iter()
            .map(|api| (api.api_key, range(api)));
        let mut features = response.finalized_features.iter();
        let feature = features.find(|feature| feature.name == *"transaction.version");
        Self {
            by_key: by_key.collect(),
            transaction_version: feature.map_or(0, |feature| feature.max_version_level),
        }
    }

    /// The newest of `ours` that the broker speaks.
    pub(super) fn choose<R: Api>(
        &self,
        ours: RangeInclusive<i16>,
        broker: &Address,
    ) -> Result<i16, Fault> {
        let theirs = self.by_key.get(&(R::KEY as i16));
        let common = theirs.and_then(|theirs| ours.clone().rfind(|ours| theirs.contains(ours)));
        common.ok_or_else(|| {
            let theirs = theirs.map_or("none".to_owned(), |theirs| format!("{theirs:?}"));
            unsupported(
                broker,
                &format!("{:?} versions {theirs}, not {ours:?}", R::KEY),
            )
        })
    }
}

pub(super) fn unsupported(broker: &Address, speaks: &str) -> Fault {
    Fault::Fatal(Error::Refused {
        action: format!("use the broker at {broker}"),
        reason: format!("it speaks {speaks}; Kafka 3.0 or later is needed"),
    })
}
