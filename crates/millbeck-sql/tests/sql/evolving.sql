-- CREATE OR REPLACE and ALTER.
RUN SCRIPT 'included/trips.sql';

--@test: a new filter and a new column take over where the old query stopped
CREATE STREAM far AS SELECT cab, km FROM trips WHERE km > 10;
INSERT INTO trips VALUES ('a', 11, 1), ('b', 6, 2);
CREATE OR REPLACE STREAM far AS SELECT cab, km, fare FROM trips WHERE km > 5;
INSERT INTO trips VALUES ('c', 7, 3);
ASSERT VALUES far VALUES ('a', 11, NULL), ('c', 7, 3);
ASSERT NO MORE VALUES far;
TERMINATE CSAS_FAR_0;

--@test: an aggregate keeps its state under a new filter
CREATE TABLE totals AS SELECT cab, SUM(km) AS km FROM trips WHERE km > 0 GROUP BY cab;
INSERT INTO trips (cab, km) VALUES ('a', 5), ('a', 200);
CREATE OR REPLACE TABLE totals AS SELECT cab, SUM(km) AS km FROM trips WHERE km < 100 GROUP BY cab;
INSERT INTO trips (cab, km) VALUES ('a', 300), ('a', 1);
ASSERT VALUES totals VALUES ('a', 5), ('a', 205), ('a', 206);

--@test: a shuffled aggregate keeps its state, and gains a column
CREATE TABLE by_length AS SELECT km, COUNT(*) AS n FROM trips GROUP BY km;
INSERT INTO trips (cab, km) VALUES ('a', 5);
CREATE OR REPLACE TABLE by_length AS SELECT km, COUNT(*) AS n, COUNT(*) * 2 AS twice FROM trips GROUP BY km;
INSERT INTO trips (cab, km) VALUES ('b', 5);
ASSERT VALUES by_length VALUES (5, 1, NULL), (5, 2, 4);

--@test: a table's filter changes, and a row that used to pass is deleted
CREATE TABLE cabs (cab STRING PRIMARY KEY, seats INT, colour STRING);
CREATE TABLE large AS SELECT cab, seats FROM cabs WHERE seats > 4;
INSERT INTO cabs VALUES ('a', 5, 'red');
CREATE OR REPLACE TABLE large AS SELECT cab, seats, colour FROM cabs WHERE seats > 6;
INSERT INTO cabs VALUES ('b', 7, 'blue'), ('a', 6, 'red');
ASSERT VALUES large VALUES ('a', 5, NULL), ('b', 7, 'blue');
ASSERT NULL VALUES large KEY ('a');

--@test: a query downstream goes on through a replacement
CREATE STREAM far AS SELECT cab, km FROM trips;
CREATE TABLE totals AS SELECT cab, SUM(km) AS km FROM far GROUP BY cab;
INSERT INTO trips VALUES ('a', 1, 1);
CREATE OR REPLACE STREAM far AS SELECT cab, km * 10 AS km, fare FROM trips;
INSERT INTO trips VALUES ('a', 1, 1);
ASSERT VALUES totals VALUES ('a', 1), ('a', 11);

--@test: a paused query stays paused when it is replaced
CREATE STREAM far AS SELECT cab, km FROM trips;
PAUSE CSAS_FAR_0;
INSERT INTO trips VALUES ('a', 1, 1);
CREATE OR REPLACE STREAM far AS SELECT cab, km + 1 AS km FROM trips;
ASSERT NO MORE VALUES far;
RESUME CSAS_FAR_0;
ASSERT VALUES far VALUES ('a', 2);

--@test: OR REPLACE creates what is missing
CREATE OR REPLACE STREAM far AS SELECT * FROM trips;
INSERT INTO trips VALUES ('a', 1, 1);
ASSERT VALUES far VALUES ('a', 1, 1);

--@test: a declaration gains columns, which running queries do not see
CREATE STREAM copy AS SELECT * FROM trips;
CREATE OR REPLACE STREAM trips (cab STRING KEY, km INT, fare DECIMAL(6, 2), tip INT);
ALTER STREAM trips ADD COLUMN note STRING, ADD stars INT;
ASSERT STREAM trips (cab STRING KEY, km INT, fare DECIMAL(6, 2), tip INT, note STRING, stars INT);
INSERT INTO trips VALUES ('a', 1, 2, 3, 'ok', 5);
ASSERT STREAM copy (cab STRING KEY, km INT, fare DECIMAL(6, 2));
ASSERT VALUES copy VALUES ('a', 1, 2);
CREATE OR REPLACE STREAM copy AS SELECT * FROM trips;
INSERT INTO trips VALUES ('b', 1, 2, 3, 'ok', 5);
ASSERT VALUES copy (cab, note, stars) VALUES ('b', 'ok', 5);

--@test: a column cannot be lost
--@expected.message: it would lose the column FARE DECIMAL(6, 2)
CREATE OR REPLACE STREAM trips (cab STRING KEY, km INT);

--@test: a column cannot change its type
--@expected.message: KM BIGINT would take the place of KM INTEGER
CREATE OR REPLACE STREAM trips (cab STRING KEY, km BIGINT, fare DECIMAL(6, 2));

--@test: the key cannot change
--@expected.message: its key would change from CAB STRING KEY to KM INTEGER KEY
CREATE STREAM far AS SELECT * FROM trips;
CREATE OR REPLACE STREAM far AS SELECT * FROM trips PARTITION BY km;

--@test: the topic cannot change
--@expected.message: its KAFKA_TOPIC would change from 'FAR' to 'other'
CREATE STREAM far AS SELECT * FROM trips;
CREATE OR REPLACE STREAM far WITH (KAFKA_TOPIC='other') AS SELECT * FROM trips;

--@test: the format cannot change
--@expected.message: its VALUE_FORMAT would change from 'JSON' to 'DELIMITED'
CREATE OR REPLACE STREAM trips (cab STRING KEY, km INT, fare DECIMAL(6, 2)) WITH (VALUE_FORMAT='DELIMITED');

--@test: a time column cannot be added
--@expected.message: its TIMESTAMP would change from none to 'ENDED'
CREATE OR REPLACE STREAM trips (cab STRING KEY, km INT, fare DECIMAL(6, 2), ended BIGINT) WITH (TIMESTAMP='ended');

--@test: a stream cannot become a table
--@expected.message: TRIPS cannot be replaced: it is a stream
CREATE OR REPLACE TABLE trips (cab STRING PRIMARY KEY, km INT, fare DECIMAL(6, 2));

--@test: an aggregate cannot change its function
--@expected.message: TOTALS cannot be replaced: the running query has
CREATE TABLE totals AS SELECT cab, SUM(km) AS km FROM trips GROUP BY cab;
CREATE OR REPLACE TABLE totals AS SELECT cab, MAX(km) AS km FROM trips GROUP BY cab;

--@test: a stream that another query inserts into cannot be replaced
--@expected.message: the query INSERTQUERY_1 inserts into it
CREATE STREAM far AS SELECT * FROM trips;
INSERT INTO far SELECT * FROM trips;
CREATE OR REPLACE STREAM far AS SELECT * FROM trips WHERE km > 1;

--@test: what a query makes cannot be altered
--@expected.message: FAR cannot be altered: the query CSAS_FAR_0 makes it
CREATE STREAM far AS SELECT * FROM trips;
ALTER STREAM far ADD COLUMN tip INT;

--@test: ALTER adds no column twice
--@expected.message: TRIPS already has a column TIP
ALTER STREAM trips ADD tip INT, ADD tip INT;

--@test: ALTER adds nothing that the format cannot hold
--@expected.message: it holds no ARRAY
CREATE STREAM lines (a INT) WITH (VALUE_FORMAT='DELIMITED');
ALTER STREAM lines ADD b ARRAY<INT>;

--@test: a bare value has no room for another column
--@expected.message: one bare column
CREATE STREAM bare (a INT) WITH (WRAP_SINGLE_VALUE=false);
ALTER STREAM bare ADD b INT;
