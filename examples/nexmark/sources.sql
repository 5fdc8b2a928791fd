-- An online auction. Every query here reads these.

CREATE STREAM person (
  id BIGINT KEY, name STRING, email_address STRING, credit_card STRING, city STRING, state STRING,
  date_time TIMESTAMP, extra STRING
) WITH (KAFKA_TOPIC='person', PARTITIONS=4, TIMESTAMP='date_time');

CREATE STREAM auction (
  id BIGINT KEY, item_name STRING, description STRING, initial_bid BIGINT, reserve BIGINT,
  date_time TIMESTAMP, expires TIMESTAMP, seller BIGINT, category BIGINT, extra STRING
) WITH (KAFKA_TOPIC='auction', PARTITIONS=4, TIMESTAMP='date_time');

CREATE STREAM bid (
  auction BIGINT KEY, bidder BIGINT, price BIGINT, channel STRING, url STRING, date_time TIMESTAMP, extra STRING
) WITH (KAFKA_TOPIC='bid', PARTITIONS=4, TIMESTAMP='date_time');
