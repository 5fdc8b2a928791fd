-- One query of each stateful kind.

SET 'ksql.output.topic.name.prefix' = 'result-';

CREATE STREAM sales (shop STRING KEY, item STRING, price INT);
CREATE STREAM refunds (shop STRING KEY, amount INT);
CREATE STREAM visits (who STRING KEY, shop STRING) WITH (PARTITIONS=2);
CREATE STREAM orders (id INT KEY, shop STRING, total DECIMAL(8, 2)) WITH (KEY_FORMAT='AVRO', VALUE_FORMAT='AVRO');
CREATE STREAM samples (
  id INT KEY, flag BOOLEAN, big BIGINT, ratio DOUBLE, raw BYTES, born DATE, opens TIME, seen TIMESTAMP,
  numbers ARRAY<INT>, pairs MAP<STRING, INT>, place STRUCT<x INT, y STRING>);
CREATE TABLE shops (shop STRING PRIMARY KEY, town STRING);
CREATE TABLE managers (shop STRING PRIMARY KEY, manager STRING);
CREATE TABLE staff (name STRING PRIMARY KEY, shop STRING, pay INT);
CREATE TABLE items (item STRING PRIMARY KEY, label STRING) WITH (GLOBAL=true);
CREATE TABLE rates (shop STRING PRIMARY KEY, rate INT);
CREATE TABLE offers (shop STRING PRIMARY KEY, cut INT) WITH (TTL='1 MINUTE');

-- Aggregates.
CREATE TABLE totals AS
  SELECT shop, COUNT(*) AS n, SUM(price) AS total, AVG(price) AS mean, MIN(price) AS low, MAX(price) AS high,
    SUM(price) FILTER (WHERE item = 'tea') AS tea, SUM_LIST(ARRAY[price, 1]) AS listed,
    ROUND(STDDEV_SAMPLE(price), 3) AS spread, ROUND(STDDEV_SAMP(price), 3) AS variance,
    ROUND(CORRELATION(price, price * price), 3) AS fit
  FROM sales GROUP BY shop;
CREATE TABLE collections AS
  SELECT shop, COLLECT_LIST(price) AS prices, COLLECT_SET(item) AS goods, HISTOGRAM(item) AS counts,
    TOPK(price, 2) AS top, TOPKDISTINCT(price, 3) AS top_distinct, COUNT_DISTINCT(item) AS about, ATTR(item) AS sole,
    EARLIEST_BY_OFFSET(item) AS first_item, LATEST_BY_OFFSET(price, 3) AS last_prices
  FROM sales GROUP BY shop;
CREATE TABLE every_type AS
  SELECT id, EARLIEST_BY_OFFSET(STRUCT(
    flag := flag, big := big, ratio := ratio, raw := raw, born := born, opens := opens, seen := seen,
    numbers := numbers, pairs := pairs, place := place)) AS earliest
  FROM samples GROUP BY id;
CREATE TABLE overall AS SELECT COUNT(*) AS n FROM sales;
CREATE TABLE two_keys WITH (KEY_FORMAT='JSON') AS SELECT shop, item, SUM(price) AS total FROM sales GROUP BY shop, item;
CREATE TABLE from_avro WITH (KEY_FORMAT='KAFKA', VALUE_FORMAT='JSON') AS SELECT shop, SUM(total) AS total FROM orders GROUP BY shop;
CREATE TABLE payroll AS SELECT shop, COUNT(*) AS n, SUM(pay) AS total, MIN(pay) AS low, MAX(pay) AS high FROM staff GROUP BY shop;
CREATE TABLE of_a_subquery AS
  SELECT n, COUNT(*) AS goods FROM (SELECT item, COUNT(*) AS n FROM sales GROUP BY item) GROUP BY n HAVING COUNT(*) > 0 AND n = 2;
CREATE TABLE of_a_union AS
  SELECT shop, SUM(change) AS net
  FROM (SELECT shop, price AS change FROM sales UNION ALL SELECT shop, -amount FROM refunds) GROUP BY shop;

-- Windows.
CREATE TABLE tumbling_totals AS
  SELECT shop, WINDOWSTART AS since, SUM(price) AS total FROM sales WINDOW TUMBLING (SIZE 1 MINUTE) GROUP BY shop;
CREATE TABLE hopping_totals AS
  SELECT shop, WINDOWSTART AS since, SUM(price) AS total FROM sales WINDOW HOPPING (SIZE 1 MINUTE, ADVANCE BY 30 SECONDS) GROUP BY shop;
CREATE TABLE session_totals AS
  SELECT shop, WINDOWSTART AS since, SUM(price) AS total FROM sales WINDOW SESSION (30 SECONDS) GROUP BY shop;
CREATE TABLE sliding_totals AS
  SELECT shop, WINDOWSTART AS since, SUM(price) AS total FROM sales WINDOW SLIDING (SIZE 25 SECONDS) GROUP BY shop;
CREATE TABLE calendar_totals AS
  SELECT shop, WINDOWSTART AS since, SUM(price) AS total FROM sales WINDOW TUMBLING (SIZE 1 MONTH, TIME ZONE '+05:30') GROUP BY shop;
CREATE TABLE rolled_up AS SELECT shop, SUM(total) AS total FROM hopping_totals GROUP BY shop;
CREATE TABLE tumbling_final AS
  SELECT shop, WINDOWSTART AS since, SUM(price) AS total FROM sales WINDOW TUMBLING (SIZE 1 MINUTE) GROUP BY shop EMIT FINAL;
CREATE TABLE sliced_final AS
  SELECT shop, WINDOWSTART AS since, SUM(price) AS total
  FROM sales WINDOW HOPPING (SIZE 1 MINUTE, ADVANCE BY 30 SECONDS) GROUP BY shop EMIT FINAL;
CREATE TABLE hopping_final AS
  SELECT shop, WINDOWSTART AS since, COLLECT_LIST(price) AS prices
  FROM sales WINDOW HOPPING (SIZE 1 MINUTE, ADVANCE BY 30 SECONDS) GROUP BY shop EMIT FINAL;
CREATE TABLE session_final AS
  SELECT shop, WINDOWSTART AS since, SUM(price) AS total FROM sales WINDOW SESSION (30 SECONDS) GROUP BY shop EMIT FINAL;
CREATE TABLE sliding_final AS
  SELECT shop, WINDOWSTART AS since, SUM(price) AS total FROM sales WINDOW SLIDING (SIZE 25 SECONDS) GROUP BY shop EMIT FINAL;
-- Two tasks write this one's shuffle, so it has time marks.
CREATE TABLE shuffled_final AS
  SELECT shop, WINDOWSTART AS since, COUNT(*) AS n FROM visits WINDOW TUMBLING (SIZE 1 MINUTE) GROUP BY shop EMIT FINAL;
-- Its clock is committed with its position, and makes a row of the last part late.
CREATE TABLE on_time AS
  SELECT shop, WINDOWSTART AS since, SUM(amount) AS total
  FROM refunds WINDOW TUMBLING (SIZE 10 SECONDS, GRACE PERIOD 0 SECONDS) GROUP BY shop;

-- Joins.
CREATE STREAM paired AS SELECT s.shop AS shop, price, amount FROM sales s JOIN refunds r WITHIN 25 SECONDS ON s.shop = r.shop;
CREATE STREAM unpaired AS
  SELECT ROWKEY, price, amount FROM sales s FULL JOIN refunds r WITHIN 25 SECONDS GRACE PERIOD 30 SECONDS ON s.shop = r.shop;
CREATE STREAM located AS SELECT s.shop AS shop, price, town FROM sales s LEFT JOIN shops ON s.shop = shops.shop;
CREATE STREAM labelled AS SELECT shop, price, label FROM sales s LEFT JOIN items i ON s.item = i.item;
CREATE STREAM as_of AS
  SELECT s.shop AS shop, price, rate FROM sales s LEFT JOIN rates FOR SYSTEM_TIME AS OF s.ROWTIME AS r ON s.shop = r.shop;
CREATE STREAM as_of_held AS
  SELECT s.shop AS shop, price, rate
  FROM sales s LEFT JOIN rates FOR SYSTEM_TIME AS OF s.ROWTIME AS r GRACE PERIOD 1 MINUTE ON s.shop = r.shop;
CREATE TABLE managed AS SELECT s.shop AS shop, town, manager FROM shops s JOIN managers m ON s.shop = m.shop;
CREATE TABLE workplaces AS SELECT name, town FROM staff JOIN shops ON staff.shop = shops.shop;

-- DISTINCT, rankings and OVER.
CREATE TABLE distinct_of_stream AS SELECT shop, COUNT(DISTINCT item) AS goods, SUM(DISTINCT price) AS total FROM sales GROUP BY shop;
CREATE TABLE distinct_of_table AS SELECT shop, SUM(DISTINCT pay) AS total FROM staff GROUP BY shop;
CREATE TABLE distinct_in_windows AS
  SELECT shop, WINDOWSTART AS since, COUNT(DISTINCT item) AS goods FROM sales WINDOW TUMBLING (SIZE 1 MINUTE) GROUP BY shop;
CREATE TABLE distinct_in_sessions AS
  SELECT shop, WINDOWSTART AS since, COUNT(DISTINCT item) AS goods FROM sales WINDOW SESSION (30 SECONDS) GROUP BY shop;
CREATE TABLE top_of_stream WITH (KEY_FORMAT='JSON') AS
  SELECT shop, ROW_NUMBER() OVER (PARTITION BY shop ORDER BY price DESC) AS place, price FROM sales QUALIFY place <= 3;
CREATE TABLE top_of_table WITH (KEY_FORMAT='JSON') AS
  SELECT shop, ROW_NUMBER() OVER (PARTITION BY shop ORDER BY pay DESC) AS place, name FROM staff QUALIFY place <= 2;
CREATE TABLE top_of_windows WITH (KEY_FORMAT='JSON') AS
  SELECT ROW_NUMBER() OVER (PARTITION BY WINDOWSTART ORDER BY SUM(price) DESC) AS place, shop, SUM(price) AS total
  FROM sales WINDOW TUMBLING (SIZE 1 MINUTE) GROUP BY shop QUALIFY place <= 2;
CREATE TABLE newest AS SELECT * FROM refunds QUALIFY ROW_NUMBER() OVER (PARTITION BY shop ORDER BY ROWTIME DESC) = 1;
CREATE STREAM firsts AS SELECT * FROM sales QUALIFY ROW_NUMBER() OVER (PARTITION BY item) = 1;
CREATE STREAM looking_back AS
  SELECT shop, price, LAG(price, 2) OVER (PARTITION BY shop) AS earlier, SUM(price) OVER (PARTITION BY shop) AS so_far,
    SUM(price) OVER (PARTITION BY shop ROWS 2 PRECEDING) AS last_three
  FROM sales;
CREATE STREAM in_time_order AS
  SELECT shop, price, LAG(price) OVER (PARTITION BY shop ORDER BY ROWTIME GRACE PERIOD 15 SECONDS) AS earlier FROM sales;

-- Expiry.
CREATE STREAM once WITH (DEDUPLICATE='1 MINUTE') AS SELECT * FROM sales PARTITION BY item;
CREATE TABLE active WITH (TTL='1 MINUTE') AS SELECT item, COUNT(*) AS n FROM sales GROUP BY item;
CREATE STREAM discounted AS SELECT s.shop AS shop, price, cut FROM sales s LEFT JOIN offers o ON s.shop = o.shop;
