CREATE STREAM readings (gauge STRING KEY, level INT, rain INT) WITH (KAFKA_TOPIC='readings', VALUE_FORMAT='DELIMITED');

--@test: an aggregate's state does not depend on the source's format
CREATE TABLE summary AS
  SELECT gauge, AVG(level) AS mean, STDDEV_SAMPLE(level) AS spread, STDDEV_SAMP(level) AS variance,
    CORRELATION(level, rain) > 0.99 AS is_linked
  FROM readings GROUP BY gauge;
INSERT INTO readings VALUES ('weir', 1, 10), ('weir', 4, 40), ('weir', 7, 70);
ASSERT VALUES summary (mean, variance, is_linked) VALUES (1, 0, false), (2.5, 4.5, true);
ASSERT VALUES summary VALUES ('weir', 4, 3, 9, true);

--@test: collections, ranks and counts are kept between rows
SET 'ksql.functions.collect_list.limit' = '2';
CREATE TABLE summary WITH (VALUE_FORMAT='JSON') AS
  SELECT gauge, COLLECT_LIST(level) AS levels, TOPKDISTINCT(level, 2) AS highs, COUNT_DISTINCT(level) AS kinds,
    HISTOGRAM(CAST(level AS STRING))['5'] AS fives
  FROM readings GROUP BY gauge;
INSERT INTO readings (gauge, level) VALUES ('weir', 5), ('weir', 8), ('weir', 5);
ASSERT VALUES summary (kinds) VALUES (1), (2);
ASSERT VALUES summary VALUES ('weir', ARRAY[5, 8], ARRAY[8, 5], 2, 2);

--@test: sessions that merge keep the order of arrival
CREATE TABLE spells AS
  SELECT gauge, EARLIEST_BY_OFFSET(level) AS opening, COUNT(*) AS n
  FROM readings WINDOW SESSION (10 SECONDS) GROUP BY gauge;
INSERT INTO readings (ROWTIME, gauge, level) VALUES (20000, 'weir', 1), (4000, 'weir', 2), (12000, 'weir', 3);
ASSERT VALUES spells (opening, n) VALUES (1, 1), (2, 1);
ASSERT NULL VALUES spells (gauge) KEY ('weir');
ASSERT NULL VALUES spells (gauge) KEY ('weir');
ASSERT VALUES spells (opening, n) VALUES (1, 3);

--@test: a lambda sees columns, groups and aggregates
CREATE TABLE scaled WITH (VALUE_FORMAT='JSON') AS
  SELECT gauge, TRANSFORM(COLLECT_LIST(level), x => gauge || CAST(x * COUNT(*) AS STRING)) AS labels
  FROM readings WHERE ARRAY_LENGTH(FILTER(ARRAY[1, 2], x => x < rain)) > 0 GROUP BY gauge;
INSERT INTO readings VALUES ('w', 3, 2), ('w', 9, 1), ('w', 4, 5);
ASSERT VALUES scaled (labels) VALUES (ARRAY['w3']), (ARRAY['w6', 'w8']);

--@test: angles have Java's last digit
CREATE STREAM points (x DOUBLE);
CREATE STREAM angles AS SELECT CAST(ASIN(-0.58) AS STRING) AS a, CAST(ACOS(-0.94) AS STRING) AS b,
  CAST(ATAN(2.48) AS STRING) AS c, CAST(ATAN2(0.89, x) AS STRING) AS d, CAST(SINH(3.69) AS STRING) AS e FROM points;
INSERT INTO points VALUES (5.24);
ASSERT VALUES angles VALUES ('-0.6187286906722511', '2.793426632316832', '1.187512179049211', '0.1682417699321777',
  '20.009937477622223');
