--@test: a jump in time closes every window
CREATE STREAM readings (gauge INT KEY, level INT);
CREATE TABLE peaks AS SELECT gauge, MAX(level) AS peak FROM readings WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY gauge EMIT FINAL;
INSERT INTO readings (ROWTIME, gauge, level) VALUES (0, 1, 4), (1000, 1, 5), (9000, 1, 6);
ASSERT VALUES peaks (WINDOWSTART, peak) VALUES (0, 4), (1000, 5);
ASSERT NO MORE VALUES peaks;

--@test: in strict mode such a jump loses the window that it expires, as in ksqlDB
CREATE STREAM readings (gauge INT KEY, level INT);
SET 'millbeck.strict'='true';
CREATE TABLE peaks AS SELECT gauge, MAX(level) AS peak FROM readings WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY gauge EMIT FINAL;
INSERT INTO readings (ROWTIME, gauge, level) VALUES (0, 1, 4), (1000, 1, 5), (9000, 1, 6), (10000, 1, 7);
ASSERT VALUES peaks (WINDOWSTART, peak) VALUES (0, 4), (9000, 6);
ASSERT NO MORE VALUES peaks;

--@test: HAVING hides a final window, and deletes nothing
CREATE STREAM readings (gauge INT KEY, level INT);
CREATE TABLE floods AS SELECT gauge, MAX(level) AS peak FROM readings WINDOW HOPPING (SIZE 2 SECONDS, ADVANCE BY 1 SECOND)
  GROUP BY gauge HAVING MAX(level) > 5 EMIT FINAL;
INSERT INTO readings (ROWTIME, gauge, level) VALUES (500, 1, 1), (2500, 1, 9), (9000, 1, 1);
ASSERT VALUES floods (WINDOWSTART, WINDOWEND, peak) VALUES (1000, 3000, 9), (2000, 4000, 9);
ASSERT NO MORE VALUES floods;

--@test: a row between two sessions merges them
CREATE STREAM clicks (who STRING, page STRING);
CREATE TABLE visits AS SELECT who, COLLECT_LIST(page) AS pages, WINDOWEND - WINDOWSTART AS length
  FROM clicks WINDOW SESSION (1 SECOND) GROUP BY who;
INSERT INTO clicks (ROWTIME, who, page) VALUES (0, 'ada', 'in'), (2000, 'ada', 'out'), (1000, 'ada', 'shop');
ASSERT VALUES visits (length, pages) VALUES (0, ARRAY['in']), (0, ARRAY['out']);
ASSERT NULL VALUES visits (who) KEY ('ada');
ASSERT NULL VALUES visits (who) KEY ('ada');
ASSERT VALUES visits (length, pages) VALUES (2000, ARRAY['in', 'out', 'shop']);
ASSERT NO MORE VALUES visits;

--@test: a group's key can be a struct, whose fields can be selected
CREATE STREAM sales (place STRUCT<town STRING, shop INT>, price INT);
CREATE TABLE takings AS SELECT place, place->town, SUM(price) AS total FROM sales GROUP BY place;
INSERT INTO sales VALUES (STRUCT(town := 'York', shop := 1), 2), (NULL, 3), (STRUCT(town := 'York', shop := 1), 4);
ASSERT VALUES takings (town, total) VALUES ('York', 2), ('York', 6);
ASSERT NO MORE VALUES takings;

--@test: the fields of an aggregate's result can all be selected, and f(*) reads the time
CREATE STREAM fixes (van INT KEY, spot STRUCT<x INT, y INT>);
CREATE TABLE vans AS SELECT van, LATEST_BY_OFFSET(spot)->*, MIN(*) AS since FROM fixes GROUP BY van;
INSERT INTO fixes (ROWTIME, van, spot) VALUES (7, 1, STRUCT(x := 1, y := 2)), (9, 1, STRUCT(x := 3, y := 4));
ASSERT VALUES vans (van, x, y, since) VALUES (1, 1, 2, 7), (1, 3, 4, 7);

--@test: a replaced aggregate goes on from its state
CREATE STREAM sales (shop INT KEY, price INT, refund BOOLEAN);
CREATE TABLE takings AS SELECT shop, SUM(price) AS total FROM sales GROUP BY shop;
INSERT INTO sales VALUES (1, 5, false);
CREATE OR REPLACE TABLE takings AS SELECT shop, SUM(price) AS total, SUM(price) * 2 AS twice FROM sales WHERE NOT refund GROUP BY shop;
INSERT INTO sales VALUES (1, 100, true), (1, 2, false);
ASSERT VALUES takings (total, twice) VALUES (5, NULL), (7, 14);
ASSERT NO MORE VALUES takings;

--@test: a replaced table deletes the rows that the old query wrote, whatever it reads now
CREATE TABLE items (id INT PRIMARY KEY, price INT, name STRING, units INT);
CREATE TABLE shown AS SELECT id, name FROM items;
INSERT INTO items VALUES (1, 5, 'tea', 0);
CREATE OR REPLACE TABLE shown AS SELECT id, name, price FROM items WHERE units > 0;
INSERT INTO items VALUES (1, 6, 'tea', 0), (1, 7, 'tea', 0), (1, 8, 'tea', 1);
ASSERT VALUES shown (id, name) VALUES (1, 'tea');
ASSERT NULL VALUES shown (id) KEY (1);
ASSERT VALUES shown (id, name, price) VALUES (1, 'tea', 8);
ASSERT NO MORE VALUES shown;

--@test: header columns pass through a join and into a group
CREATE STREAM orders (item INT KEY, trace BYTES HEADER('trace'), price INT);
CREATE TABLE items (item INT PRIMARY KEY, all_headers ARRAY<STRUCT<key STRING, value BYTES>> HEADERS, name STRING);
CREATE TABLE traced AS SELECT name, COUNT(trace) AS traces, SUM(ARRAY_LENGTH(all_headers)) AS tags, SUM(price) AS total
  FROM orders o JOIN items i ON o.item = i.item GROUP BY name;
INSERT INTO items (item, name) VALUES (1, 'tea');
INSERT INTO orders (item, price) VALUES (1, 3);
ASSERT VALUES traced (name, traces, tags, total) VALUES ('tea', 0, 0, 3);
