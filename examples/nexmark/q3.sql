-- Who sells in category 10, in Oregon, Idaho or California?
-- Tables join with no bound on time, whichever row comes first.
CREATE TABLE persons (id BIGINT PRIMARY KEY, name STRING, city STRING, state STRING) WITH (KAFKA_TOPIC='person');
CREATE TABLE auctions (id BIGINT PRIMARY KEY, seller BIGINT, category BIGINT) WITH (KAFKA_TOPIC='auction');

CREATE TABLE q3 AS
  SELECT a.id AS auction, name, city, state
  FROM auctions a JOIN persons p ON a.seller = p.id
  WHERE category = 10 AND state IN ('or', 'id', 'ca');
