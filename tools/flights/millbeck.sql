-- Questions about every flight out of New York in 2013. duckdb.sql asks the same, and compare.py runs both.
SET 'millbeck.default.partitions' = '3';

CREATE TABLE airlines (carrier STRING PRIMARY KEY, name STRING) WITH (GLOBAL=true);
CREATE TABLE airports (faa STRING PRIMARY KEY, name STRING, tzone STRING) WITH (PARTITIONS=2);
CREATE TABLE planes (tailnum STRING PRIMARY KEY, manufacturer STRING, `YEAR` INT, seats INT);
CREATE STREAM weather (origin STRING KEY, time_hour TIMESTAMP, temp DOUBLE, visib DOUBLE)
  WITH (KAFKA_TOPIC='weather', TIMESTAMP='time_hour', PARTITIONS=2);
CREATE TABLE latest_weather (origin STRING PRIMARY KEY, time_hour TIMESTAMP, temp DOUBLE)
  WITH (KAFKA_TOPIC='weather', TIMESTAMP='time_hour');
CREATE STREAM flights (time_hour TIMESTAMP, carrier STRING, flight INT, tailnum STRING, origin STRING, dest STRING, dep_delay INT)
  WITH (TIMESTAMP='time_hour');

COPY airlines FROM '${data}/airlines.csv';
COPY airports FROM '${data}/airports.csv' WITH (NULL='NA');
COPY planes FROM '${data}/planes.csv' WITH (NULL='NA');
COPY weather FROM '${data}/weather.csv.gz' WITH (SORT='time_hour');
COPY flights FROM '${data}/flights.csv.gz' WITH (NULL='NA', SORT='time_hour');

CREATE STREAM late AS SELECT * FROM flights WHERE dep_delay > 120 PARTITION BY origin;
CREATE TABLE routes AS
  SELECT origin, dest, carrier, COUNT(*) AS flights, COUNT(*) FILTER (WHERE dep_delay IS NULL) AS cancelled
  FROM flights GROUP BY origin, dest, carrier;

-- Joins

CREATE STREAM in_fog AS
  SELECT l.origin AS origin, l.time_hour AS time_hour, carrier, flight, visib
  FROM late l JOIN weather w WITHIN 1 HOUR GRACE PERIOD 0 SECONDS
    ON l.origin = w.origin AND l.time_hour = w.time_hour AND w.visib < 1 AND l.dep_delay > 100 * w.visib + 100;
SELECT 'a join on two columns, with further conditions and unequal partition counts' AS question;
SELECT UNIX_TIMESTAMP(time_hour) AS hour_ms, carrier, flight, visib FROM in_fog ORDER BY 1, 2, 3;

CREATE STREAM late_again AS
  SELECT a.tailnum AS tailnum, a.time_hour AS first_hour, b.time_hour AS second_hour, a.dep_delay + b.dep_delay AS delay
  FROM late a JOIN late b WITHIN (0 SECONDS, 1 DAY) GRACE PERIOD 0 SECONDS ON a.tailnum = b.tailnum AND b.time_hour > a.time_hour;
SELECT 'a stream joined to itself' AS question;
SELECT tailnum, UNIX_TIMESTAMP(first_hour) AS first_ms, UNIX_TIMESTAMP(second_hour) AS second_ms, delay FROM late_again ORDER BY 1, 2, 3, 4;

CREATE TABLE named_routes AS
  SELECT r.origin AS origin, dest, carrier, flights, cancelled, o.name AS from_name, d.tzone AS to_zone
  FROM routes r JOIN airports o ON r.origin = o.faa LEFT JOIN (SELECT faa, tzone FROM airports) d ON r.dest = d.faa;
SELECT 'a chain of joins by foreign key' AS question;
SELECT * FROM named_routes ORDER BY origin, dest, carrier;

CREATE STREAM explained AS
  SELECT l.origin AS origin, l.time_hour AS time_hour, a.name AS airline, flight, w.temp AS temp
  FROM late l
    JOIN airlines a ON l.carrier = a.carrier
    LEFT JOIN latest_weather FOR SYSTEM_TIME AS OF l.ROWTIME w ON l.origin = w.origin;
SELECT 'a global table, and a table as of the time of the row' AS question;
SELECT UNIX_TIMESTAMP(time_hour) AS hour_ms, airline, flight, temp FROM explained ORDER BY 1, 2, 3;

-- Subqueries

CREATE TABLE touched AS
  WITH very_late AS (SELECT origin, dest, dep_delay FROM late WHERE dep_delay > 180)
  SELECT airport, COUNT(*) AS flights, SUM(dep_delay) AS delay
  FROM (SELECT origin AS airport, dep_delay FROM very_late UNION ALL SELECT dest AS airport, dep_delay FROM very_late)
  GROUP BY airport;
SELECT 'WITH, UNION ALL and a subquery' AS question;
SELECT * FROM touched ORDER BY airport;

CREATE TABLE daily AS
  SELECT carrier, COUNT(*) AS flights FROM late WINDOW TUMBLING (SIZE 1 DAY, GRACE PERIOD 0 SECONDS) GROUP BY carrier EMIT FINAL;
CREATE TABLE rolled_up AS
  SELECT WINDOWSTART AS day_ms, SUM(flights) AS flights, MAX(flights) AS most FROM daily GROUP BY WINDOWSTART;
SELECT 'windows rolled up' AS question;
SELECT * FROM rolled_up ORDER BY day_ms;

CREATE TABLE worst_of_day AS
  SELECT WINDOWSTART AS day_ms, ROW_NUMBER() OVER (PARTITION BY WINDOWSTART ORDER BY flights DESC, carrier) AS place, carrier, flights
  FROM daily QUALIFY place <= 2;
SELECT 'windows ranked' AS question;
SELECT day_ms, place, carrier, flights FROM worst_of_day ORDER BY day_ms, place;

-- Aggregates

CREATE TABLE whole_year AS
  SELECT COUNT(*) AS flights, COUNT(DISTINCT tailnum) AS planes, AVG(dep_delay) FILTER (WHERE origin = 'JFK') AS jfk_delay
  FROM flights;
SELECT 'no GROUP BY, FILTER and COUNT(DISTINCT)' AS question;
SELECT flights, planes, jfk_delay FROM whole_year;

CREATE TABLE extremes AS
  SELECT carrier, MIN(flights) AS fewest, MAX(flights) AS most, COUNT(DISTINCT dest) AS places FROM routes GROUP BY carrier;
SELECT 'MIN and MAX over a table' AS question;
SELECT * FROM extremes ORDER BY carrier;

CREATE TABLE foggy_spells AS
  SELECT origin, COUNT(*) AS readings FROM weather WINDOW SLIDING (SIZE 6 HOURS, GRACE PERIOD 0 SECONDS) WHERE visib < 1 GROUP BY origin;
SELECT 'sliding windows' AS question;
SELECT origin, WINDOWSTART AS start_ms, readings FROM foggy_spells ORDER BY 1, 2;

-- OVER

CREATE TABLE longest AS
  SELECT * FROM (
    SELECT dest, ROW_NUMBER() OVER (PARTITION BY dest ORDER BY dep_delay DESC, time_hour, carrier, flight) AS place, carrier, flight, dep_delay
    FROM late)
  WHERE place <= 3;
SELECT 'top-N' AS question;
SELECT * FROM longest ORDER BY dest, place;

CREATE TABLE first_late AS
  SELECT tailnum, carrier, flight, dep_delay FROM late WHERE tailnum IS NOT NULL
  QUALIFY ROW_NUMBER() OVER (PARTITION BY tailnum ORDER BY time_hour, flight) = 1;
SELECT 'deduplication' AS question;
SELECT * FROM first_late ORDER BY tailnum;

CREATE STREAM trends AS
  SELECT origin, time_hour,
         LAG(temp) OVER (PARTITION BY origin ORDER BY time_hour) AS previous,
         AVG(temp) OVER (PARTITION BY origin ORDER BY time_hour ROWS 5 PRECEDING) AS mean
  FROM weather WHERE temp IS NOT NULL;
SELECT 'LAG and a running aggregate' AS question;
SELECT origin, UNIX_TIMESTAMP(time_hour) AS hour_ms, previous, mean FROM trends ORDER BY 1, 2;

-- Pull queries

SELECT 'a pull query that groups a stream' AS question;
SELECT tailnum, COUNT(*) AS flights, COUNT(DISTINCT dest) AS places, MAX(dep_delay) AS worst
FROM flights GROUP BY tailnum HAVING COUNT(*) > 50 ORDER BY flights DESC, tailnum;

SELECT 'a pull query of distinct rows from a declared table' AS question;
SELECT DISTINCT manufacturer, `YEAR` FROM planes WHERE seats > 100 OR manufacturer LIKE '%AIR%'
ORDER BY `YEAR` DESC NULLS FIRST, manufacturer LIMIT 60;
