--@test: a record that cannot be decoded is a dead letter, once
SET 'ksql.fail.on.deserialization.error'='true';
CREATE STREAM raw (k STRING KEY, line STRING) WITH (KAFKA_TOPIC='in', VALUE_FORMAT='KAFKA');
CREATE STREAM parsed (k STRING KEY, a INT) WITH (KAFKA_TOPIC='in');
CREATE STREAM copied (k STRING KEY, a INT);
INSERT INTO copied WITH (DEAD_LETTER_TOPIC='bad') SELECT * FROM parsed;
CREATE STREAM bad (k STRING KEY, line STRING) WITH (KAFKA_TOPIC='bad', VALUE_FORMAT='KAFKA');
INSERT INTO raw VALUES ('x', '{"a": 1}'), ('y', '{"a": '), ('z', '{"a": 3}');
ASSERT VALUES copied (k, a) VALUES ('x', 1), ('z', 3);
ASSERT VALUES bad (k, line) VALUES ('y', '{"a": ');
ASSERT NO MORE VALUES bad;

--@test: an aggregate that fails after a shuffle gives up the source's record, and goes on
CREATE STREAM sales (id INT KEY, shop STRING, price DECIMAL(2, 0));
CREATE TABLE totals WITH (DEAD_LETTER_TOPIC='bad') AS SELECT shop, COUNT(*) AS n, SUM(price) AS total FROM sales GROUP BY shop;
CREATE STREAM bad (id INT KEY, shop STRING, price DECIMAL(2, 0)) WITH (KAFKA_TOPIC='bad');
INSERT INTO sales VALUES (1, 'york', 60), (2, 'york', 70), (3, 'york', 5);
ASSERT VALUES totals (shop, n, total) VALUES ('york', 1, 60), ('york', 2, 65);
ASSERT VALUES bad (id, shop, price) VALUES (2, 'york', 70);
ASSERT NO MORE VALUES bad;

--@test: a row that is late for a join is kept
CREATE STREAM orders (id INT KEY, item INT);
CREATE STREAM stock (id INT KEY, item INT);
CREATE STREAM pairs WITH (LATE_TOPIC='late') AS
  SELECT o.item AS item, s.id AS id FROM orders o JOIN stock s WITHIN 1 SECOND GRACE PERIOD 0 SECONDS ON o.item = s.item;
CREATE STREAM late (id INT KEY, item INT) WITH (KAFKA_TOPIC='late');
INSERT INTO stock (ROWTIME, id, item) VALUES (900000, 5, 6);
INSERT INTO orders (ROWTIME, id, item) VALUES (900000, 1, 7), (1000, 2, 8);
ASSERT VALUES late (ROWTIME, id, item) VALUES (1000, 2, 8);
ASSERT NO MORE VALUES late;

--@test: late rows cannot be fed back for ever
--@expected.message: would read what it writes
CREATE STREAM s (k INT KEY, a INT);
CREATE TABLE t WITH (LATE_TOPIC='late') AS SELECT k, COUNT(*) AS n FROM s WINDOW TUMBLING (SIZE 1 HOUR) GROUP BY k;
CREATE STREAM late (k INT KEY, a INT) WITH (KAFKA_TOPIC='late');
INSERT INTO s SELECT * FROM late;
