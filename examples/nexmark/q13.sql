-- The bids, each with a row of a static table. A global table needs no shuffle, and is loaded before any bid is read.
CREATE TABLE side_input (id BIGINT PRIMARY KEY, note STRING) WITH (KAFKA_TOPIC='side_input', GLOBAL=true);

CREATE STREAM q13 AS
  SELECT auction, bidder, price, date_time, note
  FROM bid b JOIN side_input s ON b.auction % 10000 = s.id;
