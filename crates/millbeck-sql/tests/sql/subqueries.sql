--@test: a star lists a subquery's columns in their own order, and finds the key among them
CREATE STREAM orders (id INT KEY, item STRING, price INT);
CREATE STREAM dear AS SELECT * FROM (SELECT price * 2 AS twice, id AS ref FROM orders) WHERE twice > 10;
ASSERT STREAM dear (ref INT KEY, twice INT) WITH (KAFKA_TOPIC='DEAR');
INSERT INTO orders VALUES (1, 'tea', 5), (2, 'jam', 6);
ASSERT VALUES dear (ref, twice) VALUES (2, 12);
ASSERT NO MORE VALUES dear;

--@test: a stream whose subquery leaves out the key has none
CREATE STREAM orders (id INT KEY, item STRING, price INT);
CREATE STREAM items AS SELECT * FROM (SELECT item FROM orders);
CREATE STREAM keyed AS SELECT * FROM (SELECT item, price FROM orders) PARTITION BY item;
ASSERT STREAM items (item STRING) WITH (KAFKA_TOPIC='ITEMS', KEY_FORMAT='NONE');
INSERT INTO orders VALUES (1, 'tea', 5);
ASSERT VALUES items (item) VALUES ('tea');
ASSERT VALUES keyed (item, price) VALUES ('tea', 5);

--@test: a name from WITH hides a stream, but not in its own query, and INSERT can have one
CREATE STREAM orders (id INT KEY, price INT);
CREATE STREAM copies (id INT KEY, price INT);
INSERT INTO copies WITH orders AS (SELECT id, price + 1 AS price FROM orders) SELECT * FROM orders;
INSERT INTO orders VALUES (1, 5);
ASSERT VALUES copies (id, price) VALUES (1, 6);

--@test: a persistent query filters a windowed table, and keeps its windows
CREATE STREAM clicks (page STRING KEY, n INT);
CREATE TABLE by_minute AS SELECT page, COUNT(*) AS hits FROM clicks WINDOW TUMBLING (SIZE 1 MINUTE) GROUP BY page;
CREATE TABLE busy AS SELECT page, hits, WINDOWSTART AS since FROM by_minute WHERE hits > 1;
INSERT INTO clicks (ROWTIME, page, n) VALUES (0, 'a', 1), (60000, 'a', 1), (61000, 'a', 1);
ASSERT VALUES busy (page, hits, since) VALUES ('a', 2, 60000);
ASSERT NO MORE VALUES busy;

--@test: a session that grows is taken back from a roll-up
CREATE STREAM clicks (who STRING KEY, n INT);
CREATE TABLE visits AS SELECT who, COUNT(*) AS hits FROM clicks WINDOW SESSION (10 SECONDS) GROUP BY who;
CREATE TABLE totals AS SELECT who, COUNT(*) AS visits, SUM(hits) AS hits FROM visits GROUP BY who HAVING COUNT(*) > 0;
INSERT INTO clicks (ROWTIME, who, n) VALUES (0, 'a', 1);
ASSERT VALUES totals (who, visits, hits) VALUES ('a', 1, 1);
INSERT INTO clicks (ROWTIME, who, n) VALUES (5000, 'a', 1);
ASSERT NULL VALUES totals (who) KEY ('a');
ASSERT VALUES totals (who, visits, hits) VALUES ('a', 1, 2);

--@test: a row with no partner keeps the key columns that are not null
CREATE STREAM sales (shop INT, item INT, units INT);
CREATE TABLE prices (shop INT PRIMARY KEY, item INT PRIMARY KEY, price INT);
CREATE STREAM priced AS SELECT s.shop AS shop, s.item AS item, units, price
  FROM sales s LEFT JOIN prices p ON s.shop = p.shop AND s.item = p.item;
INSERT INTO sales VALUES (1, NULL, 3);
ASSERT VALUES priced (shop, item, units, price) VALUES (1, NULL, 3, NULL);

--@test: a query with a subquery can be replaced, and goes on from where it was
CREATE STREAM orders (id INT KEY, price INT);
CREATE TABLE sums AS SELECT * FROM (SELECT id, SUM(price) AS total FROM orders GROUP BY id) WHERE total > 100;
INSERT INTO orders VALUES (1, 5);
CREATE OR REPLACE TABLE sums AS SELECT * FROM (SELECT id, SUM(price) AS total FROM orders GROUP BY id) WHERE total > 6;
INSERT INTO orders VALUES (1, 2);
ASSERT VALUES sums (id, total) VALUES (1, 7);

--@test: what a subquery reads is in use
--@expected.message: ORDERS is in use by the query
CREATE STREAM orders (id INT KEY, price INT);
CREATE STREAM others (id INT KEY, price INT);
CREATE STREAM both_kinds AS SELECT * FROM others UNION ALL SELECT * FROM (SELECT * FROM orders);
DROP STREAM orders;
