--@test: an aggregate with no GROUP BY has one row, under a key of its own
CREATE STREAM sales (shop INT KEY, price INT);
CREATE TABLE total AS SELECT COUNT(*) AS n FROM sales;
CREATE TABLE named AS SELECT 1 AS everyone, SUM(price) AS takings FROM sales WINDOW TUMBLING (SIZE 1 SECOND);
INSERT INTO sales (ROWTIME, shop, price) VALUES (0, 1, 5), (1000, 2, 7);
ASSERT TABLE total (ROWKEY INT PRIMARY KEY, n BIGINT);
ASSERT VALUES total (ROWKEY, n) VALUES (1, 1), (1, 2);
ASSERT VALUES named (everyone, WINDOWSTART, takings) VALUES (1, 0, 5), (1, 1000, 7);

--@test: FILTER keeps a row from a function that would take its null
CREATE STREAM sales (shop INT KEY, price INT, refund BOOLEAN);
CREATE TABLE kept AS SELECT shop, COLLECT_LIST(price + 1) FILTER (WHERE NOT refund) AS prices FROM sales GROUP BY shop;
INSERT INTO sales VALUES (1, 5, true), (1, 7, false);
ASSERT VALUES kept (prices) VALUES (ARRAY_REMOVE(ARRAY[0], 0)), (ARRAY[8]);

--@test: values that are equal are one, however they are written
CREATE STREAM facts (id INT KEY, size_of DOUBLE, tags MAP<STRING, INT>, place STRUCT<x INT, y INT>);
CREATE TABLE counts AS
  SELECT id, COUNT(DISTINCT size_of) AS sizes, COUNT(DISTINCT tags) AS maps, COUNT(DISTINCT place) AS places FROM facts GROUP BY id;
INSERT INTO facts VALUES (1, 0E0, MAP('a' := 1, 'b' := 2), STRUCT(x := 1, y := 2)), (1, -0E0, MAP('b' := 2, 'a' := 1), STRUCT(x := 2, y := 1));
ASSERT VALUES counts (sizes, maps, places) VALUES (1, 1, 1), (1, 1, 2);

--@test: values that are too long for a store's key are told apart by their ends
CREATE STREAM notes (id INT KEY, ending STRING);
CREATE TABLE counts AS SELECT id, COUNT(DISTINCT LPAD(ending, 70000, 'x')) AS n FROM notes GROUP BY id;
INSERT INTO notes VALUES (1, 'a'), (1, 'b'), (1, 'a');
ASSERT VALUES counts (n) VALUES (1), (2), (2);

--@test: a value that was late for one window is new to none that has had it
CREATE STREAM views (page INT KEY, who STRING);
CREATE TABLE readers AS SELECT page, COUNT(DISTINCT who) AS n
  FROM views WINDOW HOPPING (SIZE 2 MINUTES, ADVANCE BY 1 MINUTE, GRACE PERIOD 0 SECONDS) GROUP BY page EMIT FINAL;
INSERT INTO views (ROWTIME, page, who) VALUES (0, 1, 'ada'), (130000, 1, 'bob'), (70000, 1, 'cy'), (170000, 1, 'cy'), (900000, 1, 'ada'), (0, 1, 'di');
ASSERT VALUES readers (WINDOWSTART, n) VALUES (0, 1), (60000, 2), (120000, 2);
ASSERT NO MORE VALUES readers;

--@test: the least and the greatest of a table go back when their rows leave
CREATE TABLE stock (item INT PRIMARY KEY, shop INT, name STRING);
CREATE TABLE spans AS SELECT shop, MIN(name) AS least, MAX(name) AS most FROM stock GROUP BY shop;
INSERT INTO stock VALUES (1, 7, 'jam'), (2, 7, 'tea'), (2, 7, 'ale');
INSERT INTO stock (item) KEY (2), (1);
ASSERT VALUES spans (least, most) VALUES ('jam', 'jam'), ('jam', 'tea'), ('ale', 'jam'), ('jam', 'jam'), (NULL, NULL);

--@test: a replaced query still knows which values it has had
CREATE STREAM views (id INT KEY, page INT, who STRING);
CREATE TABLE readers AS SELECT page, COUNT(DISTINCT who) AS n FROM views GROUP BY page;
INSERT INTO views VALUES (1, 1, 'ada');
CREATE OR REPLACE TABLE readers AS SELECT page, COUNT(DISTINCT who) AS n FROM views WHERE who <> 'bot' GROUP BY page;
INSERT INTO views VALUES (2, 1, 'bot'), (3, 1, 'ada'), (4, 1, 'bob');
ASSERT VALUES readers (n) VALUES (1), (1), (2);

--@test: of rows with one time the later is the last, and of other equal rows the earlier is the first
CREATE STREAM bids (lot INT KEY, who STRING, price INT);
CREATE TABLE latest AS SELECT lot, who FROM bids QUALIFY ROW_NUMBER() OVER (PARTITION BY lot ORDER BY ROWTIME DESC) = 1;
CREATE TABLE highest AS SELECT lot, who FROM bids QUALIFY ROW_NUMBER() OVER (PARTITION BY lot ORDER BY price DESC) = 1;
INSERT INTO bids (ROWTIME, lot, who, price) VALUES (5, 1, 'ada', 9), (5, 1, 'bob', 9), (4, 1, 'cy', 9);
ASSERT VALUES latest (who) VALUES ('ada'), ('bob');
ASSERT NO MORE VALUES latest;
ASSERT VALUES highest (who) VALUES ('ada');
ASSERT NO MORE VALUES highest;

--@test: nulls come last in either direction, unless they are to come first
CREATE STREAM bids (lot INT KEY, who STRING, price DECIMAL(4, 2));
CREATE TABLE lowest AS SELECT lot, who FROM bids QUALIFY ROW_NUMBER() OVER (PARTITION BY lot ORDER BY price) = 1;
CREATE TABLE unpriced AS SELECT lot, who FROM bids QUALIFY ROW_NUMBER() OVER (PARTITION BY lot ORDER BY price DESC NULLS FIRST) = 1;
INSERT INTO bids VALUES (1, 'ada', 9.5), (1, 'bob', NULL), (1, 'cy', 10.25), (1, 'di', -3);
ASSERT VALUES lowest (who) VALUES ('ada'), ('di');
ASSERT VALUES unpriced (who) VALUES ('ada'), ('bob');
ASSERT NO MORE VALUES unpriced;

--@test: rows keep their keys through LAG, and can be given new ones
CREATE STREAM bids (id INT KEY, lot INT, price INT);
CREATE STREAM steps AS SELECT id, LAG(price) OVER (PARTITION BY lot) AS before FROM bids;
CREATE STREAM by_lot AS SELECT lot, LAG(id) OVER (PARTITION BY lot) AS before FROM bids PARTITION BY lot;
INSERT INTO bids VALUES (1, 7, 10), (NULL, 7, 20), (3, 7, 30);
ASSERT VALUES steps (id, before) VALUES (1, NULL), (NULL, 10), (3, 20);
ASSERT VALUES by_lot (lot, before) VALUES (7, NULL), (7, 1), (7, NULL);

--@test: the new words are still names
CREATE STREAM words (id INT KEY, filter INT, over INT, rows INT);
CREATE STREAM copied AS SELECT id, ABS(filter) filter, ABS(over) over, rows qualify FROM words qualify WHERE qualify.rows > 0;
INSERT INTO words VALUES (1, 2, 3, 4);
ASSERT VALUES copied (filter, over, qualify) VALUES (2, 3, 4);

--@test: calls that take one column as different types each know their own values
CREATE STREAM sales (shop INT KEY, price INT, paid BOOLEAN);
CREATE TABLE spread AS
  SELECT shop, COUNT(DISTINCT price) FILTER (WHERE paid) AS n, STDDEV_SAMP(DISTINCT price) AS variance, SUM(DISTINCT price) AS total
  FROM sales GROUP BY shop;
INSERT INTO sales VALUES (1, 4, true), (1, 4, false), (1, 8, false);
ASSERT VALUES spread (n, total, variance) VALUES (1, 4, 0E0), (1, 4, 0E0), (1, 12, 8E0);

--@test: each column of a subquery that is the rows' time stands for it
CREATE STREAM bids (lot INT KEY, price INT, placed BIGINT) WITH (TIMESTAMP='placed');
CREATE STREAM steps AS SELECT lot, LAG(price) OVER (PARTITION BY lot ORDER BY ROWTIME GRACE PERIOD 1 SECOND) AS before
  FROM (SELECT lot, price, placed, ROWTIME FROM bids);
INSERT INTO bids VALUES (7, 10, 200), (7, 20, 100), (7, 30, 5000);
ASSERT VALUES steps (ROWTIME, before) VALUES (100, NULL), (200, 20);

--@test: a time column is still the rows' time outside a subquery that selects it
CREATE STREAM bids (lot INT KEY, price INT, placed BIGINT) WITH (TIMESTAMP='placed');
CREATE STREAM steps AS
  WITH sound AS (SELECT lot, price, placed AS moment FROM bids WHERE price > 0)
  SELECT lot, LAG(price) OVER (PARTITION BY lot ORDER BY moment GRACE PERIOD 1 SECOND) AS before FROM sound;
INSERT INTO bids VALUES (7, 10, 200), (7, 20, 100), (7, 0, 150), (7, 30, 5000);
ASSERT VALUES steps (ROWTIME, before) VALUES (100, NULL), (200, 20);
