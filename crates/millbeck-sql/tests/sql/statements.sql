-- Types, variables, inserts, drops, and steering queries.
RUN SCRIPT 'included/trips.sql';

--@test: a type's name stands for it, and dropping it changes no column
CREATE TYPE point AS STRUCT<x INT, y INT>;
CREATE TYPE route AS ARRAY<point>;
CREATE TYPE IF NOT EXISTS point AS STRING;
CREATE STREAM rides (stops route);
CREATE STREAM starts AS SELECT stops[1]->x AS x, CAST(NULL AS point) AS nowhere FROM rides;
DROP TYPE point;
DROP TYPE IF EXISTS point;
INSERT INTO rides VALUES (ARRAY[STRUCT(x := 3, y := 4)]);
ASSERT VALUES starts VALUES (3, NULL);
ASSERT STREAM rides (stops ARRAY<STRUCT<x INT, y INT>>);

--@test: a dropped type has no name
--@expected.message: there is no type MONEY
CREATE TYPE money AS DECIMAL(10, 2);
DROP TYPE money;
CREATE STREAM bills (amount money);

--@test: a type's name cannot be taken twice
--@expected.message: there is already a type MONEY, which is DOUBLE
CREATE TYPE money AS DOUBLE;
CREATE TYPE `money` AS INT;

--@test: a query keeps the variables and settings that it began with
DEFINE least = '5';
SET 'ksql.output.topic.name.prefix' = 'taxi-';
CREATE STREAM far AS SELECT * FROM trips WHERE km > ${least};
DEFINE least = '100';
UNSET 'ksql.output.topic.name.prefix';
INSERT INTO trips VALUES ('${least}', 6, 1);
ASSERT VALUES far (cab) VALUES ('100');
ASSERT STREAM far (cab STRING KEY, km INT, fare DECIMAL(6, 2)) WITH (KAFKA_TOPIC='taxi-FAR', VALUE_FORMAT='JSON');

--@test: a query that starts at the latest offset passes over what is there
INSERT INTO trips VALUES ('old', 1, 1);
SET 'auto.offset.reset' = 'latest';
CREATE STREAM copy AS SELECT * FROM trips;
INSERT INTO trips VALUES ('new', 1, 1);
ASSERT VALUES copy (cab) VALUES ('new');

--@test: a paused query catches up when it is resumed
CREATE TABLE totals AS SELECT cab, SUM(km) AS km FROM trips GROUP BY cab;
INSERT INTO trips (cab, km) VALUES ('a', 1);
PAUSE ctas_totals_0;
INSERT INTO trips (cab, km) VALUES ('a', 2);
ASSERT VALUES totals VALUES ('a', 1);
ASSERT NO MORE VALUES totals;
SELECT * FROM totals;
RESUME ALL;
ASSERT VALUES totals VALUES ('a', 3);

--@test: a terminated query leaves its sink, and frees its source
CREATE STREAM copy AS SELECT * FROM trips;
INSERT INTO trips VALUES ('a', 1, 1);
TERMINATE CSAS_COPY_0;
INSERT INTO trips VALUES ('b', 1, 1);
DROP STREAM trips;
ASSERT VALUES copy (cab) VALUES ('a');
ASSERT NO MORE VALUES copy;

--@test: a terminated writer holds no time back
CREATE STREAM vans (cab STRING KEY, km INT, fare DECIMAL(6, 2));
CREATE STREAM fleet AS SELECT * FROM trips;
INSERT INTO fleet WITH (QUERY_ID='vans') SELECT * FROM vans;
CREATE TABLE counts AS SELECT cab, COUNT(*) AS n FROM fleet WINDOW TUMBLING (SIZE 10 MILLISECONDS) GROUP BY cab EMIT FINAL;
INSERT INTO vans (rowtime, cab, km) VALUES (1, 'a', 1);
TERMINATE vans;
INSERT INTO vans (rowtime, cab, km) VALUES (2, 'a', 1);
INSERT INTO trips (rowtime, cab, km) VALUES (3, 'a', 1), (50, 'a', 1);
ASSERT VALUES counts (cab, windowstart, windowend, n) VALUES ('a', 0, 10, 2);

--@test: an id that is used again starts afresh
CREATE STREAM fleet (cab STRING KEY, km INT, fare DECIMAL(6, 2));
INSERT INTO fleet WITH (QUERY_ID='feed') SELECT * FROM trips;
INSERT INTO trips VALUES ('a', 1, 1);
TERMINATE ALL;
INSERT INTO fleet WITH (QUERY_ID='feed') SELECT * FROM trips;
ASSERT VALUES fleet (cab) VALUES ('a'), ('a');

--@test: what a query inserts into cannot be dropped
--@expected.message: end it first: TERMINATE INSERTQUERY_0;
CREATE STREAM fleet (cab STRING KEY, km INT, fare DECIMAL(6, 2));
INSERT INTO fleet SELECT * FROM trips;
DROP STREAM fleet;

--@test: DELETE TOPIC takes the records too
INSERT INTO trips VALUES ('a', 1, 1);
DROP STREAM trips DELETE TOPIC;
ASSERT NOT EXISTS TOPIC TRIPS;
CREATE STREAM trips (km INT);
ASSERT TOPIC 'TRIPS' WITH (PARTITIONS=1);
ASSERT NO MORE VALUES trips;

--@test: KEY in place of VALUES deletes a row
CREATE TABLE cabs (cab STRING PRIMARY KEY, seats INT);
CREATE TABLE sizes AS SELECT seats, COUNT(*) AS n FROM cabs GROUP BY seats;
INSERT INTO cabs VALUES ('a', 4);
INSERT INTO cabs (rowtime, cab) KEY (7, 'a');
ASSERT VALUES sizes VALUES (4, 1), (4, 0);
ASSERT VALUES cabs VALUES ('a', 4);
ASSERT NULL VALUES cabs (cab, rowtime) KEY ('a', 7);

--@test: a source table has a query, which goes when it does
CREATE TABLE feed (cab STRING PRIMARY KEY, seats INT) WITH (KAFKA_TOPIC='cabs');
CREATE SOURCE TABLE cabs (cab STRING PRIMARY KEY, seats INT) WITH (KAFKA_TOPIC='cabs');
INSERT INTO feed VALUES ('a', 4);
TERMINATE ALL;
EXPLAIN CST_CABS_0;
SELECT * FROM cabs WHERE cab = 'a';
DROP TABLE cabs;
ASSERT VALUES feed VALUES ('a', 4);
ASSERT NO MORE VALUES feed;

--@test: a source table's query cannot be paused
--@expected.message: runs for as long as that exists
CREATE SOURCE TABLE cabs (cab STRING PRIMARY KEY, seats INT);
PAUSE CST_CABS_0;

--@test: a record without headers has an empty list, and a null for each
CREATE STREAM all_of (n INT, h ARRAY<STRUCT<key STRING, value BYTES>> HEADERS) WITH (KAFKA_TOPIC='t');
CREATE STREAM one_of (h BYTES HEADER('trace'), n INT) WITH (KAFKA_TOPIC='t');
CREATE STREAM sizes AS SELECT ARRAY_LENGTH(h) AS headers FROM all_of;
CREATE STREAM copy AS SELECT * FROM one_of;
INSERT INTO one_of VALUES (1);
ASSERT VALUES sizes VALUES (0);
ASSERT STREAM copy (n INT, h BYTES);
ASSERT VALUES copy VALUES (1, NULL);

--@test: one header has one column
--@expected.message: A already holds this header
CREATE STREAM s (a BYTES HEADER('x'), b BYTES HEADER('x'));

--@test: two statements must agree on a topic's partitions
--@expected.message: its partition count is 2
CREATE STREAM a (n INT) WITH (KAFKA_TOPIC='t', PARTITIONS=2);
CREATE STREAM b (n INT) WITH (KAFKA_TOPIC='t', PARTITIONS=3);

--@test: and on its replicas
--@expected.message: its replica count is 3
CREATE STREAM a (n INT) WITH (KAFKA_TOPIC='t', REPLICAS=3);
CREATE STREAM b (n INT) WITH (KAFKA_TOPIC='t', REPLICAS=3);
CREATE STREAM c (n INT) WITH (KAFKA_TOPIC='t', REPLICAS=1);

--@test: strict mode has no default topic
--@expected.message: S needs a KAFKA_TOPIC
SET 'ksql.persistence.default.format.value' = 'JSON';
SET 'millbeck.strict' = 'true';
CREATE STREAM s (n INT);

--@test: two declarations must agree on a topic's retention
--@expected.message: its retention.ms is 1000
CREATE STREAM a (n INT) WITH (KAFKA_TOPIC='t', RETENTION_MS=1000);
CREATE STREAM b (n INT) WITH (KAFKA_TOPIC='t', RETENTION_MS=1000);
CREATE STREAM c (n INT) WITH (KAFKA_TOPIC='t', RETENTION_MS=2000);

--@test: a time column that is not selected is reported beside other mistakes
--@expected.message: the TIMESTAMP column ENDED is not among those selected
CREATE STREAM s WITH (TIMESTAMP='ended') AS SELECT km FROM trips;

--@test: a sink with a time column writes its deletions at stream time
CREATE TABLE cabs (cab STRING PRIMARY KEY, seen BIGINT);
CREATE TABLE timed WITH (TIMESTAMP='seen') AS SELECT * FROM cabs WHERE seen < 100;
CREATE STREAM changes (cab STRING KEY, seen BIGINT) WITH (KAFKA_TOPIC='TIMED');
INSERT INTO cabs (ROWTIME, cab, seen) VALUES (10, 'c1', 1), (900, 'c2', 2), (20, 'c1', 100);
ASSERT VALUES changes (ROWTIME, cab) VALUES (1, 'c1'), (2, 'c2');
ASSERT NULL VALUES changes (ROWTIME, cab) KEY (900, 'c1');

--@test: in strict mode a date is no time column
--@expected.message: DUE is a DATE, which in strict mode cannot be a time column
SET 'millbeck.strict' = 'true';
CREATE STREAM bills (due DATE) WITH (KAFKA_TOPIC='b', PARTITIONS=1, VALUE_FORMAT='JSON', TIMESTAMP='due');
