--@test: an aggregate of a table loses the rows that expire
CREATE TABLE staff (name STRING PRIMARY KEY, town STRING) WITH (TTL='10 SECONDS');
CREATE TABLE heads AS SELECT town, COUNT(*) AS n FROM staff GROUP BY town;
INSERT INTO staff (ROWTIME, name, town) VALUES (1000, 'ada', 'Leeds'), (0, 'bob', 'Leeds'), (11000, 'cy', 'York');
ASSERT VALUES heads (ROWTIME, town, n) VALUES (1000, 'Leeds', 1), (1000, 'Leeds', 2), (11000, 'Leeds', 1), (11000, 'York', 1);
ASSERT NO MORE VALUES heads;

--@test: only a group that passed HAVING has a tombstone
CREATE STREAM trips (cab STRING KEY, km INT);
CREATE TABLE busy WITH (TTL='10 SECONDS') AS SELECT cab, SUM(km) AS km FROM trips GROUP BY cab HAVING SUM(km) > 5;
INSERT INTO trips (ROWTIME, cab, km) VALUES (1000, 'a', 2), (2000, 'b', 9), (20000, 'b', 6);
ASSERT VALUES busy (cab, km) VALUES ('b', 9);
ASSERT NULL VALUES busy (ROWTIME, cab) KEY (12000, 'b');
ASSERT VALUES busy (cab, km) VALUES ('b', 6);
ASSERT NO MORE VALUES busy;

--@test: a join of tables follows a side that expires
CREATE TABLE cabs (cab STRING PRIMARY KEY, driver STRING);
CREATE TABLE places (cab STRING PRIMARY KEY, street STRING) WITH (TTL='10 SECONDS');
CREATE TABLE seen AS SELECT c.cab AS cab, driver, street FROM cabs c LEFT JOIN places p ON c.cab = p.cab;
INSERT INTO places (ROWTIME, cab, street) VALUES (1000, 'a', 'Briggate');
INSERT INTO cabs (ROWTIME, cab, driver) VALUES (2000, 'a', 'ada'), (30000, 'b', 'bob');
ASSERT VALUES seen (cab, street) VALUES ('a', 'Briggate'), ('a', NULL), ('b', NULL);
ASSERT NO MORE VALUES seen;

--@test: both uses of a table lose the rows that expire
CREATE TABLE staff (name STRING PRIMARY KEY, boss STRING) WITH (TTL='10 SECONDS');
CREATE STREAM calls (name STRING KEY, other STRING);
CREATE STREAM known AS SELECT c.other AS other, a.boss AS one, b.boss AS two
  FROM calls c LEFT JOIN staff a ON c.name = a.name LEFT JOIN staff b ON c.other = b.name;
INSERT INTO staff (ROWTIME, name, boss) VALUES (1000, 'ada', 'cy'), (1000, 'bob', 'di');
INSERT INTO calls (ROWTIME, name, other) VALUES (2000, 'ada', 'bob'), (11000, 'ada', 'bob');
ASSERT VALUES known (one, two) VALUES ('cy', 'di'), (NULL, NULL);

--@test: a shorter TTL applies to the rows that are there
CREATE TABLE cabs (cab STRING PRIMARY KEY, driver STRING);
CREATE TABLE recent WITH (TTL='1 DAY') AS SELECT * FROM cabs;
INSERT INTO cabs (ROWTIME, cab, driver) VALUES (1000, 'a', 'ada'), (9000, 'b', 'bob');
CREATE OR REPLACE TABLE recent WITH (TTL='5 SECONDS') AS SELECT * FROM cabs;
INSERT INTO cabs (ROWTIME, cab, driver) VALUES (9500, 'c', 'cy');
ASSERT TABLE recent (cab STRING PRIMARY KEY, driver STRING) WITH (TTL='5000 MILLISECONDS');
ASSERT VALUES recent (cab) VALUES ('a'), ('b');
ASSERT NULL VALUES recent (ROWTIME, cab) KEY (6000, 'a');
ASSERT VALUES recent (cab) VALUES ('c');

--@test: a preloaded table is waited for through its shuffle
CREATE STREAM orders (item INT KEY, price INT);
CREATE TABLE items (item INT PRIMARY KEY, name STRING) WITH (PRELOAD=true, KEY_FORMAT='AVRO');
INSERT INTO orders (ROWTIME, item, price) VALUES (1000, 1, 30);
INSERT INTO items (ROWTIME, item, name) VALUES (8000, 1, 'pot'), (9000, 1, 'kettle');
CREATE STREAM sales AS SELECT o.item AS item, name FROM orders o JOIN items i ON o.item = i.item;
ASSERT VALUES sales (name) VALUES ('kettle');

--@test: strict mode has no TTL
--@expected.message: strict mode refuses it
SET 'millbeck.strict'='true';
CREATE TABLE t (k INT PRIMARY KEY, a INT) WITH (KAFKA_TOPIC='t', PARTITIONS=1, VALUE_FORMAT='JSON', TTL='1 DAY');
