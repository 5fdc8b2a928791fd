-- Text that is written to RAW is read as JSON by TRIPS.
CREATE STREAM raw (text STRING) WITH (KAFKA_TOPIC='trips', VALUE_FORMAT='KAFKA');
CREATE STREAM trips (km INT, ended BIGINT) WITH (KAFKA_TOPIC='trips');

--@test: each record that cannot be decoded has a row
CREATE STREAM copy AS SELECT * FROM trips;
CREATE STREAM problems AS
  SELECT logger, message->type, message->deserializationError->target,
    message->deserializationError->`topic` AS place, message->deserializationError->recordB64,
    message->deserializationError->errorMessage LIKE 'at offset 1 of trips-0: cannot decode the value%' AS is_second
  FROM ksql_processing_log;
INSERT INTO raw VALUES ('{"km": 1}'), ('{"km": '), ('[]'), ('{"km": 2}');
ASSERT VALUES copy (km) VALUES (1), (2);
ASSERT VALUES problems VALUES
  ('processing.CSAS_COPY_0', 0, 'value', 'trips', NULL, true),
  ('processing.CSAS_COPY_0', 0, 'value', 'trips', NULL, false);
ASSERT NO MORE VALUES problems;

--@test: the record's bytes are there on request
SET 'ksql.logging.processing.rows.include' = 'true';
CREATE STREAM copy AS SELECT * FROM trips;
CREATE STREAM problems AS SELECT message->deserializationError->recordB64 FROM ksql_processing_log;
INSERT INTO raw VALUES ('abc');
ASSERT VALUES problems VALUES ('YWJj');

--@test: each expression that fails has a row
CREATE STREAM pace AS SELECT 60 / km AS pace FROM trips;
CREATE STREAM problems AS
  SELECT message->type, message->recordProcessingError->errorMessage LIKE '%zero%' AS says_why
  FROM ksql_processing_log;
INSERT INTO trips (km) VALUES (0), (30);
ASSERT VALUES pace VALUES (NULL), (2);
ASSERT VALUES problems VALUES (1, true);
ASSERT NO MORE VALUES problems;

--@test: a query that reads the log adds nothing to it
CREATE STREAM pace AS SELECT 60 / km AS pace FROM trips;
CREATE STREAM problems AS SELECT message->type FROM ksql_processing_log;
CREATE STREAM worse AS SELECT type / 0 AS n FROM problems;
INSERT INTO trips (km) VALUES (0);
ASSERT VALUES worse VALUES (NULL);
ASSERT NO MORE VALUES worse;

--@test: a row without a time is skipped
CREATE STREAM timed (km INT, ended BIGINT) WITH (KAFKA_TOPIC='trips', TIMESTAMP='ended');
CREATE STREAM copy AS SELECT * FROM timed;
INSERT INTO trips VALUES (1, NULL), (2, -5), (3, 70);
ASSERT VALUES copy (km, rowtime) VALUES (3, 70);
ASSERT VALUES ksql_processing_log (level) VALUES ('ERROR'), ('ERROR');

--@test: or stops its query, on request
--@expected.message: the query COPY stopped: at offset 1 of trips-0
SET 'ksql.timestamp.throw.on.invalid' = 'true';
CREATE STREAM timed (km INT, ended BIGINT) WITH (KAFKA_TOPIC='trips', TIMESTAMP='ended');
CREATE STREAM copy AS SELECT * FROM timed;
INSERT INTO raw VALUES ('not JSON');
INSERT INTO trips VALUES (1, NULL);

--@test: as does a record that cannot be decoded
--@expected.message: cannot decode the value
SET 'ksql.fail.on.deserialization.error' = 'true';
CREATE STREAM copy AS SELECT * FROM trips;
INSERT INTO raw VALUES ('not JSON');
